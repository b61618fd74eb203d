"""What the courier has to say for the metrics."""

from collections.abc import Sequence

from apps.delivery.answers import TryAgain
from apps.delivery.counting import Metric, count, tried
from apps.delivery.courier.work import Result


def count_recorded(lane: str, recorded: Sequence[Result]) -> None:
    attempts = [result for result in recorded if result.answer]
    count(Metric.ATTEMPTS, ((one.history[-1]["result"], *_place(one)) for one in attempts))
    count(Metric.LINES, ((one.outcome, *_place(one)) for one in recorded if one.due_at is None))
    if attempts:
        tried.send_robust(None, lane=lane, failing=isinstance(attempts[-1].answer, TryAgain))


def count_riders(carrier: Result, riders: int) -> None:
    if carrier.due_at is None:
        count(Metric.LINES, [(carrier.outcome, *_place(carrier))] * riders)


def _place(result: Result) -> tuple[int | None, str]:
    return result.claim.channel_id, result.claim.policy
