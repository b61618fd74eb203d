"""An event's fields as options, for the commands that take one."""

import json
from typing import Annotated, Any

import typer


def text_option(help_text: str, *names: str) -> Any:
    return typer.Option(*names, help=help_text, show_default=False)


Name = Annotated[str | None, typer.Argument(help="The event's name, like trip.delayed.")]
Workspace = Annotated[str | None, text_option("Its slug. The default is your only one.")]
Title = Annotated[str | None, text_option("One line.")]
Body = Annotated[str | None, text_option("The longer text.")]
Subject = Annotated[str | None, text_option("What it is about, like trip/42.")]
Level = Annotated[str | None, text_option("info, attention or urgent.")]
Link = Annotated[str | None, text_option("Where to read more.")]
Data = Annotated[str | None, text_option("A JSON object.")]
To = Annotated[str | None, text_option("A username or email address, for a personal event.")]
Source = Annotated[str | None, text_option("The application that it comes from.")]
SenderId = Annotated[str | None, text_option("Your own id. The same again is a duplicate.", "--id")]

_AS_TYPED = ("name", "title", "body", "subject", "level", "link", "to", "source")


def event_fields(context: typer.Context) -> dict[str, Any]:
    """The fields that the command was given, as the API names them."""
    given = context.params
    fields = {name: given[name] for name in _AS_TYPED}
    fields |= {"data": _parse_data(given["data"]), "id": given["sender_id"], "profile": context.obj.profile}
    return {key: value for key, value in fields.items() if value is not None}


def _parse_data(text: str | None) -> Any:
    try:
        return None if text is None else json.loads(text)
    except (ValueError, RecursionError) as error:
        example = """'{"van": 7}'"""
        raise typer.BadParameter(
            f"Not JSON ({error}). Write it like {example}.", param_hint="--data"
        ) from None
