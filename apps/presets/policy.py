"""Presets as a policy: what they plan for an event. They are the same in every workspace."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise

from apps.catalog.models import Entry
from apps.delivery.models import channel_lane
from apps.events.models import Event
from apps.events.params import LineParams
from apps.events.planning import ChannelFact, Decision, Facts, Intent, Plan, Policy, Target
from apps.events.reasons import Reason
from apps.presets.filters import Filter, parse
from apps.presets.models import Preset
from apps.presets.selectors import all_bridges
from apps.workspaces.models import GLOBAL


def matches(pattern: str, name: str) -> bool:
    return name.startswith(pattern[:-1]) if pattern.endswith("*") else name == pattern


@dataclass(frozen=True, slots=True)
class PresetFact:
    """A preset as planning needs it. It is read once and kept with each workspace's setup."""

    id: int
    name: str
    events: Sequence[str]
    filter: Filter
    targets: Sequence[Mapping[str, str]]
    off_in: frozenset[str]

    def says(self, reason: Reason | None, detail: str = "") -> Decision:
        return Decision(
            Policy.PRESET, self.name, detail or (reason.label if reason else ""), reason, policy_id=self.id
        )


@dataclass(frozen=True, slots=True)
class Presets:
    # A family is the first segment of a name, such as "task" in "task.run_failed". An event is compared only
    # with the presets that have a pattern in its family.
    by_family: Mapping[str, Sequence[PresetFact]]
    # The event names that presets may send: those in Global's catalog that have `notifies` on.
    eligible: frozenset[str]
    bridges: Mapping[str, ChannelFact]

    def plan(self, event: Event, facts: Facts, now: datetime) -> Plan:
        plan = Plan()
        for preset in () if event.private else self._for(event.name):
            if reason := self._declines(preset, event, facts):
                plan.decisions.append(preset.says(reason))
            else:
                bridges = ", ".join(target["bridge_id"] for target in preset.targets)
                plan.decisions.append(preset.says(None, f"The preset sends it to {bridges}."))
                plan.intents += self._intents(preset)
        return plan

    def _for(self, name: str) -> Iterator[PresetFact]:
        for preset in self.by_family.get(_family(name), ()):
            if any(matches(pattern, name) for pattern in preset.events):
                yield preset

    def _declines(self, preset: PresetFact, event: Event, facts: Facts) -> Reason | None:
        if event.from_outbox or event.name not in self.eligible:
            return Reason.NOT_ELIGIBLE
        if event.profile in preset.off_in:
            return Reason.PRESET_OFF
        if not preset.filter.holds(event, facts.slug):
            return Reason.FILTER
        return None if preset.targets else Reason.NO_TARGETS

    def _intents(self, preset: PresetFact) -> Iterator[Intent]:
        """Make an intent for each target.

        Targets are tried in order, so each waits for the one before it. A skipped target is passed over: if
        the second one's bridge is off, the third waits for the first.
        """
        skips = [_unusable(self.bridges.get(target["bridge_id"])) for target in preset.targets]
        tried = [position for position, skip in enumerate(skips) if not skip]
        before = {later: earlier for earlier, later in pairwise(tried)}
        for position, target in enumerate(preset.targets):
            params: LineParams = {"position": position, "leads": position in tried[:-1]}
            if position in before:
                params["after_position"] = before[position]
            yield Intent(
                Policy.PRESET,
                preset.name,
                self._bridge(target["bridge_id"]),
                address=target["canonical_route"],
                policy_id=preset.id,
                skip=skips[position],
                params=params,
            )

    def _bridge(self, name: str) -> Target:
        bridge = self.bridges.get(name)
        return Target(name, channel_lane(bridge.id), bridge.id) if bridge else Target(name, lane="")


def _unusable(bridge: ChannelFact | None) -> Reason | None:
    if bridge is None:
        return Reason.CHANNEL_GONE
    if bridge.suppressed:
        return Reason.SUPPRESSED
    return Reason.CHANNEL_OFF if bridge.off_because else None


def _family(name: str) -> str:
    return name.partition(".")[0]


def load_presets() -> Presets:
    by_family = defaultdict(list)
    for preset in Preset.objects.order_by("pk").prefetch_related("off_in"):
        off_in = frozenset(profile.name for profile in preset.off_in.all())
        fact = PresetFact(preset.pk, preset.name, preset.events, parse(preset.filter), preset.targets, off_in)
        for family in {_family(pattern) for pattern in preset.events}:
            by_family[family].append(fact)
    entries = Entry.objects.filter(workspace__slug=GLOBAL, notifies=True)
    bridges = [bridge.as_fact() for bridge in all_bridges()]
    eligible = frozenset(entries.values_list("name", flat=True))
    return Presets(dict(by_family), eligible, {bridge.name: bridge for bridge in bridges})
