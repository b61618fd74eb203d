"""The ledger's steps. Lines that went the same way are one step, and the database does the counting."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby, islice
from typing import Any

from django.db.models import Count, Exists, F, Min, OuterRef, Q, Window
from django.db.models.functions import RowNumber
from django.urls import reverse
from django.utils.text import Truncator
from django.utils.timesince import timesince

from apps.delivery.histories import numbered
from apps.delivery.ledger import lines_for
from apps.delivery.models import Line, Outcome
from apps.delivery.pages.deliveries import log_url
from apps.events.models import Event
from apps.events.params import params_of
from apps.events.planning import IN_APP
from apps.events.reasons import Reason
from apps.explain.timeline.step import MOST_NAMED, MOST_STEPS, Step, chooser, named
from apps.workspaces.access import Actor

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
class Group:
    # The first few. The first of all speaks for the group.
    lines: list[Line]
    size: int
    summed_up: bool = False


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
        **_link(group, event),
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
                at, link = datetime.fromisoformat(record["at"]), _link(Group([line], 1), event)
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


def _link(group: Group, event: Event) -> dict[str, Any]:
    line = group.lines[0]
    if group.size == 1:
        return {
            "label": "Delivery",
            "url": reverse("admin:deliveries-object", args=[event.workspace.slug, line.pk]),
        }
    url = log_url(event.workspace, event=event.uid, outcome=line.outcome, policy=line.policy)
    return {"label": f"{group.size:,} deliveries", "url": url}
