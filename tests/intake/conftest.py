import json

import pytest

from tests.support.people import API


@pytest.fixture
def post(as_admin):
    """Post JSON, or bytes as they are, as the workspace's owner."""

    def post(body, path="events", content_type="application/json", headers=None, **extra):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        return as_admin.generic("POST", f"{API}/{path}", content, content_type, headers=headers, **extra)

    return post


@pytest.fixture
def stored(as_admin):
    """The workspace's events as the API lists them, oldest first."""
    return lambda **filters: as_admin.get(f"{API}/events", filters).json()["results"][::-1]
