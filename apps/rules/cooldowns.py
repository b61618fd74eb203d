"""Finds the cooldowns that are void, because the firing that started them told nobody.

A firing can be stopped after its cooldown has started: the rule is turned off, its recipients leave, or a
silence covers the opening of its window. The next event should then get through. None of those places has to
end the cooldown, because the next event checks here what became of the firing.
"""

from collections.abc import Collection, Mapping
from datetime import datetime
from uuid import UUID

from django.db.models import Exists, OuterRef, Q

from apps.delivery.models import Line, Outcome
from apps.events.models import Event
from apps.events.planning import IN_APP, Mark, Policy
from apps.events.reasons import Reason
from apps.inbox.models import Item
from apps.rules.models import Timer

# A line that was skipped for one of these reasons still counts as told. A duplicate's recipient was told by
# another line, and a line for a channel that is off can be replayed.
AS_GOOD_AS_TOLD = (Reason.DUPLICATE, Reason.CHANNEL_OFF)

# An event's uid and a rule's id.
Firing = tuple[UUID, int]


def without_void_cooldowns(marks: Mapping[str, Mark], now: datetime) -> dict[str, Mark]:
    """Return the marks without the cooldowns whose firing has told nobody and no longer can."""
    firings = firings_behind(marks, now)
    void = _void(set(firings.values())) if firings else set()
    return {key: mark for key, mark in marks.items() if firings.get(key) not in void}


def firings_behind(marks: Mapping[str, Mark], now: datetime) -> dict[str, Firing]:
    """Return the firing that started each cooldown among the marks, by the mark's key."""
    return {
        key: (UUID(mark.value["event"]), mark.value["rule"])
        for key, mark in marks.items()
        if mark.expires_at > now and "rule" in (mark.value or ())
    }


def _void(firings: set[Firing]) -> set[Firing]:
    """Return the firings that have told nobody and have no step still to come.

    A firing whose event has been pruned is not void, since nothing is known about it.
    """
    if not (doubtful := firings.difference(firings_that_told({uid for uid, _ in firings}))):
        return set()
    stored = set(Event.objects.filter(uid__in={uid for uid, _ in doubtful}).values_list("uid", flat=True))
    waiting = Timer.objects.filter(event__in=stored, called_off=False).values_list("event", "rule")
    return {firing for firing in doubtful.difference(waiting) if firing[0] in stored}


def firings_that_told(uids: Collection[UUID]) -> set[tuple[UUID, int | None]]:
    """Return the firings of these events that count as having told someone.

    Any line that was not skipped counts, even one that waits or has failed. An in-app line whose item was
    silenced does not, because that item arrived already read.
    """
    silenced = Item.objects.filter(event=OuterRef("event"), recipient=OuterRef("recipient"), silenced=True)
    sent = ~Q(outcome=Outcome.SKIPPED) & ~Q(Exists(silenced), channel_name=IN_APP, outcome=Outcome.DELIVERED)
    lines = Line.objects.filter(sent | Q(reason__in=AS_GOOD_AS_TOLD), event__in=uids, policy=Policy.RULE)
    return set(lines.values_list("event", "policy_id").distinct())
