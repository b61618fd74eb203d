import pytest

from apps.delivery.models import Line
from apps.events.levels import Level
from apps.events.models import Event
from apps.routing.placeholders import render
from tests.support.delivery import add_hook
from tests.support.events import post
from tests.support.routes import add_route, list_tools, raise_ceiling, to_channel, to_tool

NOTE = to_tool("crm__note")


@pytest.fixture(autouse=True)
def crm(workspace, admin):
    list_tools(workspace, "note", granted_to=[admin])


def routed(result):
    """The reasons of the routes' decisions, and how many lines they made."""
    decisions = Event.objects.get(uid=result.uid).decisions
    lines = Line.objects.filter(event=result.uid, policy="route").exclude(outcome="skipped")
    return [one["reason"] or None for one in decisions if one["policy"] == "route"], lines.count()


def test_a_ceiling_holds_a_route_back_until_it_is_raised(workspace, admin):
    add_route(admin, workspace, NOTE, level="attention")
    assert routed(post(workspace, "deal.lost", level="urgent")) == (["ceiling"], 0)
    raise_ceiling(workspace, level="attention")
    result = post(workspace, "deal.won", level="urgent")
    event = Event.objects.get(uid=result.uid)
    assert (event.level, event.routed_level) == (Level.URGENT, Level.ATTENTION)
    assert routed(result) == ([None], 1)


@pytest.mark.parametrize(
    ("match", "expected"),
    [
        ({}, ([None], 1)),
        ({"name": "deal.*", "source": "api"}, ([None], 1)),
        ({"name": "deal.*", "source": "API"}, (["other_source"], 0)),
        ({"level": "urgent"}, (["level"], 0)),
        ({"name": "van.*"}, ([], 0)),
    ],
)
def test_a_route_says_why_not_of_the_events_that_concern_it(workspace, admin, match, expected):
    add_route(admin, workspace, NOTE, **match)
    assert routed(post(workspace, "deal.won")) == expected


def test_a_disabled_route_makes_no_line(workspace, admin):
    add_route(admin, workspace, NOTE)
    workspace.routes.update(disabled="Its author left.")
    assert routed(post(workspace, "deal.won")) == (["route_disabled"], 0)


def test_each_target_gets_a_line_of_its_own(workspace, admin):
    hook = add_hook(workspace, "http://127.0.0.1/ops")
    add_route(admin, workspace, NOTE, to_tool("crm__note", a=1), to_channel(hook, title="Look"))
    assert routed(post(workspace, "deal.won")) == ([None], 3)


def test_placeholders_are_replaced_once_as_text_in_keys_and_values():
    event = Event(title='{{body}} "\\1', body="hidden", subject="deal/7")
    given = {"{{subject}}": ["{{ title }}", 3, None, {"at": "{{link.resource}}|{{inbox.url}}"}]}
    assert render(given, event, "/i/1") == {"deal/7": ['{{body}} "\\1', 3, None, {"at": "|/i/1"}]}
