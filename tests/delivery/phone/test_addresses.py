"""A person's address is the one target of a gateway's URL, and nothing else."""

import pytest

from apps.base.errors import Invalid
from apps.delivery.senders.apprise.services import service_at
from apps.delivery.senders.apprise.targets import check_template, clean_address, filled, takes_numbers

NTFY = "ntfys://ntfy.example.com/{address}"
TELEGRAM = "tgram://123456789:abcdefg_hijklmnop/{address}"
PUSHOVER = f"pover://{{address}}@{'t' * 30}"
PUSHOVER_DEVICES = f"pover://{'u' * 30}@{'t' * 30}/{{address}}"
TWILIO = f"twilio://AC{'a' * 32}:{'b' * 32}@15550001111/{{address}}"
SIGNAL = "signal://signal.example.com/15550001111/{address}"
IN_HOSTS_PLACE = "d7sms://token@{address}"
WEBHOOK = "json://sms.example.com/send/{address}"
FORM = "form://sms.example.com/send?:to={address}"
GATEWAYS = [NTFY, TELEGRAM, PUSHOVER, PUSHOVER_DEVICES, TWILIO, SIGNAL, IN_HOSTS_PLACE, WEBHOOK, FORM]


@pytest.mark.parametrize(
    "url",
    [
        "ntfys://ntfy.example.com/topic",
        "{address}://ntfy.example.com/topic",
        "ntfy://robot:secret@{address}",
        "ntfy://{address}/topic",
        "ntfy://{address}.example.com/{address}",
        "ntfy://example.com:{address}/topic",
        "ntfy://{address}:secret@example.com/topic",
        "ntfy://robot:{address}@example.com/{address}",
        "ntfy://example.com/topic?token={address}",
        "ntfy://example.com/{address}?email={address}",
        "ntfy://example.com/{address}/everyone",
        "ntfy://example.com/{address}?to=everyone",
        "json://{address}/send",
        "json://example.com/send?+Authorization={address}",
        "json://example.com/send?method={address}",
        "json://example.com/send?phone={address}",
        "json://example.com/{address}?verify={address}",
        "json://example.com/{address}?{address}=no",
        "d7sms://{address}@12025550100",
        "gotify://example.com/{address}",
        "tgram://123456789:{address}/42",
        "signal://signal.example.com/{address}",
        "syslog://{address}",
    ],
)
def test_the_placeholder_must_stand_for_the_only_target(url):
    with pytest.raises(Invalid) as refusal:
        check_template(url)
    assert refusal.value.problem.attr == "url"


@pytest.mark.parametrize("url", GATEWAYS)
def test_an_address_cannot_hold_a_second_target_or_any_other_part_of_a_url(url):
    spoilt = [
        f"12025550143{mark}12025550178" for mark in ("/", "@", "?", ",", "#", "%2C", ";", ":", "&", "\n", " ")
    ]
    for address in (*spoilt, "", "..", "ALL_DEVICES", "{address}", "zoë", "\0", "\ud800", "a" * 129):
        with pytest.raises(Invalid) as refusal:
            clean_address(url, address)
        assert refusal.value.problem.attr == "address"


@pytest.mark.parametrize(
    ("url", "address"),
    [(TELEGRAM, "4.2"), (NTFY, "a.b"), (NTFY, "+12025550143"), (TWILIO, "mara"), (TWILIO, "0151 2345678")],
)
def test_an_address_is_refused_where_the_service_would_drop_it_and_might_send_elsewhere(url, address):
    with pytest.raises(Invalid):
        clean_address(url, address)


@pytest.mark.parametrize("typed", ["+49 151 234-5678", " 0049 (0)151 2345678\n", "49.151.2345678"])
def test_a_phone_number_is_read_as_people_write_it(typed):
    assert service_at(filled(SIGNAL, clean_address(SIGNAL, typed))).targets == ["+491512345678"]


def test_a_pushover_users_key_is_their_address():
    service = service_at(filled(PUSHOVER, clean_address(PUSHOVER, "K" * 30)))
    assert (service.user_key, service.token) == ("K" * 30, "t" * 30)


def test_a_telegram_group_has_a_negative_number():
    assert service_at(filled(TELEGRAM, clean_address(TELEGRAM, "-1001234"))).targets == [(-1001234, None)]


def test_only_some_services_take_phone_numbers():
    assert [url for url in GATEWAYS if takes_numbers(url)] == [TWILIO, SIGNAL, IN_HOSTS_PLACE, WEBHOOK, FORM]
