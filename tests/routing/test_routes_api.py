from concurrent.futures import ThreadPoolExecutor
from functools import reduce

import pytest
from django.db import connection

from apps.base.errors import Forbidden, Invalid
from apps.delivery.channels import update_channel
from apps.routing.routes import StaleRoutes, check_routes, routes_of, save_routes, version_of
from tests.support.delivery import add_hook
from tests.support.events import post
from tests.support.people import API, add_member, client_of
from tests.support.routes import (
    a_route,
    add_automation,
    add_route,
    list_tools,
    raise_ceiling,
    to_agent,
    to_channel,
    to_tool,
)
from tests.support.rules import ledger

ROUTES = f"{API}/routes"
NOTE = to_tool("crm__note", text="{{title}}")


@pytest.fixture(autouse=True)
def targets(workspace, admin):
    add_hook(workspace, "http://127.0.0.1/ops")
    list_tools(workspace, "note", "pay", "create_skill", granted_to=[admin], attended_only=["pay"])


def put(client, *routes, **headers):
    return client.put(ROUTES, {"routes": routes}, format="json", **headers)


def nested(levels):
    return reduce(lambda inner, _: {"a": inner}, range(levels), "x")


def test_a_saved_list_is_read_back_clean_and_can_be_sent_again(as_admin):
    saved = put(as_admin, a_route(NOTE, name=" deal.* ", source="", level=" INFO"), {"deliver": [NOTE]})
    first, second = saved.json()["routes"]
    assert first == {
        "id": first["id"],
        "createdBy": "ada",
        "match": {"name": "deal.*", "level": "info"},
        "deliver": [NOTE],
        "disabled": None,
    }
    read = as_admin.get(ROUTES)
    assert (read.json(), read["ETag"]) == ({"routes": [first, second]}, saved["ETag"])
    assert as_admin.put(ROUTES, saved.json(), format="json").json() == saved.json()


def test_a_save_makes_the_saver_the_author_of_all_and_turns_them_on(workspace, admin):
    add_route(admin, workspace, NOTE)
    workspace.routes.update(disabled="Its author left.")
    (route,) = put(client_of(add_member(workspace, "bo", "admin")), *routes_of(workspace)).json()["routes"]
    assert (route["createdBy"], route["disabled"]) == ("bo", None)
    assert workspace.audit.latest("pk").changes[f"route {route['id']}"]["to"].endswith("crm__note, as bo")


def test_an_id_is_kept_once_and_only_if_it_is_this_workspaces(as_admin, workspace, admin, stranger):
    elsewhere = stranger.memberships.get().workspace
    theirs = add_route(stranger, elsewhere, to_channel("ops"))
    add_route(admin, workspace, NOTE)
    ours = add_route(admin, workspace, NOTE)
    ids = [one["id"] for one in put(as_admin, ours, ours, theirs, {**ours, "id": "9" * 40}).json()["routes"]]
    assert ids[0] == ours["id"]
    assert len({*ids, theirs["id"]}) == 5
    assert routes_of(elsewhere) == [theirs]


@pytest.mark.parametrize("spelling", ["{}", "W/{}", '"other", {}'])
def test_a_save_over_a_newer_one_is_refused(as_admin, workspace, spelling):
    tag = spelling.format(as_admin.get(ROUTES)["ETag"])
    assert put(as_admin, a_route(NOTE), HTTP_IF_MATCH=tag).status_code == 200
    assert put(as_admin, HTTP_IF_MATCH=tag).status_code == 412
    assert len(routes_of(workspace)) == 1
    assert put(as_admin, HTTP_IF_MATCH="*").json()["routes"] == []


@pytest.mark.django_db(transaction=True)
def test_of_saves_at_once_from_one_version_one_wins(workspace, admin):
    version = version_of(workspace)

    def save(number):
        try:
            return save_routes(admin, workspace, [a_route(NOTE, name=f"deal.{number}")], version)
        except StaleRoutes:
            return None
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        assert [saved for saved in pool.map(save, range(4)) if saved] == [routes_of(workspace)]


@pytest.mark.parametrize(
    ("route", "attr"),
    [
        ("deal.*", ""),
        (None, ""),
        (a_route(NOTE, None), ".deliver.1"),
        (a_route(), ".deliver"),
        (a_route(*[NOTE] * 6), ".deliver"),
        (a_route(NOTE, level="loud"), ".match.level"),
        (a_route(NOTE, nmae="x"), ".match.nmae"),
        (a_route(NOTE, name=["x"]), ".match.name"),
        (a_route({"kind": "mail"}), ".deliver.0.kind"),
        (a_route({"kind": "tool"}), ".deliver.0.tool"),
        (a_route(NOTE, to_tool("crm__nope")), ".deliver.1.tool"),
        (a_route({"kind": "agent", "automation": "7"}), ".deliver.0.automation"),
        (a_route({**NOTE, "automation": "7"}), ".deliver.0.automation"),
        (a_route(to_tool("notifyhub__post")), ".deliver.0.input"),
        (a_route(to_channel("ops", text="x")), ".deliver.0.input"),
        (a_route(to_channel("ops", title=1)), ".deliver.0.input"),
        *[
            (a_route({**NOTE, "input": given}), ".deliver.0.input")
            for given in (
                [],
                {"a": ["{{data.secret}}"]},
                {"{{}}": 1},
                {"a": "{{a{b}c}}"},
                {"a": "{{title}}" * 51},
                {"a": "x" * 17_000},
                nested(11),
            )
        ],
    ],
)
def test_a_bad_save_names_the_field_and_changes_nothing(as_admin, workspace, admin, route, attr):
    stored = add_route(admin, workspace, NOTE)
    answer = put(as_admin, a_route(NOTE), route)
    assert answer.status_code == 400
    assert answer.json()["errors"][0]["attr"] == (f"routes.1{attr}")
    assert routes_of(workspace) == [stored]


