"""Shell completion of the names that only the server knows."""

from collections.abc import Callable, Iterable

import typer

from notifyhub.cli.client import Connection
from notifyhub.cli.errors import CommandError
from notifyhub.cli.output import Row

_PATIENCE_SECONDS = 2


def completing(rows: Callable[[Connection], Iterable[Row]]) -> Callable[..., list[str]]:
    """A completer that offers the names of `rows`, or nothing if the server does not give them."""

    def complete(context: typer.Context, incomplete: str) -> list[str]:
        # No callback runs during completion, so there is no connection yet.
        options = context.find_root().params
        try:
            connection = Connection(
                options.get("server"), options.get("key"), None, options.get("socket"), _PATIENCE_SECONDS
            )
            return [row["name"] for row in rows(connection) if row["name"].startswith(incomplete)]
        except CommandError:
            return []

    return complete
