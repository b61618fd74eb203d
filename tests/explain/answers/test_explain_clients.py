"""The command and the MCP tool, against a running server."""

import json

import pytest

from tests.support.installation import Installation
from tests.support.mcp_client import Agent
from tests.support.remote import listed, publish

pytestmark = pytest.mark.slow

AT = "2027-01-12T22:30:00Z"


@pytest.fixture
def clock():
    """The server keeps the real time."""


@pytest.fixture(scope="module")
def hub():
    with Installation(workers=0) as running:
        yield running


def test_the_command_prints_who_gets_what_and_the_reasons(hub):
    printed = hub.run("explain", "task.run_started", "--at", AT.replace("Z", ".25Z")).stdout
    rows = [line.split() for line in printed.splitlines()]

    assert [hub.email, "in-app", "catalog", "task.run_started", "delivered", AT] in rows
    assert any("not_subscribed" in row for row in rows)
    assert not any("other_event" in row for row in rows)
    assert listed(hub, "events?name=task.run_started") == []


def test_the_command_and_the_tool_answer_as_the_api_does(hub):
    question = {"uid": publish(hub, {"name": "a.b"})["results"][0]["uid"], "at": AT}
    answer = hub.api("POST", "explain", question).json()

    assert answer["items"] == [{"recipient": None, "visible_at": AT, "read": False}]
    assert json.loads(hub.run("explain", "--uid", question["uid"], "--at", AT, "-o", "json").stdout) == answer
    assert Agent(hub.url, hub.key).answer("event_explain", **question) == answer


@pytest.mark.parametrize(
    ("arguments", "status"), [((), 2), (("--uid", "x", "--title", "y"), 2), (("a.b", "--link", "nowhere"), 1)]
)
def test_wrong_usage_and_a_refusal_have_their_statuses(hub, arguments, status):
    assert hub.run("explain", *arguments, check=False).returncode == status
