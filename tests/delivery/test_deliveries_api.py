from datetime import timedelta

import pytest
from django.utils import timezone

from apps.base.errors import Forbidden
from apps.delivery.replay import replay_channel
from apps.workspaces.models import AuditEntry, Notice
from tests.support.delivery import add_hook, deliver, lines_on, seconds_until
from tests.support.events import post
from tests.support.people import API

DELIVERIES = f"{API}/deliveries"


@pytest.fixture
def hook(workspace, admin, receiver):
    return add_hook(workspace, receiver.url)


@pytest.fixture
def failed(workspace, hook, receiver):
    receiver.answer(400, "no such van")
    post(workspace, "van.late")
    deliver()
    return lines_on(hook)[0]


def test_the_detail_shows_each_attempt(as_admin, failed):
    line = as_admin.get(f"{DELIVERIES}/{failed.pk}").json()
    [attempt] = line["history"]
    assert (line["id"], line["event"], line["policy"]) == (str(failed.pk), str(failed.event_id), "catalog")
    assert (line["channel"], line["recipient"], line["outcome"], line["attempts"]) == (
        "ops",
        None,
        "failed",
        1,
    )
    assert (attempt["result"], attempt["status"]) == ("rejected", 400)
    assert "no such van" in attempt["detail"]


def test_the_list_filters_by_event_outcome_and_channel(as_admin, workspace, failed):
    alert = post(workspace, "alert.firing")

    def found(**filters):
        lines = as_admin.get(DELIVERIES, filters).json()["results"]
        return [(line["channel"], line["recipient"]) for line in lines]

    assert found(outcome="failed") == found(channel="ops") == [("ops", None)]
    assert found(event=alert.uid) == [("in-app", "ada")]
    assert found(channel="ops ") == []


@pytest.mark.parametrize("query", ["event=7", "outcome=lost"])
def test_a_bad_filter_is_named(as_admin, query):
    response = as_admin.get(f"{DELIVERIES}?{query}")
    assert (response.status_code, response.json()["errors"][0]["attr"]) == (400, query.split("=")[0])


@pytest.mark.parametrize("line_id", ["x", "9" * 40, "-1"])
def test_an_id_that_is_no_line_is_not_found(as_admin, line_id):
    assert as_admin.get(f"{DELIVERIES}/{line_id}").status_code == 404


@pytest.mark.parametrize(("method", "path"), [("get", ""), ("get", "/{}"), ("post", "/{}/replay")])
def test_the_ledger_is_for_admins(as_member, as_stranger, failed, method, path):
    url = DELIVERIES + path.format(failed.pk)
    assert getattr(as_member, method)(url).status_code == 403
    assert getattr(as_stranger, method)(url).status_code == 404


def test_a_line_is_not_found_through_another_workspace(as_stranger, failed):
    assert as_stranger.get(f"/api/workspaces/elsewhere/deliveries/{failed.pk}").status_code == 404


def test_a_replay_keeps_the_delivery_id_and_starts_the_waits_over(as_admin, hook, failed, receiver):
    receiver.answer(500)
    response = as_admin.post(f"{DELIVERIES}/{failed.pk}/replay")
    deliver()

    [line] = lines_on(hook)
    first, second = receiver.requests
    assert (response.status_code, response.json()["outcome"]) == (202, "sending")
    assert first.headers["webhook-id"] == second.headers["webhook-id"]
    assert (line.attempts, len(line.history)) == (2, 2)
    assert seconds_until(line.due_at) <= 5.5
    assert AuditEntry.objects.get(action="delivery.replay").who == "ada"


def test_a_delivered_line_cannot_be_replayed(as_admin, workspace, hook):
    post(workspace, "van.late")
    deliver()
    response = as_admin.post(f"{DELIVERIES}/{lines_on(hook)[0].pk}/replay")
    assert (response.status_code, response.json()["errors"][0]["code"]) == (409, "not_replayable")


def test_a_replay_waits_until_the_channel_is_on(as_admin, hook, failed):
    hook.enabled = False
    hook.save()
    response = as_admin.post(f"{DELIVERIES}/{failed.pk}/replay")
    assert (response.status_code, response.json()["errors"][0]["code"]) == (409, "channel_off")


def test_a_channel_replays_what_failed_since_a_time(admin, member, hook, failed):
    with pytest.raises(Forbidden):
        replay_channel(member, hook, failed.created_at)
    assert replay_channel(admin, hook, timezone.now() + timedelta(seconds=1)) == 0
    assert replay_channel(admin, hook, failed.created_at) == 1
    deliver()
    assert lines_on(hook)[0].outcome == "delivered"


def test_nothing_that_a_receiver_says_of_a_private_event_is_kept(
    mailbox, as_admin, as_member, workspace, member
):
    as_member.patch(f"{API}/preferences", {"types": [{"type": "agent", "email": True}]})
    mailbox.refuse("550 Rejected: Salary review")
    post(workspace, "agent.run_failed", to="mara", title="Salary review")
    deliver()

    [line] = lines_on("email")
    shown = as_admin.get(f"{DELIVERIES}/{line.pk}")
    assert (shown.json()["recipient"], shown.json()["history"][0]["status"]) == ("mara", 550)
    assert "Salary" not in f"{shown.content} {line.history} {Notice.objects.get().fields}"
