"""`notifyhub oncall`: who is on call in each schedule, and who is next."""

import typer

from notifyhub.cli.events import Workspace
from notifyhub.cli.output import Output, show_list

_COLUMNS = ("schedule", "on_call", "until", "next", "from")


def oncall(context: typer.Context, workspace: Workspace = None, output: Output = None) -> None:
    """Show who is on call in each schedule, until when, and who is next.

    Example: notifyhub oncall --workspace acme
    """
    context.obj.check_profile()
    rows = context.obj.every_row(f"{context.obj.workspace_path(workspace)}/schedules")
    table = [
        {
            "schedule": row["name"],
            "on_call": row["on_call"] or "(nobody)",
            "until": row["on_call_until"],
            "next": row["next_on_call"],
            "from": row["next_starts_at"],
        }
        for row in rows
    ]
    show_list({"results": rows, "next": None}, output, rows, table, _COLUMNS, "There are no schedules.")
