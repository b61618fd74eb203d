"""Names the members who get email and push, and makes their keys.

The API does not let anyone make a key for another person. So `python -m faults.members` makes them directly
in the installation's database, and prints them as JSON.
"""

import json

from notifyhub.server.startup import load_django

TEAM = "mechanics"
DISPATCHER = "dispatcher"
# How many devices each has. Twenty is the most that one person may have.
DEVICES = {DISPATCHER: 2, **{f"mechanic-{number}": 20 for number in range(5)}}
MECHANICS = [username for username in DEVICES if username != DISPATCHER]


def address_of(username: str) -> str:
    return f"{username}@example.com"


def devices_of(username: str) -> list[str]:
    return [f"{username}/device-{number}" for number in range(DEVICES[username])]


def inbox_of(username: str) -> str:
    return f"inbox of {username}"


def _make_keys() -> dict[str, str]:
    load_django()
    from apps.workspaces.access import System
    from apps.workspaces.keys import create_personal_key
    from apps.workspaces.models import Person

    people = Person.objects.filter(username__in=DEVICES)
    return {one.username: create_personal_key(System.COMMAND_LINE, one, "faults")[1] for one in people}


if __name__ == "__main__":
    print(json.dumps(_make_keys()))
