from tests.support.installation import Installation
from tests.support.remote import add_webhook, listed, publish, wait_until_settled

EVENTS = [{"name": "van.moved", "id": f"move-{number}"} for number in range(1000)]
ANSWERED = 300


def test_a_thousand_accepted_events_arrive_though_every_process_is_killed_in_mid_delivery(receiver):
    # The receiver stalls part of the way through, so the kill always finds sends under way.
    receiver.answer(times=ANSWERED)
    receiver.always(delay=600)
    with Installation(workers=2) as hub:
        add_webhook(hub, receiver.url, "other", timeout_seconds=5)
        assert publish(hub, EVENTS)["accepted"] == 1000
        receiver.wait_for(ANSWERED + 1, timeout=60)
        recorded = {
            line["event"] for line in listed(hub, "deliveries?channel=hook&outcome=delivered&limit=1000")
        }
        hub.kill()
        assert len(receiver.requests) < 1000

        receiver.always()
        restart = len(receiver.requests)
        hub.start()
        wait_until_settled(hub, seconds=120)
        lines = listed(hub, "deliveries?channel=hook&limit=1000")
        ids = {event["uid"]: event["id"] for event in listed(hub, "events?name=van.moved&limit=1000")}

    before, after = receiver.requests[:ANSWERED], receiver.requests[restart:]
    assert {request.json["id"] for request in before + after} == {event["id"] for event in EVENTS}
    assert [line["outcome"] for line in lines] == ["delivered"] * 1000
    assert recorded
    assert not {ids[uid] for uid in recorded} & {request.json["id"] for request in after}
    assert len({request.headers["webhook-id"] for request in receiver.requests}) == 1000
