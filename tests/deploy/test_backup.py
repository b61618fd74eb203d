"""The commands of docs/running/backup.md, read from the page itself."""

import re
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psycopg
from standardwebhooks import Webhook

from faults.services import Postgres
from tests.support.installation import CHECKOUT, Installation, eventually
from tests.support.programs import find_program
from tests.support.remote import closed_window, create, listed, publish, remove_window

BELL = "/api/notifications/attention"


def commands(heading):
    """Those that back up, and those that restore."""
    section = (
        (CHECKOUT / "docs/running/backup.md").read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    )
    return re.findall(r"```sh\n(.*?)```", section, re.DOTALL)


def run(script, hub, folder):
    subprocess.run(["sh", "-ec", script], env=hub.env, cwd=folder, check=True)


@contextmanager
def in_another_cluster():
    """The URL of an empty database whose owner is no superuser. Its transaction ids start over."""
    with tempfile.TemporaryDirectory() as folder, Postgres(Path(folder)) as postgres:
        eventually(postgres.is_up)
        with psycopg.connect(postgres.url, autocommit=True) as connection:
            connection.execute("CREATE USER hub")
            connection.execute("CREATE DATABASE hub OWNER hub")
        yield postgres.url.replace("postgres@", "hub@").removesuffix("postgres") + "hub"


def bell(hub):
    return hub.api("GET", BELL).json()


def clear_all(hub, seen):
    assert hub.api("POST", f"{BELL}/acknowledge", {"snapshot": seen["snapshot"]}).status_code == 204


def titles(seen):
    return [item["title"] for item in seen["items"]]


def test_a_restored_backup_rings_the_bell_clears_all_and_sends_what_was_waiting(receiver, tmp_path):
    with Installation() as hub, ExitStack() as stack:
        find_program("pg_config" if hub.database else "sqlite3")
        back_up, restore = commands("PostgreSQL" if hub.database else "SQLite")
        secret = create(hub, "channels", name="hook", kind="webhook", url=receiver.url)["secret"]
        rule = create(hub, "rules", name="r", event="trip.failed", channels=["hook"], window=closed_window())
        publish(hub, {"name": "van.late", "title": "Read"})
        clear_all(hub, bell(hub))
        publish(hub, [{"name": "van.late", "title": "Unread"}, {"name": "trip.failed", "title": "Waiting"}])
        run(back_up, hub, tmp_path)

        publish(hub, {"name": "van.late", "title": "Too late"})
        remove_window(hub, rule)
        receiver.wait_for(1, timeout=60)
        hub.kill()
        if hub.database:
            hub.env["DATABASE_URL"] = stack.enter_context(in_another_cluster())
        else:
            (hub.home / "secret_key").unlink()
        run(restore, hub, tmp_path)

        seen = bell(hub.start())
        assert titles(seen) == ["Unread"]
        publish(hub, {"name": "van.late", "title": "New"})
        clear_all(hub, seen)
        assert titles(bell(hub)) == ["New"]

        assert len(listed(hub, "deliveries?outcome=held")) == 1
        remove_window(hub, rule)
        first, again = receiver.wait_for(2, timeout=60)

    assert Webhook(secret).verify(again.body, dict(again.headers))["title"] == "Waiting"
    assert again.headers["webhook-id"] == first.headers["webhook-id"]
