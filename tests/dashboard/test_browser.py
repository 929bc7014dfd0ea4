"""The flows, in headless Chromium against a real server with its worker."""

import re
from contextlib import closing
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

from app.settings import Settings
from app.store import jobs
from app.store.database import Database
from tests.support.pages import MARKUP, ODD_ID
from tests.support.programs import program
from tests.support.server import ADMIN_KEY, Site
from tests.support.shop import two_groups

#: Guards against a hang, not slowness.
PATIENCE = 120_000
expect.set_options(timeout=PATIENCE)

PLAIN = ["/models", "/models/1", "/retrain", "/explore", "/results"]
WITH_MARKUP = [
    "",
    "/health",
    f"/explore?{urlencode({'q': MARKUP})}",
    f"/user?{urlencode({'id': MARKUP, 'item': ODD_ID})}",
    f"/item?{urlencode({'id': ODD_ID})}",
    f"/playground?{urlencode({'item': ODD_ID, 'q': MARKUP})}",
]


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture(scope="module")
def server(browser, tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("browser"))
    try:
        server = site.serve()
        server.site = site
        odd = {"item_id": ODD_ID, "title": MARKUP + "W" * 300, "categories": [MARKUP]}
        server.post("/v1/items", [odd | {"attributes": {MARKUP: [MARKUP]}}])
        server.post("/v1/events", two_groups())
        quoting = {"user_id": MARKUP, "type": MARKUP[:60], "recommendation_id": "m1-0"}
        server.post("/v1/events", [quoting | {"item_id": item} for item in (ODD_ID, MARKUP, "tea-1")])
        assert server.retrain()["promoted"]
        yield server
    finally:
        site.close()


@pytest.fixture
def page(browser, server):
    """Signed in by keyboard. Any script error, broken policy or request to another host fails the test."""
    with browser.new_context(base_url=server.url) as context:
        page, faults = context.new_page(), []
        page.set_default_timeout(PATIENCE)
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda line: line.type == "error" and faults.append(line.text))
        page.on("request", lambda sent: sent.url.startswith(server.url) or faults.append(sent.url))
        page.goto("/dashboard")
        page.get_by_label("Admin key").press_sequentially(ADMIN_KEY)
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", level=1)).to_have_text("Overview")
        yield page
        assert faults == []


def test_markup_stays_text_and_every_page_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    for path in PLAIN + WITH_MARKUP:
        assert page.goto(f"/dashboard{path}").ok
        assert page.locator("main :is(img, script)").count() == 0, path
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
        assert path in PLAIN or "<img src=x" in page.inner_text("main"), path


def test_the_theme_follows_the_system(page):
    def brightness():
        colour = page.locator(".panel").first.evaluate("panel => getComputedStyle(panel).backgroundColor")
        return int(re.search(r"\d+", colour)[0])

    light = brightness()
    page.emulate_media(color_scheme="dark")
    assert brightness() < 50 < 200 < light


def test_search_leads_to_a_user_their_reasons_and_an_item(page):
    page.get_by_role("navigation").get_by_role("link", name="Explore").click()
    page.get_by_role("searchbox").fill("tool-fan-7")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="tool-fan-7").click()
    expect(page.locator("#recommendations li").first).to_contain_text("Because of tool-")
    page.get_by_role("searchbox").fill(page.locator("#history a").first.inner_text())
    page.keyboard.press("Enter")
    expect(page.locator("#standing")).to_contain_text("The user has seen it")
    page.locator("#standing a").click()
    expect(page.locator("#similar li").first).to_contain_text("tool-")


def test_the_playground_follows_clicks_by_keyboard_and_stores_nothing(page, server):
    before = server.get("/v1/admin/stats")
    page.goto("/dashboard/playground?q=tool-3")
    page.locator("#matches a").first.press("Enter")
    expect(page.locator("#picks li").first).to_contain_text("After tool-3")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_have_text("The list follows 2 clicks.")
    page.go_back()
    expect(page.get_by_role("link", name="Take back")).to_have_count(1)
    page.get_by_role("link", name="Take back").click()
    expect(page.get_by_role("heading", name="Trending now")).to_be_visible()
    assert server.get("/v1/admin/stats") == before


def test_retrain_then_roll_back(page, server):
    page.goto("/dashboard/models")
    page.get_by_role("link", name="Retrain", exact=True).click()
    page.get_by_role("link", name="knn").click()
    page.get_by_label("neighbors").first.fill("7")
    page.get_by_role("button", name="Start training").click()
    expect(page.get_by_role("progressbar")).to_be_visible()
    expect(page.locator(".versions li").first).to_contain_text(re.compile(r"knn\s+Live"))
    assert server.get("/v1/admin/stats")["params"] == {"neighbors": 7}

    page.locator(".versions li").last.get_by_role("button", name="Roll back").click()
    expect(page.get_by_text("A rollback holds this model")).to_be_visible()
    assert server.get("/v1/trending")["model"] == 1


def test_progress_is_live_and_cancel_keeps_its_focus(page, server):
    """The test is the worker here, so that the job can't end early."""
    with closing(Database(Settings(_env_file=None, **server.site.settings))) as database:
        with database.write() as connection:
            jobs.enqueue(connection, "train", "manual", {"algorithm": "als", "time_budget": 1})
            claim = jobs.claim(connection, "train")
        page.goto("/dashboard/models")
        page.get_by_role("button", name="Cancel").focus()
        with database.write() as connection:
            jobs.renew(connection, claim, 0.42)
    expect(page.get_by_text("42%")).to_be_visible()
    page.keyboard.press("Enter")
    expect(page.get_by_text("Cancelled")).to_be_visible()
    assert server.get(f"/v1/admin/jobs/{claim.id}")["status"] == "cancelled"


def test_signing_out_closes_the_pages(page):
    assert page.evaluate("document.cookie") == ""
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Admin key")).to_be_visible()
    page.goto("/dashboard/models")
    expect(page.get_by_label("Admin key")).to_be_visible()


def test_the_api_description_takes_a_key_and_makes_a_call(page):
    page.goto("/docs")
    page.get_by_role("button", name="Authorize").first.click()
    page.get_by_label("auth-bearer-value").fill(ADMIN_KEY)
    page.get_by_role("button", name="Apply credentials").click()
    page.get_by_role("button", name="Close").last.click()
    page.get_by_text("/v1/trending").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"item_id": "t')
