"""Saving a rule moves the lines that it holds, but cannot see those that are still being written."""

from collections.abc import Sequence
from datetime import datetime

from django.db import connection

from apps.dispatch.pipeline.draft import Draft
from apps.dispatch.setup import Setup, current_setup
from apps.events.planning import Policy


class Outdated(Exception):
    """A setting or a mark changed while the batch was planned, so it must start over."""


def pin_windows(drafts: Sequence[Draft], setup: Setup, now: datetime) -> None:
    """Keep each rule that holds something back as it is, until the transaction ends."""
    lines = (line for draft in drafts for line in draft.lines if line.policy == Policy.RULE)
    holding = {line.policy_id for line in lines if line.due_at and line.due_at > now}
    holding |= {one.rule_id for draft in drafts for one in draft.escalations if one.due_at > now}
    if not holding:
        return
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT FROM rules_rule WHERE id = ANY(%s) ORDER BY id FOR SHARE", [list(holding)])
    if current_setup(setup.facts.workspace_id).version != setup.version:
        raise Outdated
