"""`notifyhub notifications preset …`. Only the server checks values, so it refuses as the API does."""

from typing import Annotated, Any

import typer

from notifyhub.cli.client import PRESETS, Connection, completing, segment
from notifyhub.cli.output import Format, Output, Row, confirm, show, show_list, show_record

presets = typer.Typer(help="See all presets.", no_args_is_help=True)
preset = typer.Typer(help="Show or change one preset.", no_args_is_help=True)

Name = Annotated[
    str,
    typer.Argument(
        metavar="NAME",
        help="The preset's name.",
        autocompletion=completing(lambda connection: connection.request("GET", PRESETS)["presets"]),
    ),
]
Events = Annotated[
    list[str] | None,
    typer.Option("--event", metavar="PATTERN", help="An exact name, or a prefix like task.run_*. Repeats."),
]
Targets = Annotated[
    list[str] | None,
    typer.Option(
        "--target", metavar="BRIDGE:ROUTE", help="Split at the first colon. Repeats, in the order of sending."
    ),
]
Filter = Annotated[
    str | None,
    typer.Option("--filter", metavar="FILTER", help="Like 'severity >= warning AND workspace = acme'."),
]


@presets.command("list")
def list_presets(context: typer.Context, output: Output = None) -> None:
    """List the presets, and whether each is on in the profile.

    Example: notifyhub --profile marketing notifications presets list
    """
    connection: Connection = context.obj
    answer = connection.request("GET", connection.in_profile(PRESETS))
    table = [_for_people(row) for row in answer["presets"]]
    columns = ("name", "enabled", "events", "filter", "targets", "origin")
    show_list(answer, output, answer["presets"], table, columns, "There are no presets.")


@preset.command("show")
def show_preset(context: typer.Context, name: Name, output: Output = None) -> None:
    """Show a preset.

    Example: notifyhub notifications preset show task_terminal -o json
    """
    connection: Connection = context.obj
    _show(connection.request("GET", connection.in_profile(_path(name))), output)


@preset.command()
def create(
    context: typer.Context,
    name: Annotated[str, typer.Argument(metavar="NAME", help="A name that no other preset has.")],
    events: Events = None,
    targets: Targets = None,
    condition: Filter = None,
    output: Output = None,
) -> None:
    """Make a preset. It starts out on in every profile.

    Example: notifyhub notifications preset create failures --event 'task.run_*' --target chat:channel:ops
    """
    connection: Connection = context.obj
    fields = {"name": name, **_given(events, targets, condition)}
    _show(connection.request("POST", connection.in_profile(PRESETS), fields), output)


@preset.command()
def update(
    context: typer.Context,
    name: Name,
    events: Events = None,
    targets: Targets = None,
    condition: Filter = None,
    clear_targets: Annotated[bool, typer.Option("--clear-targets", help="Remove all targets.")] = False,
    clear_filter: Annotated[bool, typer.Option("--clear-filter", help="Remove the filter.")] = False,
    new_name: Annotated[str | None, typer.Option("--name", metavar="NAME", help="Rename it.")] = None,
    output: Output = None,
) -> None:
    """Change only what is given. --event and --target each replace their whole list.

    Example: notifyhub notifications preset update failures --clear-filter
    """
    if (clear_targets and targets) or (clear_filter and condition):
        raise typer.BadParameter("Either set a field or clear it, not both.")
    fields = _given(events, [] if clear_targets else targets or None, "" if clear_filter else condition)
    if new_name is not None:
        fields["name"] = new_name
    if not fields:
        raise typer.BadParameter("Say what to change, such as --event, --target or --filter.")
    connection: Connection = context.obj
    _show(connection.request("PATCH", connection.in_profile(_path(name)), fields), output)


@preset.command()
def enable(context: typer.Context, name: Name, output: Output = None) -> None:
    """Turn a preset on in one profile.

    Example: notifyhub --profile marketing notifications preset enable failures
    """
    _switch(context.obj, name, output, enabled=True)


@preset.command()
def disable(context: typer.Context, name: Name, output: Output = None) -> None:
    """Turn a preset off in one profile. The others keep their own switch.

    Example: notifyhub --profile marketing notifications preset disable failures
    """
    _switch(context.obj, name, output, enabled=False)


@preset.command()
def delete(context: typer.Context, name: Name, output: Output = None) -> None:
    """Delete a preset, for every profile. A built-in one can only be disabled.

    Example: notifyhub notifications preset delete failures
    """
    connection: Connection = context.obj
    connection.check_profile()
    connection.request("DELETE", _path(name))
    confirm({"deleted": name}, output, f"Deleted the preset {name}.")


def _path(name: str) -> str:
    return f"{PRESETS}/{segment(name)}"


def _given(events: list[str] | None, targets: list[str] | None, condition: str | None) -> dict[str, Any]:
    parsed = None if targets is None else [_target(text) for text in targets]
    fields = {"events": events, "targets": parsed, "filter": condition}
    return {field: value for field, value in fields.items() if value is not None}


def _target(text: str) -> dict[str, str]:
    bridge, _, route = text.partition(":")
    return {"bridge_id": bridge, "canonical_route": route}


def _switch(connection: Connection, name: str, output: Format | None, *, enabled: bool) -> None:
    switch = {"profile": connection.profile or "default", "enabled": enabled}
    _show(connection.request("PUT", f"{_path(name)}/enablement", switch), output)


def _show(answer: dict[str, Any], output: Format | None) -> None:
    if output:
        show(answer, output)
    else:
        show_record(_for_people(answer["preset"]))


def _for_people(row: Row) -> Row:
    return {
        **{field: row[field] for field in ("name", "profile", "enabled", "events", "filter")},
        "targets": [f"{target['bridge_id']}:{target['canonical_route']}" for target in row["targets"]],
        "origin": _origin(row),
    }


def _origin(row: Row) -> str:
    if row["default_update_available"]:
        return "built in, edited; default changed"
    if row["built_in"]:
        return "built in, edited" if row["user_modified"] else "built in"
    return "custom"
