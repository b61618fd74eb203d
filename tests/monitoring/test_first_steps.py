import pytest

from apps.events.models import Event
from apps.intake.publishing import publish_in_process
from tests.support.pages import visitor
from tests.support.people import add_member

HOME, STEPS = "/?workspace=acme", "/first-steps/acme"


def is_offered(person):
    return "Send a test event" in visitor(person).get(HOME).text


def test_each_test_event_is_new_and_reaches_its_sender_alone(admin, member):
    for _ in range(2):
        assert "Sent." in visitor(admin).post(f"{STEPS}/test-event", headers={"HX-Request": "true"}).text
    events = Event.objects.filter(name="hello.test")
    assert list(events.values_list("to", "merged_into")) == [(admin.pk, None)] * 2
    assert ["has arrived" in visitor(one).get(HOME).text for one in (admin, member)] == [True, False]


def test_the_curl_line_comes_by_a_post_and_is_shown_once(admin, workspace):
    client = visitor(admin)
    assert ("Bearer nh_" in client.get(HOME).text, workspace.keys.count()) == (False, 0)
    assert "Bearer nh_" in client.post(f"{STEPS}/key", follow=True).text
    assert ("Bearer nh_" in client.get(HOME).text, workspace.keys.count()) == (False, 1)


def test_the_steps_go_once_all_are_done(admin, workspace):
    publish_in_process(workspace, {"name": "deploy.done", "source": "ci"})
    workspace.channels.create(name="ops", kind="slack")
    assert is_offered(admin)
    add_member(workspace, "noor")
    assert not is_offered(admin)


def test_an_admin_who_cannot_add_a_gateway_learns_whom_to_ask(admin):
    client, phones = visitor(admin), "/preferences?workspace=acme#phones"
    home = client.get(HOME).text
    assert ("Add a gateway" in home, phones in home) == (False, True)
    assert "Ask whoever runs notifyhub" in client.get(phones).text


def test_the_steps_are_for_admins_until_dismissed(admin, member):
    assert (is_offered(admin), is_offered(member)) == (True, False)
    visitor(admin).post(f"{STEPS}/dismiss")
    assert not is_offered(admin)


@pytest.mark.parametrize("step", ["test-event", "key", "dismiss"])
def test_a_step_takes_an_admin_and_a_post(admin, member, stranger, step):
    url = f"{STEPS}/{step}"
    assert [visitor(one).post(url).status_code for one in (admin, member, stranger)] == [302, 403, 404]
    assert visitor(admin).get(url).status_code == 405
