"""Sending again what ended failed or refused, under the same delivery id and with the waits started over."""

from datetime import datetime

from django.db import transaction
from django.db.models import BigIntegerField, F, Q, QuerySet
from django.db.models.functions import Coalesce
from django.utils import timezone

from apps.base.errors import Conflict
from apps.base.wake import Work, wake
from apps.delivery import carriers, ledger
from apps.delivery.courier import followers, resolves
from apps.delivery.models import UNDELIVERED, Channel, Device, Line, Outcome
from apps.delivery.models.line import end_of_lane
from apps.events.planning import Policy
from apps.workspaces import access, audit
from apps.workspaces.workspaces import global_workspace

_AGAIN = {
    "outcome": Outcome.SENDING,
    "reason": "",
    "settled_at": None,
    "attempts_before_replay": F("attempts"),
}
_AT_ONCE = 1000


@transaction.atomic
def replay_line(actor: access.Actor, line: Line) -> None:
    # Global's admins are the operators, and its audit log is theirs alone.
    home = global_workspace() if line.policy == Policy.PRESET else line.workspace
    access.require_admin(actor, home)
    carrier = _carrier_of(line)
    if _kind_of_lane(carrier) not in ("connector", "automation"):
        require_on(Channel.objects.filter(pk=line.channel_id or 0).first())
    if line.undelivered and _device_is_gone(carrier):
        raise Conflict("The device was removed, so there is nowhere to send to.", code="device_gone")
    if not _replay(carrier):
        detail = f"Only a failed or refused line can be replayed, and this one is {line.outcome}."
        raise Conflict(detail, code="not_replayable")
    resolves.line_up(line.workspace_id, line.channel_id)
    audit.record(actor, home, "delivery.replay", str(line.pk), {"channel": line.channel_name})


@transaction.atomic
def replay_channel(actor: access.Actor, channel: Channel, since: datetime) -> int:
    """Replay the channel's lines that ended undelivered at `since` or later, and answer how many."""
    access.require_admin(actor, channel.workspace)
    require_on(channel)
    lines = Line.objects.filter(workspace=channel.workspace, channel=channel, settled_at__gte=since)
    replayed = _send_again(lines.exclude(policy=Policy.PRESET))
    resolves.line_up(channel.workspace_id, channel.pk)
    if channel.workspace.is_global:
        replayed += send_again_in_order(ledger.preset_lines().filter(channel=channel, settled_at__gte=since))
    changes = {"since": since.isoformat(), "replayed": replayed}
    audit.record(actor, channel.workspace, "channel.replay", channel.name, changes)
    return replayed


def send_again_in_order(lines: QuerySet[Line]) -> int:
    """Make presets' lines due that failed or wait for a retry, each event's targets one after another."""
    stuck = lines.filter(ledger.RETRYING | Q(outcome__in=UNDELIVERED)).select_related(None).order_by("pk")
    # A filter may name one line of a summary. The courier sums up again what is then due.
    their_carriers = stuck.values(carrier=Coalesce("carrier_id", "pk", output_field=BigIntegerField()))
    carriers.disband(Line.objects.filter(pk__in=their_carriers))
    held = list(stuck.filter(carrier_id=None).select_for_update().only("event", "policy_id", "params"))
    for start in range(0, len(held), _AT_ONCE):
        some = Line.objects.filter(pk__in=[line.pk for line in held[start : start + _AT_ONCE]])
        some.update(due_at=timezone.now(), **_AGAIN)
    followers.line_up(held)
    wake(Work.DELIVER)
    return len(held)


def require_on(channel: Channel | None) -> None:
    # The lines would end as skipped, and could then never be replayed.
    if channel is None:
        raise Conflict("The channel was deleted, so there is nowhere to send to.", code="channel_gone")
    if channel.off_because:
        raise Conflict(f"{channel.off_because} Replay once it is on.", code="channel_off")
    if channel.notification_suppress:
        raise Conflict("The channel is suppressed. Replay once that is lifted.", code="suppressed")


def _carrier_of(line: Line) -> Line:
    """A rider is replayed with its carrier, so that one delivery id always stands for the same lines."""
    if carrier := Line.objects.filter(pk=line.carrier_id or line.pk).first():
        return carrier
    raise Conflict("It went with a line that is past keeping, so it cannot go again.", code="not_replayable")


def _kind_of_lane(line: Line) -> str:
    return end_of_lane(line.lane)[0] if line.lane else ""


def _device_is_gone(line: Line) -> bool:
    if _kind_of_lane(line) != "device":
        return False
    return not Device.objects.filter(pk=end_of_lane(line.lane)[1], person=line.recipient_id).exists()


def _replay(line: Line) -> int:
    """A line that never got into a run goes back to its automation's batch."""
    lines, params = Line.objects.filter(pk=line.pk, outcome__in=UNDELIVERED), line.params or {}
    if _kind_of_lane(line) != "automation":
        return _send_again(lines)
    lines.update(params={**params, "replayed": True})
    if "run" in params:
        return _send_again(lines)
    wake(Work.RUNS)
    return lines.update(outcome=Outcome.BATCHING, reason="", due_at=timezone.now(), settled_at=None)


def _send_again(lines: QuerySet[Line]) -> int:
    wake(Work.DELIVER)
    own = lines.filter(Q(outcome=Outcome.FAILED) | Q(outcome=Outcome.REFUSED), carrier_id=None)
    riders = Line.objects.filter(carrier_id__in=own.values("pk"), outcome__in=UNDELIVERED).update(**_AGAIN)
    return riders + own.update(due_at=timezone.now(), **_AGAIN)
