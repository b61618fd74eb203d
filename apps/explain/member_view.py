"""What one member may see of events and of Explain's answers.

They see only what concerns themselves: nobody else's name, and no text from the workspace's settings.
"""

from dataclasses import dataclass, replace

from django.db.models import Exists, OuterRef, Q
from django.db.models.functions import Coalesce

from apps.catalog.policy import audience_of
from apps.delivery.models import Line
from apps.dispatch.setup import Setup
from apps.events.models import Audience, Event
from apps.events.planning import IN_APP, PERSONAL_CHANNELS, Decision, Policy
from apps.events.reasons import Reason
from apps.explain.question import Answer, Stored
from apps.inbox.models import Item
from apps.workspaces.models import Member

_SENTENCES: dict[str, str] = {
    Reason.OPTED_OUT: "You turned {channel} off for this type in your preferences.",
    Reason.NOT_SUBSCRIBED: "You get this type by {channel} only if you turn that on in your preferences.",
    Reason.CELL_OFF: "The workspace has this type turned off for {channel}.",
}
_ABOUT_THE_EVENT = (Reason.MERGED, Reason.SILENCED)
_ABOUT_OTHERS = (Reason.RECIPIENT_UNKNOWN, Reason.TOO_MANY_OUTSIDERS, Reason.CHANNEL_GONE)


def addressed_to(member: Member) -> Q:
    """A filter for the events that were meant for the member, whether or not they reached them."""
    audiences = [Audience.SHARED, Audience.MEMBERS, *([Audience.ADMINS] if member.is_admin else [])]
    theirs = {"event": Coalesce(OuterRef("merged_into"), OuterRef("uid")), "recipient": member.person_id}
    lines = Line.objects.filter(**theirs).exclude(reason=Reason.NO_LONGER_ADMIN)
    reached = Q(Exists(Item.objects.filter(**theirs))) | Q(Exists(lines))
    return Q(audience__in=audiences) | Q(to=member.person_id) | reached


def named_by_a_rule(person_id: int, event: Event, setup: Setup) -> bool:
    """Whether a rule that decided on the stored event would have told the person, had it fired."""
    rules = _rules_naming(person_id, event, setup)
    decisions = [one for one in event.decisions if one["policy"] == Policy.RULE]
    # On an event for admins, being listed is not enough: the person may have lost that role since.
    listed = event.audience != Audience.ADMINS and any(person_id in one["people"] for one in decisions)
    return listed or any(one["policy_id"] in rules for one in decisions)


def stopped_by_a_cooldown(person_id: int, event: Event, setup: Setup) -> bool:
    """Whether a rule would have told the person of the stored event, but for its cooldown."""
    cooling = {one["policy_id"] for one in event.decisions if one["reason"] == Reason.COOLDOWN}
    return bool(cooling and cooling & _rules_naming(person_id, event, setup))


def own_part(answer: Answer, person_id: int, setup: Setup) -> Answer:
    """The answer with only the person's own lines, items and decisions, reworded for them."""
    event = answer.event
    items = [item for item in answer.items if item.recipient_id in (person_id, None)]
    lines = [line for line in answer.lines if line.recipient_id == person_id or _fills_all_inboxes(line)]
    in_audience = any(one.id == person_id for one in audience_of(event.audience, answer.people, event.to_id))
    chosen = {one["channel"] for one in answer.decisions if person_id in one["people"]}
    chosen |= {line.channel_name for line in lines if line.policy == Policy.CATALOG}
    wanted = _DecisionFilter(person_id, in_audience, _rules_naming(person_id, event, setup), chosen)
    decisions = [_reworded(one, person_id) for one in answer.decisions if wanted.keeps(one)]
    if not (decisions or lines):
        decisions = [_not_addressed(event)]
    return replace(answer, lines=lines, items=items, decisions=decisions)


@dataclass(frozen=True, slots=True)
class _DecisionFilter:
    """Picks the decisions that concern one person."""

    id: int
    in_audience: bool
    # The ids of the rules that name the person for this event.
    rules: set[int]
    # The channels for which they already have a line or a decision by name. A general "not subscribed" on one
    # of these is about other people.
    chosen: set[str | None]

    def keeps(self, decision: Stored) -> bool:
        if decision["channel"] not in (None, *PERSONAL_CHANNELS):
            return False
        if decision["policy"] == Policy.CATALOG:
            return self._by_the_catalog(decision)
        return decision["policy"] == Policy.RULE and self._by_a_rule(decision)

    def _by_the_catalog(self, decision: Stored) -> bool:
        if decision["people"]:
            return self.id in decision["people"]
        if decision["reason"] == Reason.NOT_SUBSCRIBED and decision["channel"] in self.chosen:
            return False
        return self.in_audience or (decision["reason"] in _ABOUT_THE_EVENT and bool(self.rules))

    def _by_a_rule(self, decision: Stored) -> bool:
        first_firing = not decision["reason"] and "at" not in decision
        if self.id in decision["people"] or first_firing or decision["reason"] == Reason.OPTED_OUT:
            return self.id in decision["people"]
        return decision["policy_id"] in self.rules and decision["reason"] not in _ABOUT_OTHERS


def _rules_naming(person_id: int, event: Event, setup: Setup) -> set[int]:
    rules = () if event.private or event.from_outbox else setup.rules.by_event.get(event.name, ())
    return {
        rule.id
        for rule in rules
        for step in rule.steps
        if person_id in step.find(event.data, setup.facts.people, setup.rules.inactive_addresses).people
    }


def _fills_all_inboxes(line: Line) -> bool:
    return line.policy == Policy.CATALOG and line.recipient_id is None and line.channel_name == IN_APP


def _reworded(decision: Stored, person_id: int) -> Stored:
    """Replace the stored sentence, which is for admins and may name people, channels or a rule's values."""
    if reason := decision["reason"]:
        detail = _SENTENCES.get(reason, Reason(reason).label).format(channel=decision["channel"])
    else:
        detail = (
            decision["detail"] if decision["policy"] == Policy.RULE else "You are in the event's audience."
        )
    return {**decision, "detail": detail, "people": [person_id] if decision["people"] else []}


def _not_addressed(event: Event) -> Stored:
    detail = "You are not in the event's audience, and no rule for it names you."
    return Decision(Policy.CATALOG, event.name, detail, Reason.NOT_ADDRESSED).stored()
