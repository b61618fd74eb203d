from standardwebhooks import Webhook

from tests.support.alertmanager import find_alertmanager, running_alertmanager
from tests.support.installation import Installation
from tests.support.receivers import Mailbox
from tests.support.remote import add_webhook, listed, wait_until_settled

TITLE = "🚚 Zoë's van is out of fuel"
ALERT = {"alertname": "FuelLow", "severity": "critical"}, {"summary": TITLE}


def test_a_real_alert_and_its_end_reach_the_inbox_a_signed_webhook_and_a_mailbox(receiver, tmp_path):
    program = find_alertmanager()
    with Mailbox() as mailbox, Installation(env={"EMAIL_URL": mailbox.url}) as hub:
        secret = add_webhook(hub, receiver.url, "alerts")
        key = hub.api("POST", "keys", {"name": "Alertmanager", "source": "alertmanager"}).json()["key"]
        url = f"{hub.url}/api/workspaces/{hub.workspace}/events/alertmanager"
        with running_alertmanager(program, tmp_path, url, key) as alertmanager:
            alertmanager.fire(*ALERT)
            receiver.wait_for(1, timeout=60)
            alertmanager.resolve(*ALERT)
            receiver.wait_for(2, timeout=60)
        wait_until_settled(hub)
        items = listed(hub, "inbox?source=alertmanager")

    both = [("alert.firing", TITLE), ("alert.resolved", TITLE)]
    assert sorted((item["name"], item["title"]) for item in items) == both
    payloads = [Webhook(secret).verify(request.body, dict(request.headers)) for request in receiver.requests]
    assert [(payload["event"], payload["title"]) for payload in payloads] == both
    assert payloads[0]["severity"] == "critical"
    assert [(mail.recipients, TITLE in mail["Subject"]) for mail in mailbox.messages] == [
        ([hub.email], True)
    ] * 2
