import pytest
from django.core.exceptions import ImproperlyConfigured

from notifyhub import environment
from notifyhub.home import note_served_address

READERS = {
    "NOTIFYHUB_URL": environment.public_url,
    "DATABASE_URL": environment.database,
    "REDIS_URL": environment.redis_url,
    "EMAIL_URL": environment.email,
    "EMAIL_FROM": lambda: environment.sender("hub@example.com"),
    "NOTIFYHUB_LOG_LEVEL": environment.log_level,
    "NOTIFYHUB_LOG_FORMAT": environment.log_format,
    "NETWORKS": lambda: environment.networks("NETWORKS"),
    "DAYS": lambda: environment.days("DAYS", 90),
}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("NOTIFYHUB_URL", "hub.example.org"),
        ("NOTIFYHUB_URL", "https://hub.example.org/hub"),
        ("NOTIFYHUB_URL", "https://hub.example.org:port"),
        ("DATABASE_URL", "mysql://ada:hunter2@db/hub"),
        ("DATABASE_URL", "postgres://ada:hunter2@db"),
        ("REDIS_URL", "redis://:hunter2@cache/first"),
        ("EMAIL_URL", "smtp://ada:hunter2@mail:x"),
        ("EMAIL_FROM", "nobody"),
        ("NOTIFYHUB_LOG_LEVEL", "loud"),
        ("NOTIFYHUB_LOG_FORMAT", "xml"),
        ("NETWORKS", "10.0.0.0/8,office"),
        ("DAYS", "-1"),
        ("DAYS", "90d"),
    ],
)
def test_a_bad_value_names_its_variable_and_is_not_repeated(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(ImproperlyConfigured, match=f"^{name} must be") as refusal:
        READERS[name]()
    assert value not in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "value", "read"),
    [
        ("NOTIFYHUB_URL", " HTTPS://Hub.Example.com:443/\r", "https://hub.example.com"),
        ("NOTIFYHUB_URL", "http://[::1]:8000", "http://[::1]:8000"),
        ("NETWORKS", "10.1.2.3/16, ::1,", ["10.1.0.0/16", "::1/128"]),
        ("DAYS", "", 90),
    ],
)
def test_values_are_read_as_people_type_them(monkeypatch, name, value, read):
    monkeypatch.setenv(name, value)
    assert READERS[name]() == read


def test_the_public_address_defaults_to_where_the_home_is_served(monkeypatch, tmp_path):
    monkeypatch.setenv("NOTIFYHUB_HOME", str(tmp_path))
    note_served_address("http://0.0.0.0:8123")
    assert (environment.public_url(), environment.allowed_hosts()) == ("http://localhost:8123", ["*"])
