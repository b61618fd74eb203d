"""Publishing and delivering at a past time.

The courier reads the clock and serves every workspace, so the demo takes its steps for its own lines alone.
"""

import asyncio
from collections.abc import Mapping
from datetime import datetime
from time import perf_counter
from typing import Any

from apps.base.errors import Invalid
from apps.delivery.answers import Answer
from apps.delivery.courier import queue, results
from apps.delivery.courier.work import Result, Send, Skip, Terms
from apps.delivery.guard import Outbound
from apps.delivery.models import UNDELIVERED, Line, Outcome
from apps.dispatch.intake.fields import read_event
from apps.dispatch.pipeline import ingest
from apps.dispatch.sending import find_destinations
from apps.workspaces.models import OWN_SOURCE, Notice, Workspace


def publish(workspace: Workspace, source: str, fields: Mapping[str, Any], at: datetime) -> None:
    """Take the event in, and see each of its lines, and each notice that they cause, to its end."""
    [result] = ingest(workspace, [read_event(dict(fields), source)], at)
    if result.errors:
        raise Invalid(f"The demo's event {fields['name']} was rejected. {result.errors[0].detail}")
    waiting = Line.objects.filter(workspace=workspace, outcome=Outcome.SENDING).order_by("due_at")
    while line := waiting.first():
        at = line.due_at or at
        _deliver(line.lane, at)
    while notice := Notice.objects.filter(workspace=workspace).order_by("pk").first():
        notice.delete()
        publish(workspace, OWN_SOURCE, {**notice.fields, "name": notice.name}, at)


def _deliver(lane: str, at: datetime) -> None:
    destination = find_destinations([lane])[lane]
    claims = queue.claim(lane, Terms(), Terms().most_at_once, at)
    finished = [result for step in destination.prepare(claims) for result in _take(step, at)]
    queue.record(finished)
    if undelivered := [result for result in finished if result.outcome in UNDELIVERED]:
        destination.report(undelivered)


def _take(step: Send | Skip, at: datetime) -> list[Result]:
    if isinstance(step, Skip):
        return [results.of_skip(step, at)]
    started = perf_counter()
    answer = asyncio.run(_perform(step))
    seconds = perf_counter() - started
    return [results.of_attempt(claim, answer, step.waits, at, seconds) for claim in step.claims]


async def _perform(send: Send) -> Answer:
    async with Outbound() as outbound:
        return await send.perform(outbound)
