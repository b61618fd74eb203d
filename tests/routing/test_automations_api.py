from datetime import timedelta

import pytest
from django.utils import timezone

from apps.inbox.models import Item
from apps.intake.publishing import publish_notices
from apps.routing.runs import runs_this_hour
from tests.support.delivery import add_hook
from tests.support.people import API, add_member, client_of
from tests.support.routes import add_automation, list_tools

AUTOMATIONS = f"{API}/automations"


@pytest.fixture
def automation(workspace, admin):
    list_tools(workspace, "start")
    return add_automation(admin, workspace, channel=add_hook(workspace, "http://127.0.0.1/ops"))


def patch(client, automation, /, **fields):
    return client.patch(f"{AUTOMATIONS}/{automation.pk}", fields, format="json")


def test_a_new_automation_has_its_defaults_and_its_maker_as_owner(as_admin, automation):
    given = {"name": "Sort", "owner": "bo", "runner": {"tool": "crm__start"}}
    made = as_admin.post(AUTOMATIONS, given, format="json")
    assert made.status_code == 201
    assert made.json() == {
        "id": made.json()["id"],
        "name": "Sort",
        "owner": "ada",
        "enabled": True,
        "schedule": "events",
        "match": {},
        "runner": {"tool": "crm__start", "input": {}},
        "batch_seconds": 30,
        "max_runs_per_hour": 12,
        "tripped_at": None,
    }
    assert as_admin.get(AUTOMATIONS).json()["results"][1] == made.json()
    assert as_admin.post(AUTOMATIONS, given, format="json").status_code == 409
    assert as_admin.post(AUTOMATIONS, [], format="json").status_code == 400


@pytest.mark.parametrize(
    ("fields", "attr"),
    [
        ({"runner": {}}, "runner"),
        ({"runner": {"channel": "email"}}, "runner.channel"),
        ({"runner": {"channel": "ops", "tool": "crm__start"}}, "runner.channel"),
        ({"runner": {"tool": "crm__nope"}}, "runner.tool"),
        ({"match": {"level": "loud"}}, "match.level"),
        ({"max_runs_per_hour": 0}, "max_runs_per_hour"),
        ({"actor": "bo"}, "actor"),
    ],
)
def test_a_bad_change_names_its_field(as_admin, automation, fields, attr):
    answer = patch(as_admin, automation, **fields)
    assert (answer.status_code, answer.json()["errors"][0]["attr"]) == (400, attr)


def test_an_input_can_change_from_one_to_true(as_admin, automation):
    for value in (1, True):
        answer = patch(as_admin, automation, runner={"tool": "crm__start", "input": {"fast": value}})
    assert answer.json()["runner"]["input"]["fast"] is True


def test_another_admin_can_only_turn_it_off_or_delete_it(workspace, admin, automation):
    other = client_of(add_member(workspace, "bo", "admin"))
    assert patch(other, automation, enabled=False, batch_seconds=1).status_code == 403
    assert [patch(other, automation, enabled=on).status_code for on in (False, False, True)] == [
        200,
        200,
        403,
    ]
    publish_notices()
    (item,) = Item.objects.filter(event__name="agent.paused_by_admin")
    assert (item.event.title, item.recipient) == ("bo turned off your automation Triage", admin)
    assert other.delete(f"{AUTOMATIONS}/{automation.pk}").status_code == 204


def test_only_turning_it_on_clears_a_trip(as_admin, workspace, automation):
    workspace.automations.update(enabled=False, tripped_at=timezone.now())
    assert patch(as_admin, automation, max_runs_per_hour=20).json()["tripped_at"]
    assert patch(as_admin, automation, enabled=True).json()["tripped_at"] is None


def test_it_can_be_turned_off_after_its_channel_went(as_admin, automation):
    automation.channel.delete()
    answer = patch(as_admin, automation, enabled=False).json()
    assert (answer["enabled"], answer["runner"]) == (False, {"channel": None})


def test_another_workspaces_automation_is_out_of_reach(as_stranger, automation):
    assert as_stranger.delete(f"/api/workspaces/elsewhere/automations/{automation.pk}").status_code == 404


def test_the_hour_rolls(automation):
    now = timezone.now()
    for minutes in (0, 59, 60):
        automation.runs.create(started_at=now - timedelta(minutes=minutes), size=1)
    assert runs_this_hour(automation, now) == 2
