"""SQLite, the log and the temporary files all lie on a small tmpfs, which the test fills."""

import os
import sqlite3
import subprocess
from contextlib import closing, suppress

import pytest

from tests.deploy.visiting import sign_in, visitor
from tests.support.installation import Installation
from tests.support.programs import lacking
from tests.support.remote import add_webhook, listed, publish, wait_until_settled

pytestmark = pytest.mark.skipif(bool(os.environ.get("DATABASE_URL")), reason="This is about SQLite's disk.")

MEGABYTES = 32


@pytest.fixture
def hub():
    with closing(Installation()) as hub:
        mount = ["mount", "-t", "tmpfs", "-o", f"size={MEGABYTES}m,mode=700", "tmpfs", hub.home]
        if subprocess.run(mount, capture_output=True).returncode:
            lacking("Only root on Linux can mount a tmpfs.")
        hub.env["TMPDIR"] = str(hub.home)
        try:
            yield hub
        finally:
            hub.kill()
            subprocess.run(["umount", hub.home], check=True)


def fill(path):
    with suppress(OSError):
        path.write_bytes(bytes(MEGABYTES * 2**20))


def event(number):
    return {"name": "van.moved", "id": f"move-{number}", "body": "x" * 5000}


def publish_until_refused(hub, first):
    """The number of the event that was refused, and the answer. SQLite's log may still have room."""
    for number in range(first, 500):
        if (answer := hub.api("POST", "events", event(number))).status_code != 202:
            return number, answer
    pytest.fail("The disk never filled.")


def test_a_full_disk_gives_503_and_no_damage_and_service_resumes_when_there_is_room(hub, receiver):
    add_webhook(hub.start(), receiver.url, "other")
    receiver.answer(delay=0.5)
    # Python settles on a folder for temporary files at the first large body, and would pass over a full one.
    publish(hub, [event(0)] * 100)
    receiver.wait_for(1, timeout=60)

    fill(hub.home / "ballast")
    refused, small = publish_until_refused(hub, first=1)
    large = hub.api("POST", "events", [event(f"large-{number}") for number in range(100)])
    page = sign_in(visitor(), hub.url, hub)
    for answer in (small, large, page):
        assert (answer.status_code, "Retry-After" in answer.headers) == (503, True), answer.content
    assert len(listed(hub, "events?name=van.moved&limit=1000")) == refused

    (hub.home / "ballast").unlink()
    assert publish(hub, event(refused))["accepted"] == 1
    wait_until_settled(hub)
    assert sorted(one.json["id"] for one in receiver.requests) == sorted(
        event(number)["id"] for number in range(refused + 1)
    )
    with closing(sqlite3.connect(hub.home / "notifyhub.sqlite3")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_serve_says_plainly_that_the_disk_is_full_and_leaves_nothing_behind(hub):
    fill(hub.home / "ballast")
    done = hub.run("serve", "--port", 0, check=False)
    assert (done.returncode, done.stderr) == (
        1,
        f"Error: Cannot write to {hub.home}: No space left on device.\n",
    )
    assert [path.name for path in hub.home.iterdir()] == ["ballast"]
