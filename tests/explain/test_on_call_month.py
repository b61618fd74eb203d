"""A team's March on call in Berlin, where the clocks go forward on the 28th.

Week of      1st    8th    15th   22nd   29th
Primary      ben    cleo   dan    ben    cleo
Secondary    eva    finn   eva    finn   eva
"""

from collections import Counter
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from django.utils import timezone

from apps.alerts import services as alerts
from apps.delivery.models import Line
from apps.events.models import Event
from apps.workspaces.members import remove_member
from tests.support.clock import pass_time
from tests.support.events import post
from tests.support.people import API, add_member, client_of
from tests.support.phone import add_gateway, add_phone
from tests.support.rules import OFFICE_HOURS

pytestmark = pytest.mark.slow

BERLIN = ZoneInfo("Europe/Berlin")
PRIMARY, SECONDARY = {"schedules": ["Primary"]}, {"schedules": ["Secondary"]}
PAGER = {
    "name": "Pager",
    "event": "alert.firing",
    "recipients": PRIMARY,
    "channels": ["email", "phone"],
    "escalation": {
        "timeout_seconds": 300,
        "recipients": SECONDARY,
        "then": [
            {"timeout_seconds": 600, "recipients": {"schedules": ["Primary", "Secondary"]}},
            {"timeout_seconds": 900, "recipients": {"people": ["ada"]}},
        ],
        "repeat": 1,
    },
}
TRIPS = {
    "name": "Failed trips",
    "event": "trip.failed",
    "recipients": PRIMARY,
    "channels": ["email"],
    "window": OFFICE_HOURS | {"start": "09:00", "end": "17:00", "time_zone": BERLIN.key},
}


def march(when):
    """`when` is a day and a time on Berlin's clocks, such as "28 01:50"."""
    return datetime.strptime(f"2027-03-{when}", "%Y-%m-%d %H:%M").replace(tzinfo=BERLIN)


def on_the_clock(moment):
    return f"{moment.astimezone(BERLIN):%d %H:%M}"


class Month:
    def __init__(self, workspace, admin, clock):
        self.workspace, self.admin, self.clock = workspace, admin, clock
        # By subject: the event, Explain's answer from before it came, and when someone took its alert.
        self.events, self.foreseen, self.taken = {}, {}, {}

    def member(self, username):
        return self.workspace.members.get(person__username=username)

    def ask(self, path, body, by="ada"):
        response = client_of(self.member(by).person).post(f"{API}/{path}", body)
        assert response.status_code in (200, 201), response.content
        return response.json()

    def until(self, when):
        pass_time(self.clock, march(when).astimezone(timezone.now().tzinfo))

    def happens(self, when, name, subject):
        """Explain is asked first, while the clock still stands where the story last left it."""
        question = {"event": {"name": name, "subject": subject}, "at": march(when).isoformat()}
        self.foreseen[subject] = self.ask("explain", question)
        self.until(when)
        self.events[subject] = Event.objects.get(uid=post(self.workspace, name, subject=subject).uid)

    def takes(self, when, username, subject):
        self.until(when)
        alerts.acknowledge(self.member(username), self.events[subject].alert_id)
        self.taken[subject] = timezone.now()

    def told(self, subject):
        """Each email of a rule as the time at which it left, its reader and its step."""
        lines = Line.objects.filter(event=self.events[subject], policy="rule", channel_name="email")
        return [(on_the_clock(one.due_at), one.recipient.username, one.step) for one in lines.order_by("pk")]

    def explained(self, answer, subject):
        """The same from an answer, which assumes that nobody takes the alert. It is cut where one did."""
        emails = [one for one in answer["deliveries"] if (one["policy"], one["channel"]) == ("rule", "email")]
        timed = [(datetime.fromisoformat(one["due_at"]), one["recipient"], one["step"]) for one in emails]
        end = self.taken.get(subject, timezone.now())
        return [(on_the_clock(at), *rest) for at, *rest in timed if at <= end]

    def why(self, username, subject):
        event = self.events[subject]
        answer = self.ask("explain", {"uid": event.uid, "at": event.created_at}, by=username)
        return [one["detail"] for one in answer["decisions"] if one["policy"] == "rule"]

    def backtest(self, rule):
        report = self.ask("rules/backtest", {"rule": rule, "days": 35})
        return report, {one["person"]: one["notified"] for one in report["per_person"]}


@pytest.fixture
def month(workspace, admin, clock, with_email):
    clock.move_to("2027-02-26T12:00:00Z", tick=False)
    month, gateway = Month(workspace, admin, clock), add_gateway("ntfy://127.0.0.1:9/{address}")
    for username in ("ben", "cleo", "dan", "eva", "finn"):
        add_phone(add_member(workspace, username), gateway)
    for name, people in {"Primary": ["ben", "cleo", "dan"], "Secondary": ["eva", "finn"]}.items():
        weekly = {"people": people, "first_handover": "2027-03-01T09:00", "shift_hours": 168}
        month.ask("schedules", {"name": name, "time_zone": BERLIN.key, "rotations": [weekly]})
    for rule in (PAGER, TRIPS):
        month.ask("rules", rule)
    return month


