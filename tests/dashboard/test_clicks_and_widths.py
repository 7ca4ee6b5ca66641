"""Double clicks, rows, reloads and stale pages in a real browser, on a desktop and on a phone."""

import re

import pytest
import sqlalchemy as sa
from playwright.sync_api import expect

from riskplane.app.auth.keys import create_key
from riskplane.app.auth.roles import COMMAND_LINE, Role
from riskplane.app.db.engine import url_of
from riskplane.app.db.tables import decisions
from tests.dashboard.browser import follow, press, read, unfold
from tests.support.api import bearer, open_api
from tests.support.databases import migrated_sqlite
from tests.support.jobs import finished_job, stored_dataset
from tests.support.loans import as_csv
from tests.support.processes import Service
from tests.support.strategies import POLICY, STRATEGY, change, rows_with_inputs

LOANS = "/ui/models/loans"
ROWS = rows_with_inputs(600)


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """Version 1 is live and has made decisions. Version 2 is a scorecard with stated bins."""
    with migrated_sqlite(tmp_path_factory.mktemp("clicks")) as engine:
        with open_api(engine) as api:
            options = {
                "target": "outcome",
                "bad_label": "bad",
                "exclude": ["band", *STRATEGY["inputs"]],
            }
            finished_job(
                api,
                engine,
                dataset_id=stored_dataset(engine, as_csv(ROWS)),
                algorithms=["logistic", "scorecard"],
                bins={"arrears": [1, 2]},
                **options,
            )
            stored_dataset(engine, as_csv(rows_with_inputs(300, seed=4)), "Later loans")
            api.post("/models/loans/versions/1/promote").raise_for_status()
            change(api, **STRATEGY)
            api.post("/score/file?model=loans", content=as_csv(ROWS)).raise_for_status()
        keys = [create_key(engine, name, Role.ADMIN, COMMAND_LINE) for name in ("credit", "risk")]
        headers = bearer(engine, "loan system", "admin")
        with Service(url_of(engine), "--no-worker") as running:
            running.client.headers.update(headers)
            running.keys, running.engine = keys, engine
            yield running


@pytest.fixture(params=[1280, 390])
def open_page(request, new_page, service, tmp_path):
    """`open_page(address)` is a signed-in page. Each is another person's."""
    keys = iter(service.keys)

    def signed_in(address, scripts=True):
        screen = {"width": request.param, "height": 800}
        page = new_page(viewport=screen, java_script_enabled=scripts)
        page.on("dialog", lambda dialog: dialog.accept())
        page.pictures = tmp_path
        page.goto(address)
        page.get_by_label("API key").fill(next(keys))
        press(page, "Sign in")
        read(page, "loans")
        return page

    change(service.client, **STRATEGY)
    return signed_in


def double_click(page, name):
    page.get_by_role("button", name=name, exact=True).dblclick(delay=10)


def policy(service):
    return service.client.get(POLICY).json()["policy"]


def test_double_clicks_act_once_without_javascript(open_page, service):
    def jobs():
        return len(service.client.get("/jobs").json()["jobs"])

    page, before = open_page(LOANS + "/versions/2/bins", scripts=False), jobs()
    double_click(page, "Save as a new version")
    expect(page).to_have_url(re.compile("/ui/jobs/"))

    page.goto(LOANS + "/versions/1/validate")
    page.get_by_text("Recalibrate on their outcomes").click()
    double_click(page, "Recalibrate")
    expect(page).to_have_url(re.compile("/ui/jobs/"))
    assert jobs() == before + 2

    page.goto(LOANS + "/versions/2")
    double_click(page, "Promote version 2")
    read(page, "Nothing has changed yet")  # A rule reads the date of birth, so it asks first.
    double_click(page, "Put version 2 live anyway")
    read(page, "Version 2 of 'loans' is live", picture="promoted")
    service.client.post("/models/loans/rollback").raise_for_status()


def test_the_strategy_page_acts_on_the_row_that_was_clicked(open_page, service):
    page = open_page(LOANS + "/strategy")
    unfold(page, "Terms")
    press(page, "Add a row of terms")
    expect(page.locator(".of-terms tbody tr")).to_have_count(3)
    page.wait_for_load_state()
    double_click(page, "Remove row of terms 2")
    expect(page.locator(".of-terms tbody tr")).to_have_count(2)

    page.get_by_label("apr, row of terms 2").fill("13.9%")
    press(page, "Save the strategy")
    read(page, "Type '13.9%' as 0.139", picture="told-what-to-type")
    page.get_by_label("apr, row of terms 2").fill("0.139")

    press(page, "Add an input")
    page.get_by_label("Name, input 4").fill("Deposit paid")
    page.get_by_text("Build a condition from choices").click()
    page.get_by_label("When", exact=True).select_option(label="Deposit paid")
    page.get_by_label("Value", exact=True).fill("500")
    press(page, "Add the condition")
    page.get_by_label("Reason that the applicant reads, rule 4").fill("The deposit")
    press(page, "Save the strategy")
    read(page, "The new strategy is in force")

    assert [row["set"]["apr"] for row in policy(service)["terms"]] == ["0.079", "0.139"]
    assert policy(service)["rules"][3]["when"] == '"Deposit paid" > 500'


