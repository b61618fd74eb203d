import re

import pytest

from apps.catalog.matrix import Switch, set_cells
from apps.delivery.channels import create_channel, update_channel
from tests.support.delivery import deliver, lines_on, post_many
from tests.support.pages import SETTINGS, visitor
from tests.support.people import API, add_member

CHANNELS = f"{API}/channels"
TELEGRAM = {"name": "chat", "kind": "Apprise", "url": "tgram://123456789:Zq81xT0kenV4lue/42"}


@pytest.fixture(autouse=True)
def operator_is_an_admin(operator, workspace):
    add_member(workspace, operator.username, role="admin")


@pytest.fixture
def channel(operator, workspace, receiver):
    url = f"json://127.0.0.1:{receiver.port}/t0ken"
    return create_channel(operator, workspace, name="ops", kind="apprise", url=url)


def test_only_operators_add_change_and_delete_them(as_operator, as_admin, as_member, as_stranger, channel):
    one = f"{CHANNELS}/{channel.pk}"
    for client, statuses in (
        (as_stranger, [404] * 3),
        (as_member, [403] * 3),
        (as_admin, [403] * 3),
        (as_operator, [201, 200, 204]),
    ):
        answers = [client.post(CHANNELS, TELEGRAM), client.patch(one, {"url": TELEGRAM["url"]})]
        assert [answer.status_code for answer in (*answers, client.delete(one))] == statuses
        assert not any("Zq81x" in answer.text for answer in answers)


def test_a_bad_url_is_refused_by_its_field(as_operator, channel):
    answer = as_operator.patch(f"{CHANNELS}/{channel.pk}", {"url": "syslog://"})
    assert (answer.status_code, answer.json()["errors"][0]["attr"]) == (400, "url")


def test_an_admin_may_test_one_and_send_events_to_it(admin, as_admin, workspace, channel, receiver):
    assert as_admin.post(f"{CHANNELS}/{channel.pk}/test").json()["ok"]
    set_cells(admin, workspace, [Switch("other", "ops", True)])
    post_many(workspace, 20)
    deliver()
    assert [line.outcome for line in lines_on(channel)] == ["delivered"] * 20
    assert len(receiver.requests) == 21


def test_the_form_is_offered_to_operators_only(admin, operator, workspace, channel):
    ada, olga, pages = visitor(admin), visitor(operator), f"{SETTINGS}/channels"
    assert "kind=apprise" not in ada.get(f"{pages}/new").text
    assert ada.get(f"{pages}/new?kind=apprise").status_code == 403
    assert 'name="url"' not in ada.get(f"{pages}/{channel.pk}").text
    assert "kind=apprise" in olga.get(f"{pages}/new").text
    olga.post(f"{pages}/new?kind=apprise", TELEGRAM | {"timeout_seconds": 10})
    assert workspace.channels.get(name="chat").url == TELEGRAM["url"]


@pytest.mark.parametrize(("enabled", "switch"), [(True, "disable"), (False, "enable")])
def test_an_admin_is_shown_no_button_but_test(admin, operator, channel, enabled, switch):
    update_channel(operator, channel, enabled=enabled)
    one = f"{SETTINGS}/channels/{channel.pk}"
    for person, offered in ((admin, {"test"}), (operator, {"test", switch, "delete"})):
        pages = "".join(visitor(person).get(path).text for path in (one, f"{SETTINGS}/channels"))
        assert set(re.findall(rf'action="{one}/(\w+)"', pages)) == offered
