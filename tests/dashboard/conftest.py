from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.dashboard.browser import OFFLINE, PATIENCE, PHONE
from tests.support.api import open_api
from tests.support.loans import store_live_and_idle


@pytest.fixture
def api(sqlite):
    with open_api(sqlite) as client:
        yield client


@pytest.fixture
def loans(sqlite):
    """The model `loans`, with version 1 live and version 2 beside it. Returns its address."""
    store_live_and_idle(sqlite, idle="scorecard")
    return "/ui/models/loans"


@pytest.fixture(scope="module")
def browser(program):
    """Playwright runs an event loop in this thread, so it must end before other tests begin."""
    chromium = program("chromium")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def new_page(browser, service):
    """`new_page(**options)` opens a page on the test's `service`, with cookies of its own."""
    with ExitStack() as pages:

        def opened(**options):
            page = pages.enter_context(browser.new_page(base_url=service.url, **options))
            page.set_default_timeout(PATIENCE)
            return page

        yield opened


@pytest.fixture
def page(new_page, service):
    """A phone's screen. Its console must stay empty, and it may fetch from nowhere else."""
    page = new_page(viewport=PHONE)
    page.faults, requests = [], []
    page.on("console", lambda line: line.type == "error" and page.faults.append(line.text))
    page.on("pageerror", lambda error: page.faults.append(str(error)))
    page.on("request", lambda request: requests.append(request.url))
    yield page
    assert page.faults == []
    assert all(url.startswith((service.url, "blob:", "data:")) for url in requests)
