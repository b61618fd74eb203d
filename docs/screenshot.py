"""Retakes screenshot.png: the inbox of a fresh demo. Run it with `make screenshot`."""

import json
from contextlib import closing
from pathlib import Path

from playwright.sync_api import expect

from tests.support.browser import chromium, sign_in
from tests.support.installation import Installation

PICTURE = Path(__file__).with_name("screenshot.png")


def main() -> None:
    with closing(Installation()) as hub, chromium() as browser:
        demo = json.loads(hub.run("demo", "-o", "json").stdout)
        hub.start(bootstrap=False)
        page = browser.new_page(
            base_url=hub.url, viewport={"width": 1280, "height": 760}, device_scale_factor=1.5
        )
        sign_in(page, demo["username"], demo["password"])
        page.goto("/inbox")
        expect(page.locator("#bell-count")).to_be_visible()
        page.screenshot(path=PICTURE, animations="disabled")


if __name__ == "__main__":
    main()
