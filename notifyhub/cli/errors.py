from typing import Any


class CommandError(Exception):
    """The command cannot go on. The entry point prints the message and exits with status 1."""


class Refused(CommandError):
    """The server answered with its list of errors."""

    def __init__(self, status: int, answer: dict[str, Any]) -> None:
        super().__init__(describe(answer["errors"]))
        self.status, self.answer = status, answer


def describe(errors: list[dict[str, Any]]) -> str:
    return " ".join(f"{one['attr']}: {one['detail']}" if one.get("attr") else one["detail"] for one in errors)
