from datetime import timedelta

import pytest
from django.utils import timezone

from apps.presets.services import update_preset
from apps.worker import retention
from apps.workspaces.models import AuditEntry, Notice
from apps.workspaces.workspaces import delete_workspace, global_workspace
from tests.presets.managing import FAILED, answer, refusal
from tests.presets.sending import CURSORS, advanced, bridge, cursors, preset, replay, routes, set_bridge
from tests.support.delivery import deliver
from tests.support.events import post
from tests.support.pages import queries_for, visitor


@pytest.fixture(autouse=True)
def chat(operator, receiver):
    return bridge("chat", receiver.url)


def test_of_one_target_twice_only_the_failed_send_is_replayed(as_operator, workspace, receiver):
    preset("chat:ops", "chat:ops")
    receiver.answer(400, "not now")
    post(workspace, FAILED)
    deliver()

    first, second = cursors(as_operator)
    assert (first["advanced"], first["last_error"]) == (False, "The receiver answered 400: not now")
    assert (second["advanced"], second["last_error"]) == (True, None)
    assert first["consumer_id"] != second["consumer_id"]

    assert (replay(as_operator), replay(as_operator)) == (1, 0)
    deliver()

    failed, other, again = (request.headers["webhook-id"] for request in receiver.requests)
    assert failed == again != other
    assert [(one["advanced"], one["last_error"]) for one in cursors(as_operator)] == [(True, None)] * 2
    entry = AuditEntry.objects.get(action="cursor.replay")
    assert (entry.workspace.slug, entry.who, entry.changes) == ("global", "olga", {"replayed": 1})


@pytest.mark.parametrize("while_waiting", [False, True])
def test_under_suppression_both_advance_and_nothing_is_sent(
    as_operator, workspace, chat, receiver, while_waiting
):
    preset("chat:ops", "chat:ops")
    set_bridge(chat, notification_suppress=not while_waiting)
    post(workspace, FAILED)
    set_bridge(chat, notification_suppress=True)

    assert [(one["advanced"], one["reason"]) for one in cursors(as_operator)] == [(True, "suppressed")] * 2
    set_bridge(chat, notification_suppress=False)
    assert replay(as_operator) == 0
    deliver()
    assert receiver.requests == []


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda chat: set_bridge(chat, enabled=False), "channel_off"),
        (lambda chat: set_bridge(chat, notification_suppress=True), "suppressed"),
        (lambda chat: chat.delete(), "channel_gone"),
    ],
)
def test_a_replay_to_a_closed_bridge_leaves_the_cursors_and_says_why(
    as_operator, workspace, chat, receiver, change, reason
):
    preset("chat:a", "chat:b")
    receiver.always(400)
    post(workspace, FAILED)
    deliver()
    change(chat)

    refused = as_operator.post(f"{CURSORS}/replay")
    deliver()
    assert (refused.status_code, refused.json()["errors"][0]["code"]) == (409, reason)
    assert [(one["advanced"], one["outcome"]) for one in cursors(as_operator)] == [(False, "failed")] * 2
    assert len(receiver.requests) == 2


def test_a_cursor_that_waits_for_its_retry_goes_at_once(as_operator, workspace, receiver):
    preset("chat:ops")
    receiver.answer(503)
    post(workspace, FAILED)
    deliver()

    assert (replay(as_operator), replay(as_operator)) == (1, 0)
    deliver()
    assert advanced(as_operator) == [True]


def test_a_replay_sends_what_can_go_and_says_what_keeps_the_rest(as_operator, workspace, chat, receiver):
    bridge("pager", receiver.url)
    preset("chat:a", "pager:b")
    receiver.answer(400, times=2)
    post(workspace, FAILED)
    deliver()
    set_bridge(chat, enabled=False)

    replayed = answer(as_operator.post(f"{CURSORS}/replay"))
    deliver()
    left = {
        "code": "channel_off",
        "detail": "The channel chat is turned off. Replay once it is on.",
        "lines": 1,
    }
    assert (replayed, advanced(as_operator)) == ({"replayed": 1, "left": [left]}, [False, True])


@pytest.mark.slow
def test_cursors_stay_while_notifyhub_has_the_bridge_off_and_then_go_in_order(
    as_operator, workspace, chat, receiver
):
    preset("chat:a", "chat:b", "chat:c")
    receiver.answer(410)
    for sender_id in "12":
        post(workspace, FAILED, id=sender_id, subject=sender_id)
        deliver()
    assert advanced(as_operator) == advanced(as_operator, advanced="false") == [False] * 6
    assert cursors(as_operator)[-1]["last_error"] == "The channel is turned off."

    set_bridge(chat, enabled=True)
    assert replay(as_operator) == 6
    deliver()
    for sender_id in "12":
        heard = [one.json["route"] for one in receiver.requests[1:] if one.json["id"] == sender_id]
        assert heard == ["a", "b", "c"]
    assert advanced(as_operator) == [True] * 6


def test_what_a_person_turned_the_bridge_off_for_advances_and_is_replayed_from_the_bridge(
    as_operator, workspace, chat, receiver
):
    preset("chat:a")
    set_bridge(chat, enabled=False)
    post(workspace, FAILED)
    set_bridge(chat, enabled=True)

    assert (advanced(as_operator), replay(as_operator)) == ([True], 0)
    assert answer(as_operator.post(f"/api/workspaces/global/channels/{chat.pk}/replay")) == {"replayed": 1}
    deliver()
    assert routes(receiver) == ["a"]


