from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from tests.support.installation import Installation
from tests.support.remote import add_webhook, listed, publish, wait_until_settled


def test_twenty_parallel_repeats_make_one_item_that_counts_twenty_and_one_send(receiver):
    together = Barrier(20)

    def repeat(_):
        together.wait()
        return publish(hub, {"name": "sync.source_down", "subject": "crm"})["results"][0]

    with Installation(workers=2) as hub, ThreadPoolExecutor(20) as senders:
        add_webhook(hub, receiver.url, "sync")
        results = list(senders.map(repeat, range(20)))
        wait_until_settled(hub)
        items = listed(hub, "inbox?q=sync.source_down")

    assert sorted(result["merged"] for result in results) == [False] + [True] * 19
    assert [item["count"] for item in items] == [20]
    assert len(receiver.requests) == 1
