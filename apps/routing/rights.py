"""A route can never do what its author may not. These checks run at each attempt, and warn at a save."""

from apps.connectors.toolbox import Tool
from apps.events.models import Event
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
    if author is None or author_barred(author):
        return author_barred(author)
    if automation is None:
        return Reason.AUTOMATION_GONE
    if automation.owner_id != author.id:
        return Reason.NOT_THE_OWNER
    if automation.schedule != Schedule.EVENTS:
        return Reason.NOT_ON_EVENTS
    if not automation.enabled:
        return Reason.AUTOMATION_OFF
    return Reason.AUTOMATION_DECLINED if event and not Match.read(automation.match).takes(event) else None
