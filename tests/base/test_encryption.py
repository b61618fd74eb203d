import pytest
from django.db import connection

from apps.base.encryption import check_secrets, rotate_secrets
from apps.base.errors import Refusal
from apps.delivery.models import Channel

URL, HEADERS = "http://127.0.0.1/t0ken", {"X-Key": "k3y-value"}


@pytest.fixture
def hook(workspace, settings):
    settings.SECRET_KEY = "old"
    return Channel.objects.create(workspace=workspace, name="ops", kind="webhook", url=URL, headers=HEADERS)


def test_the_database_holds_no_secret_in_the_clear(hook):
    with connection.cursor() as cursor:
        cursor.execute("SELECT url, headers FROM delivery_channel WHERE id = %s", [hook.pk])
        url, headers = cursor.fetchone()
    assert url.startswith("gAAAA")
    assert "t0ken" not in url
    assert "k3y-value" not in headers
    hook.refresh_from_db()
    assert (hook.url, hook.headers, hook.secret) == (URL, HEADERS, "")


@pytest.mark.parametrize("job", [check_secrets, rotate_secrets])
def test_a_key_that_cannot_open_what_is_stored_is_refused_with_the_remedy(hook, settings, job):
    check_secrets()
    settings.SECRET_KEY = "new"
    with pytest.raises(Refusal, match="SECRET_KEY_FALLBACKS"):
        job()


def test_after_rotating_the_old_key_is_not_needed(hook, settings):
    settings.SECRET_KEY, settings.SECRET_KEY_FALLBACKS = "new", ["old"]
    assert rotate_secrets() == 2
    settings.SECRET_KEY_FALLBACKS = []
    hook.refresh_from_db()
    assert (hook.url, hook.headers) == (URL, HEADERS)


def test_channels_without_secrets_are_tied_to_no_key(workspace, settings):
    settings.SECRET_KEY = "new"
    assert [channel.headers for channel in workspace.channels.all()] == [{}] * 4
    assert rotate_secrets() == 0
