"""What a user does to a running installation, through its API alone."""

from datetime import UTC, datetime

from tests.support.installation import eventually


def add_webhook(installation, url, event_type, name="hook", **settings):
    """Make a webhook channel that gets every event of a type, and give its secret."""
    channel = installation.api("POST", "channels", {"name": name, "kind": "webhook", "url": url, **settings})
    assert channel.status_code == 201, channel.content
    cells = [{"type": event_type, "channel": name, "enabled": True}]
    matrix = installation.api("PATCH", "matrix", {"cells": cells})
    assert matrix.status_code == 200, matrix.content
    return channel.json()["secret"]


def publish(installation, events):
    answer = installation.api("POST", "events", events)
    assert answer.status_code == 202, answer.content
    return answer.json()


def listed(installation, path):
    answer = installation.api("GET", path)
    assert answer.status_code == 200, answer.content
    return answer.json()["results"]


def wait_until_settled(installation, seconds=60):
    """Wait until no line is being sent, so that nothing more will arrive."""
    eventually(lambda: not listed(installation, "deliveries?outcome=sending&limit=1"), seconds)


def create(installation, path, **fields):
    answer = installation.api("POST", path, fields)
    assert answer.status_code == 201, answer.content
    return answer.json()


def closed_window():
    """A rule's window that stays closed for days."""
    day = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")[(datetime.now(UTC).weekday() + 3) % 7]
    return {"days": [day], "start": "07:00", "end": "19:00", "time_zone": "UTC"}


def remove_window(installation, rule):
    answer = installation.api("PATCH", f"rules/{rule['id']}", {"window": None})
    assert answer.status_code == 200, answer.content
