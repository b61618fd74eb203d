"""Escalations that are still to come, as their first wave is told of them."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from django.db.models import OuterRef, Q, QuerySet, Subquery

from apps.delivery.models import Channel, Hold, Line, held_for
from apps.events.planning import PERSONAL_CHANNELS, Policy
from apps.events.reasons import Reason
from apps.inbox.models import Item
from apps.rules.models import Escalation, Rule
from apps.workspaces.models import Person, Team, Workspace


@dataclass(frozen=True, slots=True)
class Pending:
    rule_name: str
    due_at: datetime
    # In words, whom the second wave tells.
    to: str


def by_event(person_id: int, uids: Collection[UUID]) -> dict[UUID, list[Pending]]:
    """What the person's acknowledgement would stop, soonest first, in a fixed number of queries."""
    theirs = [one for one, answered in running(uids) if person_id in one.first_wave and not answered]
    rules = Rule.objects.filter(pk__in={one.rule_id for one in theirs})
    words = _second_waves([rule for rule in rules if rule.escalation])
    found = defaultdict(list)
    for one in theirs:
        if one.rule_id in words:
            found[one.event_id].append(Pending(one.rule_name, one.due_at, words[one.rule_id]))
    return found


def stoppable_by(person_id: int, uid: UUID) -> list[Pending]:
    return by_event(person_id, [uid]).get(uid, [])


def running(uids: Collection[UUID]) -> list[tuple[Escalation, bool]]:
    """Each with whether it has been acknowledged, and only waits for a worker to notice."""
    readers = defaultdict(set)
    cleared = Item.objects.filter(event__in=uids, acknowledged_at__isnull=False)
    for uid, *people in cleared.values_list("event", "acknowledged_by", "read_by"):
        readers[uid].update(people)
    escalations = Escalation.objects.filter(event__in=uids, running=True, called_off=False)
    return [
        (one, one.acknowledged_by_id is not None or not readers[one.event_id].isdisjoint(one.first_wave))
        for one in escalations.order_by("due_at", "pk")
    ]


def _second_waves(rules: list[Rule]) -> dict[int, str]:
    waves = {
        rule.pk: rule.escalation["recipients"]
        | {"channels": rule.escalation.get("channels") or rule.channels}
        for rule in rules
        if rule.escalation
    }

    def ids(kind: str) -> set[int]:
        return {one for wave in waves.values() for one in wave.get(kind, ())}

    teams = Team.objects.in_bulk(ids("teams"))
    people = Person.objects.only("username").in_bulk(ids("people"))
    channels = Channel.objects.exclude(kind__in=PERSONAL_CHANNELS).only("name").in_bulk(ids("channels"))
    return {
        rule_id: ", ".join(
            [
                *(f"every {role}" for role in wave.get("roles", ())),
                *(f"team {teams[one].name}" for one in wave.get("teams", ()) if one in teams),
                *(people[one].username for one in wave.get("people", ()) if one in people),
                *(f"the event's {path}" for path in wave.get("from_event", ())),
                *(f"channel {channels[one].name}" for one in wave["channels"] if one in channels),
            ]
        )
        for rule_id, wave in waves.items()
    }


def held_by_windows() -> QuerySet[Line]:
    """A line that waits for its person's summary has been released, so its rule no longer holds it."""
    return Line.objects.filter(held_for(Hold.RELEASE), policy=Policy.RULE)


def held_lines(rule_id: int) -> QuerySet[Line]:
    return held_by_windows().filter(policy_id=rule_id)


def last_fired(workspace: Workspace) -> dict[int, datetime]:
    """By rule id, for the rules that have a firing in the ledger."""
    lines = Line.objects.filter(policy=Policy.RULE, policy_id=OuterRef("pk"), escalation=False)
    # A resolve's line carries the name of the rule that it follows, and is no firing.
    lines = lines.filter(Q(params__isnull=True) | ~Q(params__has_key="follows"))
    latest = lines.exclude(reason=Reason.OUTSIDE_WINDOW).order_by("-pk").values("created_at")[:1]
    times = workspace.rules.annotate(fired_at=Subquery(latest)).values_list("pk", "fired_at")
    return {pk: at for pk, at in times if at}
