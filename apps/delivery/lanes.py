"""Which lanes lead to a reader, and changing lanes' rows, above all when a receiver seems to be back."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import datetime

from django.db import transaction
from django.db.models import QuerySet
from django.dispatch import Signal
from django.utils import timezone

from apps.base import bulk
from apps.base.wake import Work, wake
from apps.delivery import transitions
from apps.delivery.models import Lane, Line, Outcome, channel_lane
from apps.delivery.models.line import contact_lane, device_lane
from apps.events.planning import PHONE, PUSH, ChannelFact, Facts

_FIELDS = [field.name for field in bulk.stored_fields(Lane) if not field.primary_key]


def lanes_to(recipient_id: int | None, channel: ChannelFact, facts: Facts) -> list[str]:
    """The lanes by which a channel reaches its reader. Each of a person's devices and contacts has one."""
    if recipient_id and channel.kind == PUSH:
        return [device_lane(pk) for pk in facts.devices.get(recipient_id, ())]
    if recipient_id and channel.kind == PHONE:
        return [contact_lane(pk) for pk in facts.contacts.get(recipient_id, ())]
    return [channel_lane(channel.id)]


def revive(lane_keys: Collection[str], now: datetime, *, answered: bool = False) -> int:
    """End the lanes' pauses and make their waiting retries due. Returns how many retries that was.

    `answered` says that the receiver has just taken a message, so the lanes also stop failing.
    """
    with changing(lane_keys, now) as lanes:
        for lane in lanes:
            lane.paused_until, lane.revived_at = None, now
            if answered:
                end_failures(lane, now)
        return hasten_retries(lane_keys, now)


@contextmanager
def changing(lane_keys: Collection[str], now: datetime) -> Iterator[list[Lane]]:
    """The lanes' rows, made where they are missing. They are locked in one order, and saved on leaving."""
    with transaction.atomic():
        Lane.objects.bulk_create([Lane(key=key) for key in sorted(lane_keys)], ignore_conflicts=True)
        lanes = list(Lane.objects.filter(key__in=lane_keys).order_by("key").select_for_update())
        for lane in lanes:
            lane.written_at = max(now, lane.written_at or now)
        yield lanes
        bulk.update(lanes, *_FIELDS)


def end_failures(lane: Lane, now: datetime) -> None:
    lane.failing_since, lane.failing_until, lane.recovered_at = None, None, now


def hasten_retries(lane_keys: Collection[str], due_at: datetime) -> int:
    """Make the lanes' retries due no later than `due_at`, in the caller's transaction.

    A line that is being tried has a token, and one that waits behind another has no due time. Both stay.
    """
    # Naming both urgencies lets the database read two ranges of the index, and not the whole backlog.
    waiting = Line.objects.filter(outcome=Outcome.SENDING, lane__in=lane_keys, urgent__in=(True, False))
    wake(Work.DELIVER)
    return transitions.reschedule_all(_unlocked(waiting.filter(due_at__gt=due_at, token=None)), due_at)


def _unlocked(lines: QuerySet[Line]) -> QuerySet[Line]:
    """Leave out the lines that another transaction has locked.

    It may be waiting for the lane's row, which the caller holds, so waiting for it in turn would deadlock.
    """
    return Line.objects.filter(pk__in=lines.select_for_update(skip_locked=True).values("pk"))


# Sent with the `lane` of a channel or a connector. Each listener returns the other lanes that end there.
asking_for_lanes = Signal()


def lanes_through(lane: str) -> list[str]:
    """The other lanes that lead to this one's receiver: those of the automations that run by it."""
    return [other for _, others in asking_for_lanes.send(None, lane=lane) for other in others or ()]


def mended(lane: str, *, answered: bool = False) -> int:
    """End the pauses of all that goes to the lane's receiver, and return how many retries are now due."""
    return revive([lane, *lanes_through(lane)], timezone.now(), answered=answered)
