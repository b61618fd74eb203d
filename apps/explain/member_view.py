"""What one member may see of events and of Explain's answers.

They see only what concerns themselves: nobody else's name, and no text from the workspace's settings.
"""

from collections.abc import Sequence
from dataclasses import replace

from django.db.models import Exists, OuterRef, Q
from django.db.models.functions import Coalesce

from apps.alerts.selectors import visible_to
from apps.delivery.models import Line
from apps.dispatch.setup import Setup
from apps.events.models import Audience, Event
from apps.events.planning import IN_APP, Policy
from apps.events.reasons import Reason
from apps.explain.member_reasons import reasons_for
from apps.explain.member_reasons.asking import Asking
from apps.explain.member_reasons.naming import steps_naming
from apps.explain.question import Answer, Stored
from apps.inbox.models import Item
from apps.rules.models import Timer
from apps.workspaces.models import Member


def addressed_to(member: Member) -> Q:
    """A filter for the events that were meant for the member, or belong to an alert that they may see."""
    audiences = [Audience.SHARED, Audience.MEMBERS, *([Audience.ADMINS] if member.is_admin else [])]
    theirs = {"event": Coalesce(OuterRef("merged_into"), OuterRef("uid")), "recipient": member.person_id}
    lines = Line.objects.filter(**theirs).exclude(reason=Reason.NO_LONGER_ADMIN)
    reached = Q(Exists(Item.objects.filter(**theirs))) | Q(Exists(lines))
    return Q(audience__in=audiences) | Q(to=member.person_id) | reached | of_a_visible_alert(member)


def of_a_visible_alert(member: Member) -> Q:
    return Q(Exists(visible_to(member).filter(pk=OuterRef("alert"))))


def verdicts_concerning(person_id: int, event: Event, setup: Setup) -> list[Stored]:
    """What was decided about the stored event by the rules that name the person for it, or that did then.

    A rule counts if it names a schedule in which they have shifts, even if they were not on call.
    """
    rules = steps_naming(person_id, event, setup)
    # On an event for admins, being listed is not enough: the person may have lost that role since.
    lists_count = event.audience != Audience.ADMINS
    return [
        one
        for one in event.decisions
        if one["policy"] == Policy.RULE
        and (one["policy_id"] in rules or (lists_count and person_id in one["people"]))
    ]


def own_part(
    answer: Answer, person_id: int, setup: Setup, *, sees_alert: bool, timers: Sequence[Timer] = ()
) -> Answer:
    """The answer with only the person's own lines, items and decisions, reworded for them."""
    items = [item for item in answer.items if item.recipient_id in (person_id, None)]
    lines = [line for line in answer.lines if line.recipient_id == person_id or _fills_all_inboxes(line)]
    own = replace(answer, lines=lines, items=items, alert=answer.alert if sees_alert else None)
    return replace(own, decisions=reasons_for(Asking(person_id, own, setup, sees_alert, timers)))


def _fills_all_inboxes(line: Line) -> bool:
    return line.policy == Policy.CATALOG and line.recipient_id is None and line.channel_name == IN_APP