def live_through(month):
    month.happens("01 08:00", "alert.firing", "before the first shift")
    month.takes("01 08:02", "ada", "before the first shift")
    month.happens("03 14:00", "alert.firing", "an ordinary day")
    month.takes("03 14:01", "ben", "an ordinary day")
    month.happens("06 11:00", "trip.failed", "on Saturday")

    month.until("08 10:00")
    holiday = {"person": "eva", "starts_at": march("10 09:00"), "ends_at": march("13 09:00")}
    primary = month.workspace.schedules.get(name="Primary")
    month.ask(f"schedules/{primary.pk}/overrides", holiday, by="cleo")
    month.happens("11 22:00", "alert.firing", "in cleo's holiday")
    month.takes("11 22:07", "finn", "in cleo's holiday")
    month.happens("13 09:00", "alert.firing", "as cleo is back")
    month.takes("13 09:04", "cleo", "as cleo is back")

    month.happens("16 07:30", "alert.firing", "before dan leaves")
    month.takes("16 07:31", "dan", "before dan leaves")
    month.until("17 12:00")
    remove_member(month.admin, month.member("dan"))
    month.happens("18 07:30", "alert.firing", "after dan has left")
    month.takes("18 07:33", "ben", "after dan has left")

    month.happens("28 01:50", "alert.firing", "in the short night")
    month.takes("28 03:22", "ada", "in the short night")
    month.happens("28 16:00", "trip.failed", "on Sunday")
    month.happens("29 08:58", "alert.firing", "at the handover")
    month.takes("29 09:05", "eva", "at the handover")
    month.until("31 18:00")


TOLD = {
    # Nobody is on call yet, so the first three waves do not wait.
    "before the first shift": [("01 08:00", "ada", 3)],
    "an ordinary day": [("03 14:00", "ben", 0)],
    # It is ben's Saturday, but the rule holds it until cleo's Monday.
    "on Saturday": [("08 09:00", "cleo", 0)],
    "in cleo's holiday": [("11 22:00", "eva", 0), ("11 22:05", "finn", 1)],
    "as cleo is back": [("13 09:00", "cleo", 0)],
    "before dan leaves": [("16 07:30", "dan", 0)],
    # The next in the rotation takes the rest of dan's week, and keeps his own.
    "after dan has left": [("18 07:30", "ben", 0)],
    # Ten minutes after 01:55 the clocks show 03:05.
    "in the short night": [
        ("28 01:50", "ben", 0),
        ("28 01:55", "finn", 1),
        ("28 03:05", "ben", 2),
        ("28 03:05", "finn", 2),
        ("28 03:20", "ada", 3),
    ],
    "on Sunday": [("29 09:00", "cleo", 0)],
    # The handover is still at nine, in summer time, and comes between the two waves.
    "at the handover": [("29 08:58", "ben", 0), ("29 09:03", "eva", 1)],
}


def test_a_month_on_call_goes_as_planned_and_explain_and_backtest_agree(month):
    live_through(month)

    assert {subject: month.told(subject) for subject in month.events} == TOLD
    rung = Line.objects.filter(policy="rule", channel_name="phone", outcome="sending")
    assert Counter(rung.values_list("recipient__username", flat=True)) == Counter(
        ben=5, cleo=1, dan=1, eva=2, finn=3
    )

    for subject, event in month.events.items():
        afterwards = month.ask("explain", {"uid": event.uid, "at": event.created_at})
        assert month.explained(month.foreseen[subject], subject) == TOLD[subject]
        assert month.explained(afterwards, subject) == TOLD[subject]
        left = ["dan was on call then, and has left since."] if subject == "before dan leaves" else None
        assert afterwards.get("warnings") == left

    assert month.why("cleo", "in cleo's holiday")[0] == "You were not on call for Primary then: eva was."
    assert month.why("ben", "before dan leaves")[0] == "You were not on call for Primary then: dan was."
    assert month.why("finn", "at the handover")[0] == "You were not on call for Secondary then: eva was."

    # A backtest counts the first wave that reaches anyone, since the rest depend on who acknowledges.
    pager, paged = month.backtest(PAGER)
    assert paged == {"ben": 4, "ada": 1, "cleo": 1, "dan": 1, "eva": 1}
    assert (pager["fired"], pager["escalated_at_once"], pager["reached_nobody"]) == (8, 1, 0)
    assert [one["person"] for one in pager["per_person"] if one["left"]] == ["dan"]
    assert month.backtest(PAGER | {"escalation": None})[0]["reached_nobody"] == 1
    trips, told = month.backtest(TRIPS)
    assert (trips["held"], told) == (2, {"cleo": 2})
