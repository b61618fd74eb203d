"""One attempt on one channel. The module named after a kind holds all that is special to it, as `KIND`."""

import asyncio
import logging
import traceback
from dataclasses import replace

from apps.base.encryption import why_unreadable
from apps.delivery.answers import Answer, Failed, Refused, TryAgain
from apps.delivery.guard import Outbound
from apps.delivery.message import Message
from apps.delivery.models import Channel
from apps.delivery.transport.redaction import excerpt, secrets_of

logger = logging.getLogger(__name__)


async def send(channel: Channel, message: Message, outbound: Outbound) -> Answer:
    """Try once. This never raises and makes no query."""
    answer = await _attempt(channel, message, outbound)
    if isinstance(answer, Refused):
        # These are the guard's own words, and the setting that they name must stay readable.
        return answer
    return replace(answer, detail=excerpt(answer.detail, secrets_of(channel, message.device)))


async def _attempt(channel: Channel, message: Message, outbound: Outbound) -> Answer:
    try:
        kind = channel.traits
        if kind.send is None:
            return Failed(f"Nothing can be sent on a channel of the kind {channel.kind}.")
        if problem := why_unreadable(channel, message.device):
            return TryAgain(problem)
        async with asyncio.timeout(None if kind.applies_timeout else channel.timeout_seconds):
            return await kind.send(channel, message, outbound)
    except TimeoutError:
        return TryAgain(f"No answer within {channel.timeout_seconds:g} s.")
    except Exception as error:
        # The error's own text may quote the URL, so only its type and its place are logged.
        fault, place = type(error).__name__, "".join(traceback.format_tb(error.__traceback__))
        logger.error("%s while sending on channel %s\n%s", fault, channel.pk, place)
        return TryAgain(f"notifyhub could not send it ({fault}). The worker's log has more.")
