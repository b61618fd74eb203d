"""All that happened to one event, in time order. However large its ledger is, the story stays short."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby, islice
from operator import attrgetter
from typing import Any
from uuid import UUID

from django.db.models import Count, Exists, F, Max, Min, OuterRef, Q, Window
from django.db.models.functions import RowNumber
from django.urls import reverse
from django.utils.text import Truncator
from django.utils.timesince import timesince

from apps.delivery.histories import numbered
from apps.delivery.ledger import decisions_for, lines_for
from apps.delivery.models import Line, Outcome
from apps.delivery.pages.deliveries import log_url
from apps.events.models import Event, first_uid_at
from apps.events.params import params_of
from apps.events.planning import IN_APP, Policy
from apps.events.reasons import Reason
from apps.explain.decision_links import link_of
from apps.inbox.pages.item import with_names
from apps.inbox.templatetags.items import open_for
from apps.workspaces.access import Actor

# Of a crowd, so many are named and the rest are counted.
MOST_NAMED = 5
# Of decisions, of groups of lines and of attempts, each.
MOST_STEPS = 100
_MARKS: dict[str | None, tuple[str, str]] = {None: ("check", "good"), Reason.SILENCED: ("bell-off", "warn")}
# What the link is called where it does not lead to the policy itself.
_SETTINGS: dict[str, str] = {
    Reason.SILENCED: "The silence",
    Reason.CHANNEL_OFF: "The channel",
    Reason.CEILING: "Ceilings",
    Reason.CELL_OFF: "The matrix",
}
_ALIKE = ("policy", "policy_id", "name", "channel_name", "escalation", "outcome", "reason", "attempts")
_WORDS: dict[str, tuple[str, str]] = {
    Outcome.HELD: ("clock", "Held"),
    Outcome.BATCHING: ("clock", "Waiting for a run"),
    Outcome.SENDING: ("send", "Being sent"),
    Outcome.DELIVERED: ("send", "Delivered"),
    Outcome.REFUSED: ("ban", "Refused"),
    Outcome.SKIPPED: ("skip-forward", "Skipped"),
    Outcome.FAILED: ("circle-alert", "Failed"),
}
_WAITED_FOR: dict[str, str] = {
    Reason.HOURLY_CAP: "because of the hourly cap",
    Reason.QUIET_HOURS: "because of quiet hours",
}
_LONGEST_ANSWER = 200


@dataclass(frozen=True, slots=True)
class Step:
    at: datetime
    icon: str
    text: str
    tone: str = "plain"
    # A second, smaller line.
    note: str = ""
    # The words of a link that follows the text, and where it leads.
    label: str = ""
    url: str | None = None
    # When something that waits will go on.
    until: datetime | None = None


def timeline_of(actor: Actor, event: Event) -> list[Step]:
    """Steps of one moment keep the order in which they stand here, which is that of cause and effect."""
    steps = [
        arrival(event),
        *resolves(event),
        *decisions(actor, event),
        *steps_of(actor, event),
        *repeats(event),
        *acknowledgements(event),
        *resolution(event),
        *pending_escalations(event),
    ]
    return sorted(steps, key=attrgetter("at"))


def arrival(event: Event) -> Step:
    text = f"Arrived from {event.source}."
    link = _link_to_event(event, event.merged_into, "The event that it repeats") if event.merged_into else {}
    return Step(event.created_at, "log-in", text, "note", **link)


def resolves(event: Event) -> Iterator[Step]:
    closed = Event.objects.filter(resolved_by=event.uid)
    shown = list(closed.only("name", "created_at", "resolved_at").order_by("-uid")[:MOST_NAMED])
    for first in shown:
        text = f"Closed {first.name}, which was open for {open_for(first)}."
        yield Step(
            event.created_at, "circle-check", text, "good", **_link_to_event(event, first.uid, "That event")
        )
    if len(shown) == MOST_NAMED and (more := closed.count() - MOST_NAMED):
        yield Step(event.created_at, "circle-check", f"Closed {more:,} more before those.", "good")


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
            at,
            "repeat",
            "Came again, and was merged into this one.",
            **_link_to_event(event, uid, "The repeat"),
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


def resolution(event: Event) -> Iterator[Step]:
    if event.resolved_at and event.resolved_by:
        link = _link_to_event(event, event.resolved_by, "The event that resolved it")
        yield Step(event.resolved_at, "circle-check", f"Resolved after {open_for(event)}.", "good", **link)


def pending_escalations(event: Event) -> Iterator[Step]:
    for one in event.escalations.filter(running=True, called_off=False, acknowledged_by_id=None)[:MOST_STEPS]:
        url = reverse("admin:rules-object", args=[event.workspace.slug, one.rule_id])
        text = "It will escalate then, unless a recipient acknowledges."
        yield Step(one.due_at, "siren", text, "warn", label=chooser("rule", one.rule_name), url=url)


def _link_to_event(event: Event, uid: UUID, label: str) -> dict[str, Any]:
    return {"label": label, "url": reverse("admin:events-object", args=[event.workspace.slug, uid])}


@dataclass(frozen=True, slots=True)
class Group:
    # The first few. The first of all speaks for the group.
    lines: list[Line]
    size: int
    summed_up: bool = False


def named(names: Sequence[str], total: int) -> str:
    """As in "ada, ben and 40 more"."""
    words = [*names, f"{total - len(names):,} more"] if total > len(names) else list(names)
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def chooser(policy: str, name: str) -> str:
    return "Catalog" if policy == Policy.CATALOG else f"{policy.capitalize()} “{name}”"


def steps_of(actor: Actor, event: Event) -> Iterator[Step]:
    groups = _groups(actor, event)
    attempts = (step for group in groups[:MOST_STEPS] for step in _attempts(group, event))
    yield from islice(attempts, MOST_STEPS)
    outcomes = [_outcome(group, event) for group in groups[:MOST_STEPS]]
    yield from outcomes
    if len(groups) > MOST_STEPS or next(attempts, None):
        text, url = (
            "There are more sends and attempts than fit here.",
            log_url(event.workspace, event=event.uid),
        )
        yield Step(max(step.at for step in outcomes), "ellipsis", text, label="Delivery log", url=url)


def _groups(actor: Actor, event: Event) -> list[Group]:
    alike = [F(column) for column in (*_ALIKE, "summed_up")]
    summed_up = Q(lead_id__isnull=False) | Exists(Line.objects.filter(lead_id=OuterRef("pk")))
    visible = lines_for(actor, event.lines.all()).annotate(summed_up=summed_up)
    ranked = visible.annotate(
        rank=Window(RowNumber(), alike, "pk"), size=Window(Count("pk"), alike), first=Window(Min("pk"), alike)
    )
    sample = ranked.filter(rank__lte=MOST_NAMED).order_by("first", "pk")
    rows = list(sample.values_list("first", "size", "summed_up", "pk")[: MOST_STEPS * MOST_NAMED + 1])
    lines = Line.objects.select_related("recipient").in_bulk([pk for *_, pk in rows])
    return [
        Group([lines[pk] for *_, pk in members], size, summed_up)
        for (_, size, summed_up), members in groupby(rows, lambda row: row[:3])
    ]


def _outcome(group: Group, event: Event) -> Step:
    line = group.lines[0]
    icon, verb = _WORDS[line.outcome]
    what = f"{verb} as an escalation" if line.escalation and line.outcome == Outcome.DELIVERED else verb
    if line.escalation and line.outcome != Outcome.DELIVERED:
        what = f"Escalation {verb.lower()}"
    # Its attempts tell the receiver's answers.
    why = line.why if line.reason else _blocked_by(line)
    return Step(
        max(map(_last_change, group.lines)),
        icon,
        f"{what}: {_place(group.lines, group.size)}. {why}".strip(),
        line.tone,
        _note(group),
        until=line.due_at if line.token is None and (line.retrying or line.outcome == Outcome.HELD) else None,
        **_link_to_lines(group, event),
    )


def _note(group: Group) -> str:
    line = group.lines[0]
    company = "in one message with others" if group.summed_up else ""
    return " · ".join(filter(None, [chooser(line.policy, line.name), company, _waited(line), _tries(line)]))


def _attempts(group: Group, event: Event) -> Iterator[Step]:
    """The attempt that got through is the group's own step."""
    for line in group.lines:
        for number, record in numbered(line.history):
            if record["result"] != Outcome.DELIVERED:
                text = f"Attempt {number} did not get through: {_place([line], 1)}."
                at, link = datetime.fromisoformat(record["at"]), _link_to_lines(Group([line], 1), event)
                yield Step(at, "rotate-cw", text, "warn", _answer(record), **link)


