import os

import pytest
from playwright.sync_api import expect

from tests.support.installation import Installation

EVENT = {"name": "report.ready"}


def bell(tab):
    return tab.locator("#bell-count")


def test_eight_tabs_all_load_and_all_ring(hub, page):
    tabs = [page, *(page.context.new_page() for _ in range(7))]
    for tab in tabs:
        tab.goto("/inbox")
    hub.api("POST", "events", EVENT)
    for tab in tabs:
        expect(bell(tab)).to_have_text("1")
    tabs.pop(0).close()
    hub.api("POST", "events", EVENT)
    for tab in tabs:
        expect(bell(tab)).to_have_text("2")


def test_what_arrives_before_a_page_subscribes_is_not_missed(hub, page):
    late = page.context.new_page()

    def publish_first(route):
        hub.api("POST", "events", EVENT)
        expect(bell(page)).to_have_text("1")
        route.continue_()

    late.route("**/live.js", publish_first)
    late.goto("/inbox")
    expect(bell(late)).to_have_text("1")


def test_a_hidden_tab_catches_up_when_it_is_shown(hub, page):
    hidden = page.context.new_page()
    hidden.add_init_script("Object.defineProperty(document, 'hidden', {value: true, writable: true})")
    hidden.goto("/inbox")
    hub.api("POST", "events", EVENT)
    expect(bell(page)).to_have_text("1")
    expect(bell(hidden)).to_be_hidden()
    hidden.evaluate("document.hidden = false; document.dispatchEvent(new Event('visibilitychange'))")
    expect(bell(hidden)).to_have_text("1")


def test_a_browser_without_shared_workers_rings_too(hub, page):
    page.add_init_script("delete window.SharedWorker")
    with page.expect_response("**/live"):
        page.reload()
    hub.api("POST", "events", EVENT)
    expect(bell(page)).to_have_text("1")


@pytest.mark.skipif(not os.environ.get("REDIS_URL"), reason="REDIS_URL is not set.")
def test_the_bell_rings_over_redis_for_what_another_server_took_in(hub, page):
    database = hub.env.get("DATABASE_URL") or f"sqlite:///{hub.home}/notifyhub.sqlite3"
    secret = (hub.home / "secret_key").read_text().strip()
    other = Installation({"DATABASE_URL": database, "SECRET_KEY": secret}, workers=0)
    other.key, other.workspace = hub.key, hub.workspace
    with other:
        other.api("POST", "events", EVENT)
        expect(bell(page)).to_have_text("1")
