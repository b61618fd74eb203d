"""The recent events that Explain's pages offer, with labels that tell them apart."""

from collections import Counter
from typing import Any
from uuid import UUID

from django.db.models import Exists, ExpressionWrapper, OuterRef, Q, QuerySet
from django.db.models.fields import BooleanField
from django.utils import timezone
from django.utils.dateformat import format as format_date
from django.utils.text import Truncator

from apps.events.details import shown_subject
from apps.events.models import Audience, Event, News
from apps.events.reasons import Reason
from apps.explain.member_reasons.naming import steps_naming
from apps.explain.member_view import addressed_to, of_a_visible_alert, verdicts_concerning
from apps.explain.question import Stored
from apps.explain.services import Asker
from apps.inbox.models import Item
from apps.workspaces.models import OWN_SOURCE

_MOST_OFFERED = 50
# The events to offer are searched for among this many of the workspace's latest. Finding those whose rules
# name a member means loading each one, so fewer are checked for that.
_MOST_SEARCHED, _MOST_CHECKED_FOR_RULES = 2000, 200
_NOT_FOR_THE_RULE = (Reason.CONDITION, Reason.RULE_OFF)


def offered_events(asker: Asker) -> dict[str, str]:
    """The label of each event by its uid, newest first."""
    latest = Event.objects.filter(workspace=asker.member.workspace_id).order_by("-uid").values("uid")
    events = Event.objects.filter(uid__in=latest[:_MOST_SEARCHED], merged_into=None).order_by("-uid")
    named = {} if asker.about_everyone else _named_by_a_rule(asker, events)
    labels = {str(one.uid): _label(one, asker, named) for one in _newest(asker, events, named)}
    times = Counter(labels.values())
    return {uid: label if times[label] == 1 else f"{label} · …{uid[-6:]}" for uid, label in labels.items()}


def _newest(asker: Asker, events: QuerySet[Event], named: dict[UUID, bool]) -> list[Event]:
    """Each has `readable`: whether the asker can read its title in their inbox or on its alert's page."""
    member = asker.member
    items = Item.objects.filter(Q(recipient=member.person_id) | Q(recipient=None), event=OuterRef("uid"))
    if not asker.about_everyone:
        events = events.filter(addressed_to(member) | Q(uid__in=list(named)))
    events = events.exclude(~Exists(items), source=OWN_SOURCE, name__in=News.values)
    readable = ExpressionWrapper(Q(Exists(items)) | of_a_visible_alert(member), BooleanField())
    return list(events.defer("body", "decisions").annotate(readable=readable)[:_MOST_OFFERED])


def _named_by_a_rule(asker: Asker, events: QuerySet[Event]) -> dict[UUID, bool]:
    """The events whose rules name the asker, and for each whether they may read its subject.

    They may not if the event is for admins, and is not one that the rule would tell them of. If a rule names
    only their schedule, it tells them while they are on call, and they then have the item.
    """
    named = {}
    ruled = events.filter(name__in=list(asker.setup.rules.by_event)).defer("body")
    for event in ruled[:_MOST_CHECKED_FOR_RULES]:
        if verdicts := verdicts_concerning(asker.member.person_id, event, asker.setup):
            is_open = event.audience != Audience.ADMINS or asker.member.is_admin
            named[event.uid] = is_open or _would_be_told(asker, event, verdicts)
    return named


def _would_be_told(asker: Asker, event: Event, verdicts: list[Stored]) -> bool:
    rules = steps_naming(asker.member.person_id, event, asker.setup)
    matched = {one["policy_id"] for one in verdicts if one["reason"] not in _NOT_FOR_THE_RULE}
    return any(step.outright for rule_id in matched for step in rules[rule_id].values())


def _label(event: Any, asker: Asker, named: dict[UUID, bool]) -> str:
    if asker.about_everyone:
        what, subject = event.public_title, "" if event.private else shown_subject(event)
    elif event.readable:
        what, subject = event.headline, shown_subject(event)
    else:
        what, subject = event.name, event.subject if named.get(event.uid, True) else ""
    when = format_date(timezone.localtime(event.created_at), "j M, H:i")
    parts = [when, Truncator(what).chars(80), "" if subject in what else Truncator(subject).chars(40)]
    return " · ".join(filter(None, parts))
