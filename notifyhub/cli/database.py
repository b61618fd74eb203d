"""The commands that work directly on the database and need no server: bootstrap, key, secrets and demo."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from apps.base.errors import Invalid, Unavailable
from notifyhub.cli.output import Output, show
from notifyhub.home import home

key = typer.Typer(help="Make personal keys.", no_args_is_help=True)
secrets = typer.Typer(help="Look after the stored secrets.", no_args_is_help=True)


@contextmanager
def database() -> Iterator[None]:
    """Load Django and migrate. A wrong variable or an absent database becomes a plain message."""
    from django.core.exceptions import ImproperlyConfigured
    from django.db import OperationalError

    from notifyhub.server.startup import check_database, load_django, migrate

    try:
        load_django()
        check_database()
        migrate()
        yield
    except ImproperlyConfigured as error:
        raise Invalid(str(error)) from None
    except (OperationalError, OSError) as error:
        advice = f"Check DATABASE_URL or, without it, the folder {home()}."
        raise Unavailable(f"The database cannot be used. {advice}\n{error}") from None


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


def demo(output: Output = None) -> None:
    """Fill the workspace `demo` with a week at a delivery company, and say how to sign in.

    It sends nothing outside. Repeating it only gives the demo's owner a new password.
    """
    with database():
        from django.urls import reverse

        from apps.base.links import absolute
        from notifyhub.demo import SLUG, fill

        made = fill()
        url = absolute(reverse("login"))
    show({"workspace": SLUG, "url": url, "username": made.username, "password": made.password}, output)
    if output is None:
        typer.echo("Sign in at that address, with `notifyhub serve` running.", err=True)
