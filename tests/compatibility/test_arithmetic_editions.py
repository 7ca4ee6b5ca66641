"""New decisions and fields are right to the cent, and stored ones keep the arithmetic they had."""

import json
from dataclasses import replace

import numpy as np
import pytest

from riskplane.app.db.tables import decisions
from riskplane.app.jobs import runners
from riskplane.app.registry.versions import load_model
from tests.support.api import open_api, read_csv, score
from tests.support.jobs import finished_job, run_job, stored_dataset
from tests.support.limits import AT_THE_LIMIT, DERIVED, LABELS, rows_around_the_limit
from tests.support.loans import SAFE, as_csv, candidate, store_version
from tests.support.strategies import change, rule

STRATEGY = {
    "inputs": dict.fromkeys(["rent", "debts", "pay"], "number"),
    "rules": [rule("DTI", "(rent + debts) / pay > 0.43", "refer")],
    "terms": [{"set": {"fee": "round(1001 * 0.015, 2)", "apr": "0.07 + 0.02"}}],
}
APPLICANT = SAFE | AT_THE_LIMIT


@pytest.fixture
def api(sqlite):
    store_version(sqlite, "loans", candidate(), promote=True)
    with open_api(sqlite) as client:
        yield client


def test_an_applicant_at_the_limit_is_approved_with_terms_that_are_right(api):
    change(api, **STRATEGY)
    answer = score(api, APPLICANT).json()
    [row] = read_csv(api.post("/score/file?model=loans", content=as_csv([APPLICANT])))

    assert (answer["decision"], answer["terms"]) == ("approve", {"fee": 15.02, "apr": 0.09})
    assert row["decision"] == "approve" and {"15.02", "0.09"} <= set(row.values())


def test_a_decision_of_the_second_edition_replays_in_binary_arithmetic(api, sqlite):
    change(api, **STRATEGY)
    answer = score(api, APPLICANT).json()
    as_it_was = answer | {
        "decision": "refer",
        "rules": ["DTI"],
        "reasons": [{"code": "DTI", "field": None, "text": "Because of DTI", "points": 0.0}],
        "terms": {"fee": 15.01, "apr": 0.09000000000000001},
    }

    def is_identical(logged, edition):
        with sqlite.begin() as connection:
            stored = {"answer": json.dumps(logged), "reasons_edition": edition}
            connection.execute(decisions.update().values(stored))
        return api.post(f"/decisions/{answer['decision_id']}/replay").json()["identical"]

    assert is_identical(as_it_was, 2) and is_identical(answer, 3)
    assert not is_identical(as_it_was, 3) and not is_identical(answer, 2)


@pytest.fixture
def train(api, sqlite):
    """Train a card on the derived fields. Its version 1 is as a release before format 4 made it."""
    body = LABELS | {
        "name": "cards",
        "algorithms": ["scorecard"],
        "include": [],
        "derived": DERIVED,
    }
    body["dataset_id"] = stored_dataset(sqlite, as_csv(rows_around_the_limit()))
    with pytest.MonkeyPatch.context() as earlier:
        load = runners.load_table
        earlier.setattr(runners, "load_table", lambda *a: replace(load(*a), arithmetic="binary"))
        finished_job(api, sqlite, **body)
    return lambda **options: finished_job(api, sqlite, **body | options)


def is_over_the_limit(engine, version):
    with engine.connect() as connection:
        model = load_model(connection, "cards", version)
    sent = np.array([[AT_THE_LIMIT[name] for name in model.schema.asked.names]], float)
    return model.field_matrix(sent)[0, model.schema.names.index("over")]


def test_a_stored_field_and_its_children_keep_their_arithmetic(api, sqlite, train):
    job = train(parent=1, bins={"ratio": [0.43]})
    past = {"dataset_id": job["dataset_id"]}
    recalibration = api.post("/models/cards/versions/1/recalibrate", json=past).json()
    run_job(api, sqlite, recalibration["id"])

    assert "arithmetic" not in str(api.get("/models/cards/versions/1").json())
    assert [is_over_the_limit(sqlite, version) for version in (1, 2, 3)] == [1, 1, 1]


def test_a_new_field_has_the_new_arithmetic(sqlite, train):
    train()
    train(parent=1, derived=DERIVED | {"ratio": "(rent + debts) / pay * 100"})

    assert [is_over_the_limit(sqlite, version) for version in (2, 3)] == [0, 0]
