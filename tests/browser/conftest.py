"""One Chromium for all of a process's tests, and a fresh profile for each test."""

from contextlib import ExitStack

import pytest

from tests.support.browser import WIDE, chromium, sign_in
from tests.support.programs import find_program


@pytest.fixture(scope="package")
def browser():
    """It must not outlast this folder: while Playwright runs, `asyncio.run` and Django's queries fail."""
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
    """Makes a browser profile of its own, not signed in, for an installation. It ends with the test."""

    def make(installation, **options):
        context = browser.new_context(base_url=installation.url, **{"viewport": WIDE, **options})
        context.on("console", lambda said: said.type == "error" and console_errors.append(said.text))
        context.on("weberror", lambda failure: console_errors.append(str(failure.error)))
        return contexts.enter_context(context)

    with ExitStack() as contexts:
        yield make


@pytest.fixture
def page(hub, new_context):
    """A tab in which the `hub`'s owner is signed in."""
    tab = new_context(hub).new_page()
    sign_in(tab, hub.email, hub.password)
    return tab
