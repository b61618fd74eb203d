import pytest
from django.contrib.auth.tokens import default_token_generator
from django.db import connection
from django.test import Client

from apps.delivery import devices
from apps.delivery.devices import name_from
from apps.delivery.models import Device
from apps.delivery.models.device import digest
from apps.workspaces import passwords
from apps.workspaces.bootstrap import bootstrap

PATH = "/api/workspaces/acme/push-subscriptions"
PASSWORD = "a long enough phrase"


@pytest.fixture
def subscription(make_device):
    return make_device().subscription


def sign_in(browser, person):
    passwords.store(person, PASSWORD)
    assert browser.post("/login", {"username": person.username, "password": PASSWORD}).status_code == 302


@pytest.fixture
def maras_browser(member, subscription):
    browser = Client()
    sign_in(browser, member)
    assert browser.post(PATH, subscription, "application/json").status_code == 201
    return browser


def test_a_device_is_its_persons_alone(as_member, as_admin, as_stranger, subscription):
    device = as_member.post(PATH, subscription).json()
    assert device.keys() == {"id", "name", "created_at"}
    assert as_member.post(PATH, subscription).json() == device
    assert (as_member.get(PATH).json()["results"], as_admin.get(PATH).json()["results"]) == ([device], [])
    assert as_stranger.post(PATH, subscription).status_code == 404
    path = f"{PATH}/{device['id']}"
    assert [one.delete(path).status_code for one in (as_stranger, as_admin, as_member)] == [404, 404, 204]


def test_an_endpoint_belongs_to_whoever_subscribed_last(workspace, admin, member, subscription):
    devices.subscribe(member, subscription)
    device = devices.subscribe(admin, subscription)
    assert devices.devices_by_person(workspace.pk) == {admin.pk: [device.pk]}


def test_the_installation_keeps_one_key_and_stores_no_secret_in_plain(as_member, member, subscription):
    assert as_member.get(f"{PATH}/key").json() == {"public_key": devices.public_key()}
    devices.subscribe(member, subscription, "the-session")
    with connection.cursor() as cursor:
        cursor.execute("SELECT * FROM delivery_device, delivery_pushkey")
        [row] = cursor.fetchall()
    for secret in (subscription["endpoint"], subscription["keys"]["auth"], "the-session", "PRIVATE KEY"):
        assert secret not in str(row)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("endpoint", "ftp://127.0.0.1/push"),
        ("endpoint", "http://me:secret@127.0.0.1/push"),
        ("endpoint", "http://127.0.0.1/\0"),
        ("endpoint", None),
        ("keys.p256dh", "B" + "A" * 86),
        ("keys.p256dh", "é"),
        ("keys.auth", "c2hvcnQ"),
    ],
)
def test_a_bad_subscription_is_refused_with_its_field(as_member, subscription, field, value):
    (subscription["keys"] if "." in field else subscription)[field.removeprefix("keys.")] = value
    response = as_member.post(PATH, subscription)
    assert (response.status_code, response.json()["errors"][0]["attr"]) == (400, field)


def test_a_person_has_a_bounded_number_of_devices(as_member, member, subscription):
    for number in range(devices.MAX_DEVICES):
        latest = subscription | {"endpoint": f"{subscription['endpoint']}/{number}"}
        devices.subscribe(member, latest)
    assert [as_member.post(PATH, one).status_code for one in (subscription, latest)] == [409, 201]


@pytest.mark.parametrize(
    ("user_agent", "name"),
    [
        ("Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 Chrome/130.0", "Chrome on Android"),
        ("Mozilla/5.0 (iPhone; CPU iPhone OS 17_0 like Mac OS X) AppleWebKit/605.1", "Safari on iPhone"),
        ("Mozilla/5.0 (Windows NT 10.0) AppleWebKit/537.36 Chrome/130.0 Edg/130.0", "Edge on Windows"),
        ("curl/8", "Unknown device"),
    ],
)
def test_a_device_is_named_after_its_browser(user_agent, name):
    assert name_from(user_agent) == name


def test_signing_out_drops_that_browsers_device_alone(member, maras_browser, make_device):
    other = make_device(member, session_key="elsewhere")
    maras_browser.post("/logout")
    assert list(Device.objects.all()) == [other.device]


@pytest.mark.parametrize("expired", [False, True])
def test_another_persons_sign_in_drops_the_device(admin, maras_browser, expired):
    if expired:
        del maras_browser.cookies["sessionid"]
    sign_in(maras_browser, admin)
    assert not Device.objects.exists()


def test_a_device_follows_its_person_into_their_next_sign_in(member, maras_browser):
    del maras_browser.cookies["sessionid"]
    sign_in(maras_browser, member)
    assert Device.objects.get().sign_in == digest(maras_browser.session.session_key)


def test_a_new_password_keeps_only_the_device_that_it_was_typed_on(member, maras_browser, make_device):
    make_device(member, session_key="elsewhere")
    member.must_change_password = True
    member.save()
    maras_browser.post("/account/new-password", {"current": PASSWORD, "password": f"{PASSWORD} 2"})
    assert Device.objects.get().sign_in == digest(maras_browser.session.session_key)


def test_a_reset_drops_every_device(member, make_device):
    make_device(member)
    passwords.reset_password(f"{member.pk}-{default_token_generator.make_token(member)}", PASSWORD)
    assert not Device.objects.exists()


def test_a_temporary_password_drops_every_device(operator, member, make_device):
    make_device(member)
    passwords.issue_temporary_password(operator, member)
    assert not Device.objects.exists()


def test_bootstrap_drops_every_device_only_when_it_replaces_the_password(admin, make_device):
    passwords.store(admin, PASSWORD)
    make_device(admin)
    bootstrap(admin.email, "acme", PASSWORD)
    assert Device.objects.exists()
    bootstrap(admin.email, "acme", "another long phrase")
    assert not Device.objects.exists()
