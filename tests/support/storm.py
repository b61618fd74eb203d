"""A storm of alerts on a running installation."""

import re

from tests.support.remote import create


def add_slack(installation, url):
    """Make a Slack channel that gets every alert."""
    create(installation, "channels", name="ops", kind="slack", url=url)
    cells = [{"type": "alerts", "channel": "ops", "enabled": True}]
    assert installation.api("PATCH", "matrix", {"cells": cells}).status_code == 200


def post_alerts(installation, numbers, status="firing"):
    """Post them in one webhook, as Alertmanager does a group."""
    alerts = [
        {
            "status": status,
            "fingerprint": f"{number:016x}",
            "startsAt": "2026-05-04T10:00:00Z",
            "labels": {"alertname": "HostDown", "severity": "warning", "instance": f"host-{number}"},
            "annotations": {"summary": f"Host {number} is down"},
        }
        for number in numbers
    ]
    answer = installation.api("POST", "events/alertmanager", {"version": "4", "alerts": alerts})
    assert answer.status_code == 202, answer.content


def told_of(slack):
    """How many alerts a receiver has been told of, singly or in summaries."""
    counts = (re.match(r"([\d,]+) notifications", request.json["text"]) for request in list(slack.requests))
    return sum(int(count[1].replace(",", "")) if count else 1 for count in counts)
