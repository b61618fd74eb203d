import pytest
from django.utils import timezone

from apps.delivery.models import Channel, Line
from apps.events.models import Event
from apps.inbox.models import Item
from apps.worker import retention
from apps.workspaces import keys, workspaces
from apps.workspaces.models import Key, Profile, Workspace
from tests.support.items import add_item
from tests.support.pages import SETTINGS, visitor

WORKSPACES, PROFILES = "/settings/global/workspaces", "/settings/global/profiles"


@pytest.mark.parametrize("path", ["workspaces", "workspaces/new", "profiles", "profiles/new"])
def test_only_operators_get_in(operator, admin, member, stranger, path):
    answers = [visitor(one).get(f"{SETTINGS}/{path}") for one in (admin, member, stranger)]
    assert [answer.status_code for answer in answers] == [403, 403, 404]
    assert visitor(operator).get(f"/settings/global/{path}").status_code == 200


def test_a_workspace_is_created_renamed_and_deleted_by_typing_its_slug(operator):
    client = visitor(operator)
    client.post(f"{WORKSPACES}/new", {"name": "North", "slug": "north"})
    path = f"{WORKSPACES}/{Workspace.objects.get(slug='north').pk}"
    client.post(path, {"name": "Far north"})
    assert "Delete Far north?" in client.post(f"{path}/delete", {"confirmation": "south"}).text
    answer = client.post(f"{path}/delete", {"confirmation": "North "}, follow=True)
    assert [row["object"].slug for row in answer.context["rows"]] == ["global"]


def test_an_operator_sees_that_a_workspace_exists_and_can_do_nothing_to_it(operator, workspace, admin):
    client, path = visitor(operator), f"{WORKSPACES}/{workspace.pk}"
    assert "Not a member" in client.get(WORKSPACES).text
    assert "Only its own admins" in client.post(path, {"name": "Mine"}).text
    assert client.post(f"{path}/delete", {"confirmation": "acme"}).status_code == 404
    assert client.get(f"{SETTINGS}/members").status_code == 404
    assert Workspace.objects.get(slug="acme").name == "Acme"


def test_a_profile_is_added_renamed_and_deleted(operator):
    client = visitor(operator)
    client.post(f"{PROFILES}/new", {"name": "Sales"})
    path = f"{PROFILES}/{Profile.objects.get(name='sales').pk}"
    assert list(client.post(path, {"name": "default"}).context["form"].errors) == ["name"]
    client.post(path, {"name": "shop"})
    assert "Deleted shop." in client.post(f"{path}/delete", follow=True).text
    assert Profile.objects.get().name == "default"


def test_a_deleted_workspace_is_cut_off_at_once_and_erased_later(workspace, admin, stranger, monkeypatch):
    monkeypatch.setattr(retention, "BATCH_SIZE", 2)
    monkeypatch.setattr(retention, "PAUSE_SECONDS", 0)
    kept = add_item(stranger.memberships.get().workspace)
    keys.create_source_key(admin, workspace, "CI", "ci")
    Channel.objects.create(workspace=workspace, name="ops", kind="webhook")
    for event in [add_item(workspace).event for _ in range(5)]:
        Line.objects.create(workspace=workspace, event=event, outcome="sending", created_at=event.created_at)

    workspaces.delete_workspace(admin, workspace)
    assert (Key.objects.count(), workspace.channels.count(), admin.memberships.count()) == (0, 0, 0)
    assert not Workspace.objects.filter(slug="acme").exists()
    assert Event.objects.count() == 6

    retention.erase_deleted_workspaces(timezone.now())
    assert (Item.objects.get(), Event.objects.get(), Line.objects.count()) == (kept, kept.event, 0)
    assert not workspaces.deleted().exists()
