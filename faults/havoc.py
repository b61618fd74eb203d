"""Causes the faults, in rounds.

A track is the kinds of fault that can hit one part, such as Redis. In a round, each track causes all its
kinds once, in a random order. The tracks run at the same time, so faults overlap.
"""

import asyncio
import signal
from collections.abc import Sequence
from random import Random
from time import monotonic

from faults.cluster import Cluster
from faults.policies import BRIDGES, PUSH, SLACK, TIMEOUT_SECONDS, WEBHOOKS
from faults.process import Process
from faults.receivers import MailServer, Webhooks
from faults.record import Fault, Kind
from faults.services import FAST, IMMEDIATE
from tests.support.installation import eventually

TRACKS = (
    (Kind.KILL_WORKER, Kind.PAUSE_WORKER, Kind.FREEZE_WORKER),
    (Kind.KILL_WEB, Kind.PAUSE_WEB, Kind.FREEZE_WEB),
    (Kind.FLUSH_REDIS, Kind.STOP_REDIS),
    (Kind.RESTART_POSTGRES, Kind.CRASH_POSTGRES),
    (Kind.HANG, Kind.RESET, Kind.THROTTLE),
    (Kind.DEFER_MAIL, Kind.DELAY_MAIL),
)
# The longest that a track waits between its faults, added up over one round.
CALM_SECONDS = 15
# The pause between rounds. It makes sure that there are times at which no fault can excuse a repeat.
REST_SECONDS = 10
# A lease lasts for the channel's time-out plus 5 s, so a pause of this length outlasts it.
PAST_A_LEASE_SECONDS = TIMEOUT_SECONDS + 7


class Havoc:
    def __init__(self, cluster: Cluster, hooks: Webhooks, mail: MailServer, faults: list[Fault]) -> None:
        self._cluster, self._hooks, self._mail, self._faults = cluster, hooks, mail, faults

    async def inject_faults(self, seed: int, rounds: int, load: asyncio.Task[None]) -> None:
        """Play the rounds, or fewer if the load ends first. A round that has begun is played to its end."""
        for number in range(rounds):
            await asyncio.gather(
                *(self._inject_in_order(one, Random(f"{seed} {number} {one[0]}")) for one in TRACKS)
            )
            done, _ = await asyncio.wait([load], timeout=REST_SECONDS)
            if done:
                return

    async def _inject_in_order(self, kinds: Sequence[Kind], random: Random) -> None:
        for kind in random.sample(kinds, len(kinds)):
            await asyncio.sleep(random.uniform(0.3, 1) * CALM_SECONDS / len(kinds))
            start = monotonic()
            await self._inflict(kind, random)
            self._faults.append(Fault(kind, start, monotonic()))

    async def _inflict(self, kind: Kind, random: Random) -> None:
        cluster, seconds = self._cluster, random.uniform(0.5, 2.5)
        process = random.choice(cluster.workers if kind in TRACKS[0] else cluster.webs)
        match kind:
            case Kind.KILL_WORKER | Kind.KILL_WEB:
                process.end()
            case Kind.PAUSE_WORKER | Kind.PAUSE_WEB:
                await _pause(process, seconds)
            case Kind.FREEZE_WORKER | Kind.FREEZE_WEB:
                await _pause(process, PAST_A_LEASE_SECONDS)
            case Kind.FLUSH_REDIS:
                await asyncio.to_thread(cluster.redis.flush)
            case Kind.STOP_REDIS:
                await _restart(cluster.redis, signal.SIGKILL, 3 * seconds)
            case Kind.RESTART_POSTGRES | Kind.CRASH_POSTGRES:
                await _restart(
                    cluster.postgres, FAST if kind is Kind.RESTART_POSTGRES else IMMEDIATE, seconds
                )
            case Kind.DEFER_MAIL | Kind.DELAY_MAIL:
                self._mail.fault = kind
                await asyncio.sleep(seconds)
                self._mail.fault = None
            case _:
                await self._misbehave(kind, [*random.sample(WEBHOOKS + BRIDGES, 3), PUSH, SLACK], 2 * seconds)

    async def _misbehave(self, fault: Kind, channels: Sequence[str], seconds: float) -> None:
        self._hooks.faults = dict.fromkeys(channels, fault)
        await asyncio.sleep(seconds)
        self._hooks.faults = {}


async def _pause(process: Process, seconds: float) -> None:
    with process.paused():
        await asyncio.sleep(seconds)


async def _restart(service: Process, ending: int, seconds: float) -> None:
    await asyncio.to_thread(service.end, ending)
    await asyncio.sleep(seconds)
    service.start()
    await asyncio.to_thread(eventually, service.is_up)
