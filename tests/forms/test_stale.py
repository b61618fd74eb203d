"""A stale form cannot undo a newer change. `test_every_form.py` tries each field; these are harder."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import time

import pytest
from django.db import connection, transaction

from apps.catalog.preferences import Hours, quiet_hours_of, set_quiet_hours
from apps.connectors.grants import grants_of, replace_grants
from apps.delivery import channels
from apps.routing.automations import update_automation
from apps.rules.services import create_rule, update_rule
from apps.workspaces import members
from apps.workspaces.models import Person
from tests.support.delivery import add_hook
from tests.support.forms import form_at, form_in, strict_visitor, twin_of
from tests.support.locks import wait_until_blocking
from tests.support.mcp_servers import add_connector
from tests.support.pages import SETTINGS
from tests.support.routes import add_automation, list_tools

PREFERENCES = "/preferences?workspace=acme"


@pytest.fixture
def tab(admin):
    return strict_visitor(admin)


@pytest.fixture
def rule(admin, workspace):
    conditions = [{"field": "depot", "values": ["north"]}]
    told = {"recipients": {"roles": ["owner"]}, "conditions": conditions}
    return create_rule(admin, workspace, {"name": "Failed", "event": "trip.failed", **told})


def test_saving_a_members_role_does_not_bring_them_back(tab, admin, member):
    place = member.memberships.get()
    form = form_at(tab, f"{SETTINGS}/members/{place.pk}", "role")
    members.update_member(admin, place, active=False)
    assert form.filled(role="admin").send(tab).status_code == 302
    place.refresh_from_db()
    assert (place.role, place.active) == ("admin", False)


def test_renaming_a_channel_leaves_it_suppressed(tab, admin, workspace, receiver):
    channel = add_hook(workspace, receiver.url)
    form = form_at(tab, f"{SETTINGS}/channels/{channel.pk}", "name")
    channels.update_channel(admin, channel, notification_suppress=True)
    form.filled(name="renamed").send(tab)
    channel.refresh_from_db()
    assert (channel.name, channel.notification_suppress) == ("renamed", True)


def test_renaming_a_rule_leaves_it_off_and_with_its_new_conditions(tab, admin, rule):
    form = form_at(tab, f"{SETTINGS}/rules/{rule.pk}", "event")
    conditions = [{"field": "van", "values": [7]}, {"field": "depot", "values": ["south"]}]
    update_rule(admin, rule, {"enabled": False, "conditions": conditions, "cooldown_seconds": 7200})
    form.filled(name="Renamed").send(tab)
    rule.refresh_from_db()
    assert (rule.name, rule.enabled, rule.conditions) == ("Renamed", False, conditions)
    assert rule.cooldown_seconds == 7200


@pytest.mark.slow
def test_a_field_that_both_changed_is_shown_and_a_second_save_replaces_only_that(tab, admin, rule):
    address = f"{SETTINGS}/rules/{rule.pk}"
    form = form_at(tab, address, "event")
    update_rule(admin, rule, {"name": "<Theirs>", "enabled": False})

    answer = form.filled(name="Mine").send(tab)
    assert "“Name” was changed to “&lt;Theirs&gt;”" in answer.text
    rule.refresh_from_db()
    assert rule.name == "<Theirs>"

    assert form_in(answer, address, "event").send(tab).status_code == 302
    rule.refresh_from_db()
    assert (rule.name, rule.enabled) == ("Mine", False)


def test_the_same_change_on_both_sides_is_no_conflict(tab, admin, rule):
    form = form_at(tab, f"{SETTINGS}/rules/{rule.pk}", "event")
    update_rule(admin, rule, {"name": "Agreed"})
    assert form.filled(name="Agreed").send(tab).status_code == 302


@pytest.mark.slow
def test_rows_that_both_changed_are_never_mixed(tab, admin, rule):
    form = form_at(tab, f"{SETTINGS}/rules/{rule.pk}", "event")
    update_rule(admin, rule, {"conditions": [{"field": "van", "values": ["north"]}]})
    assert "“Conditions” was changed" in form.filled(conditions_0_values="south").send(tab).text


def test_an_automation_keeps_the_runner_and_input_that_it_was_given_meanwhile(tab, admin, workspace):
    list_tools(workspace, "start", "stop")
    automation = add_automation(admin, workspace, tool="crm__start", input={"a": 1})
    form = form_at(tab, f"{SETTINGS}/automations/{automation.pk}", "runner")
    update_automation(admin, automation, runner={"tool": "crm__stop", "input": {"b": 2}})
    form.filled(name="Renamed").send(tab)
    automation.refresh_from_db()
    assert (automation.name, automation.tool, automation.input) == ("Renamed", "crm__stop", {"b": 2})


def test_two_saves_at_the_same_moment_both_count(transactional_db, tab, rule):
    form, together = form_at(tab, f"{SETTINGS}/rules/{rule.pk}", "event"), threading.Barrier(2)

    def save(browser, edit):
        together.wait()
        form.filled(**edit).send(browser)
        connection.close()

    edits = [{"name": "Renamed"}, {"enabled": False}]
    threads = [threading.Thread(target=save, args=(twin_of(tab), edit)) for edit in edits]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    rule.refresh_from_db()
    assert (rule.name, rule.enabled) == ("Renamed", False)


@pytest.mark.parametrize("button", [("", ""), ("quiet_hours", "save")])
def test_either_button_of_preferences_saves_both_cards(tab, admin, button):
    form = form_at(tab, PREFERENCES, "start").filled(start="22:00", end="07:00", **{"other:email": "on"})
    assert form.send(tab, button).status_code == 302
    place = admin.memberships.get()
    assert quiet_hours_of(place) == Hours(time(22), time(7))
    assert list(place.preferences.values_list("type", "channel", "enabled")) == [("other", "email", True)]


def test_a_fault_in_one_card_saves_neither_and_keeps_what_was_typed_in_both(tab, admin):
    answer = form_at(tab, PREFERENCES, "start").filled(start="22:00", **{"other:email": "on"}).send(tab)
    place = admin.memberships.get()
    assert "Give a time" in answer.text
    assert not place.preferences.exists()
    form_in(answer, PREFERENCES, "start").filled(end="07:00").send(tab)
    assert (place.preferences.count(), quiet_hours_of(place)) == (1, Hours(time(22), time(7)))


def test_an_old_tab_of_preferences_does_not_bring_quiet_hours_back(tab, admin):
    place = admin.memberships.get()
    set_quiet_hours(place, Hours(time(22), time(7)))
    form = form_at(tab, PREFERENCES, "start")
    set_quiet_hours(place, None)
    assert form.filled(**{"other:email": "on"}).send(tab).status_code == 302
    assert quiet_hours_of(place) is None


def test_a_preview_of_a_saved_rule_takes_the_form_as_it_was_sent(tab, rule):
    form = form_at(tab, f"{SETTINGS}/rules/{rule.pk}", "event")
    form.action = f"{SETTINGS}/rules/test"
    answer = form.send(tab)
    assert answer.context["form"].definition()["event"] == "trip.failed"
    assert not answer.context["form"].errors


@pytest.mark.skipif(connection.vendor != "postgresql", reason="Only PostgreSQL shows who waits for a lock.")
def test_granting_one_tool_does_not_bring_back_a_grant_that_is_being_revoked(
    transactional_db, tab, admin, workspace, mcp_server
):
    crm = add_connector(workspace, admin, mcp_server)
    form = form_at(tab, f"{SETTINGS}/connectors/{crm.pk}/grant?tool=create_task", "people")
    with ThreadPoolExecutor(1) as elsewhere:
        with transaction.atomic():
            replace_grants(admin, crm, [{"tool": "crm__create_task", "people": [admin.username]}])
            answer = elsewhere.submit(form.filled(roles=["admin"]).send, tab)
            elsewhere.submit(lambda: connection.close())
            wait_until_blocking()
        assert answer.result().status_code == 302
    assert [(grant["tool"], grant["roles"]) for grant in grants_of(crm)] == [("crm__create_task", ["admin"])]


def test_a_new_address_does_not_undo_a_time_zone_that_is_set_while_the_password_is_checked(
    tab, admin, monkeypatch
):
    def check_password(person, typed):
        Person.objects.filter(pk=person.pk).update(time_zone="Asia/Tokyo")
        return True

    monkeypatch.setattr(Person, "check_password", check_password)
    assert form_at(tab, "/account", "time_zone").filled(email="new@example.com").send(tab).status_code == 302
    assert Person.objects.get(pk=admin.pk).time_zone == "Asia/Tokyo"
