import pytest

from apps.delivery.models import Channel
from apps.inbox.models import Item
from apps.workspaces.audit import settings_changed
from apps.workspaces.models import Member, Person
from tests.support.delivery import add_hook, deliver, lines_on
from tests.support.events import post


@pytest.mark.parametrize(
    ("model", "change", "reason"),
    [
        (Member, {"active": False}, "recipient_gone"),
        (Member, {"role": "member"}, "no_longer_admin"),
        (Person, {"email": ""}, "no_address"),
        (Channel, {"enabled": False}, "channel_off"),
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
