from dataclasses import replace

import pytest
from standardwebhooks import Webhook

from tests.support.sending import INBOX_URL, attempt, message_of, unsaved_channel


@pytest.fixture
def hook(receiver):
    return unsaved_channel("webhook", url=receiver.url, headers={"X-Api-Key": "Token s3cr3t-value"})


def test_the_event_is_posted_with_a_signature_that_verifies(hook, receiver):
    data = {"driver": "Zoë", "odometer": 10**30}
    attempt(hook, message_of(sender_id="a/1", subject="trip/42", body="Jam", link="app://trip/42", data=data))
    [request] = receiver.requests
    assert request.headers["webhook-id"] == "line_7"
    assert request.headers["Content-Type"] == "application/json"
    assert Webhook(hook.secret).verify(request.body, dict(request.headers)) == {
        "id": "a/1",
        "uid": "00000000-0000-0000-0000-000000000007",
        "event": "fleet.trip_late",
        "severity": "warning",
        "title": "Van 7 is late",
        "body": "Jam",
        "source": "fleet",
        "source_ref": "trip/42",
        "ts": "2026-05-04T10:00:00Z",
        "url": "app://trip/42",
        "inbox_url": INBOX_URL,
        "data": data,
        "escalation": False,
    }


def test_an_escalation_is_marked_and_critical(hook, receiver):
    attempt(hook, replace(message_of(), step=1))
    assert receiver.requests[0].json.items() >= {"escalation": True, "severity": "critical"}.items()


def test_a_bridge_gets_its_route_as_it_is(hook, receiver):
    attempt(hook, replace(message_of(), route=" channel:Ops"))
    assert receiver.requests[0].json["route"] == " channel:Ops"


def test_headers_are_sent_and_hidden_when_echoed(hook, receiver):
    receiver.answer(401, lambda request: f"Bad key: {request.headers['X-Api-Key']}")
    assert attempt(hook).detail == "Bad key: [hidden]"
