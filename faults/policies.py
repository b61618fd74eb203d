"""The installation's settings. `traffic.py` says what they promise for each event."""

from typing import Any

from tests.support.installation import Installation
from tests.support.remote import closed_window, create, listed

TIMEOUT_SECONDS = 3
TEAM_CHANNELS = ("alerts", "dispatch", "on-call", "office", "sales", "runner")
BRIDGES = ("chat", "pager")
PRESET_TARGETS = (("chat", "first"), ("pager", "second"), ("chat", "third"))


def set_up(hub: Installation, receiver_url: str) -> str:
    """Answers with the path of the rule whose window is closed."""
    _channels(hub, receiver_url)
    _matrix(hub)
    _rules(hub)
    _route(hub)
    targets = [{"bridge_id": bridge, "canonical_route": route} for bridge, route in PRESET_TARGETS]
    create(hub, "/api/notifications/presets", name="failures", events=["task.run_failed"], targets=targets)
    rule = _rule(hub, "trip.cancelled", channels=["office"], window=closed_window())
    return f"rules/{rule['id']}"


def _channels(hub: Installation, receiver_url: str) -> None:
    for path, names in (("channels", TEAM_CHANNELS), ("/api/workspaces/global/channels", BRIDGES)):
        for name in names:
            url = f"{receiver_url}/{name}"
            create(hub, path, name=name, kind="webhook", url=url, timeout_seconds=TIMEOUT_SECONDS)
    email = next(channel for channel in listed(hub, "channels") if channel["name"] == "email")
    _save(hub, "PATCH", f"channels/{email['id']}", timeout_seconds=TIMEOUT_SECONDS)


def _matrix(hub: Installation) -> None:
    """The owner's email is off, because notifyhub's own notices would draw on the same cap."""
    switches = {"alerts": True, "email": False}
    cells = [
        {"type": type_, "channel": channel, "enabled": enabled}
        for type_ in ("alerts", "sync")
        for channel, enabled in switches.items()
    ]
    _save(hub, "PATCH", "matrix", cells=cells)


def _rules(hub: Installation) -> None:
    on_call = {"timeout_seconds": 1, "recipients": {}, "channels": ["on-call"]}
    paging = [{"field": "page", "values": ["yes"]}]
    _rule(hub, "alert.firing", conditions=paging, channels=["dispatch"], escalation=on_call)
    _rule(hub, "fleet.signal_loss", channels=["dispatch"], cooldown_seconds=3600)
    driver = {"from_event": ["driver"], "outsiders": True}
    again = {"timeout_seconds": 1, "recipients": driver}
    _rule(hub, "stop.failed", recipients=driver, channels=["email"], escalation=again)


def _rule(hub: Installation, event: str, **fields: Any) -> dict[str, Any]:
    return create(hub, "rules", name=event, event=event, **fields)


def _route(hub: Installation) -> None:
    create(
        hub,
        "automations",
        name="triage",
        runner={"channel": "runner"},
        batch_seconds=1,
        max_runs_per_hour=3600,
    )
    deliver = [
        {"kind": "tool", "tool": "notifyhub__post", "input": {"channel": "sales"}},
        {"kind": "agent", "automation": "triage"},
    ]
    _save(hub, "PUT", "routes", routes=[{"match": {"name": "deal.*"}, "deliver": deliver}])


def _save(hub: Installation, method: str, path: str, **fields: Any) -> None:
    answer = hub.api(method, path, fields)
    assert answer.status_code == 200, answer.content
