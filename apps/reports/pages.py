"""The Reports page."""

from typing import Any, NamedTuple

from django import forms
from django.contrib import admin
from django.http import HttpResponse
from django.urls import reverse
from django.utils import timezone

from apps.base.errors import Invalid
from apps.base.words import brief_span
from apps.delivery.pages.chart import DayChart, Series
from apps.events.details import shown_subject
from apps.events.levels import Level
from apps.events.models import Alert, Page
from apps.reports.period import Period, read_period
from apps.reports.selectors import NIGHT_BEGINS, NIGHT_ENDS, Durations, Report, report_for
from apps.workspaces.models import Workspace
from apps.workspaces.page_kit.settings_page import SettingsPage

QUICK_CHOICES = (7, 30, 90)
_LEVELS = [Series(level.label.capitalize(), level.tone) for level in reversed(Level)]
_PAGES = [Series("At night", "note"), Series("Daytime", "aside")]


class DatesForm(forms.Form):
    """It only draws the two dates and their errors. `read_period` checks them, as it does for the API."""

    since = forms.CharField(label="From", required=False, widget=forms.TextInput({"type": "date"}))
    until = forms.CharField(label="To", required=False, widget=forms.TextInput({"type": "date"}))


class Timing(NamedTuple):
    label: str
    alerts: int
    median: str
    p90: str


@admin.register(Page)
class ReportsPage(SettingsPage):
    path, title, icon = "reports", "Reports", "chart-no-axes-combined"
    position = 12
    intro = "How many alerts there were, how soon they were handled, and who was paged."
    object_template = None

    def changelist_view(self, request: Any, extra_context: Any = None) -> HttpResponse:
        frame = {"intro": self.intro, "choices": QUICK_CHOICES}
        try:
            period = read_period(request.GET, request.user.time_zone)
        except Invalid as refusal:
            form, field = DatesForm(request.GET), refusal.problem.attr
            form.add_error(field if field in form.fields else None, refusal.problem.detail)
            return self.show(request, "reports/reports.html", form=form, **frame)
        shown = _shown(report_for(request.member, period), request.workspace)
        return self.show(request, "reports/reports.html", **frame, **_chooser(period), **shown)


def _chooser(period: Period) -> dict[str, Any]:
    return {
        "form": DatesForm(initial={"since": period.since.isoformat(), "until": period.until.isoformat()}),
        "chosen": len(period.days) if period.until == timezone.localdate() else None,
    }


def _shown(report: Report, workspace: Workspace) -> dict[str, Any]:
    alerts = {one.day: [one.levels[level.label] for level in reversed(Level)] for one in report.days}
    pages = {one.day: [one.night_pages, one.pages - one.night_pages] for one in report.days}
    return {
        "report": report,
        "timings": [
            _timing("Time to acknowledge", report.to_acknowledge),
            _timing("Time to resolve", report.to_resolve),
        ],
        "alerts_chart": DayChart("Alerts by day", _LEVELS, alerts),
        "pages_chart": DayChart("Pages by day", _PAGES, pages),
        "noisiest": [
            (one, shown_subject(one.latest), _alerts_like(one.latest, workspace)) for one in report.noisiest
        ],
        "downloads": _downloads(report.period, workspace),
        "night": (NIGHT_BEGINS, NIGHT_ENDS),
    }


def _downloads(period: Period, workspace: Workspace) -> dict[str, str]:
    """The addresses of the period's CSV files, by what they hold."""
    query = {"since": period.start.isoformat(), "until": period.end.isoformat()}
    return {
        name: reverse(f"api-{name}-csv", args=[workspace.slug], query=query)
        for name in ("alerts", "events", "deliveries")
    }


def _timing(label: str, durations: Durations) -> Timing:
    median, p90 = (
        "" if one is None else brief_span(one, units=2) for one in (durations.median, durations.p90)
    )
    return Timing(label, durations.alerts, median, p90)


def _alerts_like(alert: Alert, workspace: Workspace) -> str:
    """The address of the trouble's alerts in the list. One without a subject is known by its title."""
    which = {"subject": alert.subject, "q": alert.name} if alert.subject else {"q": alert.title}
    return reverse("alerts", query={"workspace": workspace.slug, "source": alert.source, **which})
