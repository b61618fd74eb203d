"""Slack's incoming webhooks. What a user wrote goes in plain text, so it neither formats nor pings."""

import html
import re
from typing import Any
from urllib.parse import quote

from apps.base.documents import as_bytes
from apps.delivery.answers import Answer, Failed, Gone
from apps.delivery.guard import Outbound
from apps.delivery.message import Message
from apps.delivery.models import Channel
from apps.delivery.senders.over_http import post_json
from apps.delivery.senders.sender import Sender

HEADER_LIMIT = 150
TEXT_LIMIT = 3000

HOOK_IS_GONE = {
    "channel_is_archived",
    "channel_not_found",
    "invalid_token",
    "no_active_hooks",
    "no_service",
    "no_service_id",
    "no_team",
    "team_disabled",
}


async def send(channel: Channel, message: Message, outbound: Outbound) -> Answer:
    answer = await post_json(outbound, channel.url, as_bytes(_payload(message)), {})
    if isinstance(answer, Failed) and answer.detail.strip() in HOOK_IS_GONE:
        return Gone(answer.detail, answer.status)
    return answer


def _payload(message: Message) -> dict[str, Any]:
    event = message.event
    title, body = message.headline.strip() or event.name, event.body.strip()
    # A hook posts to the one conversation that it was made for, so a bridge's route can only be shown.
    facts = " · ".join(filter(None, (message.alarm.label, event.source, event.subject, message.route)))
    links = [*_link(event.link, "Open link"), *_link(message.inbox_url, "Open in notifyhub")]
    return {
        # Slack shows this in its notifications, and services that know no blocks show nothing else.
        "text": _fit(f"{title}\n{body}".strip(), TEXT_LIMIT),
        "mrkdwn": False,
        "blocks": [
            {"type": "header", "text": _plain(title, HEADER_LIMIT)},
            *([{"type": "section", "text": _plain(body, TEXT_LIMIT)}] if body else []),
            {"type": "context", "elements": [_plain(facts, TEXT_LIMIT), *links]},
        ],
    }


def _plain(text: str, limit: int) -> dict[str, Any]:
    return {"type": "plain_text", "text": _fit(text, limit), "emoji": False}


def _link(url: str, label: str) -> list[dict[str, Any]]:
    """Nothing if there is no URL or it is too long: a link that is cut leads somewhere else."""
    target = html.escape(quote(url, safe="%/:?#[]@!$&'()*+,;="), quote=False)
    text = f"<{target}|{label}>"
    return [{"type": "mrkdwn", "text": text, "verbatim": True}] if url and len(text) <= TEXT_LIMIT else []


def _fit(text: str, limit: int) -> str:
    """Escaped, then cut, never inside an escape. Counting UTF-16 units is safe however Slack counts."""
    escaped = html.escape(text, quote=False)
    units = escaped.encode("utf-16-le")
    if len(units) <= 2 * limit:
        return escaped
    start = units[: 2 * (limit - 1)].decode("utf-16-le", errors="ignore")
    return re.sub(r"&[a-z]*\Z", "", start) + "…"


SENDER = Sender(send, required=("url",), default_rate=1)
