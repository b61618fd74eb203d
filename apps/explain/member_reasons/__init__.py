"""Tells one member why they got an event, or did not.

The stored sentences are for admins, and may name people, channels or a rule's values. So the decisions that
concern the member are reworded here, and some are added where nothing was decided about them. This module
has the catalog's part, and `by_rule` that of the rules.
"""

from collections import defaultdict
from collections.abc import Iterator

from apps.catalog.policy import audience_of
from apps.events.models import Audience, Event, News
from apps.events.planning import IN_APP, Decision, Milestone, Policy
from apps.events.reasons import Reason
from apps.explain import records
from apps.explain.member_reasons.asking import Asking, refusal, said
from apps.explain.member_reasons.by_rule import by_rule
from apps.explain.member_reasons.naming import steps_naming
from apps.explain.question import Stored

_ABOUT_THE_EVENT = (Reason.MERGED, Reason.SILENCED, Reason.DUPLICATE, *records.UNTOLD)
_MILESTONES: dict[str, str] = {
    Milestone.FLAPS: "The alert is flapping. People hear no more until it has been resolved for ten minutes.",
    Milestone.UNSILENCED: "The silence was over and the alert still open, so it went out then.",
    Milestone.REOPENED: "Someone had taken the alert, and this event made it open again.",
}


def reasons_for(asking: Asking) -> list[Stored]:
    answer, event = asking.answer, asking.answer.event
    steps = steps_naming(asking.person_id, event, asking.setup)
    personal = [one.name for one in asking.setup.facts.channels.values() if one.personal]
    visible = [one for one in answer.decisions if one["channel"] in (None, *personal)]
    of_rule: dict[int, list[Stored]] = defaultdict(list)
    for one in visible:
        if one["policy"] == Policy.RULE and one["reason"] != Reason.OTHER_EVENT:
            of_rule[one["policy_id"]].append(one)
    of_rules = [one for pk, some in of_rule.items() for one in by_rule(asking, some, steps.get(pk, {}))]
    by_catalog = [one for one in visible if one["policy"] == Policy.CATALOG]
    reasons = [*_ByCatalog(asking, by_catalog, bool(steps or of_rules)), *of_rules]
    if not (reasons or answer.lines):
        detail = "You are not in the event's audience, and no rule for it names you."
        return [Decision(Policy.CATALOG, event.name, detail, Reason.NOT_ADDRESSED).stored()]
    return sorted(reasons, key=lambda one: records.time_of(one, event))


class _ByCatalog:
    """Iterates over what the catalog decided about the person, and what was decided about the whole event."""

    def __init__(self, asking: Asking, decisions: list[Stored], named_by_a_rule: bool) -> None:
        self._me, self._decisions, self._event = asking.person_id, decisions, asking.answer.event
        self._lines, self._sees_alert = asking.answer.lines, asking.sees_alert
        audience = audience_of(self._event.audience, asking.answer.people, self._event.to_id)
        self._in_audience = any(one.id == self._me for one in audience)
        self._concerned = self._in_audience or named_by_a_rule or asking.sees_alert
        # The channels for which they have a line or a decision by name. A general "not subscribed" on one of
        # these is about other people.
        self._chosen = {one["channel"] for one in decisions if self._me in one["people"]}
        self._chosen |= {line.channel_name for line in self._lines if line.policy == Policy.CATALOG}

    def __iter__(self) -> Iterator[Stored]:
        for one in self._decisions:
            if not one["reason"]:
                yield from self._yes(one)
            elif self._concerns_them(one):
                yield refusal(one, self._me)

    def _concerns_them(self, refused: Stored) -> bool:
        if refused["people"]:
            return self._me in refused["people"]
        if refused["reason"] in _ABOUT_THE_EVENT:
            return self._concerned
        if refused["reason"] == Reason.NOT_SUBSCRIBED and refused["channel"] in self._chosen:
            return False
        return self._in_audience and not self._came_later()

    def _yes(self, decision: Stored) -> Iterator[Stored]:
        event = self._event
        if milestone := decision.get("milestone"):
            if self._sees_alert:
                yield said(decision, _MILESTONES[milestone])
        elif self._follows_an_alert():
            if self._lines:
                what = _why_followed(event)
                yield said(decision, f"{what}, so it goes to you.")
            elif self._concerned and not self._chosen:
                yield said(decision, _not_followed(event), Reason.NOT_ADDRESSED)
        elif self._in_audience and self._came_later():
            detail = "You are in the event's audience now, but were not when it went out."
            yield said(decision, detail, Reason.NOT_NAMED_THEN)
        elif self._in_audience:
            yield said(decision, "You are in the event's audience.")

    def _follows_an_alert(self) -> bool:
        return self._event.is_news or (self._event.is_resolve and self._event.alert_id is not None)

    def _came_later(self) -> bool:
        """Everyone who was in the audience has an in-app line, or a decision that says why not."""
        if self._event.audience not in (Audience.MEMBERS, Audience.ADMINS) or self._chosen:
            return False
        return not any(one["channel"] == IN_APP and not one["people"] for one in self._decisions)


def _why_followed(event: Event) -> str:
    if not event.is_news:
        return "It ends an alert of which you were told"
    return "You came on call while it was open" if event.name == News.CAME_ON_CALL else "You have the alert"


def _not_followed(event: Event) -> str:
    if event.is_news:
        return "This is news of an alert. It goes only to its holder, to whoever came on call, or to Slack."
    return "It ends an alert, so it goes only to those who were told of that alert. You were not among them."
