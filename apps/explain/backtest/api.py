from collections import Counter
from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.base.api.serializers import SettingsSerializer, checked
from apps.base.errors import Invalid
from apps.explain.backtest.services import MOST_DAYS, USUAL_DAYS, Backtest
from apps.explain.backtest.tally import Report
from apps.rules.shape import RuleSerializer
from apps.workspaces.api.base import WorkspaceViewSet


class BacktestSerializer(SettingsSerializer):
    rule = RuleSerializer()
    days = serializers.IntegerField(min_value=1, max_value=MOST_DAYS, default=USUAL_DAYS)


class BacktestCountsSerializer(serializers.Serializer[Any]):
    matched = serializers.IntegerField(help_text="Events that met the conditions.")
    fired = serializers.IntegerField(help_text="Those that passed the cooldown and were not skipped.")
    cooled_down = serializers.IntegerField(help_text="Those that the cooldown stopped.")
    skipped = serializers.IntegerField(help_text="Those that came outside a window that skips.")
    held = serializers.IntegerField(help_text="Firings that had to wait for the window.")
    notified = serializers.IntegerField(help_text="Notifications: one per person and firing, within the cap.")
    capped = serializers.IntegerField(
        help_text="Those past the cap, for this rule alone. A member gets them as a summary."
    )


class BacktestPersonSerializer(BacktestCountsSerializer):
    person = serializers.CharField(help_text="A username, or an outsider's address.")
    outsider = serializers.BooleanField()


class BacktestDaySerializer(BacktestCountsSerializer):
    day = serializers.DateField(help_text="The day of arrival, in your own zone.")


class BacktestReportSerializer(BacktestCountsSerializer):
    per_person = BacktestPersonSerializer(many=True)
    per_day = BacktestDaySerializer(many=True)


_COUNTS = tuple(BacktestCountsSerializer().fields)


class BacktestViewSet(WorkspaceViewSet):
    serializer_class = BacktestSerializer

    @extend_schema(responses=BacktestReportSerializer)
    @action(detail=False, methods=["post"])
    def backtest(self, request: Request, slug: str) -> Response:
        """What a rule would have done with the events of the last days. Nothing is saved or sent."""
        asked = checked(BacktestSerializer(data=request.data))
        try:
            backtest = Backtest(self.person, self.workspace, asked["rule"], asked["days"])
        except Invalid as refusal:
            problem = refusal.problem
            raise Invalid(problem.detail, attr=f"rule.{problem.attr}", code=problem.code) from None
        return Response(_shown(backtest.report()))


def _shown(report: Report) -> dict[str, Any]:
    return {
        **_numbers(report.totals),
        "per_person": [
            {"person": one.person, "outsider": one.outsider, **_numbers(one.counts)}
            for one in report.per_person
        ],
        "per_day": [{"day": day, **_numbers(counts)} for day, counts in report.per_day.items()],
    }


def _numbers(counts: Counter[str]) -> dict[str, int]:
    return {name: counts[name] for name in _COUNTS}
