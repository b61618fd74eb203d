"""A settings page that lists what grows with time. It filters by days, and offers its rows as a CSV file."""

from datetime import date
from typing import Any, ClassVar

from django import forms
from django.db.models import QuerySet
from django.http import HttpResponse
from django.urls import reverse

from apps.base.errors import Invalid
from apps.base.keyset import along_an_index
from apps.workspaces.api.logs import LogQuery
from apps.workspaces.page_kit.listing import Listing
from apps.workspaces.page_kit.settings_page import SettingsPage, SettingsRequest

_DAYS = ("since", "until")


class LogListing(Listing):
    """The page's `list_filter` only supplies the choices. The API's filters find the rows."""

    # The API's query for the rows, or else what is wrong with the page's filters.
    api_query: dict[str, str] | None = None
    fault = ""
    _few = False

    def get_queryset(self, request: Any, exclude_parameters: Any = None) -> QuerySet[Any]:
        page: Any = self.model_admin
        self.filter_specs = self.get_filters(request)[0]
        for chooser in self.filter_specs:
            _offer_what_was_asked(chooser)
        try:
            query = _api_query(self.params, page)
            condition, self._few = page.query_class.read(query, request.member)
        except Invalid as refusal:
            self.fault = refusal.problem.detail
            return self.root_queryset.none()
        self.api_query = query
        return self.root_queryset.filter(condition).order_by(*page.get_ordering(request))

    def get_results(self, request: Any) -> None:
        with along_an_index(unless=self._few):
            super().get_results(request)

    @property
    def searchable(self) -> bool:
        return "q" in self.model_admin.query_class().fields  # type: ignore[attr-defined]

    @property
    def narrowed(self) -> bool:
        return bool(self.fault or self.api_query)


class LogPage(SettingsPage):
    """Its `path` is also the name of its list in the API."""

    query_class: ClassVar[type[LogQuery]]
    # The API's name for the page's filter `person`, if it has one.
    person_filter: ClassVar[str] = ""
    list_template = "settings/log.html"
    ordering = ("-pk",)

    def get_changelist(self, request: Any, **_: Any) -> type[Listing]:
        return LogListing

    def lookup_allowed(self, lookup: str, value: Any, request: Any = None) -> bool:
        own = [*_DAYS, "person"] if self.person_filter else _DAYS
        return lookup in own or super().lookup_allowed(lookup, value, request)

    def show(self, request: SettingsRequest, template: str, **context: Any) -> HttpResponse:
        if context.get("rows"):
            name, query = f"api-{self.path}-csv", context["list"].api_query
            context["csv_url"] = reverse(name, args=[request.workspace.slug], query=query)
        return super().show(request, template, **context)


def _offer_what_was_asked(chooser: Any) -> None:
    """An address may name what the choices do not, such as a deleted channel. The page must show that."""
    if (asked := chooser.value()) and asked not in dict(chooser.lookup_choices):
        chooser.lookup_choices.append((asked, asked))


def _api_query(asked: dict[str, str], page: LogPage) -> dict[str, str]:
    given = {name: value for name, value in asked.items() if value.strip()}
    first, last = (_day(given.pop(name, "")) for name in _DAYS)
    if first and last and last < first:
        raise Invalid("The last day is before the first. Change one of them.")
    given |= {name: day.isoformat() for name, day in zip(_DAYS, (first, last), strict=True) if day}
    if "person" in given:
        given[page.person_filter] = given.pop("person")
    return given


def _day(text: str) -> date | None:
    try:
        day: date | None = forms.DateField(required=False, input_formats=["%Y-%m-%d"]).clean(text)
    except forms.ValidationError:
        raise Invalid("Give a day such as 2027-01-04.") from None
    return day
