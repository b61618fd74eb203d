"""The API of the audit log, and its filters."""

from datetime import datetime
from typing import Any

from django.db.models import Q, QuerySet
from rest_framework import serializers
from rest_framework.mixins import ListModelMixin, RetrieveModelMixin

from apps.base.search import LONGEST_SEARCH, containing
from apps.workspaces import people
from apps.workspaces.api.logs import LogQuery, LogViewSet, within
from apps.workspaces.api.serializers import AuditEntrySerializer
from apps.workspaces.models import AuditEntry, Member, Workspace


class AuditQuery(LogQuery):
    who = serializers.CharField(required=False, help_text="A username or an email address.")
    action = serializers.CharField(required=False)
    target = serializers.CharField(required=False)
    q = serializers.CharField(required=False, max_length=LONGEST_SEARCH, help_text="Words in an entry.")

    @staticmethod
    def condition(
        member: Member,
        /,
        who: str = "",
        q: str = "",
        since: datetime | None = None,
        until: datetime | None = None,
        **exact: Any,
    ) -> Q:
        by_whom = _made_by(member.workspace, who) if who else Q()
        words = containing(q, ("who", "action", "target", "changes"))
        return Q(by_whom, words, within("at", since, until), **exact)


def _made_by(workspace: Workspace, name: str) -> Q:
    """The entries under this name, and those of the account that has it as its username or address."""
    person = people.named(name).first()
    if person is None:
        return Q(who__iexact=name)
    found, username = Q(who__iexact=name) | Q(who=person.username), person.username
    # An entry keeps the username of its time, and a username that is an address changes with the address.
    renames = workspace.audit.filter(action="account.update", changes__has_key="username").order_by("-pk")
    for rename in renames:
        if rename.target == username:
            username = rename.changes["username"]["from"]
            found |= Q(who=username, pk__lte=rename.pk)
    return found


class AuditViewSet(ListModelMixin, RetrieveModelMixin, LogViewSet):
    """Who changed which setting, newest first."""

    queryset = AuditEntry.objects.none()
    serializer_class = AuditEntrySerializer
    collection, query_class = "audit", AuditQuery

    def get_queryset(self) -> QuerySet[AuditEntry]:
        return self.workspace.audit.all()
