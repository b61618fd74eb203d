"""Several messages for one reader or channel, as one."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from django.utils.text import Truncator

from apps.delivery.message import Message
from apps.events.models import Audience, Event
from apps.workspaces.models import OWN_SOURCE

# An email has room for a list. Slack and push show only the top of the text.
MOST_LISTED = 50
MOST_TITLES = 10
MOST_NAMES = 3
LONGEST_TITLE = 120


def sum_up(messages: Sequence[Message], occasion: str, url: str) -> Message:
    """It takes its delivery id and its reader from the first, and lists the most pressing on top."""
    ranked = sorted(messages, key=lambda message: (not message.escalation, -message.alarm))
    event = Event(
        uid=messages[0].event.uid,
        title=f"{len(messages):,} notifications {occasion}",
        body="\n".join([_tally(ranked), "", *_titles(ranked)]),
        source=OWN_SOURCE,
        level=ranked[0].alarm,
        audience=Audience.PERSON if any(one.event.private for one in messages) else Audience.SHARED,
    )
    summary = Message(messages[0].delivery_id, event, url, recipient=messages[0].recipient)
    return replace(summary, listed=ranked[:MOST_LISTED], unlisted=len(ranked[MOST_LISTED:]))


def _tally(messages: Sequence[Message]) -> str:
    levels = Counter(str(message.alarm.label) for message in messages)
    if escalations := sum(message.escalation for message in messages):
        levels["escalated"] = escalations
    names = Counter(message.event.name for message in messages)
    by_level = ", ".join(f"{count:,} {word}" for word, count in levels.items())
    by_name = ", ".join(f"{count:,} {name}" for name, count in names.most_common(MOST_NAMES))
    return f"{by_level}\n{by_name}" + (", …" if len(names) > MOST_NAMES else "")


def _titles(messages: Sequence[Message]) -> Iterator[str]:
    for message in messages[:MOST_TITLES]:
        title = Truncator(message.headline).chars(LONGEST_TITLE)
        yield "• " + " · ".join(filter(None, (title, message.route)))
    if rest := len(messages[MOST_TITLES:]):
        yield f"… and {rest:,} more"
