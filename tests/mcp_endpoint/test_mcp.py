"""`/mcp` of one real installation, through the official client."""

import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from http.cookiejar import CookieJar
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

import pytest
from jsonschema import Draft202012Validator
from mcp import MCPError

from apps.base.documents import REQUEST_BYTES
from tests.support.accounts import key_of
from tests.support.installation import CHECKOUT, Installation, eventually
from tests.support.mcp_client import Agent

pytestmark = pytest.mark.slow

PRESETS = "/api/notifications/presets"
ACME = "/api/workspaces/acme"
PING = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "ping"})
JSON = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
PRESET_CALLS = {
    "preset_list": {},
    "preset_create": {"name": "mine", "events": ["a.b"]},
    **{
        f"preset_{verb}": {"name": "task_terminal"}
        for verb in ("show", "update", "enable", "disable", "delete")
    },
}


class Caller(Agent):
    """One person, with the same key at `/mcp` and at the API."""

    def __init__(self, hub, key):
        super().__init__(hub.url, key)
        self.hub = hub

    def http(self, method, path, body=None):
        return self.hub.request(method, path, body and json.dumps(body), JSON | self.headers).json()


@pytest.fixture(scope="module")
def hub():
    with Installation() as running:
        yield running


@pytest.fixture(scope="module")
def invited(hub, call_inside):
    def invite(workspace, username, role):
        hub.api("POST", f"/api/workspaces/{workspace}/members", {"username": username, "role": role})
        return Caller(hub, call_inside(hub, lambda: key_of(username)))

    return invite


@pytest.fixture(scope="module")
def operator(hub):
    return Caller(hub, hub.key)


@pytest.fixture(scope="module")
def admin(invited):
    return invited("acme", "abe", "admin")


@pytest.fixture(scope="module")
def member(invited):
    return invited("acme", "mara", "member")


@pytest.fixture(scope="module")
def stranger(hub, invited):
    hub.api("POST", "/api/workspaces", {"slug": "elsewhere", "name": "Elsewhere"})
    return invited("elsewhere", "ivo", "admin")


@pytest.fixture(scope="module")
def tell_member(hub, admin, member):
    """Publishes events that a rule puts into the member's inbox, and gives their uids."""
    rule = {"name": "Tell Mara", "event": "fleet.vehicle_breakdown", "recipients": {"people": ["mara"]}}
    assert hub.api("POST", "rules", rule).status_code == 201

    def tell(source, count=1):
        events = [{"name": rule["event"], "source": source, "subject": f"{source}/{n}"} for n in range(count)]
        return [result["uid"] for result in admin.answer("event_publish", events=events)["results"]]

    return tell


def post(hub, headers, body=PING):
    answer = hub.request("POST", "/mcp", body, JSON | headers)
    return answer.status_code, answer.json().get("errors", [{}])[0].get("code")


@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer wrong"}])
def test_without_a_valid_key_the_answer_is_the_apis_401(hub, headers):
    answer = hub.request("POST", "/mcp", PING, JSON | headers)

    assert (answer.status_code, answer.json()) == (401, hub.request("GET", "/api/me", None, headers).json())
    assert answer.headers["WWW-Authenticate"].startswith("Bearer")


def test_a_source_key_is_refused(hub):
    key = hub.api("POST", "keys", {"name": "crm", "source": "crm"}).json()["key"]

    assert post(hub, {"Authorization": f"Bearer {key}"}) == (403, "permission_denied")


def test_a_revoked_key_stops_working_at_once(hub):
    key = hub.api("POST", "keys", {"name": "agent"}).json()
    headers = {"Authorization": f"Bearer {key['key']}"}
    assert post(hub, headers) == (200, None)

    hub.api("DELETE", f"keys/{key['id']}")

    assert post(hub, headers) == (401, "authentication_failed")


