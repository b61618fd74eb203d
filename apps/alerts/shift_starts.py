"""Gives whoever comes on call the open alerts that their schedule was paged for.

The person is paged, and the alert stays open until someone takes it. When a shift starts, those alerts are
noted on the schedule's watch as owed. An alert stays owed while a silence covers it, and a storm of them is
worked off in short transactions. One that somebody had taken at that time is given if they give it back.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from apps.alerts import telling
from apps.base import bulk
from apps.base.clock import ahead_of
from apps.base.sql import EARLIEST
from apps.base.wake import Work, wake
from apps.dispatch.due.batches import KEYS_AT_ONCE, process_in_batches
from apps.dispatch.pipeline.alert_rows import lock_alerts, save_responders
from apps.dispatch.pipeline.draft import JUST_PAGED, LiveAlert
from apps.dispatch.setup import Setup, current_setup
from apps.events.models import Alert, AlertState, Event, News, Page
from apps.events.planning import Policy
from apps.inbox import arrivals
from apps.inbox.live.pubsub import nudge_alerts
from apps.inbox.models import Item
from apps.schedules import watches
from apps.schedules.models import Watch

_SECOND_LOOK_AFTER = timedelta(seconds=10)
# A silence may be ended early, so what it covers is looked at again after this long.
_SILENCES_CHECKED_AFTER = timedelta(seconds=30)


def follow_schedules() -> None:
    process_in_batches(_due(timezone.now()).values_list("schedule__workspace", "pk"), _follow, "schedule")


def give_reopened(alerts: Sequence[LiveAlert], actor_id: int | None, setup: Setup, now: datetime) -> None:
    """Page those who are on call for alerts that were given back, unless a rule has told them.

    Those whom a rule has told get their item back. The caller has locked the alerts, and loaded `told`.
    """
    if not (paged := [live for live in alerts if live.row.schedule_ids]):
        return
    silenced = _whether_silenced(Alert.objects.filter(pk__in=[live.row.id for live in paged]), setup, now)
    owed: dict[tuple[int, str], list[LiveAlert]] = defaultdict(list)
    for live in (one for one in paged if not silenced[one.row.id]):
        lines = (*live.told.lines, *live.told.duplicates)
        know = {actor_id, *(line.recipient_id for line in lines if line.policy == Policy.RULE)}
        for schedule in filter(None, map(setup.schedules.get, live.row.schedule_ids)):
            if (person_id := schedule.on_call(now)) and person_id not in know:
                know.add(person_id)
                owed[person_id, schedule.name].append(live)
    for (person_id, schedule_name), theirs in owed.items():
        _give(theirs, person_id, schedule_name, setup, now)


def _due(now: datetime) -> QuerySet[Watch]:
    return Watch.objects.filter(due_at__range=(EARLIEST, now))


def _follow(ids: Sequence[int], setup: Setup) -> None:
    due = _due(timezone.now()).filter(pk__in=ids).select_related("schedule").order_by("pk")
    locked = list(due.select_for_update(no_key=True, of=["self"]))
    # A change locks the watch first. One that this has waited for is not in the setup that it was handed.
    setup, now = current_setup(setup.facts.workspace_id), timezone.now()
    for watch in locked:
        was_new = _is_new(watch)
        if started := watches.look(watch, setup.schedules[watch.pk], setup.facts.people, now):
            watch.started_at = started.starts_at
        if started or was_new:
            watch.owed_alerts = _paged_for(watch)
        if _is_new(watch):
            watch.due_at = min(watch.due_at, now + _SECOND_LOOK_AFTER)
        if watch.owed_alerts:
            _give_owed(watch, setup, now)
        watch.save()


def _is_new(watch: Watch) -> bool:
    """Whether the last look came so soon after a shift's start that it may have missed an alert.

    An event that pages the old person at 08:59:59 may be committed only after the look at 09:00:00.
    """
    return (
        watch.started_at is not None
        and timedelta() <= watch.looked_at - watch.started_at < _SECOND_LOOK_AFTER
    )


def _paged_for(watch: Watch) -> list[str]:
    """The open alerts that the schedule was paged for, the most pressing first."""
    alerts = Alert.objects.filter(workspace=watch.schedule.workspace_id, state=AlertState.OPEN)
    rows = alerts.order_by("-level", "pk").values_list("pk", "schedule_ids")
    return [pk.hex for pk, schedule_ids in rows if watch.pk in schedule_ids]


def _give_owed(watch: Watch, setup: Setup, now: datetime) -> None:
    """Give one batch, and make the watch due again for the rest."""
    if watch.on_call_id is None:
        watch.owed_alerts = []
        return
    owed, silenced = _still_owed(watch, setup, now)
    batch, rest = owed[:KEYS_AT_ONCE], owed[KEYS_AT_ONCE:]
    if alerts := lock_alerts(Alert.objects.filter(pk__in=batch, state=AlertState.OPEN)):
        _give(list(alerts.values()), watch.on_call_id, watch.schedule.name, setup, now)
    watch.owed_alerts = [pk.hex for pk in (*rest, *silenced)]
    if rest:
        watch.due_at = now
        wake(Work.SHIFTS)
    elif silenced:
        watch.due_at = min(watch.due_at, now + _SILENCES_CHECKED_AFTER)


def _still_owed(watch: Watch, setup: Setup, now: datetime) -> tuple[list[UUID], list[UUID]]:
    """Of the owed alerts that are still open and news to the person, the others and the silenced ones."""
    assert watch.started_at is not None
    # Someone who was paged for an alert just before their shift, or in it, is not paged again.
    since = min(watch.started_at, now) - JUST_PAGED
    pages = Page.objects.filter(workspace=setup.facts.workspace_id, at__range=(since, ahead_of(now)))
    paged = set(pages.filter(person=watch.on_call_id).values_list("alert", flat=True))
    ids = [pk for pk in map(UUID, watch.owed_alerts) if pk not in paged]
    is_silenced: dict[UUID, bool] = {}
    for some in bulk.slices(ids):
        is_silenced |= _whether_silenced(Alert.objects.filter(pk__in=some, state=AlertState.OPEN), setup, now)
    still_open = [pk for pk in ids if pk in is_silenced]
    return [pk for pk in still_open if not is_silenced[pk]], [pk for pk in still_open if is_silenced[pk]]


def _whether_silenced(alerts: QuerySet[Alert], setup: Setup, now: datetime) -> dict[UUID, bool]:
    """One that a silence has withheld counts until it has gone out, since that may page the person anyway."""
    found = {pk: silence_id is not None for pk, silence_id in alerts.values_list("pk", "silence_id")}
    if setup.silences.any_lasts(now):
        for firing in Event.objects.filter(uid__in=alerts.values("latest_uid")).defer("body", "decisions"):
            if firing.alert_id in found and setup.silences.covering(firing, now):
                found[firing.alert_id] = True
    return found


def _give(
    alerts: Sequence[LiveAlert], person_id: int, schedule_name: str, setup: Setup, now: datetime
) -> None:
    for live in alerts:
        live.responders[person_id] = True
    save_responders(alerts)
    earlier = Event.objects.filter(alert__in=[live.row.id for live in alerts], name=News.CAME_ON_CALL)
    arrivals.close(Item.objects.filter(event__in=earlier, recipient=person_id, closed=False))
    telling.tell_of_shift_start(alerts, person_id, schedule_name, setup, now)
    nudge_alerts(setup.facts.workspace_id)
