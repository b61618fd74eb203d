"""A person's devices: turning push on and off, and reading the subscription that a browser sends.

A device is tied to its browser's sign-in, so that nobody gets the push of the browser's previous user. A
sign-in that merely expires keeps its device: a phone must keep getting push even if its owner has not opened
the site for a while.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ec import SECP256R1, EllipticCurvePublicKey
from django.conf import settings
from django.contrib.auth import SESSION_KEY
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.http import urlsafe_base64_decode, urlsafe_base64_encode
from yarl import URL

from apps.base.documents import UNSTORABLE
from apps.base.errors import Conflict, Invalid, NotFound
from apps.delivery import vapid
from apps.delivery.channel_validation import MAX_SECRET_LENGTH, is_web_address
from apps.delivery.models import Device
from apps.delivery.models.device import digest
from apps.workspaces import audit, people
from apps.workspaces.access import Actor, System
from apps.workspaces.models import Person
from apps.workspaces.settings_version import account_changed

MAX_DEVICES = 20
POINT_BYTES, AUTH_BYTES = 65, 16
ADVICE = "Send the browser's PushSubscription as its toJSON() gives it."

# The first that matches wins, since each browser also names those that it descends from.
_BROWSERS = {
    "Edg": "Edge",
    "OPR/": "Opera",
    "SamsungBrowser": "Samsung Internet",
    "Firefox": "Firefox",
    "FxiOS": "Firefox",
    "Chrom": "Chrome",
    "CriOS": "Chrome",
    "AppleWebKit": "Safari",
}
_SYSTEMS = {
    "iPhone": "iPhone",
    "iPad": "iPad",
    "Android": "Android",
    "CrOS": "ChromeOS",
    "Windows": "Windows",
    "Macintosh": "Mac",
    "Linux": "Linux",
}


# This cookie outlives the session's, and holds the digest of the browser's latest sign-in.
COOKIE = "last_sign_in"
COOKIE_AGE = timedelta(days=400)

View = Callable[[HttpRequest], HttpResponse]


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
    """Add the browser whose `PushSubscription` this is, or refresh it. A previous owner loses it."""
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
        account_changed(person)
    return device


def unsubscribe(person: Person, device: Device) -> None:
    if device.person_id != person.pk:
        raise NotFound("You have no device with this id. Your list of devices gives the ids.")
    drop(person.devices.filter(pk=device.pk), person)


@transaction.atomic
def drop(devices: QuerySet[Device], actor: Actor = System.NOTIFYHUB) -> None:
    """Delete these devices. Lines that wait for them are skipped when they fall due."""
    for device in devices.select_related("person").order_by("pk"):
        deleted, _ = Device.objects.filter(pk=device.pk).delete()
        if deleted:
            audit.record_for_account(actor, device.person, "device.remove", {"device": device.name})
            account_changed(device.person)


def name_from(user_agent: str) -> str:
    """Such as "Firefox on Android"."""
    found = (
        next((name for mark, name in names.items() if mark in user_agent), "")
        for names in (_BROWSERS, _SYSTEMS)
    )
    return " on ".join(filter(None, found)) or "Unknown device"


def read_subscription(subscription: Any) -> tuple[str, dict[str, str]]:
    """The endpoint and the keys, as they are stored. Both are secrets, so no refusal quotes them."""
    if not isinstance(subscription, Mapping):
        raise Invalid(ADVICE)
    return _endpoint(subscription.get("endpoint")), _keys(subscription.get("keys"))


def _endpoint(endpoint: Any) -> str:
    if not (isinstance(endpoint, str) and len(endpoint) <= MAX_SECRET_LENGTH and is_web_address(endpoint)):
        raise Invalid(f"This is no URL of at most {MAX_SECRET_LENGTH} characters. {ADVICE}", attr="endpoint")
    # The Authorization header carries the VAPID token, so it cannot carry a login too. The library that signs
    # the token accepts no IPv6 address as its audience.
    if {"@", "["} & set(URL(endpoint).raw_authority):
        raise Invalid(f"An endpoint holds neither a login nor an IPv6 address. {ADVICE}", attr="endpoint")
    return endpoint


def _keys(keys: Any) -> dict[str, str]:
    if not isinstance(keys, Mapping):
        raise Invalid(f"The keys p256dh and auth are missing. {ADVICE}", attr="keys")
    point, auth = _bytes(keys, "p256dh", POINT_BYTES), _bytes(keys, "auth", AUTH_BYTES)
    try:
        EllipticCurvePublicKey.from_encoded_point(SECP256R1(), point)
    except ValueError:
        raise Invalid(f"This is no P-256 public key. {ADVICE}", attr="keys.p256dh") from None
    return {"p256dh": urlsafe_base64_encode(point), "auth": urlsafe_base64_encode(auth)}


def _bytes(keys: Mapping[str, Any], name: str, length: int) -> bytes:
    with suppress(ValueError):
        if isinstance(text := keys.get(name), str) and len(raw := urlsafe_base64_decode(text)) == length:
            return raw
    raise Invalid(f"This key is {length} bytes in base64url. {ADVICE}", attr=f"keys.{name}")


def follow_sign_ins(get_response: View) -> View:
    """Middleware. It is listed before the session's, so it sees the cookie that a new sign-in is given."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        given = response.cookies.get(settings.SESSION_COOKIE_NAME)
        renewed = given and given.value not in ("", request.COOKIES.get(settings.SESSION_COOKIE_NAME))
        if given and renewed and SESSION_KEY in request.session:
            _move_to_new_sign_in(request, response, digest(given.value))
        return response

    return middleware


def on_sign_out(request: HttpRequest, user: Person | None, **_: Any) -> None:
    drop(_devices_here(request), user or System.NOTIFYHUB)


def on_sign_ins_ended(person: Person, spared: str | None = None, **_: Any) -> None:
    drop(person.devices.exclude(sign_in=digest(spared)) if spared else person.devices.all())


def _move_to_new_sign_in(request: HttpRequest, response: HttpResponse, sign_in: str) -> None:
    """The browser keeps its device if the same person has signed in again. Otherwise it is removed."""
    here = _devices_here(request)
    if here.exists():
        drop(here.exclude(person=request.session[SESSION_KEY]))
        here.update(sign_in=sign_in)
    secure = settings.SESSION_COOKIE_SECURE
    response.set_cookie(COOKIE, sign_in, COOKIE_AGE, secure=secure, httponly=True, samesite="Lax")


def _devices_here(request: HttpRequest) -> QuerySet[Device]:
    digests = digest(request.COOKIES.get(settings.SESSION_COOKIE_NAME, "")), request.COOKIES.get(COOKIE, "")
    return Device.objects.filter(sign_in__in=[one for one in digests if one and not UNSTORABLE.search(one)])