def test_a_browsers_sign_in_does_not_count(hub):
    jar = CookieJar()
    browser = build_opener(ProxyHandler({}), HTTPCookieProcessor(jar))
    with browser.open(f"{hub.url}/login") as page:
        token = re.search(r'csrfmiddlewaretoken" value="(\w+)"', page.read().decode())[1]
    form = {"username": hub.email, "password": hub.password, "csrfmiddlewaretoken": token}
    browser.open(f"{hub.url}/login", urlencode(form).encode()).close()
    headers = {"Cookie": "; ".join(f"{cookie.name}={cookie.value}" for cookie in jar)}

    assert hub.request("GET", "/api/me", None, headers).status_code == 200
    assert post(hub, headers) == (401, "not_authenticated")


def test_an_unknown_host_name_is_refused(hub, operator):
    assert post(hub, operator.headers | {"Host": "other.example"}) == (400, "disallowed_host")


@pytest.mark.parametrize("origin", ["https://other.example", "http://localhost.other.example", "null", ""])
def test_a_page_of_another_origin_is_refused(hub, operator, origin):
    assert post(hub, operator.headers | {"Origin": origin}) == (403, "disallowed_origin")


def test_a_page_of_the_server_itself_or_of_this_machine_is_served(hub, operator):
    for origin in (hub.url, "http://LOCALHOST:6274", "http://[::1]:6274"):
        assert post(hub, operator.headers | {"Origin": origin}) == (200, None)


def test_a_desktop_program_that_sends_its_own_origin_is_served(hub, operator):
    for origin in ("app://notes", "chrome-extension://abcdef", "file://"):
        assert post(hub, operator.headers | {"Origin": origin}) == (200, None)


def test_a_server_that_answers_to_any_host_name_still_takes_only_the_origins_that_it_was_given():
    env = {"NOTIFYHUB_URL": "http://0.0.0.0:8000", "NOTIFYHUB_ALLOW_HOSTS": "agent.example"}
    with Installation(env=env, workers=0) as hub:
        key = {"Authorization": f"Bearer {hub.key}"}
        assert post(hub, key | {"Origin": "https://agent.example"}) == (200, None)
        rebound = {"Origin": "http://other.example", "Host": "other.example"}
        assert post(hub, key | rebound) == (403, "disallowed_origin")


def test_a_request_past_the_size_limit_is_refused_unread(hub, operator):
    headers = operator.headers | {"Content-Length": str(REQUEST_BYTES + 1)}

    assert post(hub, headers, body=None) == (413, "too_large")


def test_a_request_up_to_the_size_limit_is_taken(hub, operator):
    assert post(hub, operator.headers, PING.ljust(REQUEST_BYTES)) == (200, None)


@pytest.mark.parametrize("body", ["", "{", "[]", b"\xff", "[" * 100_000], ids=range(5))
@pytest.mark.parametrize("version", ["2025-06-18", "2026-07-28"])
def test_a_body_that_is_no_message_is_a_400(hub, operator, body, version):
    assert post(hub, operator.headers | {"MCP-Protocol-Version": version}, body)[0] == 400


def test_on_the_socket_no_key_is_the_first_operator_and_a_key_its_person(hub, member):
    socket = hub.home / "notifyhub.sock"
    key = member.headers["Authorization"].split()[1]

    assert Agent(socket=socket).answer("preset_list") == hub.api("GET", PRESETS).json()
    assert Agent(key=key, socket=socket).refusal("preset_list")["code"] == "permission_denied"


def test_a_client_of_the_older_protocol_is_served_without_a_session(hub, operator):
    assert Agent(hub.url, hub.key, mode="legacy").answer("preset_list") == operator.http("GET", PRESETS)
    assert "Mcp-Session-Id" not in hub.request("POST", "/mcp", PING, JSON | operator.headers).headers


def test_callers_at_the_same_moment_each_act_as_themselves(operator, member):
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda caller: caller.call("preset_list"), [operator, member] * 6))

    assert [result.is_error for result in results] == [False, True] * 6


def test_the_sdk_is_not_loaded_until_it_is_used(hub):
    script = "import sys, notifyhub.asgi; print('mcp' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], env=hub.env, capture_output=True, text=True)

    assert done.stdout.strip() == "False", done.stderr


