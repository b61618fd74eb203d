"""Routes as a policy: what they plan for an event.

The author's rights are not enforced here but at each attempt, because they may change while a line waits.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any, Unpack

from apps.connectors.tools import Tool, load_tools
from apps.delivery.models.line import automation_lane, connector_lane
from apps.events.levels import Level
from apps.events.models import Event
from apps.events.params import LineParams
from apps.events.planning import Decision, Facts, Intent, Plan, Policy, Target
from apps.events.reasons import Reason
from apps.routing import placeholders, rights
from apps.routing.matching import Match, describe
from apps.routing.models import Automation, Route, Source

# The built-in tool, which posts to a team channel.
POST = "notifyhub__post"
POST_SCHEMA: Mapping[str, Any] = {
    "type": "object",
    "properties": {
        "channel": {"type": "string", "description": "The name of a team channel."},
        "title": {"type": "string", "description": "Left empty, it is the event's title."},
        "body": {"type": "string", "description": "Left empty, it is the event's body."},
    },
    "required": ["channel"],
    "additionalProperties": False,
}
# The connector id in the lane of a tool that is no longer installed.
NO_CONNECTOR = 0


@dataclass(frozen=True, slots=True)
class RouteFact:
    """A route as planning needs it. It is read once and kept with the workspace's setup."""

    id: int
    name: str
    author_id: int
    match: Match
    deliver: Sequence[Mapping[str, Any]]
    disabled: str

    def says(self, detail: str, reason: Reason | None = None) -> Decision:
        return Decision(Policy.ROUTE, self.name, detail, reason, policy_id=self.id)

    def intends(self, target: Any, **params: Unpack[LineParams]) -> Intent:
        """Make an intent that records the route's author.

        A line that is still waiting then does not gain the rights of whoever saves the routes next.
        """
        return Intent(
            Policy.ROUTE, self.name, target, policy_id=self.id, params={"author": self.author_id, **params}
        )


@dataclass(frozen=True, slots=True)
class Routing:
    """A workspace's routes, with the ceilings, tools and automations that they refer to."""

    routes: Sequence[RouteFact]
    # Returns the routes that concern an event's name and source. Its answers are cached.
    concerned: Callable[[str, str], Sequence[RouteFact]]
    ceilings: Mapping[str, int]
    tools: Mapping[str, Tool]
    automations: Mapping[str, Automation]

    def routed_level(self, source: str, level: int) -> int:
        return min(level, self.ceilings.get(source, Level.INFO))

    def plan(self, event: Event, facts: Facts, now: datetime) -> Plan:
        plan = Plan()
        for route in () if event.private else self.concerned(event.name, event.source):
            if refusal := _unmatched(route, event):
                plan.decisions.append(refusal)
                continue
            intents = [self._intent(route, target, event, facts, now) for target in route.deliver]
            if route.disabled:
                # Only notifyhub turns a route off, when its author has left. The events are still wanted, so
                # their lines are written as skipped, to be replayed once an admin has saved the routes again.
                intents = [replace(one, skip=one.skip or Reason.ROUTE_DISABLED) for one in intents]
                decision = route.says(route.disabled, Reason.ROUTE_DISABLED)
            else:
                decision = route.says(
                    f"The route sends it to {', '.join(one.channel.name for one in intents)}."
                )
            plan.intents += intents
            plan.decisions.append(decision)
        return plan

    def _intent(
        self, route: RouteFact, target: Mapping[str, Any], event: Event, facts: Facts, now: datetime
    ) -> Intent:
        if target["kind"] == "agent":
            return self._to_automation(route, target["automation"], event, facts, now)
        if target["tool"] == POST:
            return _to_channel(route, target["input"], event, facts)
        tool = self.tools.get(target["tool"])
        lane = connector_lane(tool.connector_id if tool else NO_CONNECTOR)
        return route.intends(Target(target["tool"], lane), tool=target["tool"], input=target["input"])

    def _to_automation(
        self, route: RouteFact, automation_id: str, event: Event, facts: Facts, now: datetime
    ) -> Intent:
        automation = self.automations.get(automation_id)
        name = automation.name if automation else "a deleted automation"
        intent = route.intends(Target(name, automation_lane(automation_id), batches=True))
        barred = rights.automation_barred(facts.people.get(route.author_id), automation, event)
        if route.disabled and barred is Reason.AUTOMATION_DECLINED:
            # The automation would not have taken this event, so a replay of the route must not offer it.
            return replace(intent, skip=barred)
        if automation is None or barred:
            # The line will not be sent. Leaving it due at once ends it without waiting for a batch.
            return intent
        return replace(intent, due_at=now + timedelta(seconds=automation.batch_seconds))


def _unmatched(route: RouteFact, event: Event) -> Decision | None:
    reason = route.match.declines(event)
    if reason is Reason.CEILING:
        ceiling, level = Level(event.routed_level).label, Level(event.level).label
        return route.says(f"The event is {level}, but the ceiling of {event.source} is {ceiling}.", reason)
    return route.says(reason.label, reason) if reason else None


def _to_channel(route: RouteFact, given: Mapping[str, Any], event: Event, facts: Facts) -> Intent:
    name = str(placeholders.render(given.get("channel", ""), event, inbox_url=""))
    channel = next((one for one in facts.channels.values() if one.name == name and not one.personal), None)
    intent = route.intends(channel or Target(name[:512], lane=""), tool=POST, input=given)
    if channel is None:
        return replace(intent, skip=Reason.CHANNEL_GONE)
    return replace(intent, skip=Reason.SUPPRESSED) if channel.suppressed else intent


def load_routing(workspace_id: int) -> Routing:
    routes = [
        RouteFact(
            one.pk, describe(one.match), one.author_id, Match.read(one.match), one.deliver, one.disabled
        )
        for one in Route.objects.filter(workspace=workspace_id).order_by("position")
    ]

    @lru_cache(maxsize=1024)
    def concerned(name: str, source: str) -> list[RouteFact]:
        return [route for route in routes if route.match.concerns(name, source)]

    return Routing(
        routes,
        concerned,
        ceilings=dict(Source.objects.filter(workspace=workspace_id).values_list("name", "ceiling")),
        tools=load_tools(workspace_id),
        automations={str(one.pk): one for one in Automation.objects.filter(workspace=workspace_id)},
    )
