import pytest

from apps.delivery.channels import update_channel
from apps.delivery.models import Line
from apps.presets.selectors import all_bridges
from apps.presets.services import create_preset
from tests.presets.managing import add_bridge, audited, create, show, to
from tests.support.delivery import add_hook, deliver
from tests.support.events import post
from tests.support.pages import SETTINGS

BRIDGES, CURSORS = "/settings/global/bridges", "/settings/global/cursors"


@pytest.fixture
def runs(operator, chat):
    targets = [{"bridge_id": "chat", "canonical_route": "channel:ops"}]
    return create_preset(operator, {"name": "runs", "events": ["task.run_*"], "targets": targets})


@pytest.fixture
def rejected(runs, workspace, receiver):
    """Two events whose sends were rejected."""
    receiver.always(422)
    for identity in ("Run: 1", "run: 2"):
        post(workspace, "task.run_failed", id=identity, title=identity)
    deliver()


def outcomes():
    return list(Line.objects.filter(policy="preset").order_by("pk").values_list("outcome", flat=True))


def test_a_bridge_added_from_another_workspace_is_globals(olga, operator, workspace, chat, receiver):
    workspace.members.create(person=operator, role="member")
    fields = {"name": "pager", "url": receiver.url, "timeout_seconds": 10}
    page = olga.post(f"{SETTINGS}/bridges/new?kind=webhook", fields, follow=True)
    assert all_bridges().get(name="pager").secret in page.text


def test_a_workspaces_channel_is_no_bridge(olga, workspace, receiver):
    assert olga.get(f"{BRIDGES}/{add_hook(workspace, receiver.url).pk}").status_code == 404


def test_a_bridge_shows_its_presets_and_how_their_sends_went(olga, chat, runs, rejected):
    for path in (BRIDGES, f"{BRIDGES}/{chat.pk}"):
        page = olga.get(path).text
        assert f'presets/{runs.pk}">runs</a>' in page
        assert "2 failed" in page


def test_targets_follow_a_renamed_bridge(olga, as_operator, chat, workspace, receiver):
    add_bridge(as_operator, "other", url=receiver.url)
    create(as_operator, targets=[to(), to("other"), to(route="chat")])
    olga.post(f"{BRIDGES}/{chat.pk}", {"name": "Чат", "timeout_seconds": 10})
    assert show(as_operator)["targets"] == [to("Чат"), to("other"), to("Чат", "chat")]
    assert [entry["action"] for entry in audited(as_operator)] == ["preset.create", "preset.update"]
    post(workspace, "task.run_failed")
    deliver()
    assert outcomes() == ["delivered"] * 3


def test_targets_ignore_the_rename_of_a_workspaces_channel(as_operator, admin, runs, workspace, receiver):
    hook = update_channel(admin, add_hook(workspace, receiver.url), name="chat")
    update_channel(admin, hook, name="other")
    assert show(as_operator, "runs")["targets"] == [to()]


def test_saving_a_bridge_keeps_its_name_byte_for_byte(olga, operator, chat):
    update_channel(operator, chat, name=" Ops:\nNord ")
    olga.post(f"{BRIDGES}/{chat.pk}", {"name": " Ops:Nord ", "timeout_seconds": 5})
    assert list(all_bridges().values_list("name", "timeout_seconds")) == [(" Ops:\nNord ", 5)]


def test_saving_a_bridge_leaves_it_suppressed(olga, chat):
    olga.post(f"{BRIDGES}/{chat.pk}/suppress")
    olga.post(f"{BRIDGES}/{chat.pk}", {"name": "chat", "timeout_seconds": 5})
    assert list(all_bridges().values_list("notification_suppress", "timeout_seconds")) == [(True, 5)]


def test_suppress_skips_what_waits_until_it_is_lifted(olga, chat, runs, workspace):
    post(workspace, "task.run_failed", title="One")
    olga.post(f"{BRIDGES}/{chat.pk}/suppress")
    assert "suppressed" in olga.get(f"{CURSORS}?advanced=true").text
    olga.post(f"{BRIDGES}/{chat.pk}/resume")
    post(workspace, "task.run_failed", title="Two")
    assert outcomes() == ["skipped", "sending"]


@pytest.mark.parametrize(
    ("query", "count"),
    [
        ({"preset": "runs", "advanced": "false"}, 2),
        ({"q": "Run: 1"}, 1),
        ({"q": "run: 1"}, 0),
        ({"advanced": "true"}, 0),
        ({"preset": "other"}, 0),
    ],
)
def test_cursors_are_filtered_and_replay_takes_just_those(olga, rejected, query, count):
    page = olga.get(CURSORS, query)
    assert len(page.context["rows"]) == page.text.count("answered 422") == count
    olga.post(f"{CURSORS}/replay", query_params=query)
    assert outcomes().count("sending") == count


def test_a_rows_replay_takes_only_its_event(olga, rejected):
    olga.post(f"{CURSORS}/{Line.objects.filter(policy='preset').earliest('pk').pk}/replay")
    assert outcomes() == ["sending", "failed"]


@pytest.mark.parametrize("query", ["advanced=perhaps", "event__title=a"])
def test_an_unknown_filter_is_refused(olga, query):
    assert olga.get(f"{CURSORS}?{query}").status_code == 400
