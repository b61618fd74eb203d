import pytest
from django.utils import timezone

from apps.base.errors import Conflict
from apps.catalog.preferences import set_preferences
from apps.delivery import ordering
from apps.delivery.channels import create_channel, update_channel
from apps.delivery.courier.courier import Courier
from apps.delivery.models import Channel, Line
from apps.delivery.replay import replay_line
from apps.inbox.models import Item
from apps.worker.destinations import find_destinations
from apps.workspaces.models import Member, Person
from apps.workspaces.settings_version import settings_changed
from tests.support.delivery import add_hook, deliver, lines_on
from tests.support.events import post, route


@pytest.mark.parametrize(
    ("model", "change", "reason"),
    [
        (Member, {"active": False}, "recipient_gone"),
        (Member, {"role": "member"}, "no_longer_admin"),
        (Person, {"email": ""}, "no_address"),
        (Channel, {"enabled": False}, "channel_off"),
        (Channel, {"notification_suppress": True}, "suppressed"),
    ],
)
def test_an_email_is_skipped_if_things_changed_while_it_waited(
    mailbox, workspace, admin, model, change, reason
):
    post(workspace, "alert.firing")
    model.objects.update(**change)
    settings_changed(workspace)
    deliver()

    [line] = lines_on("email")
    assert (line.outcome, line.reason, line.attempts, mailbox.messages) == ("skipped", reason, 0, [])


def test_a_line_outlives_its_channel(workspace, admin, receiver):
    hook = add_hook(workspace, receiver.url)
    post(workspace, "van.late")
    hook.delete()
    deliver()

    [line] = lines_on("ops")
    assert (line.outcome, line.reason, receiver.requests) == ("skipped", "channel_gone", [])


def test_an_email_links_to_its_readers_own_item(mailbox, workspace, admin):
    post(workspace, "alert.firing")
    deliver()

    [message] = mailbox.messages
    assert f"/inbox/{Item.objects.get(recipient=admin).pk}" in message.get_body("plain").get_content()
    assert "/unsubscribe/" in message["List-Unsubscribe"]


def test_a_team_channel_links_to_the_event(workspace, admin, receiver):
    add_hook(workspace, receiver.url)
    uid = post(workspace, "van.late").uid
    deliver()
    assert f"/inbox/{uid}" in receiver.requests[0].body.decode()


def retry_now():
    Line.objects.filter(outcome="sending").update(due_at=timezone.now())
    deliver()


def test_an_unsubscribe_stops_an_email_that_is_waiting(mailbox, workspace, admin):
    post(workspace, "alert.firing")
    set_preferences(Member.objects.get(workspace=workspace, person=admin), {"alerts": {"email": False}})
    deliver()

    [line] = lines_on("email")
    assert (line.outcome, line.reason, mailbox.messages) == ("skipped", "opted_out", [])


def test_a_retry_goes_to_the_address_that_the_person_has_by_then(mailbox, workspace, admin):
    mailbox.refuse()
    post(workspace, "alert.firing")
    deliver()
    Person.objects.filter(pk=admin.pk).update(email="new@example.com")
    settings_changed(workspace)
    retry_now()
    assert [letter.recipients for letter in mailbox.messages] == [["new@example.com"]]


def suppressed_after(status, workspace, admin, receiver):
    hook = add_hook(workspace, receiver.url)
    receiver.answer(status)
    post(workspace, "van.late")
    deliver()
    return update_channel(admin, hook, notification_suppress=True)


def test_suppressing_skips_waiting_and_new_lines_at_once_and_for_good(workspace, admin, receiver):
    hook = suppressed_after(500, workspace, admin, receiver)
    post(workspace, "van.later")
    assert [(line.outcome, line.reason) for line in lines_on(hook)] == [("skipped", "suppressed")] * 2

    update_channel(admin, hook, notification_suppress=False)
    post(workspace, "van.back")
    retry_now()
    assert [request.json["event"] for request in receiver.requests] == ["van.late", "van.back"]


def test_a_failed_line_is_not_spent_on_a_suppressed_channel(workspace, admin, receiver):
    hook = suppressed_after(400, workspace, admin, receiver)
    with pytest.raises(Conflict, match="suppressed"):
        replay_line(admin, lines_on(hook)[0])


@pytest.mark.parametrize(
    ("then", "second_email"), [({}, [["depot@example.com"]]), ({"depot@example.com": "550 Unknown"}, [])]
)
def test_a_list_is_tried_again_only_for_its_deferred_address(mailbox, workspace, admin, then, second_email):
    addresses = ["ops@example.com", "depot@example.com"]
    route(
        workspace,
        "other",
        create_channel(admin, workspace, name="ops", kind="email-list", addresses=addresses),
    )
    mailbox.refused_addresses = {"depot@example.com": "450 Greylisted"}
    post(workspace, "van.late")
    deliver()
    retry_now()
    mailbox.refused_addresses = then
    retry_now()

    assert [letter.recipients for letter in mailbox.messages] == [["ops@example.com"], *second_email]
    assert [(line.outcome, line.attempts) for line in lines_on("ops")] == [("delivered", 3)]


def test_a_410_from_the_old_url_leaves_a_channel_with_a_new_one_on(workspace, admin, receiver):
    hook = add_hook(workspace, receiver.url)
    receiver.answer(410)
    post(workspace, "van.late")

    def find_and_then_move(lanes):
        destinations = find_destinations(lanes)
        update_channel(admin, hook, url=f"{receiver.url}/new")
        return destinations

    courier = Courier(find_and_then_move, ordering)
    courier.drain()
    courier.stop()
    assert (lines_on(hook)[0].outcome, Channel.objects.get(pk=hook.pk).enabled) == ("failed", True)
