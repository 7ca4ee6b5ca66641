"""A rule that is tried on past rows sees each row's own day as `today`."""

from datetime import date, timedelta

import pytest

from tests.dashboard.pages import send, view
from tests.support.api import open_api, read_csv, refusal
from tests.support.jobs import finished_job, stored_dataset
from tests.support.loans import LABELS, as_csv, loan_rows
from tests.support.strategies import POLICY, change, rule

SIMULATE = POLICY + "/simulate"
RECENT_JUDGMENT = {
    "decline_above_pd": 1,
    "inputs": {"last_ccj": "date"},
    "rules": [rule("CCJ", "months_between(last_ccj, today) < 12")],
}


def dated(number, row):
    """Every third applicant had a judgment 100 days before applying, and the rest 1,000 days."""
    applied = date(2018, 1, 1) + timedelta(number // 2)
    judged = applied - timedelta(1_000 if number % 3 else 100)
    return row | {"applied": str(applied), "last_ccj": str(judged)}


ROWS = [dated(number, row) for number, row in enumerate(loan_rows())]


@pytest.fixture
def api(sqlite):
    with open_api(sqlite) as client:
        yield client


def train(api, engine, **options):
    """Return the id of the data set."""
    dataset = stored_dataset(engine, as_csv(ROWS))
    options |= {"algorithms": ["logistic"], "promote": True}
    finished_job(api, engine, dataset_id=dataset, **LABELS, **options)
    change(api, **RECENT_JUDGMENT)
    return dataset


def test_the_cutoff_table_and_the_fairness_audit(api, sqlite):
    train(api, sqlite, date_column="applied")
    validated = read_csv(api.get("/models/loans/versions/1/validation-rows"))
    is_clear = [(int(row["row"]) - 1) % 3 > 0 for row in validated]

    table = api.get("/models/loans/cutoffs").json()
    [audit] = api.get("/models/loans/versions/1/fairness").json()["columns"]

    most = max(cutoff["approval_rate"] for cutoff in table["cutoffs"])
    assert (most, table["warnings"]) == (pytest.approx(sum(is_clear) / len(is_clear)), [])
    approved = sum(group["approval_rate"] * group["rows"] for group in audit["groups"])
    assert approved == pytest.approx(sum(is_clear))


def test_a_simulation_which_leaves_out_a_row_with_no_date(api, sqlite):
    train(api, sqlite, date_column="applied")
    dataset = stored_dataset(sqlite, as_csv([ROWS[0] | {"applied": None}, *ROWS[1:]]))

    found = api.post(SIMULATE, json={"dataset_id": dataset}).json()

    assert (found["rules"], found["failed_rows"]) == ({"CCJ": len(ROWS) // 3 - 1}, 1)
    assert "Its date is blank" in found["warnings"][-1]


def test_a_version_that_was_trained_without_dates_can_be_told_them(api, sqlite):
    asked = {"dataset_id": train(api, sqlite)}

    told = api.post(SIMULATE, json=asked | {"date_column": "applied"}).json()

    assert told["rules"] == {"CCJ": len(ROWS) // 3}
    assert "present day" not in str(told["warnings"])
    for untold in (api.post(SIMULATE, json=asked), api.get("/models/loans/cutoffs")):
        assert "present day" in str(untold.json()["warnings"])
    wrong = api.post(SIMULATE, json=asked | {"date_column": "income"})
    assert "does not hold dates" in refusal(wrong, 422)


def test_the_dashboard_can_name_the_date_column_too(api, sqlite):
    dataset, here = train(api, sqlite), "/ui/models/loans/strategy"
    controls = view(api, here).controls()
    assert "date_column" in controls

    told = controls | {"dataset_id": dataset, "date_column": "applied"}
    text = send(api, here + "/simulate", **told).text

    assert f"CCJ Decline {len(ROWS) // 3} " in text and "present day" not in text
