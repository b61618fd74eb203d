"""A setting that would not do what it seems to works, is refused, or warns, on the page and in the API."""

import pytest

from apps.catalog.entries import create_entry
from apps.catalog.matrix import Switch, matrix, set_cells
from apps.catalog.preferences import preferences_of, set_preferences
from apps.silences.models import Silence
from tests.support.accounts import refusal
from tests.support.delivery import add_hook
from tests.support.forms import form_at, strict_visitor
from tests.support.pages import SETTINGS
from tests.support.people import API
from tests.support.routes import a_route, list_tools, to_tool


@pytest.fixture
def tab(admin):
    return strict_visitor(admin)


@pytest.fixture
def invoice(admin, workspace, receiver):
    """An entry whose type goes to the team channel ops."""
    entry = create_entry(admin, workspace, name="invoice.sent", type="invoices", audience="members")
    add_hook(workspace, receiver.url, name="ops")
    set_cells(admin, workspace, [Switch("invoices", "ops", True), Switch("other", "ops", False)])
    return entry


@pytest.fixture
def needy_tool(admin, workspace):
    connector = list_tools(workspace, "task", granted_to=[admin])
    properties = {"title": {"type": "string"}, "items": {"type": "array"}}
    connector.tools[0]["input_schema"] = {"properties": properties, "required": ["title", "items"]}
    connector.save()


@pytest.mark.parametrize(
    ("given", "field"),
    [
        ({"name": "task.*", "type": "tasks"}, "name"),
        ({"type": "Other", "merge_minutes": "5"}, "merge_minutes"),
    ],
)
def test_an_entry_that_could_never_match_or_merge_is_refused(tab, as_admin, given, field):
    entry = {"name": "task.done", "audience": "members", **given}
    assert as_admin.post(f"{API}/catalog", entry).json()["errors"][0]["attr"] == field
    page = form_at(tab, f"{SETTINGS}/catalog/new", "type").filled(**entry).send(tab)
    assert list(page.context["form"].errors) == [field]


def test_an_entry_that_merges_cannot_move_to_the_type_other(as_admin, invoice):
    assert as_admin.patch(f"{API}/catalog/invoice.sent", {"merge_minutes": 5}).status_code == 200
    assert as_admin.patch(f"{API}/catalog/invoice.sent", {"type": "other"}).status_code == 400


def test_a_type_that_an_entry_starts_keeps_its_cells_and_peoples_choices(
    as_admin, workspace, member, invoice
):
    place = member.memberships.get()
    set_preferences(place, {"invoices": {"in-app": False}})
    assert as_admin.patch(f"{API}/catalog/invoice.sent", {"type": "Money"}).json()["warnings"] == []
    assert [cell.type for cell in matrix(workspace) if cell.channel.name == "ops" and cell.enabled] == [
        "money"
    ]
    assert preferences_of(place)["money"]["in-app"] is False


@pytest.mark.parametrize("change", [{"type": "other"}, {"audience": "rules"}])
def test_a_change_that_takes_an_entry_off_a_team_channel_says_so(tab, invoice, change):
    answer = form_at(tab, f"{SETTINGS}/catalog/{invoice.pk}", "type").filled(**change).send(tab)
    assert "invoice.sent no longer goes to ops." in tab.get(answer["Location"]).text


def test_the_api_too_names_the_team_channel_that_an_entry_has_lost(as_admin, invoice):
    [warning] = as_admin.patch(f"{API}/catalog/invoice.sent", {"type": "other"}).json()["warnings"]
    assert "no longer goes to ops" in warning


def test_a_route_that_leaves_out_a_required_field_warns(as_admin, needy_tool):
    routes = [a_route(to_tool("crm__task", items=[])), a_route(to_tool("crm__task", items=[], title="Call"))]
    [warning] = as_admin.put(f"{API}/routes", {"routes": routes}).json()["warnings"]
    assert (warning["route"], warning["code"]) == (0, "missing_input")
    assert "needs title," in warning["detail"]


def test_an_automation_must_give_the_required_fields_that_a_run_does_not(tab, as_admin, needy_tool):
    given = {"name": "Sort", "runner": {"tool": "crm__task"}}
    assert refusal(as_admin.post(f"{API}/automations", given)) == (400, "missing_input")
    form = form_at(tab, f"{SETTINGS}/automations/new", "runner").filled(name="Sort", runner="tool:crm__task")
    assert "crm__task needs title," in form.send(tab).text
    assert form.filled(input_title="Call").send(tab).status_code == 302


def test_a_silences_typed_source_and_subject_lose_stray_spaces(tab):
    form_at(tab, f"{SETTINGS}/silences/new", "source").filled(source="billing ", subject=" van/7").send(tab)
    assert Silence.objects.values_list("source", "subject").get() == ("billing", "van/7")


def test_a_star_in_a_silences_source_warns(tab):
    answer = form_at(tab, f"{SETTINGS}/silences/new", "source").filled(source="billing*").send(tab)
    assert "is matched exactly" in tab.get(answer["Location"]).text
