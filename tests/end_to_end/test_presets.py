"""One contract for every surface. Each answers with the API's JSON, or raises `Refused` with its words."""

import json
import socket
from http.client import HTTPConnection
from urllib.parse import quote

import pytest

from tests.presets.managing import FAILED, PRESETS, to
from tests.support.installation import Installation, ask
from tests.support.mcp_client import Agent
from tests.support.remote import create, listed

NAME, BRIDGE, PROFILE = "Night Shift: 故障", "Ops Räume", "marketing"
TARGETS = [to(BRIDGE, " channel:Ops:सूचना "), to(BRIDGE, "b"), to(BRIDGE, "b")]
FIELDS = {"events": ["task.run_*", "session.hung"], "filter": "agent = 'Zoë K'", "targets": TARGETS}
BAD = [
    ({"filter": "run > 1 AND colour = red"}, "filter: At position 13: there is no field colour."),
    ({"events": ["task*"]}, "events: 'task*' is no pattern."),
    ({"targets": [to(BRIDGE, "")]}, "targets: Target 1 needs a route"),
    ({"targets": [to(BRIDGE), to("nowhere")]}, "targets: Target 2 names the bridge 'nowhere'"),
    ({"profile": "sales"}, "profile: There is no such profile."),
]


class Refused(Exception):
    pass


def words(error):
    return ": ".join(filter(None, (error["attr"], error["detail"])))


class Http:
    def __init__(self, hub):
        self.hub = hub

    def __call__(self, verb, profile="default", **fields):
        if verb in ("list", "create"):
            method, path = ("POST" if fields else "GET"), PRESETS
        else:
            method = {"show": "GET", "update": "PATCH", "delete": "DELETE"}.get(verb, "PUT")
            path = f"{PRESETS}/{quote(fields.pop('name'))}"
        if verb in ("enable", "disable"):
            answer = self.send(
                method, f"{path}/enablement", {"profile": profile, "enabled": verb == "enable"}
            )
        else:
            answer = self.send(method, f"{path}?profile={profile}", fields or None)
        if answer.status_code >= 400:
            raise Refused(words(*answer.json()["errors"]))
        return answer.content and answer.json()

    def send(self, method, path, body):
        return self.hub.api(method, path, body)


class UnixSocket(Http):
    def send(self, method, path, body):
        local = HTTPConnection("localhost", timeout=60)
        local.sock = socket.socket(socket.AF_UNIX)
        local.sock.connect(str(self.hub.home / "notifyhub.sock"))
        return ask(local, method, path, body and json.dumps(body), {"Content-Type": "application/json"})


class CommandLine:
    def __init__(self, hub):
        self.hub = hub

    def __call__(self, verb, profile="default", name=None, events=(), targets=(), **fields):
        command = ["presets", verb] if verb == "list" else ["preset", verb, name]
        command += [f"--event={pattern}" for pattern in events]
        command += [f"--target={target['bridge_id']}:{target['canonical_route']}" for target in targets]
        command += [f"--{field}={value}" for field, value in fields.items()]
        done = self.hub.run("--profile", profile, "notifications", *command, "-o", "json", check=False)
        if done.returncode:
            assert (done.returncode, done.stdout) == (1, ""), done.stderr
            raise Refused(done.stderr.strip().removeprefix("Error: "))
        return json.loads(done.stdout)


class Mcp:
    def __init__(self, hub):
        self.agent = Agent(hub.url, hub.key)

    def __call__(self, verb, **arguments):
        result = self.agent.call(f"preset_{verb}", **arguments)
        if result.is_error:
            raise Refused(result.content[0].text)
        return result.structured_content


@pytest.fixture(scope="module")
def hub():
    with Installation() as running:
        create(running, "/api/profiles", name=PROFILE)
        bridge = {"name": BRIDGE, "kind": "webhook", "url": "http://127.0.0.1:9/hook"}
        create(running, "/api/workspaces/global/channels", **bridge)
        yield running


def refusal(surface, verb, **arguments):
    with pytest.raises(Refused) as refused:
        surface(verb, **arguments)
    return str(refused.value)


@pytest.mark.parametrize("surface", [Http, UnixSocket, CommandLine, Mcp])
def test_presets_are_managed_and_refused_alike_on_every_surface(hub, surface):
    here, http = surface(hub), Http(hub)

    def refused_alike(verb, **arguments):
        said = refusal(here, verb, **arguments)
        assert said == refusal(http, verb, **arguments)
        return said

    created = here("create", name=NAME, **FIELDS)
    assert created["preset"].items() >= {"name": NAME, **FIELDS, "enabled": True}.items()
    assert here("show", name=NAME) == http("show", name=NAME) == created

    updated = here("update", name=NAME, events=[FAILED])
    assert updated == http("show", name=NAME) == {"preset": created["preset"] | {"events": [FAILED]}}

    off = here("disable", name=NAME, profile=PROFILE)["preset"]
    assert off == updated["preset"] | {"profile": PROFILE, "enabled": False}
    presets = here("list", profile=PROFILE)
    assert presets == http("list", profile=PROFILE)
    assert (presets["total"], presets["presets"][-1]) == (4, off)
    assert http("show", name=NAME) == updated
    assert here("enable", name=NAME, profile=PROFILE)["preset"] == off | {"enabled": True}

    for fields, beginning in BAD:
        assert refused_alike("create", name="other", **FIELDS | fields).startswith(beginning)
    assert refused_alike("update", name=NAME, **BAD[0][0]).startswith(BAD[0][1])
    assert refused_alike("disable", name=NAME, **BAD[-1][0]).startswith(BAD[-1][1])
    assert "Another preset has this name" in refused_alike("create", name=NAME, **FIELDS)
    assert "cannot be deleted" in refused_alike("delete", name="task_terminal")

    here("delete", name=NAME)
    assert "no preset of this name" in refused_alike("show", name=NAME)
    assert http("list")["total"] == 3
    audit = listed(hub, "/api/workspaces/global/audit?limit=5")
    assert [(entry["who"], entry["action"], entry["target"]) for entry in reversed(audit)] == [
        (hub.email, f"preset.{verb}", NAME) for verb in ("create", "update", "disable", "enable", "delete")
    ]
