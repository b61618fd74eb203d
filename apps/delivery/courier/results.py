"""What an answer means for a line: its outcome, the attempt's record, and when to try again."""

import random
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from apps.base.words import in_utc
from apps.delivery import histories
from apps.delivery.answers import Answer, Delivered, Failed, Gone, Refused, TryAgain
from apps.delivery.courier.types import Claim, ClaimResult, Skip
from apps.delivery.models.line import Outcome

MINUTE, HOUR = 60, 3600
# The seconds before each retry, unless a send brings its own.
STANDARD_WAITS = (5, MINUTE, 4 * MINUTE, 30 * MINUTE, 2 * HOUR, 5 * HOUR, 10 * HOUR)
LONGEST_URGENT_WAIT = 5 * MINUTE
JITTER = 0.1
LONGEST_DETAIL = 1000

# An attempt's result in the history, and the line's outcome if no attempt follows.
_MEANINGS: dict[type[Answer], tuple[str, Outcome]] = {
    Delivered: ("delivered", Outcome.DELIVERED),
    TryAgain: ("error", Outcome.FAILED),
    Failed: ("rejected", Outcome.FAILED),
    Gone: ("gone", Outcome.FAILED),
    Refused: ("refused", Outcome.REFUSED),
}
RESULTS = tuple(word for word, _ in _MEANINGS.values())


def of_attempt(
    claim: Claim, answer: Answer, waits: Sequence[float], at: datetime, seconds: float
) -> ClaimResult:
    word, outcome = _MEANINGS[type(answer)]
    history = [*claim.history, _record(at, word, answer.detail, answer.status, round(seconds, 4))]
    ended = at + timedelta(seconds=seconds)
    due_at = paused_until = None
    if isinstance(answer, TryAgain):
        if answer.reached:
            history[-1]["reached"] = list(answer.reached)
        paused_until = _end_of_pause(answer, ended)
        if due_at := _next_attempt_at(claim, history, waits, ended):
            outcome, due_at = Outcome.SENDING, max(due_at, paused_until or due_at)
        history = histories.folded(history, claim.attempts_before_replay)
    return ClaimResult(claim, outcome, ended, claim.attempt, history, answer, "", due_at, paused_until, at)


def of_skip(skip: Skip, now: datetime) -> ClaimResult:
    """Nothing was tried, so the attempt that the claim counted is given back."""
    claim = skip.claim
    return ClaimResult(claim, skip.outcome, now, claim.attempt - 1, claim.history, reason=skip.reason)


def untried(claim: Claim, now: datetime) -> ClaimResult:
    """The line goes back to its lane as it was, and the attempt that the claim counted is given back."""
    return ClaimResult(claim, Outcome.SENDING, now, claim.attempt - 1, claim.history, due_at=now)


def interruption(claimed_at: datetime) -> dict[str, Any]:
    """The record of an attempt whose lease ran out."""
    return _record(claimed_at, "interrupted", "The worker stopped before it recorded an answer.")


def _record(
    at: datetime, result: str, detail: str, status: int | None = None, seconds: float | None = None
) -> dict[str, Any]:
    # PostgreSQL stores neither NUL nor a lone surrogate, and one statement records many answers.
    storable = detail[:LONGEST_DETAIL].replace("\0", "\ufffd").encode(errors="replace").decode()
    return {
        "at": in_utc(at),
        "duration_seconds": seconds,
        "result": result,
        "status": status,
        "detail": storable,
    }


def _next_attempt_at(
    claim: Claim, history: histories.History, waits: Sequence[float], now: datetime
) -> datetime | None:
    made = claim.attempt - claim.attempts_before_replay
    wait = waits[made - 1] if made <= len(waits) else _wait_past_the_last(claim, history, waits, now)
    if wait <= 0:
        return None
    if claim.urgent:
        wait = min(wait, LONGEST_URGENT_WAIT / (1 + JITTER))
    return now + timedelta(seconds=wait * random.uniform(1, 1 + JITTER))


def _wait_past_the_last(
    claim: Claim, history: histories.History, waits: Sequence[float], now: datetime
) -> float:
    """How long to wait once every wait has been used, or at most 0 if the line is to fail.

    Urgency and recoveries shorten the standard waits, so a line could use them all up within an hour. It is
    therefore retried until their whole span has passed. A send that brings its own waits gets no extra
    attempts, because each may start work at the receiver.
    """
    if waits != STANDARD_WAITS:
        return 0
    _, since_replay = histories.split(history, claim.attempts_before_replay)
    elapsed = now - datetime.fromisoformat((since_replay or history)[0]["at"])
    return min(sum(waits) - elapsed.total_seconds(), waits[-1])


def _end_of_pause(answer: TryAgain, now: datetime) -> datetime | None:
    return now + timedelta(seconds=answer.pause_seconds) if answer.pause_seconds else None
