"""Moves a webhook during the run, so that its URL answers 410, and mends its channel as an admin would."""

import asyncio
from time import monotonic

from faults import traffic
from faults.arrivals import ID_PREFIX
from faults.policies import MOVING
from faults.receivers import Webhooks
from faults.record import Fault, Kind, Record
from faults.sender import Sender

NOTICE_SECONDS = 90
# The channel stays off for this long, while events go on coming.
OFF_SECONDS = 5


async def move_and_mend(
    path: str, after_seconds: float, hooks: Webhooks, sender: Sender, record: Record
) -> None:
    """`path` is the channel's path in the API.

    This publishes two events itself, so that even the smallest run has one that meets the 410 and one that
    arrives while the channel is off.
    """
    await asyncio.sleep(after_seconds)
    start, new_url = monotonic(), hooks.move(MOVING)
    await sender.publish([traffic.to_the_moving_hook(f"{ID_PREFIX}at-the-move")])
    if await _is_turned_off(path, sender):
        await sender.publish([traffic.to_the_moving_hook(f"{ID_PREFIX}while-off")])
        await asyncio.sleep(OFF_SECONDS)
    else:
        record.unmended.append(f"{MOVING} was still on {NOTICE_SECONDS} s after it began to answer 410")
    await sender.insist("PATCH", path, {"url": new_url, "enabled": True})
    for outcome in ("failed", "skipped"):
        page = await sender.insist("GET", f"deliveries?channel={MOVING}&outcome={outcome}&limit=1000")
        record.seen_stopped |= {int(line["id"]) for line in (page or {}).get("results", ())}
    answer = await sender.insist("POST", f"{path}/replay", {})
    record.replayed_after_410 = (answer or {}).get("replayed", 0)
    record.faults.append(Fault(Kind.GONE, start, monotonic()))


async def _is_turned_off(path: str, sender: Sender) -> bool:
    deadline = monotonic() + NOTICE_SECONDS
    while monotonic() < deadline:
        channel = await sender.insist("GET", path)
        if channel and not channel["enabled"]:
            return True
        await asyncio.sleep(0.5)
    return False
