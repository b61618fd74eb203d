"""A first phone, set up on a phone's screen, with a real ntfy server that asks for a token."""

import re

from playwright.sync_api import expect

from tests.support.browser import PHONE, serious_faults, sign_in
from tests.support.ntfy import find_ntfy, running_ntfy
from tests.support.remote import create, listed, publish

TOKEN = f"tk_{'a1' * 14}b"
# Anyone may read, and only this user may write. Nobody knows a password that has this hash.
LOGIN = {
    "auth_default_access": "read-only",
    "auth_users": [f"hub:$2a$10${'a' * 53}:admin"],
    "auth_tokens": [f"hub:{TOKEN}"],
}
# What ntfy's web app does with a button. conda-forge builds the server without that app, so the test does it
# from a page of another origin.
PRESS = """async ({ url, method, headers, body }) =>
    (await fetch(url, { method: method ?? "POST", headers: headers ?? {}, body })).status"""


def click(tab, role, name):
    """The walk through every page misses these, since the demo has no gateway. So they are checked here."""
    assert serious_faults(tab) == []
    assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")
    tab.get_by_role(role, name=name).click()
    tab.wait_for_load_state()


def test_an_operator_goes_from_no_gateway_to_a_page_that_is_acknowledged_in_a_browser(
    installation, new_context, tmp_path, receiver
):
    with running_ntfy(find_ntfy(), tmp_path, auth_file=str(tmp_path / "users.db"), **LOGIN) as ntfy:
        tab = new_context(installation, viewport=PHONE, reduced_motion="reduce").new_page()
        sign_in(tab, installation.email, installation.password)
        tab.goto("/preferences")
        tab.get_by_role("link", name="Add a gateway").click()
        tab.get_by_label("Server").fill(ntfy.url)
        tab.get_by_label("Access token").fill(TOKEN)
        click(tab, "button", "Add a gateway")

        tab.get_by_role("link", name="Add yours").click()
        topic = tab.get_by_label("Topic").input_value()
        click(tab, "button", "Send me a code")
        expect(tab.locator(".copyable pre")).to_have_text([topic, ntfy.url])
        tab.get_by_label("Code").fill(re.search(r"\d{6}", ntfy.wait_for(topic, 1)[0]["message"])[0])
        click(tab, "button", "Confirm")

        click(tab, "button", "Page me now")
        expect(tab.get_by_text("ntfy took an urgent test page")).to_be_in_viewport()
        assert ntfy.wait_for(topic, 2)[1]["priority"] == 5

        rule = {"event": "alert.firing", "recipients": {"roles": ["owner"]}, "channels": ["phone"]}
        create(installation, "rules", name="Page", **rule)
        publish(installation, {"name": "alert.firing", "subject": "db-1", "level": "urgent"})
        tab.goto(receiver.url)
        assert tab.evaluate(PRESS, ntfy.wait_for(topic, 3)[2]["actions"][0]) == 200
        assert [alert["state"] for alert in listed(installation, "alerts")] == ["acknowledged"]
