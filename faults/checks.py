"""What must hold after a run. Each check yields what is wrong, and the report prints its docstring."""

from collections import Counter
from collections.abc import Iterable, Iterator

from faults.record import Promise, Quota, Record, Target
from faults.repeats import unexplained


def all_reached(record: Record) -> Iterator[str]:
    """Every event that got a 202 reached every target"""
    owed = {target: promise for target, promise in record.promises.items() if target.event in record.accepted}
    for target, promise in owed.items():
        if target not in record.taken and _is_certain(promise, record):
            yield f"{target} never arrived"
    reached = _by_quota(record.taken, record)
    for quota, events in _by_quota(owed, record).items():
        if reached[quota] < min(events, quota.most):
            yield f"{quota.name} let {reached[quota]} of {events} through"


def no_strays(record: Record) -> Iterator[str]:
    """Nothing went anywhere else"""
    return (f"{target} was never to be sent" for target in record.tries if target not in record.promises)


def same_ids(record: Record) -> Iterator[str]:
    """Each repeat carried the same delivery id"""
    return _under_several_ids(record, escalation=False)


def escalated_once(record: Record) -> Iterator[str]:
    """Nothing escalated twice"""
    return _under_several_ids(record, escalation=True)


def caps_held(record: Record) -> Iterator[str]:
    """No cap, cooldown or merge window was passed"""
    for quota, reached in _by_quota(record.tries, record).items():
        if reached > quota.most:
            yield f"{quota.name} let {reached} through"


def order_kept(record: Record) -> Iterator[str]:
    """Nothing overtook a window, an earlier target or what it resolves"""
    for target, (first, *_) in record.tries.items():
        promise = record.promises.get(target, Promise())
        if promise.held and first.at < record.window_opened_at:
            yield f"{target} came before its window opened"
        if promise.resolves and not _by(record.taken.get(promise.resolves, ()), first.at):
            yield f"{target} came before what it resolves"
        # A first attempt that failed may not have got as far as the receiver.
        if promise.after and promise.after not in record.retried:
            tried = (one.at for one in record.tries.get(promise.after, ()))
            if not _by(tried, first.at):
                yield f"{target} came before {promise.after.place} was tried"


def nothing_stuck(record: Record) -> Iterator[str]:
    """No line or escalation is stuck"""
    return iter(record.stuck)


def repeats_explained(record: Record) -> Iterator[str]:
    """A fault or a time-out explains each repeat"""
    return (f"{one.target} came again after {one.at - one.first_at:.1f} s" for one in unexplained(record))


def sender_served(record: Record) -> Iterator[str]:
    """The sender got no error but 503, and got through in the end"""
    for status, times in record.answers.items():
        if status not in (200, 202, 503, "none"):
            yield f"{times} answers had the status {status}"
    yield from record.given_up


def processes_recovered(record: Record) -> Iterator[str]:
    """Every process recovered"""
    return iter(record.broken_down)


CHECKS = (
    all_reached,
    no_strays,
    same_ids,
    escalated_once,
    caps_held,
    order_kept,
    nothing_stuck,
    repeats_explained,
    sender_served,
    processes_recovered,
)


def _is_certain(promise: Promise, record: Record) -> bool:
    """Whoever was told of the trouble is owed its end."""
    return promise.resolves in record.tries or not (promise.quota or promise.optional)


def _by_quota(targets: Iterable[Target], record: Record) -> Counter[Quota]:
    return Counter(quota for target in targets if (quota := record.promises.get(target, Promise()).quota))


def _under_several_ids(record: Record, *, escalation: bool) -> Iterator[str]:
    for target, tries in record.tries.items():
        if target.escalation == escalation and len(ids := {one.delivery_id for one in tries}) > 1:
            yield f"{target} came as {' and '.join(sorted(ids))}"


def _by(times: Iterable[float], deadline: float) -> bool:
    return any(at <= deadline for at in times)
