"""The steps that do not come from the ledger."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import Max
from django.urls import reverse

from apps.delivery.ledger import decisions_for
from apps.events.models import Event
from apps.events.planning import Policy
from apps.events.reasons import Reason
from apps.events.uids import first_uid_at
from apps.explain.decision_links import link_of
from apps.explain.timeline.step import MOST_NAMED, MOST_STEPS, Step, chooser, named
from apps.inbox.pages.item import with_names
from apps.inbox.templatetags.items import open_for
from apps.workspaces.access import Actor

_MARKS: dict[str | None, tuple[str, str]] = {None: ("check", "good"), Reason.SILENCED: ("bell-off", "warn")}
# What the link is called where it does not lead to the policy itself.
_SETTINGS: dict[str, str] = {
    Reason.SILENCED: "The silence",
    Reason.CHANNEL_OFF: "The channel",
    Reason.CEILING: "Ceilings",
    Reason.CELL_OFF: "The matrix",
}


def arrival(event: Event) -> Step:
    text = f"Arrived from {event.source}."
    link = _link(event, event.merged_into, "The event that it repeats") if event.merged_into else {}
    return Step(event.created_at, "log-in", text, "note", **link)


def decisions(actor: Actor, event: Event) -> Iterator[Step]:
    """Of too many, the last are kept, since an escalation and a silence come last."""
    visible = decisions_for(actor, event)
    if (left_out := len(visible) - MOST_STEPS) > 0:
        yield Step(
            event.created_at, "ellipsis", f"{left_out:,} more decisions are in the event's API answer."
        )
    for decision in with_names(visible[-MOST_STEPS:]):
        yield _decision(event, decision)


def _decision(event: Event, decision: dict[str, Any]) -> Step:
    at = datetime.fromisoformat(decision["at"]) if "at" in decision else event.created_at
    icon, tone = _MARKS.get(decision["reason"], ("x", "plain"))
    text, channel = decision["detail"], decision["channel"] or ""
    if channel.casefold() not in text.casefold():
        text = f"Not by {channel}. {text}"
    setting, who = _SETTINGS.get(decision["reason"]), chooser(decision["policy"], decision["name"])
    # What is no rule's, route's or preset's own is filed under the catalog, which would only confuse here.
    whose = who if setting and decision["policy"] != Policy.CATALOG else ""
    note = " · ".join(filter(None, [whose, named(decision["names"], len(decision["people"]))]))
    return Step(at, icon, text, tone, note, setting or who, link_of(decision, event.workspace.slug))


def repeats(event: Event) -> Iterator[Step]:
    if event.count == 1 or event.merged_into:
        return
    later = Event.objects.filter(workspace=event.workspace, name=event.name, merged_into=event.uid)
    later = later.filter(uid__gte=first_uid_at(event.created_at)).order_by("uid")
    shown = list(later.values_list("uid", "created_at")[: min(event.count - 1, MOST_NAMED)])
    for uid, at in shown:
        yield Step(
            at, "repeat", "Came again, and was merged into this one.", **_link(event, uid, "The repeat")
        )
    if len(shown) == MOST_NAMED and event.count > MOST_NAMED + 1:
        last = event.items.aggregate(at=Max("repeated_at"))["at"] or shown[-1][1]
        yield Step(last, "repeat", f"More repeats were merged, making {event.count:,} times in all.")


def acknowledgements(event: Event) -> Iterator[Step]:
    read = event.items.exclude(acknowledged_at=None).order_by("acknowledged_at", "pk")
    shown = list(read.values_list("acknowledged_at", "acknowledged_by__username")[:MOST_NAMED])
    for at, username in shown:
        yield Step(at or event.created_at, "user-round-check", f"{username} acknowledged it.", "good")
    if len(shown) == MOST_NAMED and (more := read.count() - MOST_NAMED):
        last = read.aggregate(at=Max("acknowledged_at"))["at"]
        yield Step(last, "user-round-check", f"{more:,} more had acknowledged it by then.", "good")


def pending_escalations(event: Event) -> Iterator[Step]:
    for one in event.escalations.filter(running=True, called_off=False, acknowledged_by_id=None)[:MOST_STEPS]:
        url = reverse("admin:rules-object", args=[event.workspace.slug, one.rule_id])
        text = "It will escalate then, unless a recipient acknowledges."
        yield Step(one.due_at, "siren", text, "warn", label=chooser("rule", one.rule_name), url=url)


def resolution(event: Event) -> Iterator[Step]:
    if event.resolved_at and event.resolved_by:
        link = _link(event, event.resolved_by, "The event that resolved it")
        yield Step(event.resolved_at, "circle-check", f"Resolved after {open_for(event)}.", "good", **link)


def resolves(event: Event) -> Iterator[Step]:
    closed = Event.objects.filter(resolved_by=event.uid)
    shown = list(closed.only("name", "created_at", "resolved_at").order_by("-uid")[:MOST_NAMED])
    for first in shown:
        text = f"Closed {first.name}, which was open for {open_for(first)}."
        yield Step(event.created_at, "circle-check", text, "good", **_link(event, first.uid, "That event"))
    if len(shown) == MOST_NAMED and (more := closed.count() - MOST_NAMED):
        yield Step(event.created_at, "circle-check", f"Closed {more:,} more before those.", "good")


def _link(event: Event, uid: UUID, label: str) -> dict[str, Any]:
    return {"label": label, "url": reverse("admin:events-object", args=[event.workspace.slug, uid])}
