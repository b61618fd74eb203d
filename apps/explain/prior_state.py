"""What the pipeline would remember of earlier events, as one arrives at a chosen time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import UUID

from django.db.models import Q, QuerySet

from apps.catalog import merging
from apps.dispatch.marks import read_marks
from apps.dispatch.pipeline import resolving
from apps.dispatch.pipeline.caps import allowance_at
from apps.dispatch.pipeline.draft import Draft
from apps.dispatch.pipeline.plan import mark_keys
from apps.dispatch.pipeline.resolving import OpenFirings
from apps.dispatch.setup import Setup
from apps.events.models import Event, first_uid_at
from apps.events.planning import Mark, Policy
from apps.rules.cooldowns import without_idle_cooldowns
from apps.rules.policy import RuleFact

# Of one name and subject, and repeats apart. Only a rule that hardly ever fires needs to look further back.
_MOST_EARLIER = 1000


@dataclass(frozen=True, slots=True)
class Memory:
    marks: dict[str, Mark]
    opened: dict[UUID, OpenFirings]


def as_it_stands(draft: Draft, setup: Setup) -> Memory:
    marks = without_idle_cooldowns(read_marks(mark_keys([draft], setup)), draft.event.created_at)
    return Memory(marks, resolving.find_open_firings([draft], setup.catalog, lock=False))


def as_left_by(events: QuerySet[Event], event: Event, setup: Setup) -> Memory:
    """Marks hold only the present. For another time, or without some event, they are made from `events`."""
    at = event.created_at
    before = events.filter(created_at__lte=at).exclude(
        Q(created_at=at, uid__gte=event.uid) | Q(uid=event.uid)
    )
    alike = before.filter(subject=event.subject, to=event.to_id, merged_into=None).order_by("uid")
    unresolved = Q(resolved_at=None) | Q(resolved_at__gt=at) | Q(resolved_by=event.uid)
    alike = alike.filter(unresolved)
    return Memory(without_idle_cooldowns(_marks(alike, event, setup), at), _opened(alike, event, setup))


def allowances(keys: set[str], at: datetime) -> dict[str, Mark]:
    """The caps' marks, without what people were told after `at`."""
    return {key: allowance_at(mark, at) for key, mark in read_marks(keys).items() if mark.value}


def _marks(alike: QuerySet[Event], event: Event, setup: Setup) -> dict[str, Mark]:
    rules = [rule for rule in setup.rules.by_event.get(event.name, ()) if rule.cooldown]
    since = event.created_at - _longest_memory(event, rules, setup)
    recent = alike.filter(name=event.name, from_outbox=False, uid__gte=first_uid_at(since))
    if not event.subject:
        recent = recent.filter(title=event.title)
    marks: dict[str, Mark] = {}
    wanted = set(resolving.mark_keys_of(event, setup))
    for earlier in _in_pages(recent.reverse().defer("body")):
        marks = dict(_left_by(earlier, rules, setup)) | marks
        if wanted <= marks.keys():
            break
    return marks


def _in_pages(events: QuerySet[Event], size: int = 20) -> Iterator[Event]:
    """Outside a transaction, `iterator()` would keep a cursor open, which PgBouncer cannot follow."""
    for start in range(0, _MOST_EARLIER, size):
        page = list(events[start : start + size])
        yield from page
        if len(page) < size:
            return


def _longest_memory(event: Event, rules: Sequence[RuleFact], setup: Setup) -> timedelta:
    merges = merging.open_window(event, setup.catalog, event.created_at).values()
    spans = [*(mark.expires_at - event.created_at for mark in merges), *(rule.cooldown for rule in rules)]
    return max(spans, default=timedelta())


def _left_by(earlier: Event, rules: Sequence[RuleFact], setup: Setup) -> Iterator[tuple[str, Mark]]:
    if earlier.name in setup.catalog.entries:
        yield from merging.open_window(earlier, setup.catalog, earlier.created_at).items()
    fired = {
        one["policy_id"] for one in earlier.decisions if one["policy"] == Policy.RULE and not one["reason"]
    }
    for rule in rules:
        if rule.id in fired and not earlier.silenced:
            yield rule.cooldown_key(earlier), rule.cooling_from(earlier, earlier.created_at)


def _opened(alike: QuerySet[Event], event: Event, setup: Setup) -> dict[UUID, OpenFirings]:
    if (first := resolving.as_firing(event, setup.catalog)) is None:
        return {}
    ever_open = alike.filter(name=first.name, source=first.source).exclude(open_key=None, resolved_at=None)
    events = list(ever_open.only("open_key", "silenced", "audience"))
    for one in events:
        one.open_key = resolving.open_key(first)
    return resolving.group_with_lines(events, lock=False)
