"""An analyst in a real browser: upload, analyse, train, edit the bins, promote and recalibrate."""

import pytest
from playwright.sync_api import expect

from riskplane.app.db.engine import url_of
from tests.dashboard.browser import choose_file, follow, press, see
from tests.support.api import score
from tests.support.loans import loan_rows
from tests.support.processes import Service


@pytest.fixture
def service(sqlite):
    with Service(url_of(sqlite)) as running:
        yield running


def upload(page, rows):
    page.goto("/ui/datasets")
    choose_file(page, rows)
    press(page, "Upload")
    see(page, "Outcome column")


def analyse(page):
    page.get_by_label("Outcome column").select_option(label="outcome")
    press(page, "Analyse the columns")
    page.get_by_label("bad means default").check()
    press(page, "Analyse")
    see(page, "Columns analysed", "Quantiles")
    press(page, "Column")
    expect(page.locator(".analysis > tbody th strong").first).to_have_text("arrears")
    press(page, "Untick all")
    for name in ("arrears", "usage", "product", "years"):
        page.get_by_label(f"Train with {name}").check()
    press(page, "Train with the ticked columns")


def train(page):
    expect(page.get_by_label("bad means default")).to_be_checked()
    expect(page.get_by_label("Use of income").get_by_label("Set aside")).to_be_checked()
    page.get_by_label("Model name").fill("loans")
    for box in page.locator("[name=algorithms]").all():
        box.set_checked(box.get_attribute("value") == "scorecard")
    page.get_by_text("Derived fields", exact=True).click()
    page.get_by_label("Name of derived field 1").fill("thousands")
    page.get_by_label("Formula of derived field 1").fill("income / 1000")
    press(page, "Start training")
    see(page, "Leaderboard")
    follow(page, "Scorecard")
    see(page, "The card's fields", "income / 1000")


def edit(page):
    follow(page, "Edit the bins")
    usage = page.get_by_role("region", name="usage", exact=True)
    starts, figure = usage.get_by_label("Start of bin"), usage.get_by_role("status")
    before, count = figure.inner_text(), starts.count()
    for left in reversed(range(1, count)):
        usage.get_by_label("Merge bin 1 with the next").click()
        expect(starts).to_have_count(left)
    expect(figure).not_to_have_text(before)
    starts.fill("42.5")
    usage.get_by_label("Split bin 2").click()  # with the new edge not yet drawn
    expect(usage).to_contain_text("under 42.5")
    expect(starts).to_have_count(2)
    starts.last.fill("7")
    starts.last.press("Enter")
    expect(usage.get_by_role("alert")).to_contain_text("out of order")
    starts.last.fill("70")
    starts.last.blur()
    expect(usage).to_contain_text("42.5 to under 70")
    usage.get_by_label("Missing").select_option(label="Bin 3")
    expect(usage).to_contain_text("70 and over, (missing)")
    see(page)
    press(page, "Drop the field thousands")
    press(page, "Save as a new version")
    see(page, "Difference from version 1", "42.5 to under 70", "Dropped")


def test_from_an_upload_to_an_edited_promoted_scorecard(page, service):
    upload(page, loan_rows(1_500))
    analyse(page)
    train(page)
    edit(page)
    press(page, "Promote version 2")
    see(page, "Version 2 is live")

    example = service.client.get("/models/loans/schema").json()["examples"][0]
    low, same, high = (
        score(service.client, example | {"usage": u}).json()["score"] for u in (42.4, 42.5, 69.9)
    )
    assert "income" not in example and low > same == high

    upload(page, loan_rows(800, seed=9))
    page.goto("/ui/models/loans/versions/2")
    follow(page, "Validate or recalibrate")
    press(page, "Validate")
    see(page, "800 outcomes", "Against outcomes", "Drift of each field")
    page.get_by_text("Recalibrate on their outcomes").click()
    press(page, "Recalibrate")
    see(page, "It ranks applicants as version 2 does")
