"""The system's Chromium, driven against a real installation."""

import copy
import shutil
import uuid
from contextlib import contextmanager

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.support.installation import Installation
from tests.support.programs import find_program

WIDE, PHONE = {"width": 1280, "height": 860}, {"width": 390, "height": 844}

expect.set_options(timeout=15_000)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        try:
            yield browser
        finally:
            browser.close()


def sign_in(page, username, password):
    page.goto("/login")
    page.locator("[name=username]").fill(username)
    page.locator("[name=password]").fill(password)
    page.get_by_role("button", name="Sign in").click()
    page.wait_for_url(lambda url: "/login" not in url)


def serious_faults(page, *rules):
    """What axe-core finds on the page, of the impact serious or critical. Without `rules`, it tries all."""
    options = {"resultTypes": ["violations"], **({"runOnly": list(rules)} if rules else {})}
    violations = Axe().run(page, options=options).response["violations"]
    return [
        (violation["id"], [node["html"] for node in violation["nodes"]])
        for violation in violations
        if violation["impact"] in ("serious", "critical")
    ]


@pytest.fixture(scope="session")
def shared_installation():
    with Installation() as running:
        yield running


@pytest.fixture
def hub(shared_installation):
    """An installation that other tests use too, with a workspace and an owner for this test alone."""
    own = copy.copy(shared_installation)
    own.workspace = f"w{uuid.uuid4().hex[:8]}"
    own.email = f"{own.workspace}@example.com"
    own.bootstrap()
    return own


@pytest.fixture
def browser():
    find_program("chromium")
    with chromium() as running:
        yield running


@pytest.fixture
def console_errors():
    """What the test's tabs logged as errors. A test that expects one removes it; any other fails the test."""
    errors = []
    yield errors
    assert errors == []


@pytest.fixture
def new_context(browser, console_errors):
    """Makes a browser profile of its own, not signed in, for an installation."""

    def make(installation, **options):
        context = browser.new_context(base_url=installation.url, **{"viewport": WIDE, **options})
        context.on("console", lambda said: said.type == "error" and console_errors.append(said.text))
        context.on("weberror", lambda failure: console_errors.append(str(failure.error)))
        return context

    return make


@pytest.fixture
def page(hub, new_context):
    """A tab in which the `hub`'s owner is signed in."""
    tab = new_context(hub).new_page()
    sign_in(tab, hub.email, hub.password)
    return tab
