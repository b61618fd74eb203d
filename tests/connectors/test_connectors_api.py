from datetime import timedelta

import pytest
from django.utils import timezone

from apps.base.errors import Conflict
from apps.connectors import services
from apps.connectors.models import Connector, Poll
from apps.connectors.tools import load_tools
from apps.delivery.models import Lane, Line
from apps.workspaces.models import AuditEntry
from tests.support.delivery import deliver
from tests.support.events import post
from tests.support.mcp_servers import McpServer
from tests.support.people import API, add_member, client_of
from tests.support.routes import add_route, to_tool

CONNECTORS = f"{API}/connectors"
CRM = f"{CONNECTORS}/crm"
TOOLS = ["crm__close_deal", "crm__create_task", "crm__start_agent"]


@pytest.fixture(scope="module")
def server():
    with McpServer() as running:
        yield running


@pytest.fixture
def as_installer(workspace):
    return client_of(add_member(workspace, "ines", role="admin"))


@pytest.fixture
def as_other_admin(workspace):
    return client_of(add_member(workspace, "otto", role="admin", teams=["Sales"]))


@pytest.fixture
def fields(server):
    return {
        "name": "crm",
        "url": server.url,
        "headers": {"X-Key": "s3cr3tT0ken"},
        "outbox": server.outbox,
        "attended_only": ["crm__close_deal"],
    }


@pytest.fixture
def crm(as_installer, fields):
    answer = as_installer.post(CONNECTORS, fields, format="json")
    assert answer.status_code == 201, answer.json()
    return answer.json()


def holders(client):
    return {grant["tool"]: grant["people"] for grant in client.get(f"{CRM}/grants").json()["grants"]}


def test_installing_lists_the_tools_grants_them_and_starts_polling(crm, as_installer):
    tools = {tool["name"]: tool for tool in crm["tools"]}
    assert sorted(tools) == TOOLS
    assert tools["crm__create_task"]["input_schema"]["required"] == ["title"]
    assert (crm["attended_only"], tools["crm__close_deal"]["attended_only"]) == (["close_deal"], True)
    assert (crm["installer"], crm["poll"]["polled_at"]) == ("ines", None)
    assert holders(as_installer) == {tool: ["ines"] for tool in TOOLS}
    assert as_installer.get(CONNECTORS).json()["results"] == [crm]


def test_no_answer_or_audit_entry_holds_the_url_or_headers(crm, server):
    shown = str([crm, AuditEntry.objects.get(action="connector.install").changes])
    assert "s3cr3t" not in shown
    assert server.url not in shown


@pytest.mark.parametrize(
    "change",
    [
        {"name": "a__b"},
        {"name": "crm_"},
        {"name": "NotifyHub"},
        {"name": "x" * 65},
        {"url": "ftp://127.0.0.1"},
        {"headers": {"Mcp-Session-Id": "1"}},
        {"headers": {"X-Key": "a\nb"}},
        {"outbox": "outbox"},
        {"outbox": "crm://outbox{?cursor}"},
        {"attended_only": ["close_dael"]},
    ],
    ids=str,
)
def test_a_bad_field_is_named_and_nothing_is_installed(as_admin, fields, change):
    answer = as_admin.post(CONNECTORS, fields | change, format="json")
    assert (answer.status_code, [answer.json()["errors"][0]["attr"]]) == (400, list(change))
    assert not Connector.objects.exists()


def test_a_server_that_cannot_be_listed_is_not_installed(as_admin, fields, receiver):
    answer = as_admin.post(CONNECTORS, fields | {"url": receiver.url}, format="json")
    assert answer.status_code == 400
    assert "not valid MCP" in answer.json()["errors"][0]["detail"]
    assert not Connector.objects.exists()


def test_a_name_is_taken_in_any_letter_case(crm, as_admin, fields):
    assert as_admin.post(CONNECTORS, fields | {"name": "CRM"}, format="json").status_code == 409


def test_members_and_strangers_reach_nothing(crm, as_member, as_stranger):
    requests = [("get", CONNECTORS), ("post", CONNECTORS), ("get", CRM), ("patch", CRM), ("delete", CRM)]
    for method, path in [
        *requests,
        ("get", f"{CRM}/grants"),
        ("put", f"{CRM}/grants"),
        ("post", f"{CRM}/refresh"),
    ]:
        assert getattr(as_member, method)(path).status_code == 403
        assert getattr(as_stranger, method)(path).status_code == 404
    assert as_stranger.get("/api/workspaces/elsewhere/connectors/crm").status_code == 404


def test_a_new_url_clears_the_headers_keeps_the_cursor_and_lists_again(crm, as_installer, mcp_server):
    mcp_server.mcp.remove_tool("start_agent")
    Poll.objects.update(cursor="7", token=1)
    answer = as_installer.patch(CRM, {"url": mcp_server.url}, format="json")
    assert sorted(tool["name"] for tool in answer.json()["tools"]) == TOOLS[:2]
    assert Connector.objects.get().headers == {}
    assert Poll.objects.values_list("cursor", "token").get() == ("7", None)


@pytest.mark.parametrize("with_a_url", [True, False])
def test_starting_over_forgets_the_cursor_and_is_audited(crm, as_installer, mcp_server, with_a_url):
    Poll.objects.update(cursor="7")
    change = {"start_over": True, **({"url": mcp_server.url} if with_a_url else {})}
    assert as_installer.patch(CRM, change, format="json").status_code == 200
    assert Poll.objects.get().cursor is None
    assert AuditEntry.objects.filter(action="connector.start_over").count() == 1


