import pytest

from apps.alerts.acknowledge_links import acknowledge_url
from apps.delivery.models import Line
from tests.support.delivery import add_hook, deliver
from tests.support.events import post
from tests.support.rules import BREAKDOWN, add_rule, people

DRIVER = "driver@example.org"


def parts(message):
    return [message.get_body(kind).get_content() for kind in ("plain", "html")]


@pytest.fixture
def to_driver(workspace, mailbox):
    add_rule(workspace, recipients={"from_event": ["driver"], "outsiders": True}, channels=["email"])
    post(workspace, BREAKDOWN, data={"driver": DRIVER})


def test_an_outsiders_email_has_a_way_out_and_no_way_in(workspace, to_driver, mailbox, as_admin):
    deliver()

    [message] = mailbox.messages
    assert message.recipients == [DRIVER]
    assert message["List-Unsubscribe"].strip("<>") in parts(message)[0]
    assert not [part for part in parts(message) if "/inbox" in part or "/acknowledge" in part]
    [line] = as_admin.get("/api/workspaces/acme/deliveries?channel=email").json()["results"]
    assert (line["recipient"], line["outcome"]) == (DRIVER, "delivered")


@pytest.mark.parametrize("name", [BREAKDOWN, "alert.firing"])
def test_a_rules_email_leads_to_acknowledging_even_if_the_catalog_sends_it(workspace, admin, mailbox, name):
    add_rule(workspace, event=name, recipients=people(admin), channels=["email"])
    result = post(workspace, name)
    deliver()

    [message] = mailbox.messages
    assert all(acknowledge_url(result.uid, admin.pk) in part for part in parts(message))


def test_an_escalation_is_marked_and_urgent_everywhere(workspace, member, mailbox, receiver, make_device):
    phone = make_device(member)
    add_hook(workspace, receiver.url)
    add_rule(workspace, recipients=people(member), channels=["email", "push", "ops"])
    post(workspace, BREAKDOWN, title="Van 7", level="info")
    Line.objects.update(step=1)
    deliver()

    [push], [email], [hook] = phone.messages, mailbox.messages, receiver.requests
    assert (push["title"], push["level"], push["escalation"]) == ("Escalation: Van 7", "urgent", True)
    assert (email["Subject"], "Level: urgent" in parts(email)[0]) == ("Escalation: Van 7", True)
    assert (hook.json["severity"], hook.json["escalation"]) == ("critical", True)
