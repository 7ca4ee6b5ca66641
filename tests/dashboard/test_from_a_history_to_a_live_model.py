"""An analyst in a real browser: from the two card files to a sample, a model and its promotion."""

import pytest
from playwright.sync_api import expect

from riskplane.app.db.engine import url_of
from tests.dashboard.browser import follow, press, see
from tests.support.processes import Service

MEANINGS = {
    "0": "1",
    "1": "30",
    "2": "60",
    "3": "90",
    "4": "120",
    "5": "150",
    "C": "closed",
    "X": "0",
}


@pytest.fixture
def service(sqlite):
    with Service(url_of(sqlite)) as running:
        yield running


def upload(page, file):
    page.goto("/ui/datasets")
    page.get_by_label("File", exact=True).set_input_files(file)
    press(page, "Upload")
    see(page, "Outcome column")


def describe(page):
    follow(page, "read it as a loan history")
    for label, column in {"Loan": "ID", "Month": "MONTHS_BALANCE", "Arrears": "STATUS"}.items():
        page.get_by_label(label, exact=True).select_option(label=column)
    page.get_by_label("Applications", exact=True).select_option(index=1)
    press(page, "Continue")
    see(page, "The values of “STATUS”")
    for value, meaning in MEANINGS.items():
        page.get_by_label(f"“{value}” means").select_option(meaning)
    press(page, "Analyse")
    see(page, "45,985 loans", "Roll rates", "Proposed: 90 days past due")


def define(page):
    page.get_by_role("link", name="60 days in 12 months: 394 bad").click()
    expect(page.get_by_label("Window, in months")).to_have_value("12")
    page.get_by_label("Indeterminate from").fill("90")
    press(page, "Count again")
    see(page, "must be fewer")
    page.get_by_label("Indeterminate from").fill("30")
    press(page, "Count again")
    see(page, "2,394")
    press(page, "Make the sample")
    see(page, "From a loan history", "21,825 rows", "36,457")


def train(page):
    follow(page, "Train a model on it")
    expect(page.get_by_label("1 means default")).to_be_checked()
    expect(page.get_by_label("Date column").locator(":checked")).to_have_text("booked_month")
    page.get_by_label("Model name").fill("cards")
    for box in page.locator("[name=algorithms]").all():
        box.set_checked(box.get_attribute("value") == "scorecard")
    page.get_by_label("Put the recommended version live").check()
    press(page, "Start training")
    see(page, "Leaderboard")


@pytest.mark.slow("browser")
def test_from_the_card_files_to_a_live_model(page, service, data_dir):
    for name in ("applications", "history"):
        upload(page, data_dir / "loans" / f"card_{name}.csv.gz")
    describe(page)
    define(page)
    train(page)

    page.goto("/ui/models/cards/versions/1")
    see(page, "Live", "60 days past due or written off within 12 months", "too young: 8,819")
    see(page, "out of time")
    # The refused definition is the only thing that the browser may complain of.
    assert ["422" in fault for fault in page.faults] == [True]
    page.faults.clear()
