"""The alert, preset, cursor, bridge and profile commands, run in this process against one real server."""

import json
import socket
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import pytest
import toon_format

from notifyhub.cli import client, main
from notifyhub.server.listeners import announced, served_socket, unix_listener
from tests.support.installation import Installation, eventually

pytestmark = pytest.mark.slow

PRESET = ("notifications", "preset")
PRESETS = ("notifications", "presets", "list")
CURSORS = ("notifications", "cursors")
IDENTITIES = [
    " Ops: Nord/Süd ",
    "運用:チャンネル/🚚",
    "می\u200cخواهم",
    "e\u0301",
    "007",
    "true",
    '-a,"b"\\%2F&c=#',
    "a\u2028b\x85c",
]
READERS = {"json": json.loads, "jsonl": json.loads, "toon": toon_format.decode}


class Done(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(scope="module")
def short(tmp_path_factory):
    return tmp_path_factory.mktemp("s")


@pytest.fixture(scope="module")
def hub(short):
    options = ("--socket", short / "hub.sock")
    with Installation(env={"REDIS_URL": ""}, serve_options=options) as running:
        chat = {"name": "chat", "kind": "webhook", "url": f"{running.url}/unused"}
        assert running.api("POST", "/api/workspaces/global/channels", chat).status_code == 201
        yield running


@pytest.fixture
def run(hub, monkeypatch, capsys):
    monkeypatch.setenv("NOTIFYHUB_HOME", str(hub.home))
    monkeypatch.delenv("NOTIFYHUB_KEY", raising=False)
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["notifyhub", *map(str, arguments)])
        with pytest.raises(SystemExit) as end:
            main()
        return Done(end.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def ask(run):
    def ask(*arguments, output="json"):
        done = run(*arguments, "-o", output)
        assert done.status == 0, done.err
        return READERS[output](done.out)

    return ask


def test_update_changes_only_what_is_given_and_can_clear(ask):
    fields = ("--event", "task.run_*", "--event", "session.hung", "--filter", "agent = a")
    made = ask(*PRESET, "create", "Night: shift", *fields, *["--target", "chat:channel:ops"] * 2)["preset"]
    assert made["events"] == ["task.run_*", "session.hung"]
    assert made["targets"] == [{"bridge_id": "chat", "canonical_route": "channel:ops"}] * 2
    for options, change in [
        (("--event", "a.b"), {"events": ["a.b"]}),
        (("--clear-filter",), {"filter": ""}),
        (("--clear-targets",), {"targets": []}),
        (("--name", "Day"), {"name": "Day"}),
    ]:
        assert ask(*PRESET, "update", made["name"], *options)["preset"] == made | change
        made |= change
    assert ask(*PRESET, "delete", "Day") == {"deleted": "Day"}
    assert "Day" not in [preset["name"] for preset in ask(*PRESETS)["presets"]]


def test_an_alert_is_listed_taken_and_resolved(hub, run, ask):
    for subject in ("db-1", "db-2"):
        ask("send", "alert.firing", "--subject", subject, "--title", f"{subject} is down")
    [alert] = ask("alerts", "list", "--subject", "db-1")["results"]
    assert ask("alerts", "list") == hub.api("GET", "alerts").json()

    assert run("alerts", "acknowledge", alert["id"]).out == f"Taken by {hub.email}: db-1 is down\n"
    _heading, row = run("alerts", "list", "--state", "acknowledged").out.splitlines()
    assert {alert["id"], "db-1", hub.email} <= set(row.split())
    assert ask("alerts", "resolve", alert["id"])["state"] == "resolved"
    assert ask("alerts", "list", "--state", "unresolved", output="jsonl")["subject"] == "db-2"

    again = run("alerts", "resolve", alert["id"])
    assert (again.status, again.out) == (1, "")
    assert "already resolved" in again.err


def test_oncall_says_who_has_each_schedule_and_who_is_next(hub, run, ask):
    assert run("oncall") == Done(0, "", "There are no schedules.\n")
    for name, start in (("Primary", "2020-01-06T09:00"), ("Later", "2999-01-01T09:00")):
        rotation = {"people": [hub.email], "first_handover": start}
        made = hub.api("POST", "schedules", {"name": name, "rotations": [rotation]}).json()
    start, end = (f"{datetime.now(UTC) + timedelta(days):%Y-%m-%dT%H:%M:%SZ}" for days in (1, 2))
    hub.api(
        "POST", f"schedules/{made['id']}/overrides", {"person": hub.email, "starts_at": start, "ends_at": end}
    )

    assert [row.split() for row in run("oncall").out.splitlines()] == [
        ["SCHEDULE", "ON_CALL", "UNTIL", "NEXT", "FROM"],
        ["Primary", hub.email],
        ["Later", "(nobody)", hub.email, start],
    ]
    assert ask("oncall") == hub.api("GET", "schedules").json()


def test_a_switch_holds_in_one_profile(ask):
    marketing = ("--profile", ask("profile", "create", "marketing")["name"])
    assert not ask(*marketing, *PRESET, "disable", "task_terminal")["preset"]["enabled"]
    assert not ask(*marketing, *PRESET, "show", "task_terminal")["preset"]["enabled"]
    assert ask(*PRESET, "show", "task_terminal")["preset"]["enabled"]
    assert ask(*marketing, *PRESET, "enable", "task_terminal")["preset"]["enabled"]
    ask("profile", "delete", "marketing")
    assert ask("profile", "list")["results"] == [{"name": "default"}]


def test_a_list_is_the_answer_of_the_api_or_a_line_for_each_row(hub, run, ask):
    answer = hub.api("GET", "/api/notifications/presets").json()
    assert ask(*PRESETS) == ask(*PRESETS, output="toon") == answer
    assert [*map(json.loads, run(*PRESETS, "-o", "jsonl").out.splitlines())] == answer["presets"]
    header, *rows = run(*PRESETS).out.splitlines()
    assert header.split() == ["NAME", "ENABLED", "EVENTS", "FILTER", "TARGETS", "ORIGIN"]
    assert ["task_terminal", "yes", "task.run_*", "built", "in"] in [row.split() for row in rows]


@pytest.mark.parametrize("output", READERS)
def test_identities_come_back_byte_for_byte(ask, output):
    name = f"{output} Zoë: 運用"
    ask(*PRESET, "create", name, "--event", "a.b", *[f"--target=chat:{route}" for route in IDENTITIES])
    preset = ask(*PRESET, "show", name, output=output)["preset"]
    assert [preset["name"], *(each["canonical_route"] for each in preset["targets"])] == [name, *IDENTITIES]
    for bridge in (f"{output}{identity}" for identity in IDENTITIES):
        ask("bridge", "create", bridge, "--kind", "email-list", "--address", "ops@example.com")
        assert ask("bridge", "update", bridge, "--disabled", output=output)["name"] == bridge


def test_a_webhook_shows_its_secret_once_and_its_url_never(run, ask, receiver):
    assert "whsec_" in run("bridge", "create", "hook", "--url", receiver.url).out
    assert ask("bridge", "update", "hook", "--notification-suppress")["notification_suppress"]
    assert ask("bridge", "update", "hook", "--timeout-seconds", 3)["notification_suppress"]
    assert not ask("bridge", "update", "hook", "--no-notification-suppress")["notification_suppress"]
    listed = run("bridge", "list").out + run("bridge", "list", "-o", "json").out
    assert "hook" in listed
    assert not [word for word in ("whsec_", receiver.url, "in-app") if word in listed]


@pytest.mark.parametrize(("kind", "scheme"), [("slack", "http"), ("apprise", "json")])
def test_the_other_kinds_take_a_url(ask, receiver, kind, scheme):
    made = ask("bridge", "create", kind, "--kind", kind, "--url", receiver.url.replace("http", scheme, 1))
    assert (made["kind"], made.get("secret")) == (kind, None)


def test_cursors_are_listed_over_all_pages_and_only_the_failed_one_is_replayed(
    run, ask, receiver, monkeypatch
):
    monkeypatch.setattr(client, "_PAGE", 1)
    receiver.answer(400, "no such room")
    ask("bridge", "create", "flaky", "--url", receiver.url)
    ask(*PRESET, "create", "twice", "--event", "session.hung", *["--target", "flaky:room"] * 2)
    event = " Run 7: Nord/Süd &+ "
    ask("send", "session.hung", "--id", event)

    def advanced(*options):
        cursors = ask(*CURSORS, "list", "--preset", "twice", "--subject-id", event, *options)["cursors"]
        assert {cursor["subject_id"] for cursor in cursors} <= {event}
        return [cursor["advanced"] for cursor in cursors]

    eventually(lambda: advanced() == [True, False], 15)
    assert (advanced("--limit", 1), advanced("--no-advanced")) == ([True], [False])
    assert "flaky:room" in run(*CURSORS, "list").out
    assert ask(*CURSORS, "replay", "--subject-id", "another") == {"replayed": 0}
    assert run(*CURSORS, "replay", "--preset", "twice").out == "Replayed 1 cursor.\n"
    eventually(lambda: advanced() == [True, True], 15)


def test_turning_a_bridge_on_offers_the_replay_of_what_it_missed(run, ask, receiver):
    ask("bridge", "create", "night shift", "--url", receiver.url, "--disabled")
    ask(*PRESET, "create", "missed", "--event", "provider.unavailable", "--target", "night shift:room")
    ask("send", "provider.unavailable")

    assert "is turned off" in run("bridge", "replay", "night shift").err
    offer = "Not arrived yet: 1. To send that now, run: notifyhub bridge replay 'night shift'\n"
    assert run("bridge", "update", "night shift", "--enabled").err == offer
    assert run("bridge", "replay", "night shift").out == "Replayed 1 line.\n"
    assert receiver.wait_for(1)[0].json["route"] == "room"


@pytest.mark.parametrize(
    ("options", "fields"),
    [
        (("--filter", "severity >="), {"filter": "severity >="}),
        (("--event", "*"), {"events": ["*"]}),
        (("--target", "chat"), {"targets": [{"bridge_id": "chat", "canonical_route": ""}]}),
        (("--target", "none:x"), {"targets": [{"bridge_id": "none", "canonical_route": "x"}]}),
    ],
)
def test_a_refusal_is_printed_in_the_words_of_the_server(hub, run, options, fields):
    [error] = hub.api("PATCH", "/api/notifications/presets/task_terminal", fields).json()["errors"]
    expected = Done(1, "", f"Error: {error['attr']}: {error['detail']}\n")
    assert run(*PRESET, "update", "task_terminal", *options) == expected


@pytest.mark.parametrize(
    "command",
    [
        PRESETS,
        (*PRESET, "create", "new", "--event", "a.b"),
        (*PRESET, "update", "task_terminal", "--clear-filter"),
        *((*PRESET, verb, "task_terminal") for verb in ("show", "enable", "disable", "delete")),
        (*CURSORS, "list"),
        (*CURSORS, "replay"),
        ("oncall",),
        ("alerts", "list"),
        ("alerts", "acknowledge", "7"),
        ("alerts", "resolve", "7"),
        ("bridge", "list"),
        ("bridge", "create", "new"),
        ("bridge", "update", "chat", "--disabled"),
        ("profile", "list"),
        ("profile", "create", "new"),
        ("profile", "delete", "default"),
    ],
)
def test_every_command_refuses_an_unknown_profile_and_has_an_example(run, command):
    done = run("--profile", "nowhere", *command)
    assert (done.status, done.out) == (1, "")
    assert "no such profile" in done.err
    assert "Example: notifyhub" in run(*command, "--help").out


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ((*PRESET, "delete", "task_terminal"), 1, "cannot be deleted"),
        ((*PRESET, "show", "task_terminal/enablement"), 1, "no preset"),
        ((*PRESET, "show", "a?b\udcff"), 1, "no preset"),
        ((*PRESET, "show", ""), 1, "name is empty"),
        ((*PRESET, "create", "bare"), 1, "events:"),
        ((*PRESET, "update", "task_terminal"), 2, "Say what to change"),
        ((*PRESET, "update", "a", "--target", "a:b", "--clear-targets"), 2, "not both"),
        ((*CURSORS, "replay", "--preset", ""), 2, "cannot be empty"),
        (("alerts", "list", "--subject", ""), 2, "cannot be empty"),
        (("alerts", "list", "--state", "closed"), 2, "unresolved"),
        (("alerts", "resolve", ""), 2, "id is empty"),
        (("alerts", "acknowledge", "a/notes"), 1, "no such alert"),
        (("bridge", "create", "odd", "--kind", "pigeon"), 1, "kind:"),
        (("bridge", "update", "chat", "--timeout-seconds", "-1"), 1, "timeout_seconds:"),
        (("bridge", "update", "CHAT", "--disabled"), 1, "no bridge named"),
        (("bridge", "update", "email", "--disabled"), 1, "no bridge named"),
        (("profile", "delete", "default"), 1, "always exists"),
        (("profile", "delete", "nowhere"), 1, "no such profile"),
    ],
)
def test_a_mistake_is_explained(run, arguments, status, words):
    done = run(*arguments)
    assert (done.status, done.out) == (status, "")
    assert words in done.err