@pytest.mark.parametrize("field", ["url", "headers"])
def test_a_new_address_ends_the_pause_and_retries_the_calls(crm, as_installer, workspace, server, field):
    add_route(Connector.objects.get().installer, workspace, to_tool("crm__create_task", title="Call"))
    server.fail("create_task", times=1)
    post(workspace, "deal.won")
    deliver()
    assert Lane.objects.update(paused_until=timezone.now() + timedelta(hours=1)) == 1
    new = {"url": f"{server.url}?token=new", "headers": {"X-Key": "another"}}
    assert as_installer.patch(CRM, {field: new[field]}, format="json").status_code == 200
    deliver()
    assert Line.objects.values_list("outcome", "attempts").get(policy="route") == ("delivered", 2)


def test_another_outbox_is_read_without_the_cursor_of_the_one_before(crm, as_installer):
    Poll.objects.update(cursor="7")
    assert as_installer.patch(CRM, {"outbox": "crm://invoices"}, format="json").status_code == 200
    assert Poll.objects.get().cursor is None


def test_new_headers_keep_the_cursor_and_no_outbox_ends_the_polling(crm, as_installer):
    Poll.objects.update(cursor="7")
    assert as_installer.patch(CRM, {"headers": {"X-Key": "another"}}, format="json").status_code == 200
    assert Poll.objects.get().cursor == "7"
    assert as_installer.patch(CRM, {"outbox": None}, format="json").json()["poll"] is None
    assert not Poll.objects.exists()


def test_another_admin_may_only_tighten(crm, as_other_admin, as_admin, server):
    readdressing = [{"url": server.url}, {"headers": {}}, {"outbox": "crm://payroll"}]
    for change in (*readdressing, {"start_over": True}, {"attended_only": []}):
        assert as_other_admin.patch(CRM, change, format="json").status_code == 403
    assert as_other_admin.put(f"{CRM}/grants", {"grants": []}, format="json").status_code == 403
    assert as_other_admin.patch(CRM, {"attended_only": TOOLS}, format="json").status_code == 200
    assert as_admin.patch(CRM, {"attended_only": []}, format="json").json()["attended_only"] == []


def test_a_change_checked_against_an_older_state_is_refused(crm, admin):
    stale = Connector.objects.get()
    Connector.objects.update(attended_only=["close_deal", "start_agent"])
    with pytest.raises(Conflict):
        services.update_connector(admin, stale, outbox="")


def test_grants_are_replaced_whole_by_either_spelling(crm, as_admin, as_other_admin, workspace):
    grants = [
        {"tool": "create_task", "teams": ["sales"]},
        {"tool": "crm__create_task", "roles": ["Owner"], "people": ["OTTO"]},
    ]
    answer = as_admin.put(f"{CRM}/grants", {"grants": grants}, format="json").json()
    assert answer == {
        "grants": [{"tool": "crm__create_task", "roles": ["owner"], "teams": ["Sales"], "people": ["otto"]}]
    }
    assert as_other_admin.get(f"{CRM}/grants").json() == answer
    assert load_tools(workspace.pk)["crm__create_task"].teams == {"Sales"}
    assert AuditEntry.objects.get(action="connector.grant").changes["crm__start_agent"]["to"] is None


@pytest.mark.parametrize(
    "bad", [{"tool": "nothing"}, {"roles": ["boss"]}, {"teams": ["none"]}, {"people": ["ivo"]}], ids=str
)
def test_a_bad_grant_is_named_and_changes_nothing(crm, as_admin, stranger, bad):
    answer = as_admin.put(f"{CRM}/grants", {"grants": [{"tool": "create_task", **bad}]}, format="json")
    assert answer.json()["errors"][0]["attr"] == f"grants.0.{next(iter(bad))}"
    assert list(holders(as_admin)) == TOOLS


def test_a_refresh_grants_only_new_tools_and_only_to_the_installer(as_installer, as_admin, mcp_server):
    assert (
        as_installer.post(CONNECTORS, {"name": "crm", "url": mcp_server.url}, format="json").json()["poll"]
        is None
    )
    as_admin.put(f"{CRM}/grants", {"grants": []}, format="json")
    mcp_server.mcp.add_tool(lambda: "pong", name="ping")
    assert as_admin.post(f"{CRM}/refresh").status_code == 200
    assert holders(as_admin) == {"crm__ping": ["ines"]}


def test_uninstalling_takes_its_tools_away(crm, as_admin, workspace):
    assert as_admin.delete(CRM).status_code == 204
    assert load_tools(workspace.pk) == {}
    assert AuditEntry.objects.filter(action="connector.uninstall", target="crm").exists()


def test_a_grant_takes_an_email_address(crm, as_admin):
    grants = [{"tool": "create_task", "people": ["Ines@example.com"]}]
    as_admin.put(f"{CRM}/grants", {"grants": grants}, format="json")
    assert holders(as_admin) == {"crm__create_task": ["ines"]}


def test_a_name_with_a_dot_works_in_every_path(as_admin, fields):
    as_admin.post(CONNECTORS, fields | {"name": "crm.eu", "attended_only": []}, format="json")
    for method, path in [("get", ""), ("get", "/grants"), ("post", "/refresh"), ("post", "/poll")]:
        assert getattr(as_admin, method)(f"{CRM}.eu{path}").status_code == 200
