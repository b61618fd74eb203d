import pytest
from django.utils import timezone

from apps.connectors.models import Connector, Grant
from apps.delivery.models import Line, Outcome
from apps.dispatch.due.runs import start_runs
from apps.routing.models import Automation, Route, Run
from apps.workspaces.settings_version import settings_changed
from tests.support.delivery import add_hook, post_many
from tests.support.pages import SETTINGS, queries_for, visitor
from tests.support.people import add_member

AUTOMATIONS = f"{SETTINGS}/automations"
FIELDS = {
    "name": "Triage",
    "runner": "channel:ops",
    "schedule": "events",
    "batch_seconds": 30,
    "max_runs_per_hour": 12,
}


@pytest.fixture
def hook(workspace, receiver, settings):
    settings.NOTIFYHUB_ALLOW_NETWORKS = ["127.0.0.0/8"]
    return add_hook(workspace, receiver.url)


@pytest.fixture
def triage(workspace, admin, hook):
    return Automation.objects.create(workspace=workspace, name="Triage", owner=admin, channel=hook)


def test_an_automation_is_added_with_a_webhook_and_a_match(admin, hook):
    page = visitor(admin).post(f"{AUTOMATIONS}/new", FIELDS | {"match_name": "ticket.*"}, follow=True)
    made = Automation.objects.get()
    assert (made.owner, made.channel, made.match["name"]) == (admin, hook, "ticket.*")
    assert "0 of 12 runs" in page.text


@pytest.mark.parametrize(("typed", "saved"), [(" crm ", " crm "), (" erp ", "erp")])
def test_a_source_loses_its_spaces_only_if_it_is_edited(admin, triage, typed, saved):
    Automation.objects.update(match={"source": " crm "})
    visitor(admin).post(f"{AUTOMATIONS}/{triage.pk}", FIELDS | {"match_source": typed})
    assert Automation.objects.get().match == {"source": saved}


def test_a_tool_brings_the_fields_of_its_input(admin, workspace, triage):
    tools = [{"name": "start", "input_schema": {"properties": {"prompt": {"type": "string"}}}}]
    crm = Connector.objects.create(workspace=workspace, name="crm", installer=admin, tools=tools)
    Grant.objects.create(connector=crm, tool="start", roles=["owner"])
    ada, where = visitor(admin), f"{AUTOMATIONS}/{triage.pk}"
    assert 'name="input_prompt"' in ada.get(where, {"runner": "tool:crm__start"}).text
    ada.post(where, FIELDS | {"runner": "tool:crm__start", "input_prompt": "Sort these"})
    triage.refresh_from_db()
    assert (triage.channel, triage.tool, triage.input) == (None, "crm__start", {"prompt": "Sort these"})
    assert "Sort these" in ada.get(where).text


def test_what_a_run_fills_in_has_no_field(admin, workspace, triage):
    properties = {name: {} for name in ("prompt", "items", "run", "automation")}
    tools = [{"name": "start", "input_schema": {"properties": properties}}]
    Connector.objects.create(workspace=workspace, name="crm", installer=admin, tools=tools)
    Automation.objects.update(channel=None, tool="crm__start", input={"items": []})
    page = visitor(admin).get(f"{AUTOMATIONS}/{triage.pk}")
    assert [field.label for field in page.context["form"].input_fields if not field.is_hidden] == ["prompt"]
    assert "Each run fills in" in page.text


def test_a_manual_automation_says_that_it_takes_no_events(admin, triage):
    ada, where = visitor(admin), f"{AUTOMATIONS}/{triage.pk}"
    assert "never starts it" not in ada.get(where).text
    ada.post(where, FIELDS | {"schedule": "manual"})
    assert "never starts it" in ada.get(where).text
    assert "Manual: takes no events" in ada.get(AUTOMATIONS).text


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("runner", "channel:nothing"),
        ("batch_seconds", -1),
        ("max_runs_per_hour", 10**30),
        ("match_name", "x" * 5000),
    ],
)
def test_a_bad_save_marks_its_field_and_keeps_what_was_typed(admin, hook, field, value):
    page = visitor(admin).post(f"{AUTOMATIONS}/new", FIELDS | {field: value})
    assert list(page.context["form"].errors) == [field]
    assert 'value="Triage"' in page.text
    assert not Automation.objects.exists()


def test_its_page_shows_its_runs_and_the_allowance(admin, triage):
    Run.objects.create(automation=triage, started_at=timezone.now(), size=73)
    page = visitor(admin).get(f"{AUTOMATIONS}/{triage.pk}")
    assert "1 of 12 runs" in page.text
    assert ">73</td>" in page.text


def test_another_admin_can_only_turn_it_off_or_delete_it(workspace, triage):
    other, where = visitor(add_member(workspace, "otto", role="admin")), f"{AUTOMATIONS}/{triage.pk}"
    assert 'name="runner"' not in other.get(where).text
    assert "Nothing was saved" in other.post(where, FIELDS | {"name": "Mine"}).text
    other.post(f"{where}/disable")
    other.post(f"{where}/enable")
    assert "Turn on" not in other.get(where).text
    assert Automation.objects.values_list("name", "enabled").get() == ("Triage", False)
    other.post(f"{where}/delete")
    assert not Automation.objects.exists()


@pytest.mark.slow
def test_turning_a_tripped_one_on_offers_to_replay_its_failed_lines(admin, workspace, triage):
    Automation.objects.update(max_runs_per_hour=1, batch_seconds=0)
    Run.objects.create(automation=triage, started_at=timezone.now(), size=1)
    target = {"kind": "agent", "automation": str(triage.pk)}
    Route.objects.create(workspace=workspace, position=0, author=admin, deliver=[target])
    settings_changed(workspace)
    post_many(workspace, 2)
    start_runs()
    ada, where = visitor(admin), f"{AUTOMATIONS}/{triage.pk}"
    assert "Off: too many runs" in ada.get(where).text
    assert "Replay 2<" in ada.post(f"{where}/enable", follow=True).text
    assert "Replaying 2 deliveries" in ada.post(f"{where}/replay", follow=True).text
    assert not Line.objects.filter(outcome=Outcome.FAILED).exists()


def test_only_this_workspaces_admins_reach_an_automation(triage, member, stranger):
    for person, status in ((member, 403), (stranger, 404)):
        assert visitor(person).get(AUTOMATIONS).status_code == status
        assert visitor(person).post(f"{AUTOMATIONS}/{triage.pk}/delete").status_code == status
    assert visitor(stranger).get(f"/settings/elsewhere/automations/{triage.pk}").status_code == 404


def test_more_automations_take_no_more_queries(admin, workspace, hook, triage):
    ada = visitor(admin)
    few = queries_for(ada, AUTOMATIONS)
    for name in "abc":
        Automation.objects.create(workspace=workspace, name=name, owner=admin, channel=hook)
    assert queries_for(ada, AUTOMATIONS) == few