def test_a_server_without_a_key_is_refused_by_naming_the_option(hub, run):
    done = run("--server", hub.url, *PRESETS)
    assert done.status == 1
    assert "--key" in done.err


def test_help_spells_out_a_long_option(run):
    assert "--no-notification-suppress" in run("bridge", "update", "--help").out


def test_help_lists_the_kinds_in_the_order_of_the_pages(run):
    words = run("bridge", "create", "--help").out.replace("│", "").split()
    assert "webhook, slack, email-list, apprise" in " ".join(words)


def test_a_renamed_bridge_stays_a_target(ask, receiver):
    ask("bridge", "create", "before", "--url", receiver.url)
    ask(*PRESET, "create", "follower", "--event", "a.b", "--target", "before:ops")
    ask("bridge", "update", "before", "--name", "after")
    assert ask(*PRESET, "show", "follower")["preset"]["targets"][0]["bridge_id"] == "after"


def test_a_member_lists_profiles_and_alerts_and_nothing_else(hub, run):
    hub.api("POST", "members", {"username": "mara", "role": "member"})
    key = json.loads(hub.run("key", "create", "--user", "mara", "-o", "json").stdout)["key"]
    as_member = ("--server", hub.url, "--key", key)
    assert run(*as_member, "--profile", "default", "profile", "list").status == 0
    assert run(*as_member, "--profile", "default", "alerts", "list").status == 0
    for command in (PRESETS, (*CURSORS, "replay"), ("bridge", "list"), ("profile", "create", "mine")):
        assert run(*as_member, *command)[:2] == (1, "")


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("notifications preset en", "enable"),
        ("notifications preset show task_", "task_terminal"),
        ("bridge update cha", "chat"),
        ("bridge create new --kind em", "email-list"),
        ("--profile de", "default"),
        ("--socket absent.sock bridge update cha", ""),
    ],
)
def test_the_shell_is_offered_commands_and_the_names_on_the_server(run, monkeypatch, line, offered):
    monkeypatch.setenv("_NOTIFYHUB_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", f"notifyhub {line}")
    monkeypatch.setenv("COMP_CWORD", str(len(line.split())))
    assert run() == Done(0, f"{offered}\n", "")


