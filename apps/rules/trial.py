"""A test of a rule that need not be saved. It stores nothing, so it starts no cooldown and no escalation."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from apps.base.errors import Refusal
from apps.delivery.answers import Delivered
from apps.delivery.channels import test_channel
from apps.delivery.models import Channel
from apps.events.planning import IN_APP
from apps.rules.definitions import draft_rule
from apps.rules.sentences import sentence
from apps.workspaces.access import require_admin
from apps.workspaces.models import Person, Workspace


@dataclass(frozen=True, slots=True)
class ChannelResult:
    channel: str
    reached: bool
    said: str


def try_rule(actor: Person, workspace: Workspace, definition: Mapping[str, Any]) -> list[ChannelResult]:
    """Send a dummy event once on each channel of both waves. On a personal one it goes to the actor alone."""
    require_admin(actor, workspace)
    rule = draft_rule(workspace, definition)
    label = workspace.catalog.get(name=rule.event).label
    body = f"This is only a test by {actor.username}. The rule says: {sentence(definition, label)}"
    chosen = [*rule.channels, *(rule.escalation or {}).get("channels", ())]
    channels = workspace.channels.filter(pk__in=chosen).exclude(kind=IN_APP).order_by("pk")
    return [_try_channel(actor, channel, f"Test: {rule.name}"[:200], body) for channel in channels]


def _try_channel(actor: Person, channel: Channel, title: str, body: str) -> ChannelResult:
    if channel.off_because:
        return ChannelResult(channel.name, False, channel.off_because)
    try:
        answer = test_channel(actor, channel, title=title, body=body)
    except Refusal as refusal:
        return ChannelResult(channel.name, False, refusal.problem.detail)
    said = " ".join(str(part) for part in (answer.status, answer.detail) if part)
    return ChannelResult(channel.name, isinstance(answer, Delivered), said)
