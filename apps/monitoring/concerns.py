"""All that is off, suppressed, failing or tripped. The overview and the status page both show this list."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

from django.db.models import QuerySet
from django.template.defaultfilters import pluralize
from django.urls import reverse

from apps.base.words import counted, span
from apps.connectors.models import Connector
from apps.delivery.models import Channel
from apps.delivery.models.channel import EMAIL_IS_OFF
from apps.delivery.models.line import automation_lane, channel_lane, connector_lane
from apps.events.planning import IN_APP
from apps.intake.polling import FAILURE_SERIES
from apps.monitoring.delivery_health import Flow, flows_at, routes_key
from apps.routing.models import Automation
from apps.routing.warnings import standstills
from apps.workspaces.models import Workspace

# The worst first. A note is about something that is off on purpose, or that went wrong long ago.
TONES = ("bad", "warn", "note", "good")
Flows = Mapping[str, Flow]


@dataclass(frozen=True, slots=True)
class Concern:
    workspace: Workspace
    tone: str
    heading: str
    # The heading without anything that a user wrote, such as a channel's name.
    nameless_heading: str
    text: str
    # The page on which it is mended.
    url: str
    label: str

    @property
    def needs_an_admin(self) -> bool:
        return self.tone != "note"

    def for_a_stranger(self) -> Self:
        """Being an operator opens no workspace, so this keeps only what is wrong, and where."""
        text = "An admin of that workspace finds it on their overview." if self.needs_an_admin else ""
        return replace(self, heading=self.nameless_heading, text=text, url="")


def concerns_of(workspaces: QuerySet[Workspace], now: datetime) -> list[Concern]:
    """The worst first. It takes as many queries for a thousand workspaces as for one."""
    flows = flows_at(workspaces, now)
    found = [
        *of_channels(workspaces, flows, now),
        *of_connectors(workspaces, flows, now),
        *of_routes_and_automations(workspaces, flows, now),
    ]
    return sorted(found, key=lambda one: (TONES.index(one.tone), one.workspace.name.casefold()))


@dataclass(frozen=True, slots=True)
class _End:
    workspace: Workspace
    # As a sentence begins with it: "The channel ops", and for a stranger "A Slack channel".
    name: str
    nameless: str
    url: str
    label: str

    def concern(self, tone: str, state: str, *sentences: str) -> Concern:
        headings = f"{self.name} {state}", f"{self.nameless} {state}"
        return Concern(
            self.workspace, tone, *headings, " ".join(filter(None, sentences)), self.url, self.label
        )


def of_channels(workspaces: QuerySet[Workspace], flows: Flows, now: datetime) -> Iterator[Concern]:
    channels = Channel.objects.filter(workspace__in=workspaces).exclude(kind=IN_APP)
    for channel in channels.select_related("workspace").defer("url", "secret", "headers").order_by("name"):
        end, flow = _channel_end(channel), flows[channel_lane(channel.pk)]
        if concern := _of_switches(channel, end, flow) or _of_flow(end, flow, now, _advice_for(channel)):
            yield concern


def of_connectors(workspaces: QuerySet[Workspace], flows: Flows, now: datetime) -> Iterator[Concern]:
    connectors = Connector.objects.filter(workspace__in=workspaces).select_related("workspace", "poll")
    for one in connectors.defer("url", "headers", "tools").order_by("name"):
        url, flow = (
            reverse("admin:connectors-object", args=[one.workspace.slug, one.pk]),
            flows[connector_lane(one.pk)],
        )
        end = _End(one.workspace, f"The outbox of {one}", "A connector's outbox", url, "Open connector")
        if (poll := getattr(one, "poll", None)) and (failures := poll.failures_in_a_row):
            how_often = f"{counted(failures, 'poll')} failed in a row." if failures > 1 else ""
            yield end.concern(
                "bad" if failures >= FAILURE_SERIES else "warn", "cannot be read", how_often, poll.error
            )
        end = replace(end, name=f"A tool of {one}", nameless="A connector's tool")
        if flow.ended and not (flow.paused_until or flow.retrying):
            # Its lines have ended, and the routes' page is where they are replayed.
            end = replace(end, url=reverse("admin:routes", args=[one.workspace.slug]), label="Open routes")
        if concern := _of_flow(end, flow, now, "Check its server, URL and headers."):
            yield concern


def of_routes_and_automations(
    workspaces: QuerySet[Workspace], flows: Flows, now: datetime
) -> Iterator[Concern]:
    """One that stands still is listed for that. One that runs is listed for its deliveries."""
    ends = {end.url: (end, flows[key]) for end, key in _routing_ends(workspaces)}
    listed = set()
    for one in standstills(workspaces):
        if one.url not in ends:
            continue  # It was made between the two queries.
        end, flow = ends[one.url]
        # All of a workspace's routes share one page and one count, which the first of them gives.
        waiting = "" if one.url in listed else _waiting(flow)
        listed.add(one.url)
        tone, state = ("bad", "sends nothing") if one.fault else ("note", "is turned off")
        yield replace(end.concern(tone, state, one.text, waiting), heading=one.heading)
    for url, (end, flow) in ends.items():
        if url not in listed and (concern := _of_flow(end, flow, now, "Check its runner.")):
            yield concern


def _routing_ends(workspaces: QuerySet[Workspace]) -> Iterator[tuple[_End, str]]:
    for workspace in workspaces.all():
        url = reverse("admin:routes", args=[workspace.slug])
        yield _End(workspace, "A route", "A route", url, "Open routes"), routes_key(workspace.pk)
    for one in (
        Automation.objects.filter(workspace__in=workspaces).select_related("workspace").order_by("name")
    ):
        url = reverse("admin:automations-object", args=[one.workspace.slug, one.pk])
        end = _End(one.workspace, f"The automation {one}", "An automation", url, "Open automation")
        yield end, automation_lane(one.pk)


def _channel_end(channel: Channel) -> _End:
    workspace, kind = channel.workspace, channel.traits.label
    noun = "bridge" if workspace.is_global and not channel.personal else "channel"
    names = (kind, kind) if channel.personal else (f"The {noun} {channel}", f"A {noun} ({kind})")
    return _End(
        workspace, *names, reverse("admin:channels-object", args=[workspace.slug, channel.pk]), f"Open {noun}"
    )


def _advice_for(channel: Channel) -> str:
    if channel.traits.by_mail:
        return "Its page shows what the mail server answers."
    return (
        "Its page shows what the push services answer."
        if channel.personal
        else "Check its receiver and its URL."
    )


def _of_switches(channel: Channel, end: _End, flow: Flow) -> Concern | None:
    if channel.tripped_at:
        text = "Its receiver said that it is gone for good. Give it a new URL, and turn it on."
        return end.concern("bad", "was turned off by notifyhub", text, _waiting(flow))
    if not channel.enabled:
        return end.concern("note", "is turned off", "Nothing goes out on it.", _waiting(flow))
    if channel.off_because:
        return end.concern("note", "has no mail server", EMAIL_IS_OFF)
    if channel.notification_suppress:
        return end.concern(
            "note", "is suppressed", "What is meant for it is skipped, and cannot be replayed."
        )
    return None


def _of_flow(end: _End, flow: Flow, now: datetime, advice: str) -> Concern | None:
    tone = "bad" if flow.is_down else "warn"
    if flow.paused_until:
        why = f"Its receiver asked for a pause, which ends in {span(flow.paused_until - now)}."
        return end.concern(tone, "is paused", why, _waiting(flow))
    if flow.failing_since and (flow.is_down or flow.retrying or not flow.ended_recently):
        how_long = f"Nothing has got through for {span(now - flow.failing_since)}."
        return end.concern(tone, "is failing", how_long, advice, _waiting(flow))
    if flow.ended_recently:
        return end.concern("bad", "has missed deliveries", _waiting(flow), "Mend the cause, then replay.")
    if flow.retrying:
        return end.concern("warn", "has deliveries that are late", _waiting(flow))
    if flow.ended:
        return end.concern("note", "missed deliveries more than a day ago", _waiting(flow))
    return None


def _waiting(flow: Flow) -> str:
    counts = ((flow.retrying, "a retry"), (flow.ended, "a replay"))
    return " ".join(f"{n:,} deliver{pluralize(n, 'y waits,ies wait')} for {what}." for n, what in counts if n)
