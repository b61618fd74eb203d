"""Which acts make each process load a workspace's setup again."""

import re

import pytest
from django.db import connection

from apps.dispatch.setup import current_setup
from apps.workspaces import addresses, audit, keys, passwords, teams
from apps.workspaces.models import Workspace
from apps.workspaces.people import update_account
from apps.workspaces.settings_version import settings_changed
from notifyhub import demo
from tests.support import settings_guard
from tests.support.people import add_workspace


def version_of(workspace):
    return Workspace.objects.get(pk=workspace.pk).settings_version


def test_an_audited_act_that_changes_no_setting_keeps_the_setup(workspace, admin, operator):
    setup = current_setup(workspace.pk)
    audit.record(admin, workspace, "channel.replay", "ops")
    keys.create_personal_key(admin, admin, "laptop")
    passwords.issue_temporary_password(operator, admin)
    assert current_setup(workspace.pk) is setup


def test_a_change_of_settings_renews_its_own_workspace_only(workspace, admin):
    other = add_workspace("other")
    before = version_of(workspace), version_of(other)
    teams.create_team(admin, workspace, "night")
    assert version_of(workspace) != before[0]
    assert version_of(other) == before[1]


def test_a_change_of_an_account_reaches_each_of_its_workspaces(workspace, admin):
    other = add_workspace("other")
    other.members.create(person=admin)
    for one in (workspace, other):
        current_setup(one.pk)
    update_account(admin, time_zone="Asia/Tokyo")
    zones = [current_setup(one.pk).facts.people.get(admin.pk).time_zone for one in (workspace, other)]
    assert zones == ["Asia/Tokyo"] * 2


def test_a_workspace_learns_the_new_address_of_an_inactive_member(workspace, member, operator, settings):
    settings.EMAIL = None
    member.memberships.update(active=False)
    claim = addresses.change_address(member, "mara@new.example")
    settings_changed(workspace)
    current_setup(workspace.pk)
    addresses.confirm_as_operator(operator, claim)
    assert current_setup(workspace.pk).rules.inactive_addresses == {"mara@new.example"}


def test_the_guard_notices_a_service_that_forgets_the_version(workspace, admin, monkeypatch):
    monkeypatch.setattr(teams, "settings_changed", lambda workspace: None)
    teams.create_team(admin, workspace, "night")
    assert settings_guard.forgotten.pop().startswith("INSERT INTO workspaces_team at ")


@pytest.mark.django_db
def test_the_guard_watches_every_table_that_a_setup_is_loaded_from():
    demo.fill()
    workspace = Workspace.objects.get(slug=demo.SLUG)
    settings_changed(workspace)
    read = set()

    def note_tables(execute, statement, *rest):
        read.update(re.findall(r'(?:FROM|JOIN) "?(\w+)', statement))
        return execute(statement, *rest)

    with connection.execute_wrapper(note_tables):
        current_setup(workspace.pk)
    assert read == settings_guard.SETTINGS_TABLES
