"""A risk manager, an approver and an underwriter, each in turn in a real browser."""

import httpx
import pytest
from playwright.sync_api import expect

from riskplane.app.auth.keys import create_key
from riskplane.app.auth.roles import COMMAND_LINE, Role
from riskplane.app.db.engine import url_of
from riskplane.app.registry.change_control import change_or_propose
from tests.dashboard.browser import follow, press, see, unfold
from tests.support.api import bearer, score
from tests.support.jobs import stored_dataset
from tests.support.loans import RISKY, SAFE, as_csv, candidate, loan_rows, store_version
from tests.support.offers import store_fraud_model
from tests.support.processes import Service, wait_for

REASON = "Your income is <b>too low</b> for this product"
CREDITOR = "Example Bank, 1 High Street"
ROWS = loan_rows(300, seed=5)
MODEST = SAFE | {"income": 29_000}
OVERDRAWN = SAFE | {"usage": 95, "arrears": 1, "income": 45_000, "velocity": 1, "device": "known"}


@pytest.fixture
def service(sqlite):
    store_version(sqlite, "loans", candidate(), promote=True)
    stored_dataset(sqlite, as_csv(ROWS))
    with Service(url_of(sqlite), "--no-worker", change_control=True) as running:
        running.client.headers.update(bearer(sqlite, "loan system", "scorer"))
        yield running


def sign_in(page, key, place):
    page.context.clear_cookies()
    page.goto(place)
    page.get_by_label("API key").fill(key)
    press(page, "Sign in")
    assert "401" in page.faults.pop()  # the browser logs every refusal


def write_a_rule(page):
    page.get_by_label("When", exact=True).select_option("income")
    page.get_by_label("Comparison").select_option(label="is below, or before")
    page.get_by_label("Value", exact=True).fill("30000")
    press(page, "Add the condition")
    when = page.get_by_label("When, rule 1")
    expect(when).to_have_value("income < 30000")
    page.get_by_label("Then, rule 1").select_option(label="Refer")
    page.get_by_label("Reason that the applicant reads, rule 1").fill(REASON)

    when.fill("incom < 30000")
    press(page, "Check and compare")
    expect(when).to_have_attribute("aria-invalid", "true")
    expect(page.locator(".fault mark")).to_have_text("incom")
    assert "422" in page.faults.pop()
    when.fill("income < 30000")


def simulate(page, subject):
    page.get_by_label("Applicants", exact=True).select_option(index=1)
    press(page, f"Simulate the {subject}")
    hits = sum(row["income"] < 30_000 for row in ROWS)
    see(page, "300 applicants", f"R1 Refer {hits} ")


def propose(page, button):
    form = page.locator("form", has=page.get_by_role("button", name=button, exact=True))
    form.get_by_label("Reason, for the audit trail").fill("For the committee")
    press(page, button)


def approve_what_waits(page):
    follow(page, "Policy")
    follow(page, "Changes")
    page.locator("a[href*='/proposals/']").first.click()


def approve(page):
    page.get_by_label("Reason, for the audit trail").fill("Agreed in committee")
    press(page, "Approve, and put it in force")
    see(page, "in force")


def test_from_a_rule_to_a_printed_notice(page, service, sqlite):
    manager, chief, underwriter = (
        create_key(sqlite, name, role, COMMAND_LINE)
        for name, role in (
            ("manager", Role.APPROVER),
            ("chief", Role.APPROVER),
            ("desk", Role.UNDERWRITER),
        )
    )
    wait_for(lambda: httpx.get(f"{service.url}/models").status_code == 401)
    sign_in(page, manager, "/ui/models/loans/strategy")
    write_a_rule(page)
    simulate(page, "draft")
    propose(page, "Propose the strategy")
    see(page, "someone else must approve it")
    assert score(service.client, MODEST).json()["decision"] == "approve"

    sign_in(page, chief, "/ui/models/loans")
    approve_what_waits(page)
    see(page, "income < 30000")
    simulate(page, "proposal")
    approve(page)
    follow(page, "Notice")
    page.get_by_label("Creditor's name and address").fill(CREDITOR)
    propose(page, "Propose the texts")
    see(page, "someone else must approve it")
    sign_in(page, manager, "/ui/models/loans")
    approve_what_waits(page)
    approve(page)

    answer = score(service.client, MODEST, reference="A-1042").json()
    assert (answer["decision"], answer["rules"]) == ("refer", ["R1"])

    sign_in(page, underwriter, "/models")
    see(page, "1 referral to decide", "A-1042")
    page.locator("a[href*='/decisions/']").click()
    page.get_by_label("Your reason").fill("The payslips show less still")
    press(page, "Decline")
    see(page, "A decline needs at least one of the “Reasons for the notice”")
    assert "422" in page.faults.pop()
    page.get_by_label(REASON).check()
    press(page, "Decline")
    see(page, "Final decision", "The payslips show less still")

    follow(page, "Notice to the applicant")
    page.emulate_media(media="print")
    see(
        page,
        "not ready to send",
        CREDITOR,
        "A-1042",
        REASON,
        "[Not set: Regulator's name and address]",
    )
    expect(page.locator("main")).not_to_contain_text("payslips")
    assert page.pdf().count(b"/Type /Page\n") == 1