@pytest.mark.parametrize("body", [[], {}, {"routes": None}, {"routes": [a_route(NOTE)] * 51}])
def test_a_body_without_a_list_of_up_to_fifty_is_refused(as_admin, body):
    assert as_admin.put(ROUTES, body, format="json").status_code == 400


@pytest.mark.parametrize("value", ["\0", "\ud800", float("nan"), 10**30, nested(1500)], ids=type)
def test_an_input_that_came_through_no_parser_is_bounded_too(workspace, value):
    with pytest.raises(Invalid) as refusal:
        check_routes(workspace, [a_route(to_tool("crm__note", a=value))])
    assert refusal.value.problem.attr == "routes.0.deliver.0.input"


def test_an_automation_may_be_named_and_its_id_is_stored(as_admin, workspace, admin):
    automation = add_automation(admin, workspace, channel="ops")
    saved = put(as_admin, a_route({"kind": "agent", "automation": "Triage"})).json()
    assert (saved["routes"][0]["deliver"], saved["warnings"]) == ([to_agent(automation)], [])


def test_a_save_warns_of_what_would_stop_each_route(as_admin, workspace, admin):
    def agent(name, owner=admin, **fields):
        return a_route(to_agent(add_automation(owner, workspace, name, channel="ops", **fields)))

    list_tools(workspace, "ship", name="depot")
    raise_ceiling(workspace, "crm", "attention")
    cases = [
        (a_route(NOTE, source="crm", level="attention"), None),
        (a_route(NOTE, level="attention"), None),
        (a_route(to_channel("{{subject}}")), None),
        (a_route(NOTE, source="depot", level="attention"), "ceiling"),
        (a_route(NOTE, level="urgent"), "ceiling"),
        (a_route(to_tool("depot__ship"), to_tool("depot__ship")), "no_grant"),
        (a_route(to_tool("crm__pay")), "attended_only"),
        (a_route(to_tool("crm__create_skill")), "attended_only"),
        (a_route(to_channel("email")), "channel_gone"),
        (agent("Theirs", add_member(workspace, "bo", "admin")), "not_the_owner"),
        (agent("By hand", schedule="manual"), "not_on_events"),
        (agent("Off", enabled=False), "automation_off"),
        (agent("Picky", match={"level": "urgent"}), "ceiling"),
        (agent("Ungranted", tool="depot__ship"), "no_grant"),
    ]
    warnings = put(as_admin, *(route for route, _ in cases)).json()["warnings"]
    expected = [(position, code) for position, (_, code) in enumerate(cases) if code]
    assert [(one["route"], one["code"]) for one in warnings] == expected


@pytest.mark.parametrize(
    "call",
    [
        *("get routes", "put routes", "get sources", "put sources/crm", "delete sources/crm"),
        *("get automations", "post automations", "patch automations/1", "delete automations/1"),
    ],
)
def test_members_are_refused_and_strangers_find_nothing(as_member, as_stranger, call):
    method, path = call.split()
    statuses = [getattr(client, method)(f"{API}/{path}").status_code for client in (as_member, as_stranger)]
    assert statuses == [403, 404]


def test_the_service_refuses_a_member_too(workspace, member):
    with pytest.raises(Forbidden):
        save_routes(member, workspace, [])


def test_the_ceiling_of_the_one_source_that_an_automation_takes_is_warned_of(as_admin, workspace, admin):
    raise_ceiling(workspace, "api")
    automation = add_automation(admin, workspace, tool="crm__note", match={"source": "crm"})
    (warning,) = put(as_admin, a_route(to_agent(automation), level="urgent")).json()["warnings"]
    assert "the ceiling of crm is info" in warning["detail"]


def test_a_post_follows_its_renamed_channel_and_keeps_its_author(workspace, admin):
    namesake = to_tool("crm__note", channel="ops")
    before = add_route(admin, workspace, to_channel("ops", title="ops"), namesake)
    other = add_member(workspace, "bea", role="admin")
    update_channel(other, workspace.channels.get(name="ops"), name="pager")

    assert routes_of(workspace) == [before | {"deliver": [to_channel("pager", title="ops"), namesake]}]
    assert ledger(post(workspace, "deal.won"), policy="route")[0] == ("pager", "", "sending")
    assert workspace.audit.filter(action="route.update").count() == 1


def test_a_channels_new_name_never_becomes_a_placeholder(workspace, admin):
    before = add_route(admin, workspace, to_channel("ops"))
    update_channel(admin, workspace.channels.get(name="ops"), name="{{title}}")
    assert routes_of(workspace) == [before]
