from django.db import transaction
from django.utils import timezone

from apps.delivery.channels import update_channel
from apps.routing import runs
from apps.routing.warnings import not_sending
from apps.workspaces.members import find_member, remove_member
from apps.workspaces.models import Workspace
from tests.support.delivery import add_hook
from tests.support.people import add_member
from tests.support.routes import add_automation, add_route, to_channel


def listed():
    return [(one.heading, one.fault) for one in not_sending(Workspace.objects.all())]


def test_a_route_is_listed_as_soon_as_its_author_has_left(workspace, admin, receiver):
    bo = add_member(workspace, "bo", role="admin")
    add_route(bo, workspace, to_channel(add_hook(workspace, receiver.url)), name="deal.*")
    assert listed() == []
    remove_member(admin, find_member(workspace, "bo"))
    assert listed() == [("A route is off: deal.*", True)]


def test_automations_are_listed_when_off_tripped_or_without_a_runner(workspace, admin, receiver):
    hook = add_hook(workspace, receiver.url)
    add_automation(admin, workspace, "A", hook, enabled=False)
    with transaction.atomic():
        runs.trip(add_automation(admin, workspace, "B", hook), timezone.now())
    add_automation(admin, workspace, "C", hook)
    stopped = [("The automation A is turned off", False), ("The automation B has tripped", True)]
    assert listed() == stopped
    update_channel(admin, hook, enabled=False)
    assert listed() == [*stopped, ("The automation C cannot run", True)]
