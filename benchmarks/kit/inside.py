"""Runs a function of this package in a separate process that has an installation's settings and database."""

import subprocess
import sys

from tests.support.installation import CHECKOUT, Installation


def call_inside(hub: Installation, function: str, *arguments: object) -> str:
    """Call a function such as `growth.sign_in`, and return its result as text."""
    module, name = function.split(".")
    script = f"from {__package__}.{module} import {name}; print({name}(*{arguments!r}))"
    command = [sys.executable, "manage.py", "shell", "--no-imports", "--command", script]
    return subprocess.check_output(command, env=hub.env, cwd=CHECKOUT, text=True).strip()