def test_a_client_loads_no_django_and_writes_utf_8_in_any_locale(hub, ask):
    ask(*PRESET, "create", "夜勤", "--event", "a.b")
    code = f"""
import sys
from notifyhub.cli import app
for command in ({PRESETS}, {(*CURSORS, "list")}, ("bridge", "list"), ("profile", "list")):
    app([*command, "-o", "toon"], standalone_mode=False)
sys.exit("django" in sys.modules)"""
    env = {**hub.env, "PYTHONIOENCODING": "ascii"}
    done = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    assert "夜勤".encode() in done.stdout


@pytest.mark.parametrize("crashed", [False, True])
def test_without_a_server_it_says_how_to_start_one(run, monkeypatch, tmp_path_factory, crashed):
    home = tmp_path_factory.mktemp("h")
    monkeypatch.setenv("NOTIFYHUB_HOME", str(home))
    if crashed:
        with socket.socket(socket.AF_UNIX) as dead:
            dead.bind(str(home / "notifyhub.sock"))
    done = run(*PRESETS)
    assert done.status == 1
    assert "Start one with `notifyhub serve`" in done.err


def test_a_home_too_long_for_a_socket_needs_a_shorter_one(run, monkeypatch, tmp_path, short):
    (home := tmp_path / ("x" * 120)).mkdir()
    monkeypatch.setenv("NOTIFYHUB_HOME", str(home))
    assert "serve --socket" in run(*PRESETS).err
    assert run("--socket", short / "hub.sock", *PRESETS).status == 0
    with announced(short / "hub.sock"):
        assert run(*PRESETS).status == 0
    assert not any(home.iterdir())


def test_an_announced_socket_counts_only_while_it_answers(monkeypatch, tmp_path, short):
    monkeypatch.setenv("NOTIFYHUB_HOME", str(tmp_path))
    with announced(path := short / "other.sock"):
        with unix_listener(path):
            assert served_socket() == path
        with socket.socket(socket.AF_UNIX) as dead:
            dead.bind(str(path))
        assert served_socket() == tmp_path / "notifyhub.sock"