def test_every_tool_and_field_is_described_and_documented(member):
    tools = member.tools()
    documented = re.findall(r"^\| `(\w+)` \|", (CHECKOUT / "docs/sending/mcp.md").read_text(), re.MULTILINE)

    assert [tool.name for tool in tools] == documented
    for tool in tools:
        Draft202012Validator.check_schema(tool.input_schema)
        assert tool.title
        assert tool.description
        assert all(field["description"] for field in tool.input_schema["properties"].values())


def test_annotations_tell_reading_from_destroying_and_sending(member):
    hints = {tool.name: tool.annotations for tool in member.tools()}

    def marked(hint):
        return {name for name in hints if getattr(hints[name], hint)}

    assert marked("read_only_hint") >= {
        "inbox_list",
        "alert_list",
        "oncall_list",
        "delivery_list",
        "preset_list",
        "preset_show",
    }
    assert marked("destructive_hint") == {"alert_resolve", "preset_update", "preset_delete"}
    assert marked("open_world_hint") == hints.keys() - marked("idempotent_hint") == {"event_publish"}


def test_an_unknown_tool_is_a_protocol_error_that_names_the_tools(member):
    with pytest.RaisesGroup(pytest.RaisesExc(MCPError, match="preset_list"), flatten_subgroups=True):
        member.call("preset_lst")


def test_an_admin_publishes_and_the_event_is_stored_byte_for_byte(admin):
    event = {
        "name": "a.b",
        "id": " Größe: 東京/1 ",
        "subject": "Trip 42",
        "level": "urgent",
        "data": {"n": 7},
    }

    first, again = (admin.answer("event_publish", workspace="acme", **event) for _ in range(2))

    assert (first["accepted"], again["duplicates"]) == (1, 1)
    assert event.items() <= admin.http("GET", f"{ACME}/events/{first['results'][0]['uid']}").items()


def test_in_a_batch_a_bad_event_is_rejected_alone(admin):
    answer = admin.answer("event_publish", events=[{"name": "a.b"}, {"name": "a b"}])

    assert [result["status"] for result in answer["results"]] == ["accepted", "rejected"]


@pytest.mark.parametrize(
    ("tool", "fields", "method", "path"),
    [
        ("event_publish", {"name": "a b"}, "POST", f"{ACME}/events"),
        ("event_publish", {"name": "a.b", "profile": "nowhere"}, "POST", f"{ACME}/events"),
        ("inbox_list", {"level": "loud"}, "GET", f"{ACME}/inbox"),
        ("inbox_list", {"cursor": "what?"}, "GET", f"{ACME}/inbox"),
        ("alert_list", {"state": "closed"}, "GET", f"{ACME}/alerts"),
        ("delivery_list", {"event": "7"}, "GET", f"{ACME}/deliveries"),
        ("delivery_list", {"limit": 1001}, "GET", f"{ACME}/deliveries"),
        ("preset_list", {"profile": "nowhere"}, "GET", PRESETS),
        ("preset_create", {"name": "x", "events": ["*"]}, "POST", PRESETS),
        ("preset_create", {"name": "x", "events": ["a.b"], "filter": "severity >="}, "POST", PRESETS),
        ("preset_create", {"name": "x", "events": ["a.b"], "target": []}, "POST", PRESETS),
        ("preset_create", {"name": "x\0", "events": ["a.b"]}, "POST", PRESETS),
        ("preset_create", {"name": "task_terminal", "events": ["a.b"]}, "POST", PRESETS),
    ],
)
def test_bad_input_is_refused_in_the_words_of_the_api(operator, tool, fields, method, path):
    request = (f"{path}?{urlencode(fields)}",) if method == "GET" else (path, fields)
    twin = operator.http(method, *request)

    result = operator.call(tool, **fields, **({"workspace": "acme"} if ACME in path else {}))

    assert (result.is_error, result.structured_content) == (True, twin)
    assert twin["errors"][0]["detail"] in result.content[0].text


