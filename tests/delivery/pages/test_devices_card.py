import json

import pytest
from django.contrib.staticfiles import finders
from django.test import Client

from apps.delivery.models import Device
from tests.support.pages import visitor
from tests.support.subscriptions import subscription_to

ADD = "/preferences/devices"


def test_a_device_is_listed_and_removed_for_its_person_alone(member, admin, stranger):
    mara, subscription = visitor(member), json.dumps(subscription_to("https://push.invalid/secret"))
    mara.post(ADD, {"subscription": subscription}, headers={"User-Agent": "Android Firefox"})
    remove = f"{ADD}/{Device.objects.get().pk}/remove"
    for other in (visitor(admin), visitor(stranger), Client()):
        assert "Firefox on Android" not in other.get("/preferences").text
        other.post(remove)
    text = mara.get("/preferences").text
    assert "Firefox on Android" in text
    assert "push.invalid" not in text
    mara.post(remove)
    assert not Device.objects.exists()


@pytest.mark.parametrize("text", ["", "7", "{}", "[" * 5000], ids=["empty", "number", "object", "deep"])
def test_what_is_no_subscription_is_refused(member, text):
    assert visitor(member).post(ADD, {"subscription": text}).status_code == 400


def test_the_manifest_is_linked_and_its_icons_exist(client, member):
    assert 'href="/manifest.webmanifest"' in visitor(member).get("/").text
    icons = json.loads(client.get("/manifest.webmanifest").text)["icons"]
    assert {icon["sizes"] for icon in icons} == {"192x192", "512x512"}
    assert all(finders.find(icon["src"].removeprefix("/static/")) for icon in icons)
