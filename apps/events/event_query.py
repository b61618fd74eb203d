"""The filters of the list of events."""

from datetime import datetime
from typing import Any

from django.db.models import Q
from rest_framework import serializers

from apps.base.api.serializers import IdentityField, Word
from apps.base.search import LONGEST_SEARCH
from apps.base.sql import EARLIEST
from apps.events.api import LevelField
from apps.events.models import Audience, first_uid_at
from apps.workspaces.api.logs import LogQuery, within
from apps.workspaces.models import Member

# No filter looks at a personal event's title or subject, because a match would reveal them.
_NOT_PERSONAL = ~Q(audience=Audience.PERSON)


class EventQuery(LogQuery):
    name = serializers.CharField(required=False)
    source = IdentityField(required=False)  # type: ignore[assignment]
    subject = IdentityField(required=False)
    level = LevelField(required=False)
    audience = Word(Audience.values, required=False)
    q = serializers.CharField(
        required=False,
        max_length=LONGEST_SEARCH,
        help_text="A part of the title, subject, name or source, or the sender's whole id.",
    )

    @staticmethod
    def condition(
        member: Member,
        /,
        subject: str = "",
        q: str = "",
        since: datetime | None = None,
        until: datetime | None = None,
        **exact: Any,
    ) -> Q:
        found = Q(arrived_within(since, until), **exact)
        if subject:
            found &= Q(subject=subject) & _NOT_PERSONAL
        if q:
            in_text = (Q(title__icontains=q) | Q(subject__icontains=q)) & _NOT_PERSONAL
            found &= Q(name__icontains=q) | Q(source__icontains=q) | Q(sender_id=q) | in_text
        return found


def arrived_within(since: datetime | None, until: datetime | None) -> Q:
    """For a table whose primary key is an event's uid. No uid is from before 1970."""
    return within("pk", *(moment and first_uid_at(max(moment, EARLIEST)) for moment in (since, until)))