def test_a_rows_replay_sends_that_cursor_alone(operator, as_operator, workspace, receiver):
    preset("chat:a", "chat:b")
    receiver.answer(400, times=2)
    post(workspace, FAILED)
    deliver()

    visitor(operator).post(f"/settings/global/cursors/{cursors(as_operator)[1]['consumer_id']}/replay")
    deliver()
    assert advanced(as_operator) == [False, True]


def test_a_cursor_names_its_scope_and_its_events_exact_id(as_operator, workspace):
    preset("chat:ops")
    post(workspace, FAILED, id=" Run:1 故障 ")
    uid = post(global_workspace(), FAILED).uid

    names = ("scope", "workspace_id", "stream_name", "subject_id", "preset", "bridge_id")
    assert [tuple(one[name] for name in names) for one in cursors(as_operator)] == [
        ("workspace", "acme", FAILED, " Run:1 故障 ", "failures", "chat"),
        ("global", None, FAILED, uid, "failures", "chat"),
    ]
    asked = (" Run:1 故障 ", "Run:1 故障", " run:1 故障 ", uid)
    assert [len(cursors(as_operator, subject_id=one)) for one in asked] == [1, 0, 0, 1]


def test_filters_narrow_the_list_and_the_replay(as_operator, operator, workspace, receiver):
    preset("chat:a")
    preset("chat:b", name="other")
    receiver.always(400)
    for sender_id in "12":
        post(workspace, FAILED, id=sender_id)
    deliver()
    receiver.always(200)
    update_preset(operator, "other", {"name": "renamed"})

    assert replay(as_operator, advanced=True) == replay(as_operator, preset="unknown") == 0
    assert answer(as_operator.post(f"{CURSORS}/replay?preset=renamed&subject_id=2")) == {"replayed": 1}
    deliver()
    assert advanced(as_operator, preset="renamed") == [False, True]
    assert advanced(as_operator, advanced="false") == [False] * 3
    assert advanced(as_operator, advanced="true") == [True]


def test_the_list_is_paged_in_a_fixed_number_of_queries(as_operator, workspace):
    preset("chat:a", "chat:b", "chat:c")
    post(workspace, FAILED)

    first = answer(as_operator.get(CURSORS, {"limit": 2}))
    last = answer(as_operator.get(first["next"]))
    assert [one["canonical_route"] for one in first["cursors"] + last["cursors"]] == ["c", "b", "a"]
    assert last["next"] is None
    assert queries_for(as_operator, f"{CURSORS}?limit=1") == queries_for(as_operator, CURSORS)


def test_bad_filters_are_refused(as_operator):
    assert refusal(as_operator.get(CURSORS, {"advanced": "maybe"}))["attr"] == "advanced"
    assert as_operator.get(CURSORS, {"preset": "a\0"}).status_code == 400
    assert refusal(as_operator.post(f"{CURSORS}/replay", {"name": "failures"}))["attr"] == "name"
    assert "JSON object" in refusal(as_operator.post(f"{CURSORS}/replay", [1]))["detail"]


def test_only_operators_list_and_replay(as_admin, as_member, as_stranger, client):
    for caller, status in ((as_admin, 403), (as_member, 403), (as_stranger, 403), (client, 401)):
        assert caller.get(CURSORS).status_code == caller.post(f"{CURSORS}/replay").status_code == status


@pytest.mark.slow
def test_a_failure_is_told_to_global_and_mended_from_its_bridge(
    as_operator, operator, workspace, chat, receiver
):
    preset("chat:a", "chat:b")
    receiver.always(400, "no such room")
    post(workspace, FAILED)
    since = timezone.now()
    deliver()

    notices = Notice.objects.filter(name="system.delivery_failed")
    assert {notice.workspace.slug for notice in notices} == {"global"}
    page = visitor(operator).get(f"/settings/global/channels/{chat.pk}").text
    assert "2 failed" in page
    assert "no such room" in page
    assert "The bridge chat has missed deliveries" in visitor(operator).get("/settings/global/overview").text

    receiver.always(200)
    replayed = as_operator.post(f"/api/workspaces/global/channels/{chat.pk}/replay", {"since": since})
    assert replayed.json() == {"replayed": 2}
    deliver()
    assert routes(receiver) == ["a", "b", "a", "b"]
    assert "2 delivered" in visitor(operator).get(f"/settings/global/channels/{chat.pk}").text


def test_slack_shows_the_route_as_plain_text(workspace, receiver):
    bridge("slack", receiver.url, "slack")
    preset("slack:<!channel>")
    post(workspace, FAILED)
    deliver()

    facts = receiver.requests[0].json["blocks"][-1]["elements"][0]
    assert (facts["type"], facts["text"].split(" · ")[-1]) == ("plain_text", "&lt;!channel&gt;")


def test_cursors_go_with_their_event_once_none_waits(as_operator, workspace, settings):
    preset("chat:a", "chat:b")
    post(workspace, FAILED)
    later = timezone.now() + timedelta(days=settings.NOTIFYHUB_RETENTION_DAYS + 1)

    retention.prune(later)
    assert advanced(as_operator) == [False, False]
    deliver()
    retention.prune(later)
    assert cursors(as_operator) == []


def test_a_deleted_workspace_has_no_cursors_and_sends_no_more(as_operator, workspace, admin, receiver):
    preset("chat:a", "chat:b")
    post(workspace, FAILED)
    delete_workspace(admin, workspace)
    deliver()

    assert (cursors(as_operator), receiver.requests) == ([], [])
