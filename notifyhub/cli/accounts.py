"""The commands for whoever holds the database: the first account, keys and secrets."""

from typing import Annotated

import typer

from notifyhub.cli.database import database
from notifyhub.cli.output import Output, show

key = typer.Typer(help="Make personal keys.", no_args_is_help=True)
secrets = typer.Typer(help="Look after the stored secrets.", no_args_is_help=True)


def bootstrap(
    email: Annotated[str, typer.Option(help="The owner's address, which is also their username.")],
    workspace: Annotated[str, typer.Option(metavar="SLUG", help="The workspace, made if it is new.")],
    password: Annotated[str | None, typer.Option(help="For signing in. The key works without one.")] = None,
    output: Output = None,
) -> None:
    """Make an owner of a workspace and of Global, and print a key. Safe to repeat.

    Example: notifyhub bootstrap --email ada@example.com --workspace acme
    """
    with database():
        from apps.workspaces import bootstrap as service

        made = service.bootstrap(email, workspace, password)
    show({"workspace": made.workspace, "username": made.username, "key": made.key}, output)


@key.command()
def create(
    user: Annotated[str, typer.Option(metavar="NAME_OR_EMAIL", help="Whom the key acts as.")],
    name: Annotated[str, typer.Option(help="What the list of keys calls it.")] = "command line",
    output: Output = None,
) -> None:
    """Make a personal key for anyone. It is shown this once.

    Example: notifyhub key create --user ada@example.com
    """
    with database():
        from apps.workspaces.access import System
        from apps.workspaces.keys import create_personal_key
        from apps.workspaces.people import find_person

        _, token = create_personal_key(System.COMMAND_LINE, find_person(user), name)
    show({"key": token}, output)


@secrets.command()
def rotate(output: Output = None) -> None:
    """Encrypt all that is stored again, with the current SECRET_KEY.

    Example: SECRET_KEY=new SECRET_KEY_FALLBACKS=old notifyhub secrets rotate
    """
    with database():
        from apps.base.encryption import rotate_secrets

        show({"rotated": rotate_secrets()}, output)
