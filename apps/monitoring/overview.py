from datetime import timedelta
from typing import Any

from django.contrib import admin
from django.http import HttpResponse
from django.utils import timezone

from apps.delivery import ledger
from apps.delivery.models import TONES, WAITING, Line, Outcome
from apps.delivery.pages.chart import DayChart, Series
from apps.delivery.pages.deliveries import log_url
from apps.monitoring.concerns import concerns_of
from apps.workspaces.access import is_operator
from apps.workspaces.models import Workspace
from apps.workspaces.web.settings_page import SettingsPage

DAYS = 14
# Each series of the chart, with the outcomes that it adds up.
GROUPS = {
    Series("Waiting" if outcomes == WAITING else outcomes[0].label, TONES[outcomes[0]]): outcomes
    for outcomes in [(Outcome.DELIVERED,), (Outcome.SKIPPED,), WAITING, (Outcome.REFUSED,), (Outcome.FAILED,)]
}


@admin.register(Line)
class OverviewPage(SettingsPage):
    path, title, icon = "overview", "Overview", "chart-column"
    position = 10
    intro = f"What needs you now, and how deliveries went in the last {DAYS} days."
    object_template = None

    def changelist_view(self, request: Any, extra_context: Any = None) -> HttpResponse:
        workspace = request.workspace
        concerns = concerns_of(Workspace.objects.filter(pk=workspace.pk), timezone.now())
        chart = _chart(workspace, presets=is_operator(request.user))
        figures = [
            (series.label, total, log_url(workspace, outcome=_outcome_filter(series)))
            for series, total in chart.totals()
        ]
        return self.show(
            request,
            "monitoring/overview.html",
            intro=self.intro,
            troubles=[one for one in concerns if one.needs_an_admin],
            notes=[one for one in concerns if not one.needs_an_admin],
            figures=figures,
            chart=chart if any(total for _, total in chart.totals()) else None,
        )


def _outcome_filter(series: Series) -> str:
    return "waiting" if GROUPS[series] == WAITING else GROUPS[series][0]


def _chart(workspace: Workspace, *, presets: bool) -> DayChart:
    today, days = timezone.localdate(), {}
    for ago in reversed(range(DAYS)):
        day = today - timedelta(days=ago)
        counts = ledger.outcomes_on(workspace, day, presets=presets)
        days[day] = [sum(counts[outcome] for outcome in outcomes) for outcomes in GROUPS.values()]
    return DayChart("Deliveries by day", list(GROUPS), days)
