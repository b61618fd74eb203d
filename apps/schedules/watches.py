"""Follows each schedule as time passes: tells people of their coming shifts, and notices when one starts.

No row is stored for a shift, so a change leaves nothing to cancel. A schedule has one `Watch`, which is due
when something next happens. A change only makes it due at once, and the worker that looks then finds what is
true by that time. So after downtime, nobody hears of a shift that is over.

`apps.alerts.shift_starts` has the drain, since it also gives the new person the open alerts.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from django.db.models import F
from django.utils import timezone

from apps.base.wake import Work, wake
from apps.schedules import telling
from apps.schedules.models import Schedule, Watch
from apps.schedules.shifts import YEAR, Move, ScheduleFact, Shift
from apps.workspaces.directory import Directory

# How long before a shift its person is told.
NOTICE = timedelta(hours=1)
# A watch sees no further ahead than this, so that a look at hourly shifts is quick.
_LONGEST_WAIT = timedelta(days=1)


def look_again(schedules: Sequence[Schedule]) -> datetime:
    """Call this before changing who is on call. Returns the time from which the change counts.

    It locks the watches and only then reads the clock. So no worker looks between that time and the commit.
    """
    now = timezone.now()
    new = [Watch(schedule=one, looked_at=now, due_at=now) for one in schedules]
    Watch.objects.bulk_create(new, ignore_conflicts=True)
    Watch.objects.filter(schedule__in=schedules).update(due_at=F("looked_at"))
    wake(Work.SHIFTS)
    return timezone.now()


def note_told(schedule: Schedule, moved: Iterable[Move], now: datetime) -> None:
    """People have just heard that these shifts are theirs. One that starts soon needs no second notice."""
    watch = Watch.objects.get(schedule=schedule)
    soon = (one for one in moved if one.to_id and one.starts_at <= now + NOTICE)
    watch.told += [(one.to_id, one.starts_at.isoformat()) for one in soon]
    watch.save(update_fields=["told"])


def look(watch: Watch, schedule: ScheduleFact, people: Directory, now: datetime) -> Shift | None:
    """Send the notices that are due, and bring the watch up to date. The caller has locked it, and saves it.

    Returns the running shift, if it has started since the last look.
    """
    since = max(min(watch.looked_at, now), now - YEAR)
    shifts = [one for one in schedule.shifts(since, now + _LONGEST_WAIT + NOTICE) if one.ends_at > now]
    running = next((one for one in shifts if one.starts_at <= now), None)
    goes_on = running is not None and (running.starts_at, running.person_id) == (since, watch.on_call_id)
    started = None if goes_on else running
    coming = [one for one in shifts if now < one.starts_at <= now + NOTICE]

    told = {(pk, max(datetime.fromisoformat(start), since)) for pk, start in watch.told}
    for shift in filter(None, (started, *coming)):
        if (shift.person_id, shift.starts_at) not in told and (reader := people.get(shift.person_id)):
            telling.tell_of_shift(watch.schedule, schedule, shift, reader, now)

    watch.told = [(one.person_id, one.starts_at.isoformat()) for one in coming]
    watch.looked_at, watch.on_call_id = now, running.person_id if running else None
    moments = (at for one in shifts for at in (one.starts_at - NOTICE, one.starts_at) if at > now)
    watch.due_at = min([now + _LONGEST_WAIT, *moments])
    return started
