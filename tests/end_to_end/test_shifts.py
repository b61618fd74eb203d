"""The start of a shift against real processes that are killed. With Redis, there are two workers."""

from collections import Counter
from datetime import UTC, datetime, timedelta

from tests.support.installation import Installation, eventually
from tests.support.remote import create, listed, publish

ALERTS = 5


def test_through_a_kill_a_shift_is_announced_once_and_each_open_alert_is_given_once():
    with Installation(workers=2) as hub:
        path = f"schedules/{create(hub, 'schedules', name='Primary')['id']}/overrides"
        create(hub, "rules", name="Pager", event="alert.firing", recipients={"schedules": ["Primary"]})
        publish(hub, [{"name": "alert.firing", "subject": f"db-{number}"} for number in range(ALERTS)])
        soon = datetime.now(UTC) + timedelta(seconds=2)
        for start in (soon, soon + timedelta(hours=1)):
            span = {"starts_at": start.isoformat(), "ends_at": (start + timedelta(minutes=30)).isoformat()}
            create(hub, path, person=hub.email, **span)

        def heard():
            names = Counter(item["name"] for item in listed(hub, "inbox"))
            return names["alert.on_call"], names["oncall.shift_starting"], names["oncall.override"]

        eventually(lambda: heard()[0])
        hub.kill()
        hub.start()
        # Once this one is announced, the new processes have looked at the schedule.
        create(hub, path, person=hub.email, starts_at=span["ends_at"], ends_at="2100-01-01T00:00:00Z")
        eventually(lambda: heard() >= (ALERTS, 1, 3))
        assert heard() == (ALERTS, 1, 3)
