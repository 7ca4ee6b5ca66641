"""The page that scores a file, in a real browser."""

import csv

import pytest
from playwright.sync_api import expect

from riskplane.app.db.engine import url_of
from tests.dashboard.browser import choose_file, press
from tests.support.loans import SAFE, as_csv
from tests.support.processes import Service

GOOD, BAD = SAFE | {"owed": 1000}, SAFE | {"income": "plenty", "owed": 1000}
ROUTE = "**/score-file"


@pytest.fixture
def service(sqlite, loans):
    with Service(url_of(sqlite), "--no-worker") as running:
        yield running


@pytest.fixture
def page(new_page, loans):
    page = new_page()
    page.goto(loans + "/score-file")
    return page


def send(page, tone):
    """What the page says first, which must be in this tone."""
    press(page, "Score and download")
    said = page.locator("[data-result] .notice").first
    assert said.get_attribute("class") == f"notice {tone}", said.inner_text()
    return said.inner_text()


def warns_before_leaving(page):
    return page.evaluate("!dispatchEvent(new Event('beforeunload', {cancelable: true}))")


def test_the_page_says_what_became_of_the_file(page, service):
    def logged():
        return len(service.client.get("/decisions").json()["decisions"])

    def lose_the_last_row(route):
        assert warns_before_leaving(page)
        expect(page.locator("[data-progress]")).to_be_visible()
        fields = page.evaluate("[...new FormData(scoreForm)].filter(([name]) => name !== 'file')")
        file = {"file": as_csv([GOOD, BAD, GOOD])}
        whole = service.client.post(route.request.url, data=dict(fields), files=file)
        cut = "".join(whole.text.splitlines(keepends=True)[:-1])
        route.fulfill(body=cut, headers={k: v for k, v in whole.headers.items() if k[:2] == "x-"})

    choose_file(page, [BAD, BAD])
    assert "No row could be scored: 2 rows failed" in send(page, "bad")

    choose_file(page, [GOOD, BAD, GOOD])
    page.route(ROUTE, lambda route: route.fulfill(status=413, body="<h1>Too large</h1>"), times=1)
    assert "status 413" in send(page, "bad")
    page.route(ROUTE, lambda route: route.abort(), times=1)
    assert "The connection broke" in send(page, "bad")
    page.route(ROUTE, lose_the_last_row, times=1)
    assert "The connection broke" in send(page, "bad")
    assert logged() == 2
    page.reload()
    choose_file(page, [GOOD, BAD, GOOD])
    assert "Scored 2 of 3 rows, and logged the decisions. 1 row failed" in send(page, "warn")
    assert logged() == 2 and not warns_before_leaving(page)

    choose_file(page, [GOOD])
    page.get_by_label("This is a trial").check()
    page.get_by_text("Expected loss", exact=True).click()
    page.get_by_label("Exposure column").fill("owed")
    assert "needs “Exposure column”, and one of “Loss given default”" in send(page, "bad")
    page.get_by_label("Loss given default", exact=True).fill("0.5")
    with page.expect_download() as download:
        said = send(page, "good")
    [row] = csv.DictReader(download.value.path().read_text().splitlines())
    assert "Scored 1 of 1 row, as a trial" in said and row["decision"] == "approve"
    assert "1 approved, 0 referred, 0 declined" in said
    loss = 500 * float(row["probability_of_default"])
    assert float(row["expected_loss"]) == pytest.approx(loss, abs=0.01)
    assert logged() == 2
