"""A real browser against the real service."""

import csv

import pytest
from playwright.sync_api import expect

from riskplane.app.auth.keys import create_key
from riskplane.app.auth.roles import COMMAND_LINE, Role
from riskplane.app.db.engine import url_of
from tests.dashboard.browser import choose_file, follow, press, see
from tests.dashboard.pages import CATEGORY, COLUMN, MODEL, marked_up_rows
from tests.support.processes import Service


@pytest.fixture
def service(sqlite):
    key = create_key(sqlite, "head of risk", Role.ADMIN, COMMAND_LINE)
    with Service(url_of(sqlite)) as running:
        running.key = key
        yield running


def sign_in(page, key):
    page.goto("/sign-in")
    page.keyboard.type(key)  # the field has the focus
    page.keyboard.press("Enter")
    see(page, "No models yet")


def upload_and_train(page):
    follow(page, "Upload past loans")
    choose_file(page, marked_up_rows())
    press(page, "Upload")
    see(page, "600 rows and 9 columns", COLUMN, CATEGORY)
    page.get_by_label("Outcome column").select_option(label="outcome")
    press(page, "Continue")

    page.get_by_label("bad means default").check()
    page.get_by_label("Model name").fill(MODEL)
    for slow in ("Gradient-boosted trees", "RLS-GNHSVM", "Blend"):
        page.get_by_label(slow, exact=True).uncheck()
    page.get_by_label("Use of band").get_by_label("Set aside").check()
    see(page, COLUMN)
    press(page, "Start training")
    see(page, "Against scorecard", "Recommended", MODEL)  # the page moves on by itself


def promote(page):
    follow(page, "Scorecard")
    see(page, "Version 1 · Scorecard", "Fairness", COLUMN)
    page.get_by_label("Reason, for the audit trail").fill("Easy to read")
    press(page, "Promote version 1")
    see(page, "Version 1 is live", "Easy to read")


def try_an_applicant(page):
    follow(page, "Try an applicant")
    page.get_by_label(COLUMN).fill("4")
    page.get_by_label("product").select_option(label=CATEGORY)
    press(page, "Score this applicant")
    see(page, "Decline", f"{COLUMN} is 4, which lowered the score", "This applicant")


def score_a_file(page, rows):
    follow(page, "Score a file")
    choose_file(page, rows)
    page.get_by_label("Reference column").fill("id")
    press(page, "Score and download")
    see(page, "the file has no column 'id'")
    assert "422" in page.faults.pop()  # the browser logs every refusal

    page.get_by_label("Reference column").fill("loan_id")
    with page.expect_download() as download:
        press(page, "Score and download")
    see(page, f"Scored {len(rows)} of {len(rows)} rows")
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def upload_outcomes(page, rows):
    follow(page, "Outcomes")
    choose_file(
        page, [{"reference": r["loan_id"], "defaulted": r["outcome"] == "bad"} for r in rows]
    )
    press(page, "Record the outcomes")
    see(page, f"Recorded {len(rows)} outcomes")


def open_the_downloaded_report(page, folder):
    follow(page, "Versions")
    follow(page, "1 · Scorecard")
    with page.expect_download() as download:
        follow(page, "Download the report")
    download.value.save_as(folder / "report.html")
    page.goto("about:blank")
    page.set_content((folder / "report.html").read_text("utf-8"))
    see(page, MODEL, COLUMN, "Easy to read")
    expect(page.locator(".stats")).to_have_css("display", "flex")  # its own policy allows its style


def call_the_api_from_its_docs(page):
    page.goto("/docs")
    page.locator(".opblock-summary-path[data-path='/models']").click()
    press(page, "Try it out")
    press(page, "Execute")
    expect(page.locator(".live-responses-table")).to_contain_text('"live_version": 1')


def test_from_a_file_to_a_monitored_model_without_a_terminal(page, service, tmp_path):
    sign_in(page, service.key)
    upload_and_train(page)
    promote(page)
    try_an_applicant(page)

    rows = [row | {"usage": "99.00%"} for row in marked_up_rows(200, seed=1)]
    scored = score_a_file(page, rows)
    assert [row["loan_id"] for row in scored] == [row["loan_id"] for row in rows]
    upload_outcomes(page, rows)

    follow(page, "Monitoring")
    approved = sum(row["decision"] == "approve" for row in scored) / len(scored)
    see(page, f"Approved {approved:.1%}", "usage has drifted", "On 200 outcomes the AUC is")
    open_the_downloaded_report(page, tmp_path)
    call_the_api_from_its_docs(page)

    for tab, text in {
        "Models": "Needs attention",
        "Decisions": MODEL,
        "Audit": "Easy to read",
    }.items():
        follow(page, tab)
        see(page, text)
    press(page, "Sign out")
    see(page, "You are signed out")