def borrow_and_offer(page):
    unfold(page, "Borrowed models")
    page.get_by_label("Version to borrow").select_option("1 fraud")
    press(page, "Borrow it")
    page.get_by_label("When", exact=True).select_option("fraud.pd")
    page.get_by_label("Value", exact=True).fill("0.6")
    press(page, "Add the condition")
    page.get_by_label("Reason that the applicant reads, rule 1").fill("We cannot verify you")
    page.get_by_label("Give, rule 1").select_option(label="fraud's reasons")
    unfold(page, "Counter-offers")
    press(page, "Add a counter-offer")
    page.get_by_label("Field 1 to change").select_option("usage")
    page.get_by_label("Field 1, counter-offer 1").fill("usage / 10")
    page.get_by_text("Test an applicant").click()
    for name, value in OVERDRAWN.items():
        control = page.get_by_label(name, exact=True)
        (control.select_option if isinstance(value, str) else control.fill)(str(value))
    press(page, "Test this applicant")
    see(page, "Borrowed models", "1 rule passed", "usage: 9.5", "Offered")


def test_from_a_borrowed_model_to_a_counter_offers_notice(page, service, sqlite):
    analyst = create_key(sqlite, "analyst", Role.ANALYST, COMMAND_LINE)
    chief = create_key(sqlite, "chief", Role.APPROVER, COMMAND_LINE)
    store_fraud_model(sqlite)
    with sqlite.begin() as connection:
        wording = {"reasons": {"usage": {"text": "You use most of your limit"}}}
        change_or_propose(connection, "loans", wording, "set-up")
    wait_for(lambda: httpx.get(f"{service.url}/models").status_code == 401)

    sign_in(page, analyst, "/ui/models/loans/strategy")
    borrow_and_offer(page)
    page.get_by_text("Or try it on a share of applicants first").click()
    page.get_by_label("Name of the experiment").fill("offers")
    page.get_by_label("Share of applicants (%)").fill("50")
    propose(page, "Propose the experiment")
    see(page, "someone else must approve it", "1 proposal waiting")

    sign_in(page, chief, "/ui/models/loans")
    approve_what_waits(page)
    see(page, "on 50% of applicants", "version 1 of fraud", "set usage = usage / 10")
    approve(page)

    answers = [score(service.client, OVERDRAWN, reference=f"A-{n}").json() for n in range(10)]
    by_arm = {answer["arm"]: answer for answer in answers}
    assert (by_arm["control"]["decision"], by_arm["control"]["counteroffer"]) == ("decline", None)
    offered = by_arm["test"]
    assert (offered["decision"], offered["counteroffer"]["changes"]) == ("decline", {"usage": 9.5})

    page.goto(f"/ui/decisions/{offered['decision_id']}")
    see(page, "In the test arm of “offers”", "fraud v1", "Offered")
    follow(page, "Notice to the applicant")
    page.emulate_media(media="print")
    see(page, offered["reference"], "9.5%, in place of 95%", "You use most of your limit")
    assert page.pdf().count(b"/Type /Page\n") == 1


def test_a_promotion_and_an_override_each_take_two_people(page, service, sqlite):
    manager, chief = (
        create_key(sqlite, n, Role.APPROVER, COMMAND_LINE) for n in ("manager", "chief")
    )
    store_version(sqlite, "loans", candidate("scorecard"))
    declined = score(service.client, RISKY).json()["decision_id"]

    sign_in(page, manager, "/ui/models/loans/versions/2")
    propose(page, "Propose to promote version 2")
    see(page, "Promote version 2", "someone else must approve it")
    page.goto(f"/ui/decisions/{declined}")
    page.get_by_text("Override this decision").click()
    page.get_by_label("Your reason").fill("The arrears were the bank's own error")
    press(page, "Propose to approve")
    see(page, "Override a decline", "someone else must approve it")
    follow(page, "Open the case")
    see(page, "An override by manager waits for approval")

    sign_in(page, chief, "/ui/models/loans")
    approve_what_waits(page)
    page.get_by_label("Your reason").fill("Seen the letter")
    press(page, "Approve, and put it in force")
    see(page, "The final decision is approve", "manager, approved by chief")
    page.goto("/ui/models/loans")
    approve_what_waits(page)
    page.get_by_label("Reason, for the audit trail").fill("Agreed in committee")
    press(page, "Approve, and put it in force")
    see(page, "Version 2 of 'loans' is live", "manager, approved by chief")
