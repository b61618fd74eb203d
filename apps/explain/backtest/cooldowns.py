"""A rule's cooldown marks, kept in memory, and the stored resolves that ended them."""

from dataclasses import replace
from datetime import datetime
from heapq import heappop, heappush
from uuid import UUID

from apps.events.models import Event
from apps.events.planning import Facts, Mark
from apps.rules.policy import RuleFact

_NEVER = UUID(int=2**128 - 1)


class Cooldowns:
    def __init__(self, rule: RuleFact, facts: Facts) -> None:
        self._rule = rule
        self._marks: dict[str, Mark] = {}
        self._facts = replace(facts, marks=self._marks)
        # By mark and source, the resolve that closes the last of the open events.
        self._open_until: dict[tuple[str, str], UUID] = {}
        self._resolves: list[tuple[UUID, tuple[str, str]]] = []

    def meet(self, event: Event) -> tuple[str, bool]:
        """The key of the next event's mark, and whether it cools that event down."""
        if not self._rule.cooldown:
            return "", False
        key = self._rule.cooldown_key(event)
        self._resolve_before(event.uid)
        if event.resolved_by or event.open_key:
            self._await_resolve((key, event.source), event.resolved_by or _NEVER)
        return key, self._rule.cools_down(key, self._facts, event.created_at)

    def start(self, key: str, event: Event) -> tuple[str, Mark]:
        self._marks[key] = self._rule.cooling_from(event, event.created_at)
        return key, self._marks[key]

    def take_back(self, key: str, mark: Mark) -> None:
        """The firing that left this mark has told nobody after all."""
        if self._marks.get(key) is mark:
            del self._marks[key]

    def forget_expired(self, now: datetime) -> None:
        for key in [key for key, mark in self._marks.items() if mark.expires_at <= now]:
            del self._marks[key]

    def _await_resolve(self, topic: tuple[str, str], resolve: UUID) -> None:
        if topic not in self._open_until or self._open_until[topic] < resolve:
            self._open_until[topic] = resolve
            heappush(self._resolves, (resolve, topic))

    def _resolve_before(self, uid: UUID) -> None:
        """A resolve that left a later event open ended no cooldown."""
        while self._resolves and self._resolves[0][0] < uid:
            resolve, topic = heappop(self._resolves)
            if self._open_until[topic] == resolve:
                del self._open_until[topic]
                self._marks.pop(topic[0], None)
