"""Workspaces and people, made without leaving audit entries or notices."""

from rest_framework.test import APIClient

from apps.workspaces.models import Member, Person, Team, Workspace
from apps.workspaces.settings_version import settings_changed

API = "/api/workspaces/acme"


def add_workspace(slug):
    return Workspace.objects.get_or_create(slug=slug, defaults={"name": slug.title()})[0]


def add_member(workspace, username, role="member", teams=(), active=True, **person_fields):
    defaults = {"email": f"{username}@example.com", **person_fields}
    person, _ = Person.objects.get_or_create(username=username, defaults=defaults)
    member = Member.objects.create(workspace=workspace, person=person, role=role, active=active)
    member.teams.set(Team.objects.get_or_create(workspace=workspace, name=name)[0] for name in teams)
    settings_changed(workspace)
    return person


def client_of(person):
    client = APIClient()
    client.force_authenticate(person)
    return client
