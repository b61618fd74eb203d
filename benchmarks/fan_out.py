"""Times one event to 10,000 members until its 202. By then, each member has an item and a line."""

from collections.abc import Iterator
from functools import partial

from benchmarks.kit.inside import call_inside
from benchmarks.kit.timing import timed
from tests.support.installation import Answer, Installation


def measure(scale: float) -> Iterator[tuple[str, str]]:
    members = round(10_000 * scale)
    with Installation() as hub:
        call_inside(hub, "growth.add_members", hub.workspace, members - 1)
        yield "the first, after a change", timed(partial(_publish, hub, members), rounds=1)
        yield "the following", timed(partial(_publish, hub, members))


def _publish(hub: Installation, members: int) -> Answer:
    answer = hub.api("POST", "events", {"name": "task.run_completed"})
    if answer.json()["results"][0]["items"] != members:
        raise RuntimeError(f"Not everyone got it, so the time says nothing: {answer.json()}")
    return answer
