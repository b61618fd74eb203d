"""`notifyhub explain`: who would get an event and when, and why others would not."""

import re
from typing import Annotated, Any

import typer

from notifyhub.cli import event_options as event
from notifyhub.cli.client import Connection
from notifyhub.cli.output import Output, Row, printable, show

_LINE_COLUMNS = ("recipient", "channel", "policy", "name", "outcome", "reason", "due_at", "escalation")
_DECISION_COLUMNS = ("policy", "name", "channel", "result", "reason", "detail")


def explain(
    ctx: typer.Context,
    name: event.Name = None,
    uid: Annotated[str | None, event.text_option("A past event, in place of NAME and its fields.")] = None,
    at: Annotated[
        str | None, event.text_option("When it would arrive, like 2027-01-12T22:30:00+01:00. Default: now.")
    ] = None,
    workspace: event.Workspace = None,
    title: event.Title = None,
    body: event.Body = None,
    subject: event.Subject = None,
    level: event.Level = None,
    link: event.Link = None,
    data: event.Data = None,
    to: event.To = None,
    source: event.Source = None,
    sender_id: event.SenderId = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Also list the routes, presets and rules for other events.")
    ] = False,
    output: Output = None,
) -> None:
    """Say who would get an event and when, and why others would not. Nothing is stored or sent.

    Example: notifyhub explain trip.failed --subject trip/42 --at 2027-01-12T22:30:00Z
    """
    fields = event.event_fields(ctx)
    if (name is None) == (uid is None):
        raise typer.BadParameter("Give either an event's NAME or --uid.")
    if uid is not None and fields:
        raise typer.BadParameter(f"A past event is taken as it came. Leave out --{next(iter(fields))}.")
    connection: Connection = ctx.obj
    question = {"event": fields or None, "uid": uid, "at": at}
    answer = connection.request("POST", f"{connection.workspace_path(workspace)}/explain", question)
    if output:
        show(answer, output, _rows(answer))
    else:
        _show_to_people(answer, everything)


def _rows(answer: dict[str, Any]) -> list[Row]:
    kinds = {"deliveries": "delivery", "items": "item", "decisions": "decision"}
    return [{"kind": kind, **row} for key, kind in kinds.items() for row in answer[key]]


def _show_to_people(answer: dict[str, Any], everything: bool) -> None:
    print(
        printable(f"If it arrived at {_to_the_second(answer['at'])} and nobody acknowledged it:"), end="\n\n"
    )
    if lines := [line | {"due_at": _to_the_second(line["due_at"])} for line in answer["deliveries"]]:
        show(answer, None, sorted(lines, key=lambda line: line["recipient"] or ""), _LINE_COLUMNS)
    else:
        print("Nothing would be sent.")
    print()
    decisions = [one for one in answer["decisions"] if everything or one["reason"] != "other_event"]
    show(answer, None, decisions, _DECISION_COLUMNS)
    if len(decisions) < len(answer["decisions"]):
        print("\nWith --all, the routes, presets and rules for other events are listed too.")


def _to_the_second(moment: str | None) -> str:
    return re.sub(r"\.\d+", "", moment or "")