def test_a_second_press_does_not_bring_back_a_rule_that_another_deleted(open_page, service):
    first, second = open_page(LOANS + "/strategy"), open_page(LOANS + "/strategy")
    press(first, "Remove rule 1")
    expect(first.get_by_text("This is a draft")).to_be_visible()
    press(first, "Save the strategy")
    read(first, "Rule K1 removed")

    second.get_by_label("When, rule 1").fill("rti > 0.6")
    for _ in range(2):
        with second.expect_navigation():
            press(second, "Save the strategy")
        read(second, "Nothing was changed", "by credit", "Rule K1 removed", picture="stale")

    expect(second.get_by_label("When, rule 1")).to_have_value("rti > 0.6")
    assert [rule["code"] for rule in policy(service)["rules"]] == ["K2", "R1"]


def test_a_fold_opens_for_a_link_and_for_a_refusal(open_page):
    page = open_page(LOANS)
    page.goto(LOANS + "/strategy#terms")
    price, applicants = page.get_by_label("apr, row of terms 2"), page.locator("#dataset_id")
    expect(price).to_be_visible()
    expect(applicants).to_be_hidden()
    follow(page, "simulate the draft")
    expect(applicants).to_be_visible()

    price.fill("13.9%")
    press(page, "Save the strategy")
    expect(page.locator(".fault")).to_be_visible()


def test_the_roles_are_updated_after_train_again(open_page):
    page = open_page(LOANS + "/versions/2")
    follow(page, "Train again")
    page.get_by_label("arrears: cut at 1, 2").uncheck()
    with page.expect_navigation():
        press(page, "Update the roles")
    read(page, "How each column is used", picture="train-again")
    expect(page.get_by_label("arrears: cut at 1, 2")).not_to_be_checked()


def test_a_validation_outlives_a_reload(open_page):
    page = open_page(LOANS + "/versions/1/validate")
    press(page, "Validate")
    read(page, "Score drift")
    page.reload()
    assert "Score drift" in page.locator("main").inner_text()


@pytest.mark.parametrize("tab", ["segments?by=dealer", "fairness"])
def test_names_figures_and_verdicts_are_on_the_screen(open_page, tab):
    page = open_page(f"{LOANS}/{tab}")
    page.locator(".fold").evaluate_all("folds => folds.forEach((fold) => (fold.open = true))")
    read(page, "Decisions", picture="groups")
    edges = page.locator("tbody tr > *:visible").evaluate_all(
        "cells => cells.map((cell) => cell.getBoundingClientRect().right)"
    )
    assert edges and max(edges) <= page.viewport_size["width"]


def test_the_decisions_fit_a_small_laptop(open_page, service):
    newest = sa.select(sa.func.max(decisions.c.seq)).scalar_subquery()
    with service.engine.begin() as connection:
        connection.execute(decisions.update().filter_by(seq=newest).values(channel="demo"))
    page = open_page("/ui/decisions")
    page.set_viewport_size({"width": 1024, "height": 800})
    read(page, "Replayed sample traffic", picture="decisions")
    table = page.get_by_role("region", name="Decisions")
    assert table.evaluate("table => table.scrollWidth - table.clientWidth") == 0


def test_a_second_press_does_not_undo_anothers_order_of_segments(open_page, service):
    segments = [*STRATEGY["segments"], {"name": "Renters", "when": "rent > 1000"}]
    change(service.client, segments=segments)
    first, second = open_page(LOANS + "/strategy"), open_page(LOANS + "/strategy")
    for page in (first, second):
        unfold(page, "Cut-offs by segment")
    press(first, "Move segment 2 up")
    expect(first.get_by_text("This is a draft")).to_be_visible()
    press(first, "Save the strategy")
    read(first, "The new strategy is in force")

    second.get_by_label("When, segment 2").fill("rent > 1500")
    for _ in range(2):
        with second.expect_navigation():
            press(second, "Save the strategy")
        read(second, "Nothing was changed", "Order of the segments", picture="stale-segments")

    assert [one["when"] for one in policy(service)["segments"]] == [
        "rent > 1000",
        "product = 'A11'",
    ]


def test_a_second_press_does_not_undo_anothers_notice_texts(open_page, service):
    change(service.client, review_reasons={})
    first, second = open_page(LOANS + "/notice"), open_page(LOANS + "/notice")
    unfold(first, "Reviews")
    first.get_by_label("Reasons for reviewers").fill("PAY: Your payslips differ")
    press(first, "Save the texts")
    read(first, "The new notice is in force")

    second.locator("#creditor").fill("1 Quay Street")
    for _ in range(2):
        with second.expect_navigation():
            press(second, "Save the texts")
        read(second, "Nothing was changed", "by credit", "PAY", picture="stale-notice")

    expect(second.locator("#creditor")).to_have_value("1 Quay Street")
    assert policy(service)["review_reasons"] == {"PAY": "Your payslips differ"}
