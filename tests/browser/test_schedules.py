from playwright.sync_api import expect

from tests.support.browser import PHONE, serious_faults


def test_an_admin_builds_a_schedule_by_its_preview_and_covers_a_shift_in_two_clicks(hub, page):
    ann, bob = (f"{name}-{hub.workspace}" for name in ("ann", "bob"))
    for name in (ann, bob):
        assert hub.api("POST", "members", {"username": name, "role": "member"}).status_code == 201
    page.goto(f"/oncall?workspace={hub.workspace}")
    page.get_by_role("link", name="Add a schedule").click()
    preview, people = page.get_by_label("Preview"), page.get_by_label("People, in the order")

    page.get_by_label("Name", exact=True).fill("Primary")
    people.select_option(ann)
    expect(preview).to_contain_text(f"{ann} is on call")
    people.press("b")
    people.press("Enter")
    page.get_by_role("button", name=f"Move {bob} up").press("Enter")
    expect(page.get_by_role("button", name=f"Move {bob} up")).to_be_focused()
    expect(preview).to_contain_text(f"{bob} is on call")

    page.get_by_role("button", name="Add a rotation").click()
    people.last.select_option(ann)
    page.get_by_label("Unit").last.select_option("hours")
    expect(page.get_by_label("Hand over on").last).to_be_hidden()
    expect(preview).to_contain_text(f"{ann} is on call")
    assert serious_faults(page) == []
    page.get_by_role("button", name="Remove this rotation").last.click()
    expect(preview).to_contain_text(f"{bob} is on call")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Saved Primary.")).to_be_visible()

    page.set_viewport_size(PHONE)
    page.goto(f"/oncall?workspace={hub.workspace}")
    page.locator(".calendar").get_by_role("link", name=ann).first.click()
    assert serious_faults(page) == []
    page.get_by_role("button", name="Cover this shift").dblclick()
    expect(page.get_by_text("You are on call for Primary from")).to_be_visible()
    expect(page.get_by_role("button", name="Withdraw")).to_have_count(1)
