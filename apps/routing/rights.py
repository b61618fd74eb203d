"""The checks that keep a route from doing what its author may not.

Each returns the reason why a line may not go, or None. They run before every attempt, and also produce the
warnings when routes are saved.
"""

from collections.abc import Mapping

from apps.connectors.tools import Tool
from apps.delivery.models import Outcome
from apps.events.models import Event
from apps.events.planning import ChannelFact
from apps.events.reasons import Reason
from apps.routing.matching import Match
from apps.routing.models import Automation, Schedule
from apps.workspaces.directory import Recipient
from apps.workspaces.models import ADMIN_ROLES

# A line stopped for one of these is refused. For any other reason it is skipped.
REFUSALS = frozenset(
    {
        Reason.AUTHOR_NOT_ADMIN,
        Reason.NO_GRANT,
        Reason.ATTENDED_ONLY,
        Reason.NOT_THE_OWNER,
        Reason.NOT_ON_EVENTS,
    }
)


def outcome_of(reason: Reason) -> Outcome:
    return Outcome.REFUSED if reason in REFUSALS else Outcome.SKIPPED


def author_barred(author: Recipient | None) -> Reason | None:
    if author is None:
        return Reason.AUTHOR_GONE
    return None if author.role in ADMIN_ROLES else Reason.AUTHOR_NOT_ADMIN


def tool_barred(author: Recipient | None, tool: Tool | None) -> Reason | None:
    if author is None or author_barred(author):
        return author_barred(author)
    return tool.bars(author) if tool else Reason.TOOL_GONE


def automation_barred(
    author: Recipient | None, automation: Automation | None, event: Event | None = None
) -> Reason | None:
    """Say why the author's route may not send this event to the automation, or None if it may.

    The automation's own match is checked first. Otherwise an event that it never takes could be stopped for a
    temporary reason, such as the automation being off, and would then be offered for a replay.
    """
    if automation and event and not Match.read(automation.match).takes(event):
        return Reason.AUTOMATION_DECLINED
    if author is None or author_barred(author):
        return author_barred(author)
    if automation is None:
        return Reason.AUTOMATION_GONE
    if automation.owner_id != author.id:
        return Reason.NOT_THE_OWNER
    if automation.schedule != Schedule.EVENTS:
        return Reason.NOT_ON_EVENTS
    return None if automation.enabled else Reason.AUTOMATION_OFF


def runner_closed(automation: Automation, channels: Mapping[int, ChannelFact]) -> Reason | None:
    """Say why the automation's webhook channel takes no run. A tool is checked when it is called instead."""
    if automation.tool:
        return None
    if (channel := channels.get(automation.channel_id or 0)) is None:
        return Reason.CHANNEL_GONE
    if channel.suppressed:
        return Reason.SUPPRESSED
    return Reason.CHANNEL_OFF if channel.off_because else None
