"""The list on a settings page: Django's change list, with only the order and filters of the page."""

from collections.abc import Callable, Iterable
from typing import Any

from django.contrib.admin import SimpleListFilter
from django.contrib.admin.views.main import ChangeList
from django.db.models import QuerySet
from django.http import HttpRequest

_LAST_PAGE = 10_000


class Listing(ChangeList):
    """Finds out whether there is a next page by fetching one extra row, since counting a ledger is slow."""

    def get_ordering(self, request: HttpRequest, queryset: QuerySet[Any]) -> list[Any]:
        return list(self.model_admin.get_ordering(request))

    def get_results(self, request: HttpRequest) -> None:
        self.page_num = min(max(self.page_num, 1), _LAST_PAGE)
        start = (self.page_num - 1) * self.list_per_page
        found = list(self.queryset[start : start + self.list_per_page + 1])
        self.result_list, self.has_more = found[: self.list_per_page], len(found) > self.list_per_page

    @property
    def searchable(self) -> bool:
        return bool(self.search_fields)

    @property
    def narrowed(self) -> bool:
        """Whether a search or a filter is in use."""
        return bool(self.query or any(spec.value() for spec in self.filter_specs))  # type: ignore[attr-defined]


def choice_filter(
    name: str, choices: Callable[[Any], Iterable[tuple[Any, Any]]], lookup: str = ""
) -> type[SimpleListFilter]:
    """A filter `?name=` that offers `choices(request)`.

    Any other value, such as an id from another workspace, finds nothing.
    """

    class ChoiceFilter(SimpleListFilter):
        title = parameter_name = name

        def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
            return [(str(value), str(label)) for value, label in choices(request)]

        def has_output(self) -> bool:
            return True

        def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
            if not self.value():
                return queryset
            offered = self.value() in dict(self.lookup_choices)
            return queryset.filter(**{lookup or name: self.value()}) if offered else queryset.none()

    return ChoiceFilter
