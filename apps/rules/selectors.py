"""Reads what rules are doing: when they last fired, what they hold, and what will escalate."""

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


def last_fired(workspace: Workspace) -> dict[int, datetime]:
    """Return when each rule last fired, by its id. Rules with no firing in the ledger are left out."""
    lines = Line.objects.filter(policy=Policy.RULE, policy_id=OuterRef("pk"), step=0)
    # A resolve's line is stored under the rule that sent the firing, but is not a firing itself.
    lines = lines.filter(Q(params__isnull=True) | ~Q(params__has_key="follows"))
    latest = lines.exclude(reason=Reason.OUTSIDE_WINDOW).order_by("-pk").values("created_at")[:1]
    times = workspace.rules.annotate(fired_at=Subquery(latest)).values_list("pk", "fired_at")
    return {pk: at for pk, at in times if at}


def held_by_windows() -> QuerySet[Line]:
    """The lines that wait for a rule's window. Those held for a person's summary are not among them."""
    return Line.objects.filter(held_for(Hold.RELEASE), policy=Policy.RULE)


def held_lines(rule_id: int) -> QuerySet[Line]:
    return held_by_windows().filter(policy_id=rule_id)


@dataclass(frozen=True, slots=True)
class PendingEscalation:
    rule_name: str
    due_at: datetime
    # Whom it will tell, such as "team Dispatch, ada".
    to: str


def stoppable_by_event(person_id: int, uids: Collection[UUID]) -> dict[UUID, list[PendingEscalation]]:
    """Return, for each event, the escalations that this person's acknowledgement would stop.

    The soonest comes first. The number of queries does not depend on the number of events.
    """
    theirs = [
        one
        for one, acknowledged in running_escalations(uids)
        if person_id in one.recipient_ids and not acknowledged
    ]
    rules = Rule.objects.filter(pk__in={one.rule_id for one in theirs})
    words = _escalation_recipients([rule for rule in rules if rule.escalation])
    found = defaultdict(list)
    for one in theirs:
        if one.rule_id in words:
            found[one.event_id].append(PendingEscalation(one.rule_name, one.due_at, words[one.rule_id]))
    return found


def stoppable_by(person_id: int, uid: UUID) -> list[PendingEscalation]:
    return stoppable_by_event(person_id, [uid]).get(uid, [])


def running_escalations(uids: Collection[UUID]) -> list[tuple[Escalation, bool]]:
    """Return the events' running escalations, each with whether it has been acknowledged.

    An acknowledged escalation keeps its row until a worker next looks at it.
    """
    readers = defaultdict(set)
    cleared = Item.objects.filter(event__in=uids, acknowledged_at__isnull=False)
    for uid, *people in cleared.values_list("event", "acknowledged_by", "read_by"):
        readers[uid].update(people)
    escalations = Escalation.objects.filter(event__in=uids, running=True, called_off=False)
    return [
        (one, one.acknowledged_by_id is not None or not readers[one.event_id].isdisjoint(one.recipient_ids))
        for one in escalations.order_by("due_at", "pk")
    ]


def _escalation_recipients(rules: list[Rule]) -> dict[int, str]:
    """Describe whom each rule's escalation tells, by the rule's id."""
    steps = {
        rule.pk: rule.escalation["recipients"]
        | {"channels": rule.escalation.get("channels") or rule.channels}
        for rule in rules
        if rule.escalation
    }

    def ids(kind: str) -> set[int]:
        return {one for step in steps.values() for one in step.get(kind, ())}

    teams = Team.objects.in_bulk(ids("teams"))
    people = Person.objects.only("username").in_bulk(ids("people"))
    channels = Channel.objects.exclude(kind__in=PERSONAL_CHANNELS).only("name").in_bulk(ids("channels"))
    return {
        rule_id: ", ".join(
            [
                *(f"every {role}" for role in step.get("roles", ())),
                *(f"team {teams[one].name}" for one in step.get("teams", ()) if one in teams),
                *(people[one].username for one in step.get("people", ()) if one in people),
                *(f"the event's {path}" for path in step.get("from_event", ())),
                *(f"channel {channels[one].name}" for one in step["channels"] if one in channels),
            ]
        )
        for rule_id, step in steps.items()
    }
