"""A clock that stands still, and two ways to move it on with the work that then falls due."""

from datetime import timedelta

import pytest
from django.utils import timezone

from apps.alerts.upkeep import tend_alerts
from apps.delivery.models import Line
from apps.events.models import Alert
from apps.rules.models import Timer
from apps.schedules.models import Watch
from apps.silences.models import Silence
from tests.support.rules import catch_up


@pytest.fixture
def clock(time_machine):
    """A Tuesday morning, standing still until a test moves it."""
    time_machine.move_to("2027-01-12T10:00:00Z", tick=False)
    return time_machine


@pytest.fixture
def after(clock):
    """Moves the clock on in one jump, and does all that is then due, short of sending."""

    def after(**span):
        clock.shift(timedelta(**span))
        tend_alerts(timezone.now())
        catch_up()

    return after


def pass_time(clock, until):
    """Move the clock as a worker would meet it, stopping at each moment at which something falls due."""
    while True:
        due = [
            *Line.objects.filter(outcome="held", reason="").values_list("due_at", flat=True),
            *Silence.objects.filter(ends_at__gt=timezone.now()).values_list("ends_at", flat=True),
            *Timer.objects.values_list("due_at", flat=True),
            *Watch.objects.values_list("due_at", flat=True),
            *Alert.objects.exclude(ends_at=None).values_list("ends_at", flat=True),
        ]
        if not due or min(due) > until:
            clock.move_to(until, tick=False)
            return
        clock.move_to(max(min(due), timezone.now()), tick=False)
        catch_up()
