"""What a user does to a running installation, through its API alone."""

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
