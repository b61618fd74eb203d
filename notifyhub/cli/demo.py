import typer

from notifyhub.cli.database import database
from notifyhub.cli.output import Output, show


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
