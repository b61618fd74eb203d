"""Making an operator and a workspace from the command line."""

from dataclasses import dataclass

from django.db import transaction

from apps.base.errors import Conflict
from apps.workspaces import access, addresses, audit, keys, members, names, passwords, people
from apps.workspaces.access import System
from apps.workspaces.models import Person, Role, Workspace
from apps.workspaces.settings_version import settings_changed
from apps.workspaces.workspaces import create_workspace, global_workspace


@dataclass(frozen=True, slots=True)
class Bootstrapped:
    workspace: str
    username: str
    key: str


@transaction.atomic
def bootstrap(email: str, slug: str, password: str | None = None) -> Bootstrapped:
    """Safe to repeat: it makes what is missing, and gives one more key each time."""
    access.lock(global_workspace())
    person = operator_account(email)
    workspace = make_owner(System.COMMAND_LINE, person, slug)
    if password:
        _set_password(person, password)
    _, token = keys.create_personal_key(System.COMMAND_LINE, person, "bootstrap")
    return Bootstrapped(workspace.slug, person.username, token)


def _set_password(person: Person, password: str) -> None:
    passwords.check_characters(password)
    if person.check_password(password):
        passwords.lift_lock_out(person)
    else:
        passwords.store(person, password)
        addresses.drop_claim(person)
        passwords.sign_ins_ended.send(Person, person=person)
        audit.record_for_account(System.COMMAND_LINE, person, "account.change_password")


def operator_account(email: str) -> Person:
    address = names.clean_address(email)
    person = people.called(address).first()
    if person is None:
        person = Person(username=address, email=address)
        person.set_unusable_password()
        people.save(person)
    elif person.address_unproven:
        raise Conflict(
            f"The account with the address {address} was invited, or confirmed it without being signed in, "
            "so someone else may hold it. Reset its password by email first, or use another address.",
            attr="email",
        )
    return person


def make_owner(actor: System, person: Person, slug: str, name: str = "") -> Workspace:
    """Make the person an owner of Global and of the workspace, which is made if it is missing."""
    slug = names.clean_slug(slug, attr="workspace")
    workspace = Workspace.objects.filter(slug=slug).first() or create_workspace(actor, slug, name)
    for owned in (global_workspace(), workspace):
        member, added = owned.members.get_or_create(person=person, defaults={"role": Role.OWNER})
        if added:
            audit.record(actor, owned, "member.add", person.username, {"role": Role.OWNER})
            settings_changed(owned)
        else:
            members.update_member(actor, member, role=Role.OWNER, active=True)
    return workspace
