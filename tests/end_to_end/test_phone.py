"""From no gateway to an acknowledged page, through a real ntfy server."""

import re

from tests.support.installation import Installation, eventually
from tests.support.ntfy import find_ntfy, press, running_ntfy
from tests.support.remote import create, listed, publish, wait_until_settled

TOPIC, TOP_PRIORITY = "ada-7fq2", 5


def add_phone(hub, ntfy):
    create(hub, "/api/gateways", name="ntfy", url=f"ntfy://127.0.0.1:{ntfy.port}/{{address}}")
    contact = create(hub, "/api/me/contacts", gateway="ntfy", address=TOPIC)
    [message] = ntfy.wait_for(TOPIC, 1)
    code = re.search(r"\d{6}", message["message"])[0]
    assert hub.api("POST", f"/api/me/contacts/{contact['id']}/confirm", {"code": code}).status_code == 200


def fire(hub, subject):
    publish(
        hub, {"name": "alert.firing", "subject": subject, "title": f"{subject} is down", "level": "urgent"}
    )


def test_an_urgent_page_arrives_at_top_priority_and_its_button_stops_the_escalation(tmp_path, receiver):
    with running_ntfy(find_ntfy(), tmp_path) as ntfy, Installation() as hub:
        add_phone(hub, ntfy)
        create(hub, "channels", name="hook", kind="webhook", url=receiver.url)
        first_step = {"recipients": {"roles": ["owner"]}, "channels": ["phone"]}
        escalation = {"timeout_seconds": 6, "channels": ["hook"]}
        create(hub, "rules", name="Page", event="alert.firing", escalation=escalation, **first_step)

        fire(hub, "db-1")
        page = ntfy.wait_for(TOPIC, 2)[1]
        [button] = page["actions"]
        assert (page["title"], page["priority"]) == ("db-1 is down", TOP_PRIORITY)
        assert (button["label"], button["clear"]) == ("Acknowledge", True)
        assert press(button).status_code == 200

        # Nobody answers this one. Once it has escalated, the time of the first has passed too.
        fire(hub, "db-2")
        eventually(lambda: any(one.json["source_ref"] == "db-2" for one in receiver.requests))
        wait_until_settled(hub)
        states = {alert["subject"]: alert["state"] for alert in listed(hub, "alerts")}
        assert "Traceback" not in hub.log

    assert states == {"db-1": "acknowledged", "db-2": "open"}
    assert [one.json["source_ref"] for one in receiver.requests] == ["db-2"]
