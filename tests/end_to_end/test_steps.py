"""An escalation's steps against real processes that are killed. With Redis, there are two workers."""

from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor

from tests.support.installation import Installation, eventually
from tests.support.remote import create, listed, publish, wait_until_settled

# Two steps, and both once more. Each is a step and a round.
WAVES = [(0, 1), (1, 1), (2, 1), (1, 2), (2, 2)]
LEFT_ALONE = 20


def add_pager(hub, url):
    # A short time-out makes a short lease, so a send that a kill cuts off is soon taken up again.
    create(hub, "channels", name="pager", kind="webhook", url=url, timeout_seconds=1)
    step = {"timeout_seconds": 2, "recipients": {"roles": ["owner"]}}
    escalation = {**step, "then": [step], "repeat": 1}
    create(hub, "rules", name="Pager", event="trip.failed", channels=["pager"], escalation=escalation)


def waves(hub):
    """By the event's uid, the waves that the ledger has for the webhook, in order."""
    found = defaultdict(list)
    for line in sorted(listed(hub, "deliveries?channel=pager&limit=1000"), key=lambda line: int(line["id"])):
        found[line["event"]].append((line["step"], line["round"]))
    return found


def open_alerts(hub, *subjects):
    events = [{"name": "trip.failed", "id": subject, "subject": subject} for subject in subjects]
    return [result["uid"] for result in publish(hub, events)["results"]]


def acknowledge_after(hub, count):
    """Open an alert, and take it once it has had so many waves. Returns its id and its waves by then."""
    [uid] = open_alerts(hub, f"taken/{count}")
    eventually(lambda: len(waves(hub)[uid]) >= count)
    assert hub.api("POST", f"alerts/{uid}/acknowledge").status_code == 200
    return uid, waves(hub)[uid]


def test_through_kills_each_step_goes_exactly_once_and_an_acknowledgement_stops_the_rest(receiver):
    with Installation(workers=2) as hub:
        add_pager(hub, receiver.url)
        with ThreadPoolExecutor(len(WAVES)) as people:
            taken = dict(people.map(lambda count: acknowledge_after(hub, count), range(1, len(WAVES))))
        unanswered = open_alerts(hub, *(f"trip/{number}" for number in range(LEFT_ALONE)))
        for count in range(1, len(WAVES)):
            eventually(lambda count=count: len(waves(hub)[unanswered[0]]) >= count)
            hub.kill()
            hub.start()
        eventually(lambda: all(len(waves(hub)[uid]) >= len(WAVES) for uid in unanswered))
        # Once this one has gone through all its steps, any other that was still to come has gone too.
        [last] = open_alerts(hub, "last")
        eventually(lambda: len(waves(hub)[last]) == len(WAVES))
        wait_until_settled(hub)
        ledger, delivered = waves(hub), listed(hub, "deliveries?channel=pager&outcome=delivered&limit=1000")
        assert "Traceback" not in hub.log

    assert ledger == taken | dict.fromkeys([*unanswered, last], WAVES)
    # On a busy machine an acknowledgement may come a step late, but not all of them after the last.
    assert sum(len(had) < len(WAVES) for had in taken.values()) >= 2
    # A send that a kill cut off comes again under its id.
    sends = {request.headers["webhook-id"]: request.json["alert"] for request in receiver.requests}
    assert Counter(sends.values()) == {uid: len(had) for uid, had in ledger.items()}
    assert len(delivered) == len(sends)
