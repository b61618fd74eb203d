"""A receiver goes down. The admin follows the notice and mends the URL, and it all arrives."""

from datetime import timedelta

import pytest
from playwright.sync_api import expect

from tests.support.browser import serious_faults, sign_in
from tests.support.installation import eventually
from tests.support.remote import add_webhook, listed, publish
from tests.upgrade.stage import ClockedInstallation


@pytest.fixture
def hub(mailbox, receiver):
    """Its clock stands still, so no retry comes by itself."""
    clocked = ClockedInstallation(mailbox)
    clocked.env["NOTIFYHUB_URL"] = clocked.url
    clocked.add_tables()
    with clocked:
        add_webhook(clocked, receiver.url, "other", "ops")
        yield clocked


def publish_vans(hub, numbers):
    publish(hub, [{"name": "van.late", "id": f"van-{number}"} for number in numbers])
    hub.settle()


def follow_notice(hub, new_context, title):
    eventually(lambda: any(item["title"] == title for item in listed(hub, "inbox")))
    page = new_context(hub).new_page()
    sign_in(page, hub.email, hub.password)
    [item] = (one for one in listed(hub, "inbox") if one["title"] == title)
    expect(page.get_by_text(title).first).to_be_visible()
    page.goto(f"/inbox/{item['id']}")
    with page.expect_popup() as opened:
        page.locator("a.button.primary[target=_blank]").click()
    expect(opened.value.get_by_role("heading", name="ops", exact=True)).to_be_visible()
    return opened.value


def save_url(page, url):
    page.get_by_label("URL", exact=True).fill(url)
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text("Saved ops")).to_be_visible()


def arrived(hub, receiver, count):
    receiver.wait_for(count, timeout=60)
    hub.settle()
    return sorted(request.json["id"] for request in receiver.requests)


def test_after_a_503_the_new_url_is_all_that_it_takes(hub, new_context, receiver, make_receiver):
    receiver.always(503, headers={"Retry-After": "3600"})
    publish_vans(hub, [0])
    hub.move_to(hub.now + timedelta(minutes=6))
    publish(hub, [{"name": "van.late", "id": f"van-{number}"} for number in (1, 2)])
    page, mended = follow_notice(hub, new_context, "The channel ops is failing"), make_receiver()

    save_url(page, mended.url)

    assert arrived(hub, mended, 3) == ["van-0", "van-1", "van-2"]


def test_after_a_410_it_takes_the_new_url_and_one_press(hub, new_context, receiver, make_receiver):
    receiver.always(410)
    publish_vans(hub, range(5))
    publish_vans(hub, range(5, 8))
    page, mended = follow_notice(hub, new_context, "The channel ops was turned off"), make_receiver()
    assert serious_faults(page) == []

    save_url(page, mended.url)
    page.get_by_role("button", name="Turn on and replay 8").dblclick()

    expect(page.get_by_text("Turned on ops")).to_be_visible()
    assert arrived(hub, mended, 8) == [f"van-{number}" for number in range(8)]
