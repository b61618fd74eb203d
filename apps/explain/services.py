"""Explain's entry points: what would happen to an event, and what did.

An admin is told about everyone. A member, or an admin who asks about themselves, is told only their own part.
"""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self
from uuid import UUID

from django.db.models import Q, QuerySet
from django.utils import timezone

from apps.base.errors import Forbidden, Invalid, NotFound
from apps.dispatch.pipeline.classify import classify, identity_of, known_identities
from apps.dispatch.pipeline.draft import Draft
from apps.dispatch.setup import Setup, current_setup
from apps.events.incoming import Incoming
from apps.events.levels import Level
from apps.events.models import Audience, Event
from apps.events.planning import Decision, Policy
from apps.events.reasons import Reason
from apps.explain import prior_state
from apps.explain.member_view import addressed_to, named_by_a_rule, own_part
from apps.explain.question import MADE_UP, Answer, BadEvent, Question
from apps.explain.simulation import simulate, unreached_decisions
from apps.workspaces import access
from apps.workspaces.models import Member, Person, Workspace


@dataclass(frozen=True, slots=True)
class Asker:
    """The member who asks, with the settings that the answer is worked out from."""

    member: Member
    setup: Setup
    about_everyone: bool

    @classmethod
    def enter(cls, person: Person, workspace: Workspace, *, only_themselves: bool = False) -> Self:
        member = access.membership(person, workspace.slug)
        return cls(member, current_setup(workspace.pk), member.is_admin and not only_themselves)

    @property
    def events(self) -> QuerySet[Event]:
        """The events that the asker is allowed to know of."""
        events = Event.objects.filter(workspace=self.member.workspace_id)
        return events if self.about_everyone else events.filter(addressed_to(self.member))


def explain(asker: Asker, question: Question) -> Answer:
    """What would happen to the event if it arrived at the question's time, under today's settings."""
    at = question.at or timezone.now()
    if isinstance(question.about, UUID):
        return _visible_to(asker, _of_a_past_event(asker, find_event(asker, question.about), at))
    return _visible_to(asker, _of_a_made_up_event(asker, question.about, at, is_future=_is_future(question)))


def what_happened(asker: Asker, event: Event) -> Answer:
    """What was really decided and sent, as far as it concerns the asker."""
    theirs = Q(recipient=asker.member.person_id) | Q(recipient=None)
    lines, items = list(event.lines.filter(theirs).order_by("pk")), list(event.items.filter(theirs))
    answer = Answer(event, asker.setup.facts.people, lines, items, event.decisions)
    return own_part(answer, asker.member.person_id, asker.setup)


def find_event(asker: Asker, uid: UUID) -> Event:
    """The stored event, if the asker may ask about it.

    A member may ask about an event that was meant for them. Given its uid, they may also ask about one on
    which a rule that names them decided, to learn why the rule did not fire.
    """
    event = Event.objects.filter(workspace=asker.member.workspace_id, uid=uid).first()
    if event and (_is_known_to(asker, event) or named_by_a_rule(asker.member.person_id, event, asker.setup)):
        return event
    whose = "" if asker.about_everyone else ", or not have been meant for you"
    raise NotFound(f"This workspace has no such event. It may have been pruned{whose}.", attr="uid")


def _is_known_to(asker: Asker, event: Event) -> bool:
    return asker.about_everyone or asker.events.filter(uid=event.uid).exists()


def _is_future(question: Question) -> bool:
    return question.at is None or question.at >= timezone.now()


def _of_a_past_event(asker: Asker, past: Event, at: datetime) -> Answer:
    try:
        draft = _classified(_as_incoming(past), asker.setup, at)
    except BadEvent as rejection:
        raise Invalid(f"Today this event would be rejected. {rejection.problem.detail}", attr="uid") from None
    draft.event.uid = past.uid
    return _simulated(draft, asker.setup, prior_state.rebuilt_from(asker.events, draft.event, asker.setup))


def _of_a_made_up_event(asker: Asker, incoming: Incoming, at: datetime, *, is_future: bool) -> Answer:
    _check_addressee(asker, incoming)
    setup, draft = asker.setup, _classified(incoming, asker.setup, at)
    # This uid sorts after every stored event, even one that arrived at the very same moment.
    draft.event.uid = MADE_UP
    if asker.about_everyone and _is_duplicate(incoming, setup):
        return _answer_for_duplicate(draft.event, setup)
    if asker.about_everyone and is_future and not draft.event.private:
        return _simulated(draft, setup, prior_state.current(draft, setup))
    # Other people's personal events are left out. Otherwise the asker could guess the subject of one, and see
    # from whether the made-up event merges into it that the guess was right.
    readable = asker.events.filter(~Q(audience=Audience.PERSON) | Q(to=asker.member.person_id))
    return _simulated(draft, setup, prior_state.rebuilt_from(readable, draft.event, setup))


def _check_addressee(asker: Asker, incoming: Incoming) -> None:
    """A member may address a made-up event only to themselves.

    Intake rejects an unknown username, so trying other names would reveal who is a member.
    """
    if incoming.to and not asker.about_everyone:
        person = asker.setup.facts.people.find(incoming.to)
        if person is None or person.id != asker.member.person_id:
            raise Forbidden("You can ask only about yourself. Give your own username.", attr="to")


def _is_duplicate(incoming: Incoming, setup: Setup) -> bool:
    workspace_id = setup.facts.workspace_id
    return identity_of(incoming, workspace_id) in known_identities([incoming], workspace_id)


def _answer_for_duplicate(event: Event, setup: Setup) -> Answer:
    detail = "An event with this source and id has arrived before, so this one would change nothing."
    decision = Decision(Policy.CATALOG, event.name, detail, Reason.DUPLICATE)
    return Answer(event, setup.facts.people, decisions=[decision.stored()])


def _as_incoming(past: Event) -> Incoming:
    same = ("name", "source", "title", "body", "subject", "link", "data", "profile", "from_outbox")
    fields = {name: getattr(past, name) for name in same} | {"time": past.time if past.dated else None}
    return Incoming(**fields, level=Level(past.level), to=past.to.username if past.to else "")


def _classified(incoming: Incoming, setup: Setup, at: datetime) -> Draft:
    (entry,) = classify([incoming], {}, setup, at)
    if not isinstance(entry, Draft):
        raise BadEvent(entry.errors)
    return entry


def _simulated(draft: Draft, setup: Setup, prior: prior_state.PriorState) -> Answer:
    simulate(draft, setup, prior)
    event = draft.event
    event.decisions += [one.stored() for one in unreached_decisions(event, setup)]
    return Answer(event, setup.facts.people, draft.lines, draft.items, event.decisions)


def _visible_to(asker: Asker, answer: Answer) -> Answer:
    """A member sees only their own part, and only an operator sees what presets do."""
    person = asker.member.person
    if not asker.about_everyone:
        return own_part(answer, person.pk, asker.setup)
    if access.is_operator(person):
        return answer
    lines = [line for line in answer.lines if line.policy != Policy.PRESET]
    return replace(
        answer, lines=lines, decisions=[one for one in answer.decisions if one["policy"] != Policy.PRESET]
    )
