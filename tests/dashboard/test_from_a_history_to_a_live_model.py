"""An analyst in a real browser: from the two card files to a sample, a live model and a price."""

import json

import pytest
from playwright.sync_api import expect

from riskplane.app.db.engine import url_of
from tests.dashboard.browser import follow, press, see, unfold
from tests.support.manual import block_under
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
    follow(page, "Read it as a loan history")
    for label, column in {"Loan": "ID", "Month": "MONTHS_BALANCE", "Arrears": "STATUS"}.items():
        page.get_by_label(label, exact=True).select_option(label=column)
    page.get_by_label("Applications", exact=True).select_option(index=1)
    press(page, "Continue")
    see(page, "The values of “STATUS”", "A month with no balance is “Current”")
    for value, meaning in MEANINGS.items():
        page.get_by_label(f"“{value}” means").select_option(meaning)
    press(page, "Analyse")
    see(page, "no curves for pricing")
    unfold(page, "Which column is which")
    page.get_by_label("Horizon, in months").fill("36")
    press(page, "Analyse")
    see(page, "The curves for pricing also learn")
    see(page, "45,985 loans", "Roll rates", "Proposed: 90 days past due", "that late 314 times")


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
    see(page, "From a loan history", "36,457 rows", "The curves for pricing also learn")


def train(page):
    follow(page, "Train a model on it")
    expect(page.get_by_label("defaulted means default")).to_be_checked()
    see(page, "Keep the loans that are still open", "607 defaults at any age", "394 bad")
    expect(page.locator("main details[open]")).to_have_count(0)
    expect(page.get_by_label("Validate from")).to_have_count(0)
    expect(page.locator("[name$=window_months]")).to_have_value("12")
    expect(page.locator("label:has([name=repaid])")).to_have_text(["open", "repaid"])
    expect(page.get_by_label("Date column").locator(":checked")).to_have_text("booked_month")
    page.get_by_label("Model name").fill("cards")
    for box in page.locator("[name=algorithms]").all():
        box.set_checked(box.get_attribute("value") == "scorecard")
    page.get_by_label("Put the recommended version live").check()
    press(page, "Start training")
    see(page, "Leaderboard")


def price(page):
    follow(page, "Overview")
    follow(page, "Price the loans")
    expect(page.get_by_label("Margin (%)")).to_be_visible()
    amount = page.get_by_label("Amount", exact=True)
    expect(amount).to_contain_text("AMT_INCOME_TOTAL")
    offered = amount.locator("option").all_inner_texts()
    assert {"defaulted", "ID", "DAYS_BIRTH"}.isdisjoint(offered)
    press(page, "Add a value")
    expect(page.get_by_label("Name, value 1")).to_be_focused()
    expect(page.get_by_text("This is a draft")).to_be_hidden()
    page.get_by_label("Name, value 1").fill("volume")
    expect(page.get_by_text("This is a draft")).to_be_visible()
    page.get_by_label("Formula, value 1").fill("least(round(AMT_INCOME_TOTAL / 20, -2), 10000)")
    amount.select_option("volume")
    for label, percent in {"Loss given default": "60", "Funding rate": "5", "Margin": "6"}.items():
        page.get_by_label(f"{label} (%)").fill(percent)
    press(page, "Profit")
    see(page, "break_even_apr(36, 0.6, 0.05)")
    press(page, "Lifetime loss")
    see(page, "expected_loss(volume, price")
    profit = page.get_by_label("Formula, value 3")
    profit.fill(profit.input_value().replace(", 2)", " - 150, 2)"))
    press(page, "Add a rule")
    page.get_by_label("Code, rule 1").fill("P1")
    page.get_by_label("When, rule 1").fill("profit < 0")
    page.get_by_label("reads, rule 1").fill("Your income is too low for the credit that we offer")
    unfold(page, "Terms")
    for at, term in enumerate({"limit": "volume", "apr": "price", "profit": "profit"}.items(), 1):
        press(page, "Add a term" if at > 1 else "Add a row of terms")
        page.get_by_label(f"Name of term {at}").fill(term[0])
        page.get_by_label(f"Term {at}, row of terms 1").fill(term[1])
    unfold(page, "Cut-offs by segment")
    page.get_by_label("Approve everyone else up to").fill("2.5")
    page.get_by_label("Decline everyone else above").fill("3")
    press(page, "Save the strategy")
    see(page, "The new strategy is in force")
    follow(page, "Try an applicant")
    page.get_by_label("AMT_INCOME_TOTAL").fill("135000")
    press(page, "Score this applicant")
    see(page, "6,800", "0.1194", "244.10")  # The manual's Python gives the same terms.


@pytest.mark.slow("browser")
def test_from_the_card_files_to_a_priced_applicant(page, service, data_dir):
    for name in ("applications", "history"):
        upload(page, data_dir / "loans" / f"card_{name}.csv.gz")
    describe(page)
    define(page)
    train(page)

    page.goto("/ui/models/cards/versions/1")
    see(page, "Live", "60 days past due or written off within 12 months", "too young: 8,819")
    see(page, "out of time", "12,238 loans were not watched long enough")
    see(page, "untick its box, such as “365243 is a code”")
    effect = page.get_by_label("The effect of DAYS_EMPLOYED").locator("tbody th")
    expect(effect.last).to_have_text("365243")
    price(page)
    saved = service.client.get("/models/cards/policy").json()["policy"]
    by_curl = json.loads(
        block_under("guides/pricing.md", "2. Save the strategy").split("END")[1][1:]
    )
    after = service.client.patch("/models/cards/policy", json=by_curl).json()["policy"]
    assert after == saved
    # The refused definition is the only thing that the browser may complain of.
    assert ["422" in fault for fault in page.faults] == [True]
    page.faults.clear()
