"""Times a storm of alerts until Slack, which takes one message a second, has been told of them all."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks.kit.load import CONNECTIONS, PATIENCE_SECONDS
from tests.support.installation import Installation, eventually
from tests.support.receivers import Mailbox, Receiver
from tests.support.storm import add_slack, post_alerts, told_of

Groups = Sequence[Sequence[int]]


def measure(scale: float) -> Iterator[tuple[str, str]]:
    alerts = range(round(2_000 * scale))
    for how, groups in (("in one webhook", [alerts]), ("one by one", [[number] for number in alerts])):
        with Receiver() as slack, Mailbox() as mailbox, Installation({"EMAIL_URL": mailbox.url}) as hub:
            add_slack(hub, slack.url)
            for status in ("firing", "resolved"):
                yield f"{len(alerts):,} {status} {how}", _catch_up(hub, slack, groups, status)


def _catch_up(hub: Installation, slack: Receiver, groups: Groups, status: str) -> str:
    slack.requests.clear()
    alerts, start = sum(map(len, groups)), time.perf_counter()
    with ThreadPoolExecutor(CONNECTIONS) as senders:
        list(senders.map(partial(post_alerts, hub, status=status), groups))
    posted = time.perf_counter() - start
    eventually(lambda: told_of(slack) >= alerts, PATIENCE_SECONDS)
    return f"{time.perf_counter() - start:.1f} s ({posted:.1f} s to post), messages: {len(slack.requests)}"
