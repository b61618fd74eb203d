"""`notifyhub notifications cursors …`: what presets have sent to each target, and sending it again."""

from typing import Annotated, Any

import typer

from notifyhub.cli.client import PRESETS, Connection, completing, with_query
from notifyhub.cli.output import Format, Output, Row, confirm, show_list

cursors = typer.Typer(help="See what presets have sent, and retry what failed.", no_args_is_help=True)

_PATH = "/api/notifications/cursors"
_COLUMNS = ("preset", "target", "event", "subject_id", "advanced", "outcome", "last_error")

Preset = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="Only this preset's.",
        autocompletion=completing(lambda connection: connection.request("GET", PRESETS)["presets"]),
    ),
]
SubjectId = Annotated[str | None, typer.Option(metavar="ID", help="Only those of the event with this id.")]


@cursors.command("list")
def list_cursors(
    context: typer.Context,
    preset: Preset = None,
    subject_id: SubjectId = None,
    advanced: Annotated[
        bool | None, typer.Option("--advanced/--no-advanced", help="Only those that have, or have not.")
    ] = None,
    limit: Annotated[int | None, typer.Option(min=1, metavar="N", help="Only the newest N.")] = None,
    output: Output = None,
) -> None:
    """List the cursors, newest first: one for each target of each event.

    Example: notifyhub notifications cursors list --preset failures --no-advanced
    """
    connection: Connection = context.obj
    connection.check_profile()
    filters = _filters(preset=preset, subject_id=subject_id, advanced=advanced)
    rows = connection.every_row(_PATH, "cursors", filters, limit)
    empty = "No cursor matches." if filters else "There are no cursors until a preset with a target fires."
    show_list({"cursors": rows, "next": None}, output, rows, [*map(_for_people, rows)], _COLUMNS, empty)


@cursors.command()
def replay(
    context: typer.Context, preset: Preset = None, subject_id: SubjectId = None, output: Output = None
) -> None:
    """Retry the cursors that have not advanced. What was delivered is not sent again.

    Example: notifyhub notifications cursors replay --preset failures
    """
    connection: Connection = context.obj
    connection.check_profile()
    filters = _filters(preset=preset, subject_id=subject_id)
    answer = connection.request("POST", with_query(f"{_PATH}/replay", filters))
    confirm_replay(answer, output, "cursor")


def confirm_replay(answer: Any, output: Format | None, noun: str) -> None:
    """Say how many were replayed, and why the others were not."""
    count = answer["replayed"]
    left = [f"{one['lines']:,} could not go. {one['detail']}" for one in answer.get("left", ())]
    confirm(answer, output, " ".join([f"Replayed {count:,} {noun}{'' if count == 1 else 's'}.", *left]))


def _for_people(row: Row) -> Row:
    return {**row, "target": f"{row['bridge_id']}:{row['canonical_route']}", "event": row["stream_name"]}


def _filters(**filters: Any) -> dict[str, Any]:
    # An unset shell variable must not widen a replay to everything.
    if "" in filters.values():
        raise typer.BadParameter(
            "--preset and --subject-id cannot be empty. Give a value, or leave them out."
        )
    return {name: value for name, value in filters.items() if value is not None}
