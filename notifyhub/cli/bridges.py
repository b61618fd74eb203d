"""`notifyhub bridge …`. A bridge is a team channel in the workspace Global."""

import shlex
from importlib.resources import files
from pkgutil import iter_modules
from typing import Annotated, Any

import typer

from notifyhub.cli.client import CommandError, Connection, completing
from notifyhub.cli.cursors import confirm_replay
from notifyhub.cli.output import Format, Output, Row, printable, show, show_list, show_record

bridge = typer.Typer(help="Manage the channels that presets send to.", no_args_is_help=True)

_PATH = "/api/workspaces/global/channels"
_PERSONAL_KINDS = ("in-app", "email", "push", "phone")
# Each kind is a module named after it. They are only listed, because importing one would load Django.
_KINDS = [module.name.replace("_", "-") for module in iter_modules([str(files("apps.delivery") / "senders")])]
# These are listed in the order of the pages. Any other kind follows them by name, and needs no entry here.
_LISTED_FIRST = ["webhook", "slack", "email-list", "apprise"]
_TEAM_KINDS = _LISTED_FIRST + [kind for kind in _KINDS if kind not in (*_PERSONAL_KINDS, *_LISTED_FIRST)]


def _bridges(connection: Connection) -> list[dict[str, Any]]:
    return [channel for channel in connection.every_row(_PATH) if channel["kind"] not in _PERSONAL_KINDS]


def _kinds(incomplete: str) -> list[str]:
    return [kind for kind in _TEAM_KINDS if kind.startswith(incomplete)]


Url = Annotated[
    str | None, typer.Option("--url", metavar="URL", help="Where to send. It is never shown again.")
]
Addresses = Annotated[
    list[str] | None, typer.Option("--address", metavar="EMAIL", help="For an email-list. Repeats.")
]
Suppress = Annotated[
    bool | None,
    typer.Option(
        "--notification-suppress/--no-notification-suppress", help="Skip its sends, also those that wait."
    ),
]
Enabled = Annotated[bool | None, typer.Option("--enabled/--disabled", help="Turn it on or off.")]
Timeout = Annotated[float | None, typer.Option(metavar="N", help="How long one send may take.")]


@bridge.command("list")
def list_bridges(context: typer.Context, output: Output = None) -> None:
    """List the bridges.

    Example: notifyhub bridge list -o jsonl
    """
    context.obj.check_profile()
    rows = _bridges(context.obj)
    table = [_for_people(row) for row in rows]
    columns = ("name", "kind", "enabled", "suppressed", "addresses", "note")
    empty = "There are no bridges. Make one with `notifyhub bridge create`."
    show_list({"results": rows, "next": None}, output, rows, table, columns, empty)


@bridge.command()
def create(
    context: typer.Context,
    name: Annotated[str, typer.Argument(metavar="NAME", help="What targets call it.")],
    kind: Annotated[
        str, typer.Option("--kind", metavar="KIND", help=f"{', '.join(_TEAM_KINDS)}.", autocompletion=_kinds)
    ] = "webhook",
    url: Url = None,
    addresses: Addresses = None,
    suppress: Suppress = None,
    enabled: Enabled = None,
    timeout_seconds: Timeout = None,
    output: Output = None,
) -> None:
    """Make a bridge. A webhook's signing secret is shown this once.

    Example: notifyhub bridge create chat --kind webhook --url https://chat.example.com/hook

    Example: notifyhub bridge create mail --kind email-list --address ops@example.com
    """
    connection: Connection = context.obj
    connection.check_profile()
    fields = _given(name=name, kind=kind, url=url, addresses=addresses, enabled=enabled)
    fields |= _given(notification_suppress=suppress, timeout_seconds=timeout_seconds)
    answer = connection.request("POST", _PATH, fields)
    _show(answer, output)
    if "secret" in answer and not output:
        typer.echo("Keep the secret now: it is not shown again.", err=True)


@bridge.command()
def update(
    context: typer.Context,
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="The bridge's name.", autocompletion=completing(_bridges))
    ],
    kind: Annotated[
        str | None, typer.Option("--kind", metavar="KIND", help="The one it has: a kind never changes.")
    ] = None,
    url: Url = None,
    addresses: Addresses = None,
    suppress: Suppress = None,
    enabled: Enabled = None,
    timeout_seconds: Timeout = None,
    new_name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="Rename it, also in the presets' targets.")
    ] = None,
    output: Output = None,
) -> None:
    """Change only what is given. --address replaces the whole list.

    Example: notifyhub bridge update chat --notification-suppress
    """
    fields = _given(name=new_name, kind=kind, url=url, addresses=addresses, enabled=enabled)
    fields |= _given(notification_suppress=suppress, timeout_seconds=timeout_seconds)
    if not fields:
        raise typer.BadParameter("Say what to change, such as --url or --notification-suppress.")
    connection: Connection = context.obj
    connection.check_profile()
    path = f"{_PATH}/{_id_of(connection, name)}"
    answer = connection.request("PATCH", path, fields)
    _show(answer, output)
    if not output and (count := connection.request("GET", f"{path}/replay")["replayable"]):
        command = shlex.join(["notifyhub", "bridge", "replay", answer["name"]])
        typer.echo(printable(f"Not arrived yet: {count:,}. To send that now, run: {command}"), err=True)


@bridge.command()
def replay(
    context: typer.Context,
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="The bridge's name.", autocompletion=completing(_bridges))
    ],
    output: Output = None,
) -> None:
    """Send what failed, waits for a retry, or was skipped while the bridge was off.

    Example: notifyhub bridge replay chat
    """
    connection: Connection = context.obj
    connection.check_profile()
    confirm_replay(
        connection.request("POST", f"{_PATH}/{_id_of(connection, name)}/replay", {}), output, "line"
    )


def _given(**fields: Any) -> dict[str, Any]:
    return {field: value for field, value in fields.items() if value is not None}


def _id_of(connection: Connection, name: str) -> str:
    for row in _bridges(connection):
        if row["name"] == name:
            return row["id"]
    raise CommandError(f"There is no bridge named {name!r}. `notifyhub bridge list` has the names.")


def _show(answer: dict[str, Any], output: Format | None) -> None:
    if output:
        show(answer, output)
    else:
        show_record({field: value for field, value in _for_people(answer).items() if value not in ("", [])})


def _for_people(row: Row) -> Row:
    return {
        **{field: row[field] for field in ("name", "kind", "enabled")},
        "suppressed": row["notification_suppress"],
        "addresses": row["addresses"],
        "note": row["off_because"],
        "secret": row.get("secret", ""),
    }
