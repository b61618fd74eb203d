"""A made-up kind is one file among the senders, and works everywhere with no other change."""

import sys

import pytest

from apps.delivery import senders
from apps.delivery.kinds import all_kinds
from apps.delivery.models import Channel, Outcome
from tests.support.delivery import deliver, lines_on, post_many
from tests.support.events import route
from tests.support.pages import SETTINGS, visitor
from tests.support.people import API

BEEPER = '''
"""Posts the title to a beeper."""

from apps.base.documents import as_bytes
from apps.base.errors import Invalid
from apps.delivery.kinds import Kind, Setting
from apps.delivery.transport.http import post_json


async def send(channel, message, outbound):
    return await post_json(outbound, channel.url, as_bytes({"beep": message.headline}), {})


def _check_url(url):
    if not url.endswith("/beep"):
        raise Invalid("The URL of a beeper ends in /beep.", attr="url")


KIND = Kind(
    name="beeper",
    label="Beeper",
    send=send,
    settings={"url": Setting(label="Beeper URL", help="It is printed on the back.", check=_check_url)},
    default_timeout_seconds=3,
    default_rate_per_second=50,
    most_singly=2,
)
'''


@pytest.fixture(autouse=True)
def beeper_among_the_senders(tmp_path, monkeypatch, settings):
    settings.NOTIFYHUB_ALLOW_NETWORKS = ["127.0.0.0/8"]
    (tmp_path / "beeper.py").write_text(BEEPER)
    monkeypatch.setattr(senders, "__path__", [*senders.__path__, str(tmp_path)])
    all_kinds.cache_clear()
    yield
    all_kinds.cache_clear()
    sys.modules.pop(f"{senders.__name__}.beeper", None)


@pytest.fixture
def url(receiver):
    return f"http://127.0.0.1:{receiver.port}/beep"


@pytest.fixture
def create(as_admin):
    def create(**fields):
        return as_admin.post(f"{API}/channels", {"name": "ops", "kind": "beeper", **fields}, format="json")

    return create


def beeps(receiver):
    return [request.json["beep"] for request in receiver.requests]


def test_the_api_makes_shows_and_tests_a_channel_of_it(as_admin, create, url, receiver):
    path = f"{API}/channels/{create(url=url).json()['id']}"
    shown = as_admin.get(path).json()
    assert (shown["kind"], shown["timeout_seconds"], shown["rate_per_second"]) == ("beeper", 3, 50)
    assert as_admin.post(f"{path}/test").json()["ok"]
    assert beeps(receiver) == ["A test from notifyhub"]


@pytest.mark.parametrize(
    ("fields", "attr", "detail"),
    [
        ({"url": ""}, "url", "needs url"),
        ({"url": "beep"}, "url", "starts with https://"),
        ({"url": "http://127.0.0.1/ring"}, "url", "ends in /beep"),
        ({"addresses": ["ops@example.com"]}, "addresses", "has no addresses"),
        ({"kind": "pigeon"}, "kind", "beeper"),
    ],
)
def test_the_api_refuses_what_it_cannot_use(create, url, fields, attr, detail):
    [error] = create(**{"url": url} | fields).json()["errors"]
    assert error["attr"] == attr
    assert detail in error["detail"]


@pytest.mark.parametrize("page", [f"{SETTINGS}/channels", "/settings/global/bridges"])
def test_the_pages_offer_validate_make_and_test_a_channel_of_it(page, admin, operator, url, receiver):
    client, new = visitor(operator if "bridges" in page else admin), f"{page}/new?kind=beeper"
    assert 'href="?kind=beeper"' in client.get(f"{page}/new").text
    blank = client.get(new)
    assert "Beeper URL" in blank.text
    assert "It is printed on the back." in blank.text
    assert blank.context["form"]["timeout_seconds"].value() == 3

    refused = client.post(new, {"name": "ops", "timeout_seconds": 3, "url": f"{url}s"})
    assert refused.context["form"].errors == {"url": ["The URL of a beeper ends in /beep."]}

    client.post(new, {"name": "ops", "timeout_seconds": 3, "url": url})
    path = f"{page}/{Channel.objects.get(kind='beeper').pk}"
    assert "Beeper" in client.get(page).text
    assert "<p>Beeper " in client.get(path).text
    assert "The test reached ops" in client.post(f"{path}/test", follow=True).text
    assert beeps(receiver) == ["A test from notifyhub"]


def test_events_are_delivered_on_it_within_its_limits(workspace, create, url, receiver):
    create(url=url)
    route(workspace, "other", "ops")
    post_many(workspace, 1)
    deliver()
    assert beeps(receiver) == ["Van 0"]

    # More lines than its `most_singly` go as one summary.
    post_many(workspace, 5)
    deliver()
    assert len(beeps(receiver)) == 2
    assert {line.outcome for line in lines_on("ops")} == {Outcome.DELIVERED}


def test_a_channel_whose_kind_was_removed_can_be_seen_and_deleted(as_admin, admin, workspace):
    channel = Channel.objects.create(workspace=workspace, name="old", kind="pigeon")
    assert "pigeon" in visitor(admin).get(f"{SETTINGS}/channels/{channel.pk}").text
    assert as_admin.delete(f"{API}/channels/{channel.pk}").status_code == 204
