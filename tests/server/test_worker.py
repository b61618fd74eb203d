import pytest

from tests.support.installation import Installation
from tests.support.receivers import free_port

pytestmark = pytest.mark.slow


def publish_to(receiver, hub):
    hub.api("POST", "channels", {"name": "hook", "kind": "webhook", "url": receiver.url})
    hub.api("PATCH", "matrix", {"cells": [{"type": "other", "channel": "hook", "enabled": True}]})
    assert hub.api("POST", "events", {"name": "van.late"}).status_code == 202


def test_sigterm_lets_a_send_under_way_finish(installation, receiver):
    receiver.always(delay=1.5)
    publish_to(receiver, installation)
    receiver.wait_for(1, timeout=60)
    processes = installation.processes
    installation.stop()
    assert {process.returncode for process in processes} == {0}

    installation.workers = 0
    [line] = installation.start().api("GET", "deliveries?channel=hook").json()["results"]
    assert (line["outcome"], line["attempts"], len(receiver.requests)) == ("delivered", 1, 1)


def test_several_web_processes_and_a_worker_deliver_while_redis_is_down(receiver):
    env = {"REDIS_URL": f"redis://:hunter2@127.0.0.1:{free_port()}/0"}
    with Installation(env=env, serve_options=["--workers", 2]) as hub:
        publish_to(receiver, hub)
        assert receiver.wait_for(1, timeout=60)[0].json["event"] == "van.late"
        processes = hub.processes
        hub.stop()
        assert [process.returncode for process in processes] == [0, 0]
        assert "hunter2" not in hub.log
