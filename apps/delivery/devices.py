"""Turning push on and off, device by device."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from apps.base.errors import Conflict, NotFound
from apps.delivery import vapid
from apps.delivery.device_fields import name_from, read_subscription
from apps.delivery.models import Device
from apps.delivery.models.device import digest
from apps.workspaces import audit, people
from apps.workspaces.access import Actor, System
from apps.workspaces.models import Person

MAX_DEVICES = 20


def public_key() -> str:
    """What a browser passes to `pushManager.subscribe` as `applicationServerKey`."""
    return vapid.public_half(vapid.private_key())


def devices_by_person(workspace_id: int) -> Mapping[int, Sequence[int]]:
    """The ids of each member's devices. A member who has none is left out."""
    found: dict[int, list[int]] = {}
    devices = Device.objects.filter(person__memberships__workspace=workspace_id).order_by("pk")
    for person_id, device_id in devices.values_list("person", "pk"):
        found.setdefault(person_id, []).append(device_id)
    return found


@transaction.atomic
def subscribe(
    person: Person, subscription: Mapping[str, Any], session_key: str = "", user_agent: str = ""
) -> Device:
    """Add the browser whose `PushSubscription` this is, or refresh it. Whoever had it before loses it."""
    endpoint, keys = read_subscription(subscription)
    fingerprint = digest(endpoint)
    people.lock(person)
    if person.devices.exclude(endpoint_digest=fingerprint).count() >= MAX_DEVICES:
        raise Conflict(f"You have push on {MAX_DEVICES} devices. Remove one first.", code="too_many_devices")
    drop(Device.objects.filter(endpoint_digest=fingerprint).exclude(person=person))
    fields = {"person": person, "endpoint": endpoint, "keys": keys, "name": name_from(user_agent)}
    if session_key:
        fields["sign_in"] = digest(session_key)
    device, new = Device.objects.update_or_create(fields, endpoint_digest=fingerprint)
    if new:
        audit.record_for_account(person, person, "device.add", {"device": device.name})
    return device


def unsubscribe(person: Person, device: Device) -> None:
    if device.person_id != person.pk:
        raise NotFound("You have no device with this id. Your list of devices gives the ids.")
    drop(person.devices.filter(pk=device.pk), person)


@transaction.atomic
def drop(devices: QuerySet[Device], actor: Actor = System.NOTIFYHUB) -> None:
    """Lines that wait for them are skipped when their turn comes."""
    for device in devices.select_related("person").order_by("pk"):
        deleted, _ = Device.objects.filter(pk=device.pk).delete()
        if deleted:
            audit.record_for_account(actor, device.person, "device.remove", {"device": device.name})
