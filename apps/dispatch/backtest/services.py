from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Any
from zoneinfo import ZoneInfo

from django.utils import timezone

from apps.base.errors import Invalid
from apps.dispatch.backtest.cases import Trial
from apps.dispatch.backtest.history import History
from apps.dispatch.backtest.replay import Replay
from apps.dispatch.backtest.tally import Report, Tally
from apps.dispatch.facts import current
from apps.rules.definitions import draft_rule
from apps.workspaces.access import require_admin
from apps.workspaces.models import Person, Workspace

MOST_DAYS = 90
USUAL_DAYS = 30


class Backtest:
    """Making one checks the request. `progress` then does the work in steps, or `report` all at once."""

    def __init__(self, actor: Person, workspace: Workspace, definition: Mapping[str, Any], days: int) -> None:
        require_admin(actor, workspace)
        if not 1 <= days <= MOST_DAYS:
            raise Invalid(f"Choose from 1 to {MOST_DAYS} days.", attr="days")
        rule, setup, until = draft_rule(workspace, definition), current(workspace.pk), timezone.now()
        since = until - timedelta(days=days)
        self.history = History(setup.catalog.entries[rule.event], since, until)
        self._tally = Tally(setup.facts.people, ZoneInfo(actor.time_zone), since, until)
        self._steps = Replay(Trial(rule, setup, actor), self._tally).run(self.history)

    def progress(self) -> Iterator[int]:
        """After each step, how many events have been through."""
        return self._steps

    def report(self) -> Report:
        for _ in self._steps:
            pass
        return self._tally.report()
