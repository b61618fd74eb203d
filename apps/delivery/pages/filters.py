"""The filters of the delivery log."""

from typing import Any
from uuid import UUID

from django.contrib.admin import SimpleListFilter
from django.db.models import QuerySet

from apps.base.errors import Invalid
from apps.delivery.models import WAITING, Line, Outcome
from apps.events.planning import Policy


class LineFilter(SimpleListFilter):
    def queryset(self, request: Any, queryset: QuerySet[Line]) -> QuerySet[Line]:
        value = self.value()
        return self.narrow(queryset, value) if value else queryset

    def narrow(self, lines: QuerySet[Line], value: str) -> QuerySet[Line]:
        raise NotImplementedError


class ByOutcome(LineFilter):
    title = parameter_name = "outcome"

    def lookups(self, request: Any, model_admin: Any) -> list[tuple[str, Any]]:
        return [*Outcome.choices, ("waiting", "Held, batching or sending")]

    def narrow(self, lines: QuerySet[Line], value: str) -> QuerySet[Line]:
        return lines.filter(outcome__in=WAITING if value == "waiting" else [value])


class ByChannel(LineFilter):
    title = parameter_name = "channel"

    def lookups(self, request: Any, model_admin: Any) -> list[tuple[str, str]]:
        """Lines outlive their channel, so the name that was asked for is offered too."""
        names = {*request.workspace.channels.values_list("name", flat=True), self.value()}
        return [(name, name) for name in sorted(filter(None, names), key=str.casefold)]

    def narrow(self, lines: QuerySet[Line], value: str) -> QuerySet[Line]:
        return lines.filter(channel_name=value)


class ByPolicy(LineFilter):
    title = parameter_name = "policy"

    def lookups(self, request: Any, model_admin: Any) -> list[tuple[str, Any]]:
        return list(Policy.choices)

    def narrow(self, lines: QuerySet[Line], value: str) -> QuerySet[Line]:
        return lines.filter(policy=value)


class ByEvent(LineFilter):
    """Shown only once a link has set it."""

    title = parameter_name = "event"

    def lookups(self, request: Any, model_admin: Any) -> list[tuple[str, str]]:
        return [(uid, "One event")] if (uid := self.value()) else []

    def narrow(self, lines: QuerySet[Line], value: str) -> QuerySet[Line]:
        try:
            uid = UUID(value.strip())
        except ValueError:
            raise Invalid("That is no event's uid. Open the event, and follow its link to the log.") from None
        # Asked for directly, SQLite walks the workspace's whole ledger to save itself a sort.
        return lines.filter(pk__in=Line.objects.filter(event=uid).values("pk"))
