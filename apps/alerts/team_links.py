"""The link to an alert in a team channel's message.

Whoever reads the channel has been shown the alert, so any member who follows the link may see it and act on
it. An alert's id can be guessed from its neighbours', so the link carries a signature as proof.
"""

from functools import cache
from hashlib import blake2b
from uuid import UUID

from django.conf import settings
from django.db.migrations.recorder import MigrationRecorder
from django.utils.crypto import constant_time_compare, salted_hmac

from apps.base.links import link_ending_in
from apps.delivery.models import Outcome
from apps.events.models import Alert, Event, Responder
from apps.events.planning import EMAIL, IN_APP, PUSH, Policy
from apps.workspaces.models import Member


def team_link(alert_id: UUID) -> str:
    return f"{link_ending_in('alert', alert_id)}?proof={proof_for(alert_id)}"


def proof_for(alert_id: UUID) -> str:
    return _signature(alert_id, settings.SECRET_KEY)


def proves(proof: str, alert: Alert) -> bool:
    signatures = (_signature(alert.pk, key) for key in (settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS))
    return not alert.private and any(constant_time_compare(proof, signature) for signature in signatures)


def admit(member: Member, alert: Alert) -> None:
    """Someone who acts on an alert sees it from then on, without the link."""
    Responder.objects.get_or_create(alert=alert, person_id=member.person_id)


def was_posted_without_proof(event: Event) -> bool:
    """Whether a team channel got the event before this installation had alerts, and so links with a proof.

    The event's uid is all that such a message has. It must not do for a later one, or no proof would count.
    """
    since = MigrationRecorder.Migration.objects.filter(app="alerts", name="0001_initial").values("applied")
    posted = event.lines.filter(outcome=Outcome.DELIVERED, settled_at__lt=since[:1])
    # A channel called "phone" was a team channel then.
    return posted.exclude(channel_name__in=(IN_APP, EMAIL, PUSH)).exclude(policy=Policy.PRESET).exists()


def _signature(alert_id: UUID, secret: str) -> str:
    """Each message of an alert to a team channel has one, and Django's signer is several times slower."""
    return blake2b(alert_id.bytes, key=_signing_key(secret), digest_size=16).hexdigest()


@cache
def _signing_key(secret: str) -> bytes:
    return salted_hmac("alert", "team link", secret, algorithm="sha256").digest()
