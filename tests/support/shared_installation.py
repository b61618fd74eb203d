"""One running installation for each test process, and a quick way into an installation's database."""

import copy
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from django.db import connection, connections
from django.test import override_settings

from apps.workspaces.bootstrap import bootstrap
from apps.workspaces.models import Person
from tests.support.installation import Installation


@pytest.fixture(scope="session")
def call_inside(django_db_blocker):
    """`call_inside(hub, function)` calls it with the installation's database, secret key and address.

    A command such as `notifyhub key create` does the same, but needs two seconds to load Django.
    """

    def call(hub, function):
        secret_key = (hub.home / "secret_key").read_text().strip()
        with (
            override_settings(SECRET_KEY=secret_key, NOTIFYHUB_URL=hub.url),
            django_db_blocker.unblock(),
            # Each thread has its own connections, so the test's own is left alone.
            ThreadPoolExecutor(1) as thread,
        ):
            return thread.submit(_call_connected, hub, function).result()

    return call


def _call_connected(hub, function):
    with closing(connection.copy()) as theirs:
        theirs.settings_dict["NAME"] = hub.database or hub.home / "notifyhub.sqlite3"
        connections["default"] = theirs
        return function()


@pytest.fixture(scope="session")
def shared_installation():
    with Installation() as running:
        yield running


@pytest.fixture
def hub(shared_installation, call_inside):
    """An installation that other tests use too, with a workspace and an owner for this test alone."""
    own = copy.copy(shared_installation)
    own.workspace = f"w{uuid.uuid4().hex[:8]}"
    own.email = f"{own.workspace}@example.com"

    def add_owner():
        key = bootstrap(own.email, own.workspace).key
        # Hashing a password is slow on purpose, and the first owner has the same one.
        hashed = Person.objects.get(email=shared_installation.email).password
        Person.objects.filter(email=own.email).update(password=hashed)
        return key

    own.key = call_inside(own, add_owner)
    return own
