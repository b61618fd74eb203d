"""Times Explain over HTTP, in a workspace with 200 people, 200 rules, 50 routes and 10,000 events."""

from collections.abc import Iterator
from functools import partial

from benchmarks.kit.timing import timed
from tests.support.installation import Installation
from tests.support.remote import closed_window, create, publish

PEOPLE, RULES, ROUTES, EVENTS = 200, 200, 50, 10_000
TEAMS = 10
# How many of the rules match the event that is explained. Each has a window, a cooldown and an escalation.
MATCHING = 10
BREAKDOWN = {"name": "fleet.vehicle_breakdown", "subject": "van/7"}


def measure(scale: float) -> Iterator[tuple[str, str]]:
    with Installation() as hub:
        _fill_with_events(hub, round(EVENTS * scale))
        _set_up(hub, max(TEAMS, round(PEOPLE * scale)), max(MATCHING, round(RULES * scale)))
        questions = {
            "to every member": {"event": {"name": "task.run_failed"}},
            f"{MATCHING} rules that escalate": {"event": {**BREAKDOWN, "subject": "van/8"}},
            "the same as a past event": {"uid": publish(hub, BREAKDOWN)["results"][0]["uid"]},
            "100 waves, each to a team": {"event": {"name": "fleet.signal_loss"}},
        }
        for label, question in questions.items():
            ask = partial(hub.api, "POST", "explain", question)
            yield label, f"{timed(ask)} for {len(ask().json()['deliveries']):,} lines"


def _fill_with_events(hub: Installation, events: int) -> None:
    for first in range(0, events, 1000):
        numbers = range(first, min(first + 1000, events))
        publish(hub, [{**BREAKDOWN, "subject": f"lorry/{number}"} for number in numbers])


def _set_up(hub: Installation, people: int, rules: int) -> None:
    for number in range(people):
        create(hub, "members", username=f"person{number}", role="member", teams=[f"team{number % TEAMS}"])
    create(hub, "channels", name="ops", kind="webhook", url="http://127.0.0.1:9/")
    for number in range(rules):
        _add_rule(hub, number)
    _add_longest_escalation(hub)
    post = {"kind": "tool", "tool": "notifyhub__post", "input": {"channel": "ops"}}
    routes = [{"match": {"name": f"**.trip{number}.*"}, "deliver": [post]} for number in range(ROUTES)]
    answer = hub.api("PUT", "routes", {"routes": routes})
    assert answer.status_code == 200, answer.content


def _add_longest_escalation(hub: Installation) -> None:
    first, *then = ({"timeout_seconds": 60, "recipients": {"teams": [f"team{one}"]}} for one in range(TEAMS))
    rule = {"name": "Longest", "event": "fleet.signal_loss", "recipients": first["recipients"]}
    create(hub, "rules", **rule, channels=["push"], escalation={**first, "then": then, "repeat": 9})


def _add_rule(hub: Installation, number: int) -> None:
    first, second = ({"teams": [f"team{one % TEAMS}"]} for one in (number, number + 1))
    create(
        hub,
        "rules",
        name=f"Rule {number}",
        event=BREAKDOWN["name"] if number < MATCHING else "trip.failed",
        recipients=first,
        channels=["push"],
        cooldown_seconds=86_400,
        window=closed_window(),
        escalation={"timeout_seconds": 60 * (number + 1), "recipients": second},
    )
