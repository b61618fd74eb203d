import asyncio
import os
import threading

import pytest
from django.db import transaction
from redis import Redis

from apps.inbox.live import pubsub
from apps.inbox.live.pubsub import EVERYONE, RedisBroker, topics_of
from tests.support.installation import eventually
from tests.support.receivers import free_port


class Recorder:
    def __init__(self):
        self.sent, self.open = [], threading.Event()

    def publish(self, topics):
        self.open.wait(30)
        self.sent.append(topics)


@pytest.fixture
def recorder(monkeypatch):
    recorder = Recorder()
    monkeypatch.setattr(pubsub, "_publisher", pubsub.Publisher())
    monkeypatch.setattr(pubsub, "broker", lambda: recorder)
    return recorder


def test_nudges_wait_for_the_commit_and_coalesce_behind_a_stuck_broker(
    db, recorder, django_capture_on_commit_callbacks
):
    with django_capture_on_commit_callbacks(execute=True):
        with transaction.atomic():
            pubsub.nudge(workspaces=[1])
            transaction.set_rollback(True)
        for person in range(10_000):
            pubsub.nudge([person])
    recorder.open.set()
    eventually(lambda: set().union(*recorder.sent) >= topics_of(range(10_000), []))
    assert len(recorder.sent) <= 2
    assert not any("w1" in topics for topics in recorder.sent)


@pytest.mark.slow
def test_a_nudge_outlasts_an_outage_of_redis(recorder, monkeypatch, caplog):
    monkeypatch.setattr(pubsub, "broker", lambda: RedisBroker(f"redis://127.0.0.1:{free_port()}"))
    pubsub._publisher.add(topics_of([7], []))
    eventually(lambda: "Live updates wait" in caplog.text)
    recorder.open.set()
    monkeypatch.setattr(pubsub, "broker", lambda: recorder)
    eventually(lambda: any("p7" in topics for topics in recorder.sent))


@pytest.mark.skipif(not os.environ.get("REDIS_URL"), reason="REDIS_URL is not set.")
def test_a_listener_that_redis_cuts_off_returns_and_nudges_everyone():
    url, name = os.environ["REDIS_URL"], f"listener-{os.getpid()}"

    async def listen_through_a_cut():
        heard, redis = asyncio.Queue(), Redis.from_url(url)
        broker = RedisBroker(f"{url}?client_name={name}")
        listening = asyncio.create_task(broker.subscribe(heard.put_nowait))
        assert await heard.get() == EVERYONE
        [own] = [client for client in redis.client_list("pubsub") if client["name"] == name]
        redis.client_kill_filter(_id=own["id"])
        while await heard.get() != EVERYONE:
            pass
        broker.publish(topics_of([987_654], []))
        while "p987654" not in await heard.get():
            pass
        listening.cancel()

    asyncio.run(asyncio.wait_for(listen_through_a_cut(), 30))
