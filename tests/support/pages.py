"""Pages without a browser."""

from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

SETTINGS = "/settings/acme"


def visitor(person):
    """A client that is signed in as `person`."""
    client = Client()
    client.force_login(person, "apps.workspaces.sign_in.PasswordBackend")
    return client


def queries_for(client, path):
    client.get(path)
    with CaptureQueriesContext(connection) as captured:
        assert client.get(path).status_code == 200
    return len(captured)