@pytest.mark.parametrize(
    ("tool", "arguments", "code", "attr"),
    [
        ("preset_show", {}, "required", "name"),
        ("preset_show", {"name": ["a"]}, "invalid", "name"),
        ("preset_show", {"name": "task_terminal?profile=default"}, "not_found", None),
        ("preset_update", {"name": "task_terminal/enablement"}, "not_found", None),
        ("preset_enable", {"name": "task_terminal", "enabled": False}, "unknown_field", "enabled"),
        ("preset_delete", {"name": "task_terminal"}, "built_in", None),
        ("inbox_list", {"workspace": "acme/events?"}, "not_found", None),
        ("inbox_list", {"workspace": "acme", "unred": True}, "unknown_field", "unred"),
        ("inbox_acknowledge", {"workspace": "acme"}, "required", "id"),
        ("alert_resolve", {"workspace": "acme"}, "required", "id"),
        ("alert_acknowledge", {"workspace": "acme", "id": "../keys"}, "not_found", None),
        ("inbox_acknowledge", {"snapshot": "x", "read": False}, "invalid", "read"),
        ("event_publish", {"workspace": "acme", "name": "a.b", "events": []}, "invalid", "events"),
    ],
)
def test_arguments_that_fit_no_request_are_refused(operator, tool, arguments, code, attr):
    refusal = operator.refusal(tool, **arguments)

    assert (refusal["code"], refusal["attr"]) == (code, attr)


def test_someone_in_several_workspaces_is_told_which_to_choose_from(operator, stranger):
    assert operator.refusal("inbox_list")["detail"] == "Name one of your workspaces: global, acme, elsewhere."


def test_a_member_neither_publishes_nor_reads_the_ledger(member):
    refusal = member.http("GET", f"{ACME}/deliveries")["errors"][0]

    assert refusal["code"] == "permission_denied"
    assert member.refusal("event_publish", name="a.b") == member.refusal("delivery_list") == refusal


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("event_publish", {"name": "a.b"}),
        ("inbox_list", {}),
        ("inbox_acknowledge", {"id": "1"}),
        ("alert_list", {}),
        ("alert_resolve", {"id": "1"}),
        ("oncall_list", {}),
        ("delivery_list", {}),
    ],
)
def test_to_a_stranger_the_workspace_does_not_exist(stranger, tool, arguments):
    absent = stranger.http("GET", "/api/workspaces/absent/inbox")["errors"][0]

    assert stranger.refusal(tool, workspace="acme", **arguments) == absent


@pytest.mark.parametrize("role", ["admin", "member", "stranger"])
def test_presets_are_for_operators_alone(request, role):
    caller = request.getfixturevalue(role)

    codes = {caller.refusal(tool, **arguments)["code"] for tool, arguments in PRESET_CALLS.items()}

    assert codes == {"permission_denied"}


def test_next_pages_through_the_inbox_and_keeps_its_filters(member, tell_member):
    tell_member("other")
    uids = tell_member("paged", 3)

    first = member.answer("inbox_list", source="paged", limit=2)
    second = member.answer("inbox_list", cursor=first["next"])

    assert first == member.http("GET", f"{ACME}/inbox?source=paged&limit=2")
    assert sorted(item["event"] for item in first["results"] + second["results"]) == sorted(uids)
    assert second["next"] is None


def test_an_acknowledged_item_is_read_and_still_listed(member, admin, tell_member):
    tell_member("read")
    [item] = member.answer("inbox_list", source="read", unread=True)["results"]

    assert admin.refusal("inbox_acknowledge", id=item["id"])["code"] == "not_found"
    assert member.answer("inbox_acknowledge", id=item["id"])["read"] is True
    assert member.answer("inbox_list", source="read", unread=True)["results"] == []
    assert [each["id"] for each in member.answer("inbox_list", source="read")["results"]] == [item["id"]]
    assert member.answer("inbox_acknowledge", id=item["id"], read=False)["read"] is False


