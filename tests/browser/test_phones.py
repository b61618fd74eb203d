"""The manual's way from nothing to a ringing phone, on a phone's screen and with a real ntfy server."""

import re
import subprocess
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE, serious_faults
from tests.support.installation import CHECKOUT, Installation
from tests.support.ntfy import find_ntfy, running_ntfy

MANUAL = (CHECKOUT / "docs/pager.md").read_text()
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


class Reader:
    """Someone who follows the manual in a tab, and remembers the words of each page that they leave."""

    def __init__(self, tab):
        self.tab, self.seen = tab, ""

    def look(self):
        self.seen += self.tab.locator("body").text_content()

    def fill(self, label, text):
        self.tab.get_by_label(label, exact=True).fill(text)

    def press(self, name):
        self.look()
        main = self.tab.get_by_role("main")
        main.get_by_role("button", name=name).or_(main.get_by_role("link", name=name)).first.click()
        self.tab.wait_for_load_state()

    def check_and_press(self, name):
        """The walk through every page misses the pages about phones, since the demo has no gateway."""
        assert serious_faults(self.tab) == []
        assert self.tab.evaluate("document.documentElement.scrollWidth <= innerWidth")
        self.press(name)


@pytest.fixture
def ntfy(tmp_path):
    with running_ntfy(find_ntfy(), tmp_path, auth_file=str(tmp_path / "users.db"), **LOGIN) as running:
        yield running


@pytest.fixture
def fresh():
    with closing(Installation()) as hub:
        hub.add_tables()
        yield hub.start(bootstrap=False)


def make_workspace(ada, hub):
    """Gives the key that Home shows."""
    ada.tab.goto(re.search(r"http\S+/setup/\S+", hub.log)[0])
    ada.fill("Your email", hub.email)
    ada.fill("Password", hub.password)
    ada.fill("Workspace", "Acme")
    ada.press("Create workspace")
    return re.search(r"nh_[\w-]+", ada.tab.locator("#first-steps pre").inner_text())[0]


def add_gateway(ada, ntfy):
    ada.press("Add a gateway")
    ada.fill("Server", ntfy.url)
    ada.fill("Access token", TOKEN)
    ada.check_and_press("Add a gateway")


def add_phone(ada, ntfy):
    """Gives the phone's topic."""
    ada.tab.goto("/")
    # The first button leads from Home to Preferences.
    ada.press("Add a phone")
    ada.press("Add a phone")
    topic = ada.tab.get_by_label("Topic").input_value()
    ada.check_and_press("Send me a code")
    expect(ada.tab.locator(".copyable pre")).to_have_text([topic, ntfy.url])
    ada.fill("Code", re.search(r"\d{6}", ntfy.wait_for(topic, 1)[0]["message"])[0])
    ada.check_and_press("Confirm")
    ada.check_and_press("Page me now")
    expect(ada.tab.get_by_text("ntfy took an urgent test page")).to_be_in_viewport()
    return topic


def invite_ben(ada):
    ada.tab.goto("/settings/acme/members")
    ada.press("Add a member")
    ada.fill("Username", "ben")
    ada.press("Add a member")
    return ada.tab.locator(".copyable pre").inner_text()


def make_schedule(ada, *usernames):
    ada.tab.goto("/")
    ada.press("Add a schedule")
    ada.fill("Name", "Primary")
    for username in usernames:
        ada.tab.get_by_label("People, in the order of their shifts").select_option(username)
    ada.press("Save")


def make_rule(ada):
    ada.tab.goto("/")
    ada.press("Add a rule")
    ada.fill("Name", "Page on call")
    ada.tab.get_by_label("Event", exact=True).select_option(label="Alert firing")
    for label in ("Primary", "phone"):
        ada.tab.get_by_role("region", name="Tell").get_by_label(label).check()
    ada.tab.get_by_label("Escalate if nobody acknowledges").check()
    last_step = ada.tab.locator("#steps > li").last
    last_step.get_by_role("spinbutton", name="Wait for").fill("5")
    last_step.get_by_label("People", exact=True).fill("ben")
    ada.press("Add a step")
    last_step.get_by_label("Owners").check()
    ada.press("Save")


def send_alert(hub, key):
    line = re.search(r"curl http.*?}'", MANUAL, re.DOTALL)[0]
    line = re.sub(r"http://[^/]+", hub.url, line).replace("nh_…", key)
    subprocess.run(["sh", "-c", line], check=True, capture_output=True, timeout=30)


def test_the_manual_leads_from_nothing_to_a_page_that_is_acknowledged(fresh, ntfy, new_context, receiver):
    ada, ben = (Reader(new_context(fresh, viewport=PHONE, reduced_motion="reduce").new_page()) for _ in "ab")
    key = make_workspace(ada, fresh)
    add_gateway(ada, ntfy)
    topic = add_phone(ada, ntfy)
    invitation = invite_ben(ada)
    make_schedule(ada, fresh.email, "ben")
    make_rule(ada)
    expect(ada.tab.get_by_role("region", name="Coverage")).to_contain_text("has no confirmed phone")

    ben.tab.goto(invitation)
    ben.fill("Choose a password", "another horse battery")
    ben.press("Join")
    expect(ben.tab.get_by_role("region", name="On call")).to_contain_text("Add a phone")
    ada.tab.goto("/")
    expect(ada.tab.get_by_role("region", name="On call")).not_to_contain_text("Add a phone")
    expect(ada.tab.get_by_role("heading", name="Page whoever is on call")).to_contain_text("(done)")

    send_alert(fresh, key)
    _, test_page, page = ntfy.wait_for(topic, 3)
    assert (test_page["priority"], page["priority"], page["title"]) == (5, 5, "db-1 is down")
    ada.tab.goto("/alerts")
    ada.press("db-1 is down")
    expect(ada.tab.get_by_role("main")).to_contain_text("escalates this to ben")
    ada.look()

    app = new_context(fresh).new_page()
    app.goto(receiver.url)
    assert app.evaluate(PRESS, page["actions"][0]) == 200
    expect(ada.tab.get_by_role("main")).to_contain_text("You have it")
    ada.press("Resolve")

    labels = re.findall(r"\*\*(.+?)\*\*", MANUAL)
    assert [label for label in labels if label not in ada.seen + ben.seen] == []