def _answer(record: dict[str, Any]) -> str:
    status = f"The receiver answered {record['status']}. " if record["status"] else ""
    return Truncator(status + record["detail"]).chars(_LONGEST_ANSWER).strip()


def _place(lines: list[Line], size: int) -> str:
    channel = lines[0].channel_name
    names = [name for line in lines if (name := line.recipient.username if line.recipient else line.address)]
    if names:
        # Each of a person's devices has a line.
        unique = list(dict.fromkeys(names))
        return f"{channel} to {named(unique, size - len(names) + len(unique))}"
    place = f"{IN_APP} to everyone" if channel == IN_APP else channel
    return place if size == 1 else f"{place}, {size:,} times"


def _last_change(line: Line) -> datetime:
    tried = datetime.fromisoformat(line.history[-1]["at"]) if line.history else None
    return line.settled_at or tried or line.created_at


def _blocked_by(line: Line) -> str:
    if line.outcome != Outcome.SENDING or line.due_at or line.lead_id or not line.waits_for_another:
        return ""
    return f"It waits for {'the event that it resolves' if line.follows else 'the target before it'}."


def _waited(line: Line) -> str:
    """Its times show how long a line was held, and one that waited for a summary remembers why."""
    went = datetime.fromisoformat(line.history[0]["at"]) if line.history else line.settled_at
    if went is None:
        return ""
    span = timesince(line.created_at, went) if went - line.created_at >= timedelta(minutes=1) else ""
    cause = _WAITED_FOR.get(params_of(line).get("summary", ""), "")
    waited = went > line.created_at and (span or cause)
    return " ".join(filter(None, ["after waiting", span, cause])) if waited else ""


def _tries(line: Line) -> str:
    return f"{line.attempts} attempts" if line.attempts > 1 else ""


def _link_to_lines(group: Group, event: Event) -> dict[str, Any]:
    line = group.lines[0]
    if group.size == 1:
        return {
            "label": "Delivery",
            "url": reverse("admin:deliveries-object", args=[event.workspace.slug, line.pk]),
        }
    url = log_url(event.workspace, event=event.uid, outcome=line.outcome, policy=line.policy)
    return {"label": f"{group.size:,} deliveries", "url": url}
