"""The bundled sample, and the demo model that learns from it."""

import random
import re
from datetime import date
from html import unescape

import pandas as pd
from fastapi.encoders import jsonable_encoder
from markupsafe import escape

from riskplane.app import demo
from riskplane.app.datasets.store import load_table
from riskplane.app.demo.datasets import store_datasets
from riskplane.app.demo.servicing import BAD_DAYS, SampleLoan, monthly_reports
from riskplane.app.demo.strategy import set_up_strategy
from riskplane.app.demo.traffic import replay_sample
from riskplane.app.settings import Settings
from tests.dashboard.pages import BROWSER, view
from tests.support.api import open_api
from tests.support.cases import review
from tests.support.jobs import finished_job, stored_dataset

SAMPLE = pd.read_csv(demo.SAMPLE, keep_default_na=False)
TOUR = {
    "A loan history": "Loans that have gone bad",
    "The sample that it labels": "From a loan history",
    "Analysis of each column": "checking_account",
    "The leaderboard": "Scorecard",
    "A scorecard": "The scorecard's points",
    "Lifetime curves": "Curves over a loan's life",
    "A loss forecast": "not an accounting allowance",
    "A priced strategy": "break_even_apr",
    "Profit at each cut-off": "Profit of the approved",
    "A counter-offer": "Counter-offer",
    "A decline's notice": "sample-",
    "An experiment": "Replayed sample traffic",
    "Simulate a change": "Simulate",
    "Referrals to review": "4 referrals to decide",
    "Drift and back-tests": "Replayed sample traffic",
    "Vintages": "Replayed sample traffic",
    "Arrears and loss": "Replayed sample traffic",
    "Fairness": "sex_and_marital_status",
}


def test_the_samples_labels_rank_risk_as_a_lender_would_expect():
    def rates(column):
        return (SAMPLE[demo.TARGET] == demo.BAD_LABEL).groupby(SAMPLE[column]).mean()

    history, account = rates("credit_history"), rates("checking_account")

    assert history.idxmin() == "all repaid at this bank"
    assert set(history.nlargest(2).index) == {"past delays", "critical or credits elsewhere"}
    assert account["no account"] > account["overdrawn"] > account["under 200 DM"]
    assert SAMPLE["foreign_worker"].value_counts().to_dict() == {"no": 963, "yes": 37}


def test_simulated_loans_go_bad_within_a_year_as_often_as_their_pds_say():
    loans = [SampleLoan(str(n), date(2024, 1, 20), 0.2, 1_000, 6 + n % 30) for n in range(500)]

    months = pd.DataFrame(monthly_reports(loans, date(2026, 6, 15), random.Random(0), False))

    first_bad = months[months["days_past_due"] >= BAD_DAYS].groupby("loan")["observed_on"].min()
    assert len(first_bad) == 100 and first_bad.max() <= date(2025, 1, 31)
    assert months.query("status == 'written_off'")["balance"].gt(0).sum() == 100


def test_the_simulated_history_labels_each_loan_with_its_real_outcome(sqlite):
    sample = store_datasets(sqlite, Settings())

    with sqlite.connect() as connection:
        labelled = load_table(connection, sample.id).frame
    assert labelled["defaulted"].to_list() == (SAMPLE[demo.TARGET] == demo.BAD_LABEL).tolist()
    assert sample.warnings == []


def test_the_home_page_links_to_each_thing_that_the_demo_shows(sqlite):
    sample = store_datasets(sqlite, Settings())
    job = {"name": demo.MODEL, "dataset_id": sample.id, "algorithms": ["scorecard"]}
    with open_api(sqlite) as api:
        finished_job(api, sqlite, **job, **jsonable_encoder(sample.sample.outcome_options))
        set_up_strategy(sqlite, 1, promote=True)
        replay_sample(sqlite, days=420, per_day=20, drift=False, days_apart=30)

        home = api.get("/models", headers=BROWSER).text
        links = {label: href for href, label in re.findall(r'<li><a href="(.*?)">(.*?)<', home)}
        for label, words in TOUR.items():
            assert words in view(api, unescape(links.pop(escape(label)))).text, label

        case = api.get("/reviews").json()["decisions"][0]
        less = review(api, case["decision_id"], "approve", terms={"limit": 100}).json()
    assert links == {}
    rate, months = case["terms"]["apr"] / 12, case["applicant"]["duration_months"]
    instalment = round(100 * rate / (1 - (1 + rate) ** -months), 2)
    assert less["review"]["terms"]["instalment"] == instalment


def test_a_demo_that_learned_other_labels_gets_traffic_in_those(sqlite):
    earlier = SAMPLE.assign(
        instalment_rate=SAMPLE["instalment_rate"].factorize()[0] + 1,
        checking_account=SAMPLE["checking_account"] + " as it was",
    )
    job = {"name": demo.MODEL, "target": demo.TARGET, "bad_label": demo.BAD_LABEL, "promote": True}
    with open_api(sqlite) as api:
        dataset = stored_dataset(sqlite, earlier.to_csv(index=False).encode())
        finished_job(api, sqlite, **job, dataset_id=dataset, algorithms=["scorecard"])
        api.patch(f"/models/{demo.MODEL}/policy", json={"decline_above_pd": 0.3}).raise_for_status()

        replay_sample(sqlite, days=5, per_day=40, drift=False)

        report = api.get(f"/models/{demo.MODEL}/monitoring").json()
        assert "A tour of the demo" not in view(api, "/models").text
    assert report["approval_rate"] > 0.4 and report["alerts"] == []
    assert 0 < report["booked_rate"] < 1
