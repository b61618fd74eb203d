from playwright.sync_api import expect

from tests.support.browser import serious_faults
from tests.support.remote import create, publish


def test_an_operator_mends_a_filter_and_orders_targets_by_keyboard(hub, page, receiver):
    name = hub.workspace
    create(hub, "/api/workspaces/global/channels", name=name, kind="webhook", url=receiver.url)
    publish(hub, [{"name": "session.hung", "title": "The planner hangs"}])
    page.goto(f"/settings/{name}/presets/new")
    page.get_by_label("Name", exact=True).fill(name)
    page.get_by_text("Choose from the eligible names").click()
    page.get_by_role("button", name="session.hung").click()
    page.get_by_label("Filter").fill(f"workspace = {name} AND !")
    expect(page.locator("mark")).to_have_text("!")
    expect(page.get_by_label("Filter")).to_have_attribute("aria-invalid", "true")
    page.get_by_label("Filter").fill(f"workspace = {name}")
    expect(page.locator(".samples li").first).to_contain_text("Match The planner hangs")

    for number, route in enumerate("abc", 1):
        page.get_by_role("button", name="Add a target").press("Enter")
        target = page.get_by_role("group", name=f"Target {number}")
        target.get_by_label("Bridge").select_option(name)
        target.get_by_label("Route").fill(route)
    target.get_by_label("Move up").press("Enter")
    page.keyboard.press("Enter")
    page.get_by_role("group", name="Target 2").get_by_label("Remove").press("Enter")
    assert not serious_faults(page)
    page.get_by_role("button", name="Add a preset").click()

    page.get_by_role("switch", name=f"{name} in default").press("Space")
    expect(page.get_by_text("is off in the profile default")).to_be_visible()
    expect(page.get_by_role("switch", name=f"{name} in default")).to_be_focused()
    saved = hub.api("GET", f"/api/notifications/presets/{name}").json()["preset"]
    assert [target["canonical_route"] for target in saved["targets"]] == ["c", "b"]
