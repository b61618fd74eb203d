"""Presets as an operator keeps them, through the API."""

PRESETS = "/api/notifications/presets"
FAILED = "task.run_failed"


def to(bridge="chat", route="channel:ops"):
    return {"bridge_id": bridge, "canonical_route": route}


LEAST = {"name": "failures", "events": [FAILED], "targets": [to()]}


def answer(response, status=200):
    assert response.status_code == status, response.content
    return response.json()


def refusal(response, status=400):
    (error,) = answer(response, status)["errors"]
    return error


def add_bridge(client, name="chat", **settings):
    fields = {"name": name, "kind": "webhook", "url": "http://127.0.0.1:9/hook", **settings}
    given = {field: value for field, value in fields.items() if value is not None}
    return answer(client.post("/api/workspaces/global/channels", given), 201)


def create(client, **fields):
    return answer(client.post(PRESETS, LEAST | fields), 201)["preset"]


def show(client, name="failures", /, **query):
    return answer(client.get(f"{PRESETS}/{name}", query))["preset"]


def change(client, name="failures", /, **fields):
    return answer(client.patch(f"{PRESETS}/{name}", fields))["preset"]


def switch(client, profile, enabled, name="failures"):
    body = {"profile": profile, "enabled": enabled}
    return answer(client.put(f"{PRESETS}/{name}/enablement", body))["preset"]


def add_profile(client, name="marketing"):
    answer(client.post("/api/profiles", {"name": name}), 201)


def audited(client):
    """Global's audit entries about presets, oldest first."""
    entries = answer(client.get("/api/workspaces/global/audit"))["results"]
    return [entry for entry in reversed(entries) if entry["action"].startswith("preset.")]
