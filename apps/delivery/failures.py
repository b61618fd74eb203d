"""What follows when lines end undelivered: admins get a notice, and a channel that is gone is turned off."""

from collections.abc import Collection, Sequence

from django.db.models import Count, Max
from django.urls import reverse
from django.utils import timezone

from apps.base.links import absolute
from apps.delivery.answers import Answer, Gone
from apps.delivery.bundles import with_bundled, with_bundled_results
from apps.delivery.courier.types import ClaimResult
from apps.delivery.models import Channel
from apps.events.models import Event
from apps.events.planning import Policy
from apps.workspaces import access, audit
from apps.workspaces.models import OWN_SOURCE
from apps.workspaces.notices import announce
from apps.workspaces.settings_version import settings_changed


def report(channel: Channel, undelivered: Sequence[ClaimResult]) -> None:
    """Raise one notice for the whole set. A notice that fails raises no other, or it would never end."""
    turn_off_if_gone(channel, undelivered)
    undelivered = with_bundled_results(undelivered)
    if routed := [result.claim.line_id for result in undelivered if result.claim.policy == Policy.ROUTE]:
        report_routes(routed)
    undelivered = [result for result in undelivered if result.claim.policy != Policy.ROUTE]
    events = Event.objects.filter(uid__in={result.claim.event_id for result in undelivered})
    notices = set(events.filter(source=OWN_SOURCE).values_list("uid", flat=True))
    if others := [result for result in undelivered if result.claim.event_id not in notices]:
        _announce_failure(channel, others)


def report_routes(line_ids: Collection[int]) -> None:
    """Raise one notice for each route that has a line among these undelivered ones, or in their bundles."""
    lines = with_bundled(line_ids).filter(policy=Policy.ROUTE).exclude(event__source=OWN_SOURCE)
    for route in lines.values("policy_id").annotate(lines=Count("*"), latest=Max("pk")):
        line = lines.select_related("workspace").get(pk=route["latest"])
        announce(
            line.workspace_id,
            "system.delivery_failed",
            subject=f"route/{line.policy_id}",
            title=f"A route's delivery to {line.channel_name[:150]} failed",
            body=_ending(line.pk, line.outcome),
            link=absolute(reverse("admin:routes", args=[line.workspace.slug])),
            data={"route": str(line.policy_id), "delivery": str(line.pk), "lines": route["lines"]},
        )


def turn_off_if_gone(channel: Channel, undelivered: Sequence[ClaimResult]) -> None:
    gone = next((result.answer for result in undelivered if isinstance(result.answer, Gone)), None)
    if gone and not channel.personal:
        _turn_off(channel, gone)


def page_of(channel: Channel) -> str:
    """Where an admin mends the channel."""
    return absolute(reverse("admin:channels-object", args=[channel.workspace.slug, channel.pk]))


def _turn_off(channel: Channel, answer: Answer) -> None:
    access.lock(channel.workspace)
    still_on = Channel.objects.filter(pk=channel.pk, enabled=True)
    stored = still_on.select_for_update().first()
    # An admin may have given it a new URL while the old one was answering.
    if stored is None or stored.url != channel.url:
        return
    still_on.update(enabled=False, tripped_at=timezone.now())
    changes = audit.difference({"enabled": True}, {"enabled": False})
    audit.record(access.System.NOTIFYHUB, channel.workspace, "channel.update", channel.name, changes)
    settings_changed(channel.workspace)
    announce(
        channel.workspace_id,
        "system.channel_disabled",
        subject=channel.name,
        title=f"The channel {channel.name} was turned off",
        body="Its receiver said that it is gone for good. What comes meanwhile is kept. "
        "Give the channel a new address, then turn it on and replay.",
        link=page_of(channel),
        data={"channel": channel.name, "status": answer.status},
    )


def _announce_failure(channel: Channel, undelivered: Sequence[ClaimResult]) -> None:
    """The notice may go out on any channel, so it holds no event's text and nothing that a receiver said."""
    latest = undelivered[-1]
    status = latest.answer and latest.answer.status
    ending = f"{latest.outcome} with status {status}" if status else latest.outcome
    # A preset's line is in the log of the event's workspace, which need not be the bridge's.
    where = "Its cursor" if latest.claim.policy == Policy.PRESET else "The delivery log"
    announce(
        channel.workspace_id,
        "system.delivery_failed",
        subject=channel.name,
        title=f"Delivery to {channel.name} failed",
        body=_ending(latest.claim.line_id, ending, where),
        link=page_of(channel),
        data={"channel": channel.name, "delivery": str(latest.claim.line_id), "lines": len(undelivered)},
    )


def _ending(line_id: int, how: str, where: str = "The delivery log") -> str:
    return f"Delivery {line_id} ended {how}. {where} says why, and it can be replayed."
