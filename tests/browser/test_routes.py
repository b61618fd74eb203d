from playwright.sync_api import expect

from tests.support.browser import serious_faults


def test_an_admin_writes_a_route_and_sees_what_it_would_send(hub, page, receiver):
    channel = {"name": "deals", "kind": "webhook", "url": receiver.url}
    assert hub.api("POST", "channels", channel).status_code < 300
    assert hub.api("POST", "events", {"name": "routed.won", "title": "Big deal"}).status_code < 300
    page.goto(f"/settings/{hub.workspace}/routes")
    first, second = (page.get_by_role("group", name=f"Target {number}") for number in (1, 2))

    page.get_by_role("button", name="Add a route").click()
    expect(page.get_by_label("Source", exact=True)).to_be_focused()
    page.get_by_label("Event name").fill("routed.*")
    first.get_by_label("channel", exact=True).select_option(label="deals")
    first.get_by_label("body", exact=True).fill("Won: ")
    first.get_by_role("button", name="{{title}}").click()
    expect(first.locator("dl")).to_contain_text("Won: Big deal")
    expect(page.locator("#matches")).to_contain_text("Would take 1 of")

    page.get_by_role("button", name="Add a target").click()
    expect(second).to_be_visible()
    assert not serious_faults(page)
    with page.expect_response(lambda response: response.url.endswith("/routes")):
        second.get_by_label("Send it to").dispatch_event("change")
    second.get_by_role("button", name="Remove this target").click()
    expect(second).to_have_count(0)
    expect(first.get_by_label("body", exact=True)).to_have_value("Won: {{title}}")
    page.get_by_role("button", name="Save all routes").click()
    expect(page.get_by_text("Saved the routes.")).to_be_visible()
    expect(page.get_by_text("Post to deals")).to_be_visible()
