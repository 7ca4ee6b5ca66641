"""Grades of one name, and scores, are not added up across a change of what they mean."""

from datetime import date

import pandas as pd
import pytest

from riskplane.app import monitoring
from tests.dashboard.pages import view
from tests.monitoring.lender import backdate
from tests.support.api import open_api
from tests.support.loans import SAFE, candidate, loan_rows, store_version

OLD = {"grades": [{"name": "A", "max_pd": 0.1}, {"name": "B", "max_pd": 1}]}
NEW = {"grades": [{"name": "A", "max_pd": 0.4}, {"name": "B", "max_pd": 1}]}
APPROVE_ALL = {"approve_max_pd": 1, "decline_above_pd": 1, "performance_window_months": 3}
DAY = date(2024, 1, 10)


@pytest.fixture
def api(sqlite):
    store_version(sqlite, "loans", candidate(), promote=True)
    with open_api(sqlite) as client:
        yield client


def decide(api, engine, policy, day=DAY):
    api.patch("/models/loans/policy", json=APPROVE_ALL | policy).raise_for_status()
    batch = {"model": "loans", "applicants": [{n: row[n] for n in SAFE} for row in loan_rows(60)]}
    answers = pd.DataFrame(api.post("/score/batch", json=batch).json()["results"])
    backdate(engine, pd.Series(pd.Timestamp(day), answers.decision_id))
    return answers


def test_vintages_keep_apart_the_grades_that_share_a_name(api, sqlite):
    old, new = decide(api, sqlite, OLD), decide(api, sqlite, NEW)
    dates = {"booked_on": "2024-01-15", "observed_on": "2024-06-30"}
    loans = [dates | {"decision_id": one, "defaulted_on": "2024-02-01"} for one in new.decision_id]
    loans += [dates | {"decision_id": one} for one in old.decision_id]
    api.post("/outcomes", json={"outcomes": loans}).raise_for_status()
    api.post("/decisions/erase", json={"decision_id": old.decision_id[0]}).raise_for_status()
    before, after = old.grade[1:].value_counts(), new.grade.value_counts()

    def vintages(**query):
        return api.get("/models/loans/vintages", params=query).json()

    grades = vintages()["grades"]
    assert [(g["grade"], g["loans"], g["cumulative_default_rate"][2]) for g in grades] == [
        ("A", before["A"], 0),
        ("A", after["A"], 1),
        ("B", after["B"], 1),
        ("B", before["B"], 0),
    ]
    assert [(g["min_pd"], g["max_pd"]) for g in grades[:2]] == [(0, 0.1), (0, 0.4)]
    assert vintages(grade="A")["vintages"][0]["loans"] == after["A"]
    assert vintages(grade=grades[0]["label"])["vintages"][0]["loans"] == before["A"]
    assert "A (PD 0% to 10%)" in view(api, "/ui/models/loans/vintages").text


@pytest.mark.parametrize("summarised", [False, True])
def test_a_mean_score_is_of_one_scale(api, sqlite, summarised):
    old = decide(api, sqlite, {})
    new = decide(api, sqlite, {"scale": {"base_score": 900}}, date(2024, 1, 20))
    while summarised and monitoring.catch_up(sqlite):
        pass

    report = api.get("/models/loans/monitoring").json()
    [segment] = api.get("/models/loans/segments").json()["groups"]

    assert report["mean_score"] is segment["mean_score"] is None
    means = pytest.approx([old.score.mean(), new.score.mean()], abs=0.01)
    assert [one["mean_score"] for one in report["scores"]] == means
    assert [day["mean_score"] for day in report["days"]] == means
    assert "900 points at odds of 50 to 1" in view(api, "/ui/models/loans/monitoring").text
    review = view(api, "/models/loans/periodic-review?until=2024-02-01").text
    assert f"{new.score.mean():.0f} where 900 is 50:1" in review
