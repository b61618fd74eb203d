"""Making, changing, deleting and testing gateways. They serve all workspaces, so only operators do it."""

from typing import Any

from django.db import transaction
from django.db.models import Exists
from django.utils import timezone

from apps.base.deadlocks import retry_on_deadlock
from apps.base.errors import Conflict, Invalid, NotFound
from apps.base.words import counted
from apps.delivery import lanes, phone_sends
from apps.delivery.answers import Answer
from apps.delivery.channel_validation import clean_url
from apps.delivery.message import Phone
from apps.delivery.models import AskedSend, Channel, Gateway, Lane, channel_lane
from apps.delivery.models.line import contact_lane
from apps.delivery.senders.apprise.services import name_of
from apps.delivery.senders.apprise.targets import check_template, clean_address, takes_numbers
from apps.events.planning import PHONE
from apps.workspaces import access, audit, people
from apps.workspaces.access import Actor
from apps.workspaces.models import Person, Workspace
from apps.workspaces.names import clean_label
from apps.workspaces.settings_version import settings_changed
from apps.workspaces.workspaces import global_workspace

MAX_NAME_LENGTH = 64
MAX_GATEWAYS = 50


def find_gateway(name: str) -> Gateway:
    """By its name in any letter case, or else by its id."""
    gateways = {one.name.casefold(): one for one in Gateway.objects.order_by("name")}
    by_id = {str(one.pk): one for one in gateways.values()}
    if gateway := gateways.get(" ".join(name.split()).casefold()) or by_id.get(name):
        return gateway
    names = ", ".join(one.name for one in gateways.values())
    advice = f"Use one of {names}." if names else "Ask an operator to add one."
    raise Invalid(f"There is no such gateway. {advice}", attr="gateway")


def gateway_for_outsiders() -> Gateway | None:
    """Of those that are open to outsiders, the one that was added first."""
    return Gateway.objects.filter(outsiders=True).order_by("pk").first()


def channel_for_numbers(workspace_id: int) -> int | None:
    """The id of the workspace's phone channel, if a gateway is open to outsiders."""
    is_open = Exists(Gateway.objects.filter(outsiders=True))
    return (
        Channel.objects.filter(is_open, workspace=workspace_id, kind=PHONE)
        .values_list("pk", flat=True)
        .first()
    )


@transaction.atomic
def create_gateway(actor: Actor, *, name: str, url: str, outsiders: bool = False) -> Gateway:
    access.require_operator(actor)
    gateway = Gateway(name=_clean_name(name), url=_clean_template(url), outsiders=outsiders)
    home = lock_global()
    if Gateway.objects.count() >= MAX_GATEWAYS:
        raise Conflict(f"There are {MAX_GATEWAYS} gateways. Delete one first.", code="too_many_gateways")
    _save(gateway)
    audit.record(actor, home, "gateway.create", gateway.name, _changes({}, gateway))
    settings_changed(home)
    return gateway


@retry_on_deadlock
@transaction.atomic
def update_gateway(
    actor: Actor,
    gateway: Gateway,
    *,
    name: str | None = None,
    url: str | None = None,
    outsiders: bool | None = None,
) -> Gateway:
    """Change what is given. With a new URL, the contacts stay confirmed and their retries are due at once."""
    access.require_operator(actor)
    url = url if url is None else _clean_template(url)
    home = lock(gateway)
    before = _settings(gateway)
    if url is not None:
        _check_same_service(gateway, url)
        gateway.url = url
    gateway.name = gateway.name if name is None else _clean_name(name)
    gateway.outsiders = gateway.outsiders if outsiders is None else outsiders
    _save(gateway)
    if gateway.url != before["url"]:
        _start_afresh(gateway)
    if changes := _changes(before, gateway):
        audit.record(actor, home, "gateway.update", gateway.name, changes)
    settings_changed(home)
    return gateway


@transaction.atomic
def delete_gateway(actor: Actor, gateway: Gateway) -> None:
    """Its contacts go with it. Lines that wait for them are skipped when they fall due."""
    access.require_operator(actor)
    home = lock(gateway)
    audit.record(actor, home, "gateway.delete", gateway.name, {"contacts": gateway.contacts.count()})
    Gateway.objects.filter(pk=gateway.pk).delete()
    settings_changed(home)


def test_gateway(actor: Actor, gateway: Gateway, address: str) -> Answer:
    """Send a test page to any address. An operator could do that with an Apprise channel too."""
    access.require_operator(actor)
    phone = Phone(gateway, clean_address(gateway.url, address))
    if isinstance(actor, Person):
        with transaction.atomic():
            people.lock(actor)
            lock(gateway)
            phone_sends.count_test(actor, phone)
    return phone_sends.send_test_page(phone)


def lock(gateway: Gateway) -> Workspace:
    """Read the gateway again, and keep it as it is until the transaction ends. Returns Global."""
    home = lock_global()
    try:
        gateway.refresh_from_db()
    except Gateway.DoesNotExist:
        raise NotFound("This gateway has just been deleted.") from None
    return home


def lock_global() -> Workspace:
    """Global's row is the lock of all gateways and their contacts."""
    access.lock(home := global_workspace())
    return home


def _clean_name(name: str) -> str:
    return clean_label(name, limit=MAX_NAME_LENGTH)


def _clean_template(url: str) -> str:
    check_template(url := clean_url(url))
    return url


def _check_same_service(gateway: Gateway, url: str) -> None:
    """A confirmed address means nothing on another service, or means a stranger."""
    # The stored URL reads as empty if the installation's key cannot decrypt it.
    if not gateway.url or not (contacts := gateway.contacts.count()):
        return
    if name_of(old := check_template(gateway.url)) != name_of(check_template(url)):
        raise Conflict(
            f"The gateway has {counted(contacts, 'contact')} on {old.service_name}, so it keeps that "
            "service. Add another gateway instead.",
            attr="url",
        )


def _save(gateway: Gateway) -> None:
    others = Gateway.objects.exclude(pk=gateway.pk).values_list("name", flat=True)
    if gateway.name.casefold() in map(str.casefold, others):
        raise Conflict("Another gateway has this name. Choose a different one.", attr="name")
    if gateway.outsiders and gateway.url and not takes_numbers(gateway.url):
        raise Invalid("Outsiders are reached by phone number, and this service takes none.", attr="outsiders")
    gateway.save()


def _start_afresh(gateway: Gateway) -> None:
    """What failed on the old URL may work now, and the codes that it lost must not count against anyone."""
    AskedSend.objects.filter(gateway=gateway).delete()
    keys = {contact_lane(pk) for pk in gateway.contacts.values_list("pk", flat=True)}
    if gateway.outsiders:
        keys |= {channel_lane(pk) for pk in Channel.objects.filter(kind=PHONE).values_list("pk", flat=True)}
    failing = Lane.objects.filter(failing_since__isnull=False).values_list("key", flat=True)
    lanes.revive(keys.intersection(failing), timezone.now())


def _settings(gateway: Gateway) -> dict[str, Any]:
    return {"name": gateway.name, "url": gateway.url, "outsiders": gateway.outsiders}


def _changes(before: dict[str, Any], gateway: Gateway) -> dict[str, Any]:
    return audit.difference(before, _settings(gateway), hidden=["url"])
