"""The events that the pages offer to ask about."""

from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet

from apps.events.models import Event
from apps.explain.own_part import addressed_to, kept_by_a_cooldown
from apps.explain.services import Asker
from apps.inbox.models import Item

_MOST_OFFERED = 30
# A member's are looked for among so many of the workspace's. To find a cooldown, an event must be read.
_LOOKED_THROUGH, _READ_THROUGH = 2000, 100


def recent(asker: Asker) -> list[Event]:
    """Newest first, each with `in_inbox`, which says whether the asker has an item for it."""
    member = asker.member
    latest = Event.objects.filter(workspace=member.workspace_id).order_by("-uid").values("uid")
    events = Event.objects.filter(uid__in=latest[:_LOOKED_THROUGH], merged_into=None).order_by("-uid")
    if not asker.about_everyone:
        events = events.filter(addressed_to(member) | Q(uid__in=_cooled_down(asker, events)))
    theirs = Item.objects.filter(Q(recipient=member.person_id) | Q(recipient=None), event=OuterRef("uid"))
    events = events.only("name", "title", "audience", "is_resolve", "created_at").annotate(
        in_inbox=Exists(theirs)
    )
    return list(events[:_MOST_OFFERED])


def _cooled_down(asker: Asker, events: QuerySet[Event]) -> list[UUID]:
    names = {rule.event for rule in asker.setup.rules.by_id.values() if rule.cooldown}
    ruled = events.filter(name__in=names).defer("body")[:_READ_THROUGH]
    return [one.uid for one in ruled if kept_by_a_cooldown(asker.member.person_id, one, asker.setup)]
