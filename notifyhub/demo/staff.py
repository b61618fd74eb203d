"""The company's people. None has an email address, so nothing can ever be mailed to them."""

from itertools import count

from apps.workspaces import invitations, people
from apps.workspaces.access import System
from apps.workspaces.bootstrap import make_owner
from apps.workspaces.models import Person, Role
from notifyhub.demo.stage import Stage

TIME_ZONE = "Europe/Amsterdam"
STAFF = (
    ("maya.okafor", Role.OWNER, ["on-call"]),
    ("jonas.lindqvist", Role.ADMIN, ["on-call"]),
    ("priya.raman", Role.ADMIN, ["dispatcher"]),
    ("tomas.novak", Role.MEMBER, ["dispatcher"]),
    ("elena.ruiz", Role.MEMBER, ["dispatcher"]),
    ("sam.whitfield", Role.MEMBER, ["on-call"]),
)


def hire(stage: Stage) -> None:
    first_accounts = not Person.objects.exists()
    for name, role, teams in STAFF:
        username = _free_username(name)
        invitations.invite(
            System.COMMAND_LINE, stage.workspace, username, role, teams=teams, time_zone=TIME_ZONE
        )
        stage.people[name.partition(".")[0]] = people.find_person(username)
    stage.workspace.invitations.all().delete()
    if first_accounts:
        make_owner(System.COMMAND_LINE, stage.owner, stage.workspace.slug)


def _free_username(name: str) -> str:
    candidates = (name if number == 1 else f"{name}{number}" for number in count(1))
    return next(candidate for candidate in candidates if not people.called(candidate).exists())