def test_the_bells_snapshot_acknowledges_all_that_it_stood_for(member, tell_member):
    tell_member("before", 2)
    snapshot = member.http("GET", "/api/notifications/attention")["snapshot"]
    later = tell_member("after")

    assert member.answer("inbox_acknowledge", snapshot=snapshot) == {}
    assert [item["event"] for item in member.answer("inbox_list", unread=True)["results"]] == later


def test_an_alert_is_listed_taken_and_resolved_by_those_who_may_see_it(admin, member):
    admin.answer("event_publish", name="alert.firing", source="watch", subject="db-1")
    listed = admin.answer("alert_list", source="watch", state="unresolved")
    [alert] = listed["results"]

    assert listed == admin.http("GET", f"{ACME}/alerts?source=watch")
    assert member.refusal("alert_acknowledge", id=alert["id"])["code"] == "not_found"
    assert admin.answer("alert_acknowledge", id=alert["id"])["acknowledged_by"] == "abe"
    assert admin.answer("alert_resolve", id=alert["id"])["state"] == "resolved"
    assert admin.refusal("alert_resolve", id=alert["id"])["code"] == "resolved"


def test_a_member_asks_who_is_on_call(admin, member):
    rotation = {"people": ["abe"], "first_handover": "2020-01-06T09:00"}
    admin.http("POST", f"{ACME}/schedules", {"name": "Primary", "rotations": [rotation]})

    [schedule] = member.answer("oncall_list")["results"]

    assert (schedule["name"], schedule["on_call"]) == ("Primary", "abe")


def test_an_admin_pages_through_the_ledger(admin, tell_member):
    uids = tell_member("ledger", 2)

    # The worker may publish a notice from an earlier test meanwhile, which no rule sends.
    first = admin.answer("delivery_list", channel="in-app", policy="rule", limit=1)
    second = admin.answer("delivery_list", cursor=first["next"])

    assert {page["results"][0]["event"] for page in (first, second)} == set(uids)
    assert admin.answer("delivery_list", event=uids[0]) == admin.http(
        "GET", f"{ACME}/deliveries?event={uids[0]}"
    )


def test_an_operator_keeps_a_preset_and_the_audit_log_says_who(hub, operator):
    name, renamed = "Nacht: 東京", "Tag: 東京"
    hub.api("POST", "/api/profiles", {"name": "night"})

    created = operator.answer("preset_create", name=name, events=["a.*"], filter="agent = Coder")
    assert operator.answer("preset_show", name=name) == created
    assert created["preset"] in operator.answer("preset_list")["presets"]
    assert operator.answer("preset_disable", name=name, profile="night")["preset"]["enabled"] is False
    assert operator.answer("preset_show", name=name, profile="night")["preset"]["enabled"] is False
    assert operator.answer("preset_show", name=name)["preset"]["enabled"] is True
    assert operator.answer("preset_enable", name=name, profile="night")["preset"]["enabled"] is True
    changed = operator.answer("preset_update", name=name, new_name=renamed, filter="")
    assert changed["preset"] == created["preset"] | {"name": renamed, "filter": ""}
    assert operator.answer("preset_delete", name=renamed) == {}
    assert operator.refusal("preset_show", name=renamed)["code"] == "not_found"

    [entry] = operator.http("GET", "/api/workspaces/global/audit?action=preset.delete")["results"]
    assert (entry["who"], entry["target"]) == (hub.email, renamed)


def test_a_presets_line_is_delivered_and_listed_for_operators_alone(hub, operator, admin, receiver):
    hub.api(
        "POST", "/api/workspaces/global/channels", {"name": "chat", "kind": "webhook", "url": receiver.url}
    )
    target = {"bridge_id": "chat", "canonical_route": "channel:ops"}
    operator.answer("preset_create", name="outages", events=["sync.source_down"], targets=[target])

    uid = admin.answer("event_publish", name="sync.source_down")["results"][0]["uid"]

    def preset_outcomes(caller):
        lines = caller.answer("delivery_list", workspace="acme", event=uid)["results"]
        return [line["outcome"] for line in lines if line["policy"] == "preset"]

    eventually(lambda: preset_outcomes(operator) == ["delivered"], seconds=20)
    assert preset_outcomes(admin) == []
