"""An answer's size follows from a stated limit, however wide the model or long the text."""

import json

import pytest

from riskplane.app.db.tables import decisions
from riskplane.models import training
from riskplane.models.specification import TrainingSpec
from tests.support.api import open_api, refusal, score
from tests.support.loans import SAFE, as_csv, candidate, store_version, table_of


@pytest.fixture
def wide_api(sqlite):
    rows = [
        {f"field_{k}": (n * (k + 3) + k) % 97 for k in range(90)} | {"bad": int(n % 3 == 0)}
        for n in range(150)
    ]
    spec = TrainingSpec(
        target="bad", bad_label=1, algorithms=["logistic"], params={"logistic": {"C": 1}}
    )
    fitted = training.fit(table_of(as_csv(rows)), spec, "logistic", lambda _: None)
    store_version(sqlite, "loans", fitted, promote=True)
    with open_api(sqlite) as api:
        yield api, fitted.model.schema.names


def test_a_row_of_a_batch_names_twenty_faults_and_a_lone_applicant_all(wide_api):
    api, names = wide_api
    applicants = [{}, dict.fromkeys(names, "x"), dict.fromkeys(names)]
    batch = api.post("/score/batch", json={"model": "loans", "applicants": applicants})
    errors = [result["error"] for result in batch.json()["results"]]
    assert [error.count("field_") for error in errors] == [20, 20, 0]
    assert f"and {len(names) - 20} more" in errors[0]
    for applicant in applicants:
        assert refusal(score(api, applicant), 422).count("field_") == len(names)


def test_a_page_of_large_applicants_ends_early_and_loses_none(api, engine):
    ids = [score(api, SAFE).json()["decision_id"] for _ in range(12)]
    with engine.begin() as connection:  # The release logged a value of any length.
        large = json.dumps(SAFE | {"sex": "x" * 900_000})
        connection.execute(decisions.update().values(applicant=large))
    listed, query = [], {}
    while query.get("before", 0) is not None:
        page = api.get("/decisions", params=query)
        assert len(page.content) < 6_000_000
        listed += [record["decision_id"] for record in page.json()["decisions"]]
        query = {"before": page.json()["next"]}
    exported = api.get("/decisions/export?format=jsonl").text.splitlines()
    assert listed == ids[::-1] == [json.loads(line)["decision_id"] for line in exported]


def test_a_batch_too_large_to_explain_by_grade_is_refused(sqlite, monkeypatch):
    monkeypatch.setattr("riskplane.app.web.api.scoring._MOST_EXPLAINING_FIGURES", 5 * 3 * 2)
    store_version(sqlite, "loans", candidate(rating=True), promote=True)
    with open_api(sqlite) as api:
        two, three = (
            api.post("/score/batch?explain=true", json={"model": "loans", "applicants": [SAFE] * n})
            for n in (2, 3)
        )
    assert two.status_code == 200
    assert "up to 2 applicants" in refusal(three, 413)
