"""The Alerts page. Once it is drawn, `static/js/alerts.js` keeps it current through the view `rows`."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self
from uuid import UUID

from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_safe

from apps.alerts import ranking, selectors
from apps.alerts.pages.shown import ShownAlert, shown_alerts
from apps.alerts.ranking import Position
from apps.base.errors import Invalid
from apps.events.levels import Level
from apps.events.models import AlertState
from apps.workspaces.models import Member
from apps.workspaces.page_kit import memberships
from apps.workspaces.page_kit.guards import PageRequest, signed_in

PAGE_SIZE = 50
_MOST_SOURCES = 50
_LEVELS = {level.label: level for level in reversed(Level)}


class AlertsQuery(forms.Form):
    """The filters, read from the query string."""

    q = forms.CharField(label="Search", required=False, max_length=200)
    state = forms.ChoiceField(required=False, choices=AlertState.choices)
    mine = forms.BooleanField(required=False)
    level = forms.ChoiceField(required=False, choices=[(word, word) for word in _LEVELS])
    source = forms.CharField(required=False, max_length=512, strip=False)
    subject = forms.CharField(required=False, max_length=512, strip=False)
    after = forms.CharField(required=False)

    @classmethod
    def of(cls, request: PageRequest) -> Self:
        query = cls(request.GET)
        for name, errors in query.errors.items():
            raise Invalid(f"{query[name].label}: {errors[0]} Open Alerts again from the navigation.")
        return query

    def clean_level(self) -> Level | None:
        return _LEVELS.get(self.cleaned_data["level"])

    def clean_after(self) -> Position | None:
        try:
            return Position.read(self.cleaned_data["after"]) if self.cleaned_data["after"] else None
        except ValueError:
            raise forms.ValidationError("This is no place in the list.") from None

    @property
    def filters(self) -> selectors.Filters:
        return selectors.Filters(**{name: one for name, one in self.cleaned_data.items() if name != "after"})


class Tab(NamedTuple):
    label: str
    number: int | None
    url: str
    current: bool


class AlertList:
    """A page of alerts, as `alerts/list.html` shows it."""

    levels = tuple(_LEVELS)

    def __init__(self, request: PageRequest, member: Member, kept: Sequence[UUID] = ()) -> None:
        """With `kept`, those alerts are the rows, in that order, whatever has become of them."""
        form = AlertsQuery.of(request)
        self.member, self.filters, self.after = member, form.filters, form.cleaned_data["after"]
        self.query = {name: request.GET[name] for name in form.fields if request.GET.get(name)}
        self.tally = ranking.tally(member, self.filters)
        ids = ranking.first_ids(member, self.filters, self.tally, PAGE_SIZE + 1, self.after)
        self._has_more, self._ids = len(ids) > PAGE_SIZE, ids[:PAGE_SIZE]
        self._shown = list(kept) or self._ids

    @cached_property
    def rows(self) -> list[ShownAlert]:
        alerts = selectors.visible_among(self.member, self._shown).defer("starts")
        found = {one.pk: one for one in alerts.select_related("acknowledged_by", "resolved_by")}
        return shown_alerts(self.member, [found[pk] for pk in self._shown if pk in found], timezone.now())

    @property
    def offer(self) -> str:
        """The words of the button that loads the list anew, if that would change it."""
        if self._shown == self._ids:
            return ""
        # A row that has only moved up from the next page is not new. Ids rise with time.
        newest = max(self._shown)
        new = sum(pk > newest for pk in self._ids)
        return f"{new}{'+' if new == PAGE_SIZE else ''} new — show" if new else "Refresh the list"

    @property
    def is_searched(self) -> bool:
        return not self.query.keys().isdisjoint({"q", "level", "source", "subject"})

    @property
    def tabs(self) -> list[Tab]:
        by_state, chosen = self.tally.by_state, (self.filters.state, self.filters.mine)
        return [
            Tab(
                label,
                number,
                self._url(state=state, mine="true" if mine else "", after=""),
                chosen == (state, mine),
            )
            for label, number, state, mine in (
                ("All", None, "", False),
                ("Open", by_state[AlertState.OPEN], AlertState.OPEN, False),
                ("Taken", by_state[AlertState.ACKNOWLEDGED], AlertState.ACKNOWLEDGED, False),
                ("Mine", self.tally.mine, AlertState.ACKNOWLEDGED, True),
                ("Resolved", None, AlertState.RESOLVED, False),
            )
        ]

    @property
    def sources(self) -> list[str]:
        busiest = (source for source, _ in self.tally.by_source.most_common(_MOST_SOURCES))
        sources = {*busiest, *(row.alert.source for row in self.rows), self.filters.source}
        return sorted(sources - {""}, key=str.casefold)

    @property
    def links(self) -> list[tuple[str, str]]:
        links = [("Back to the top", self._url(after=""))] if self.after else []
        if self._has_more and self.rows:
            links.append(("More", self._url(after=str(Position.of(self.rows[-1].alert)))))
        return links

    @property
    def urls(self) -> dict[str, str]:
        return {
            "page": self._url(),
            "rows": self._url("alerts-rows"),
            "act": self._url("alerts-act"),
            "unsearched": self._url(q="", level="", source="", subject="", after=""),
        }

    @property
    def csv_url(self) -> str:
        """The page's filters have the names and the values of the API's."""
        query = {name: value for name, value in self.query.items() if name not in ("after", "mine")}
        mine = {"mine": "true"} if self.filters.mine else {}
        return reverse("api-alerts-csv", args=[self.member.workspace.slug], query=query | mine)

    def _url(self, name: str = "alerts", **changed: str) -> str:
        query: dict[str, Any] = {"workspace": self.member.workspace.slug, **self.query, **changed}
        return reverse(name, query={name: value for name, value in query.items() if value})


@signed_in
@require_safe
def alerts(request: PageRequest) -> HttpResponse:
    if not memberships.of(request):
        return redirect("home")
    member = memberships.enter(request, request.GET.get("workspace"))
    return render(request, "alerts/alerts.html", {"title": "Alerts", "list": AlertList(request, member)})


@signed_in
@require_safe
def rows(request: PageRequest) -> HttpResponse:
    """The list alone. With `shown`, it keeps the rows that the reader has, so that none moves."""
    member = memberships.find(request, request.GET.get("workspace"))
    kept = read_ids([one for one in request.GET.get("shown", "").split(",") if one])
    return render(request, "alerts/list.html", {"list": AlertList(request, member, kept)})


def read_ids(texts: Sequence[str]) -> list[UUID]:
    """The ids of rows of one page, each once."""
    if len(texts) > PAGE_SIZE:
        raise Invalid(f"Choose at most {PAGE_SIZE} alerts at a time.")
    try:
        return list(dict.fromkeys(map(UUID, texts)))
    except ValueError:
        raise Invalid("That is not the id of an alert. Load the page again.") from None
