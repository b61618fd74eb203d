"""A backtest: what a rule, saved or not, would have done with the stored events. It writes nothing.

`history` reads the events and `run` goes through them in order, with its `cooldowns`, its `escalations` and
the alerts that are `withheld`. `cases` asks the real pipeline what happens to each, and `counts` adds up the
report.
"""

from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Any
from zoneinfo import ZoneInfo

from django.utils import timezone

from apps.base.errors import Invalid
from apps.dispatch.setup import current_setup
from apps.explain.backtest.cases import TrialSetup
from apps.explain.backtest.counts import Report, ReportBuilder
from apps.explain.backtest.history import History
from apps.explain.backtest.run import BacktestRun
from apps.explain.former_members import with_former_members
from apps.rules.definitions import draft_rule
from apps.workspaces.access import require_admin
from apps.workspaces.models import Person, Workspace

MOST_DAYS = 90
USUAL_DAYS = 30


class Backtest:
    """The constructor checks the request. `progress` then does the work in steps, or `report` all at once."""

    def __init__(self, actor: Person, workspace: Workspace, definition: Mapping[str, Any], days: int) -> None:
        require_admin(actor, workspace)
        if not 1 <= days <= MOST_DAYS:
            raise Invalid(f"Choose from 1 to {MOST_DAYS} days.", attr="days")
        rule, until = draft_rule(workspace, definition), timezone.now()
        since = until - timedelta(days=days)
        setup = with_former_members(current_setup(workspace.pk), since)
        self.history = History(setup.catalog.entries[rule.event], since, until)
        self._builder = ReportBuilder(setup.facts.people, ZoneInfo(actor.time_zone), since, until)
        self._steps = BacktestRun(TrialSetup(rule, setup, actor), self.history, self._builder).run()

    def progress(self) -> Iterator[int]:
        """Yields how many events are done, after each page of them."""
        return self._steps

    def report(self) -> Report:
        for _ in self._steps:
            pass
        return self._builder.report()
