"""Every page, in both themes and at a phone's width. No worker runs, so the states stay put."""

import re
from collections import defaultdict

import pytest
from playwright.sync_api import expect

from portal.processes import Children
from tests.browser.browsing import DESKTOP, PHONE, add_cast, press, serious_violations
from tests.support.processes import Installation


@pytest.fixture(scope="module")
def installation(tmp_path_factory, chromium):
    installation = Installation(tmp_path_factory.mktemp("looks"), PORTAL_SYNC_INTERVAL="3600")
    installation.pages = add_cast(installation, "build_scene(Portal())")
    with Children() as children:
        installation.start_web(children)
        yield installation


def test_every_page_passes_axe_and_fits_a_phone(browsing, installation):
    by_reader, faults = defaultdict(list), []
    for _, who, url in [*installation.pages, ("missing", "admin", "/missing/")]:
        by_reader[who].append(url)
    for who, urls in by_reader.items():
        page = browsing.window(who)
        for url in urls:
            page.set_viewport_size(DESKTOP)
            page.goto(url)
            expect(page.locator("#preview:empty")).to_have_count(0)
            faults += serious_violations(page)
            page.set_viewport_size(PHONE)
            if page.evaluate("document.documentElement.scrollWidth") > PHONE["width"]:
                faults.append(f"{url} is wider than a phone")
    browsing.forgive("status of 404", times=1)
    assert not faults, "\n".join(faults)


def test_the_chosen_theme_is_remembered(browsing):
    page = browsing.window("auditor", color_scheme="light")
    press(page, "Switch between light and dark")
    page.reload()
    expect(page.locator("html")).to_have_css("color-scheme", "dark")


def test_times_are_local_with_utc_on_hover(browsing):
    page = browsing.window("auditor", timezone_id="Asia/Tokyo", locale="en-GB")
    time = page.locator("time").first
    hour, minute = re.search(r" (\d\d):(\d\d):\d\d UTC", time.get_attribute("title")).groups()
    expect(time).to_contain_text(f"{(int(hour) + 9) % 24:02}:{minute}")


def test_a_live_page_says_when_it_cannot_update(browsing):
    page = browsing.window("payments-viewer")
    page.goto("/tenants/payments/mappings/db/")
    warning = page.get_by_text("may be out of date")
    page.context.set_offline(True)
    expect(warning).to_be_visible()
    page.context.set_offline(False)
    expect(warning).to_be_hidden()
    for expected in ("ERR_INTERNET_DISCONNECTED", "htmx:sendError", "htmx:afterRequest"):
        browsing.forgive(expected)
