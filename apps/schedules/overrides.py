"""Making, changing and withdrawing overrides. Each of these counts from now on, and leaves the past alone.

Admins may do all of it. A member may take any shift and give away their own, but never moves a shift between
two other people.
"""

from collections.abc import Mapping
from copy import copy
from datetime import datetime
from typing import Any

from django.db import transaction

from apps.base.errors import Conflict, Forbidden, NotFound
from apps.schedules import telling, watches
from apps.schedules.definitions import draft_override, override_definition
from apps.schedules.models import Override, Schedule
from apps.schedules.policy import fact_of
from apps.schedules.services import lock_and_reload
from apps.schedules.shifts import YEAR, Move, ScheduleFact, Shift, moves
from apps.workspaces import access, audit
from apps.workspaces.access import Actor
from apps.workspaces.models import Person
from apps.workspaces.settings_version import settings_changed

MOST_UNFINISHED = 1000


@transaction.atomic
def create_override(actor: Actor, schedule: Schedule, definition: Mapping[str, Any]) -> Override:
    """Sending the newest override a second time, as by a double click, changes nothing."""
    now, member_id = lock_and_reload(schedule), _plain_member_id(actor, schedule)
    override, before = draft_override(schedule, definition, now), fact_of(schedule)
    override.author = actor if isinstance(actor, Person) else None
    unfinished = schedule.overrides.filter(ends_at__gt=now)
    newest = unfinished.filter(author=override.author).order_by("pk").last()
    if newest and _is_same(newest, override, now) and _has_whole_span(before, override.person_id, override):
        return newest
    _require_may_make(member_id, override, before)
    if unfinished.count() >= MOST_UNFINISHED:
        raise Conflict(f"A schedule has at most {MOST_UNFINISHED:,} overrides to come. Use a rotation.")
    override.save()
    _announce(actor, None, override, before, now)
    return override


@transaction.atomic
def update_override(actor: Actor, override: Override, changes: Mapping[str, Any]) -> Override:
    """It keeps its place among the overrides. A member must be allowed to withdraw it and to make it anew."""
    schedule = override.schedule
    now, member_id = lock_and_reload(schedule), _plain_member_id(actor, schedule)
    old, before = _unfinished(override, now), fact_of(schedule)
    _require_may_withdraw(member_id, old, before, now)
    definition = {**override_definition(old), **changes} if isinstance(changes, Mapping) else changes
    new = draft_override(schedule, definition, now)
    if _is_same(old, new, now):
        return old
    _require_may_make(member_id, new, before.without(old.pk))
    new.pk, new.author, new.created_at = old.pk, old.author, old.created_at
    if (new.person_id, new.starts_at) == (old.person_id, now):
        new.starts_at = min(old.starts_at, now)
    else:
        _keep_past_part(old, now)
    new.save()
    _announce(actor, old, new, before, now)
    return new


@transaction.atomic
def delete_override(actor: Actor, override: Override) -> None:
    """One that is running ends now."""
    schedule = override.schedule
    now, member_id = lock_and_reload(schedule), _plain_member_id(actor, schedule)
    old, before = _unfinished(override, now), fact_of(schedule)
    _require_may_withdraw(member_id, old, before, now)
    _keep_past_part(old, now)
    schedule.overrides.filter(pk=old.pk).delete()
    _announce(actor, old, None, before, now)


def may_withdraw(person_id: int, override: Override, fact: ScheduleFact, now: datetime) -> bool:
    """Whether a member who is no admin may: if every shift that then moves goes to them or comes from them.

    They may leave nobody on call only by withdrawing an override of their own making.
    """
    is_author = override.author_id == person_id
    moved = _moves_within(fact, fact.without(override.pk), [override], now)
    if not moved:
        return is_author or override.person_id == person_id
    return all(
        one.to_id == person_id or (one.from_id == person_id and (is_author or one.to_id is not None))
        for one in moved
    )


# --- Rights


def _plain_member_id(actor: Actor, schedule: Schedule) -> int | None:
    """The actor's id if their rights are limited, or None for an admin. A stranger is refused."""
    if isinstance(actor, Person) and not access.membership(actor, schedule.workspace.slug).is_admin:
        return actor.pk
    return None


def _require_may_make(member_id: int | None, override: Override, fact: ScheduleFact) -> None:
    """A gap is nobody's to give away, so a member cannot put another on call in one."""
    if member_id and member_id != override.person_id and not _has_whole_span(fact, member_id, override):
        raise Forbidden(
            "You may take a shift, or give away a span in which you are on call throughout. "
            "For anything else, ask an admin."
        )


def _require_may_withdraw(
    member_id: int | None, override: Override, fact: ScheduleFact, now: datetime
) -> None:
    if member_id and not may_withdraw(member_id, override, fact, now):
        raise Forbidden("This would change other people's shifts, or leave nobody on call. Ask an admin.")


def _has_whole_span(fact: ScheduleFact, person_id: int, override: Override) -> bool:
    start, end = override.starts_at, override.ends_at
    return end - start <= YEAR and fact.shifts(start, end) == [Shift(start, end, person_id)]


# --- The change


def _unfinished(override: Override, now: datetime) -> Override:
    """The override as it is stored by now."""
    stored = override.schedule.overrides.filter(pk=override.pk).first()
    if stored is None:
        raise NotFound("This override has just been withdrawn.")
    if stored.ends_at <= now:
        raise Conflict("This override is over, and the past cannot change.", code="over")
    return stored


def _is_same(stored: Override, draft: Override, now: datetime) -> bool:
    rest = stored.person_id, max(stored.starts_at, now), stored.ends_at
    return rest == (draft.person_id, draft.starts_at, draft.ends_at)


def _keep_past_part(override: Override, now: datetime) -> None:
    if override.starts_at < now:
        past = copy(override)
        past.pk, past.part_of, past.ends_at = None, override.pk, now
        past.save()


def _announce(
    actor: Actor, old: Override | None, new: Override | None, before: ScheduleFact, now: datetime
) -> None:
    """Record a saved change and tell those whom it concerns. One of `old` and `new` may be None."""
    overrides = [one for one in (old, new) if one]
    schedule, verb = overrides[0].schedule, "create" if old is None else "update" if new else "delete"
    was, is_now = (override_definition(one) if one else {} for one in (old, new))
    changes = audit.difference(was, is_now or dict.fromkeys(was))
    audit.record(actor, schedule.workspace, f"override.{verb}", schedule.name, changes)
    moved = _moves_within(before, fact_of(schedule), overrides, now)
    telling.tell_of_override(actor, old, new, moved)
    watches.note_told(schedule, moved, now)
    settings_changed(schedule.workspace)


def _moves_within(
    before: ScheduleFact, after: ScheduleFact, overrides: list[Override], now: datetime
) -> list[Move]:
    """The shifts that change hands in the time of these overrides, for a year at most."""
    start = max(min(one.starts_at for one in overrides), now)
    return moves(before, after, start, min(max(one.ends_at for one in overrides), start + YEAR))
