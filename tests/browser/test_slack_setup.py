from playwright.sync_api import expect

from tests.support.browser import serious_faults
from tests.support.installation import eventually


def open_from_navigation(page, name):
    page.get_by_role("navigation", name="Main").get_by_role("link", name=name, exact=True).click()


def reload_until(page, text):
    eventually(lambda: page.reload() and page.get_by_text(text, exact=True).count(), seconds=20)


def test_an_admin_sets_up_slack_sees_a_failure_and_replays_it(hub, page, receiver):
    page.goto(f"/settings/{hub.workspace}/channels")
    page.get_by_role("link", name="Add a channel").click()
    page.get_by_label("Name", exact=True).fill("ops")
    page.get_by_label("URL").fill(receiver.url)
    page.get_by_role("button", name="Add a channel").click()
    page.get_by_role("button", name="Test").click()
    expect(page.get_by_text("The test reached ops")).to_be_visible()

    open_from_navigation(page, "Matrix")
    page.get_by_label("other to ops").check()
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Saved the matrix")).to_be_visible()
    assert serious_faults(page) == []

    receiver.answer(400, "invalid_payload")
    assert hub.api("POST", "events", {"name": "van.late", "title": "Van 7 is late"}).status_code < 300
    page.get_by_role("link", name="ops", exact=True).click()
    page.wait_for_url("**/channels/*")
    channel_page = page.url
    reload_until(page, "Failing")
    expect(page.get_by_text("400 invalid_payload")).to_be_visible()

    page.get_by_role("link", name="See what failed").click()
    page.get_by_role("button", name="Replay", exact=True).click()
    assert b"Van 7 is late" in receiver.wait_for(3)[2].body
    page.goto(channel_page)
    reload_until(page, "Working")
