"""The log keeps only the columns that something reads, and erasure finds every one of them."""

import json
import lzma
from pathlib import Path

import pytest
import sqlalchemy as sa

from riskplane.app.db.engine import open_database
from riskplane.app.db.migrate import migrate
from riskplane.app.erasure.erasing import erase_applicant
from riskplane.models import training
from riskplane.models.specification import TrainingSpec
from tests.support.api import open_api, read_csv, refusal, score
from tests.support.loans import LABELS, SAFE, as_csv, loan_rows, store_version, table_of
from tests.support.strategies import change

PERSONAL = {"reference": "A-1", "name": "Ann Example", "loan_id": "078-05-1120"}
READ = SAFE | {"sex": "F", "dealer": "D1"}


@pytest.fixture(scope="module")
def fitted():
    """Train on a file that has personal columns, so that a request may carry them too."""
    rows = [row | {"reference": f"R{at}", "name": f"N {at}"} for at, row in enumerate(loan_rows())]
    spec = TrainingSpec(**LABELS, algorithms=["logistic"])
    return training.fit(table_of(as_csv(rows)), spec, "logistic", lambda _: None)


@pytest.fixture
def api(sqlite, fitted):
    store_version(sqlite, "loans", fitted, promote=True)
    with open_api(sqlite) as client:
        change(client, inputs={"dealer": "category"})
        yield client


def test_only_what_is_read_is_logged_and_a_column_called_reference_is_the_reference(api):
    score(api, READ | PERSONAL)
    api.post("/score/batch", json={"model": "loans", "applicants": [READ | PERSONAL]})
    row = {name.title(): value for name, value in (READ | PERSONAL | {"ssn": "1"}).items()}
    [line] = read_csv(api.post("/score/file?model=loans", content=as_csv([row])))

    logged = api.get("/decisions").json()["decisions"]
    assert [(one["reference"], one["applicant"]) for one in logged] == [("A-1", READ)] * 3
    assert line["Name"] == PERSONAL["name"]
    for one in logged:
        assert api.post(f"/decisions/{one['decision_id']}/replay").json()["identical"]
    assert api.post("/decisions/erase", json={"reference": "A-1"}).json()["erased"] == 3


@pytest.mark.parametrize(
    ("sent", "logged"),
    [
        ({"years": None}, {"years": None}),
        ({"years": None, "sex": float("inf")}, {"years": None, "sex": "Infinity"}),
        ({"sex": [None, float("-inf")]}, {"sex": [None, "-Infinity"]}),
    ],
)
def test_a_null_and_an_infinity_are_logged_apart(api, sent, logged):
    body = json.dumps({"model": "loans", "applicant": READ | sent})
    headers = {"Content-Type": "application/json"}
    decision_id = api.post("/score", content=body, headers=headers).json()["decision_id"]
    assert api.get(f"/decisions/{decision_id}").json()["applicant"] == READ | logged


def test_a_stated_reference_wins_and_an_unfit_value_is_refused(api):
    assert score(api, READ | PERSONAL, reference="B-2").json()["reference"] == "B-2"
    assert score(api, READ | {"reference": 1042}).json()["reference"] == "1042"
    assert "'reference'" in refusal(score(api, READ | {"reference": "x" * 201}), 422)
    assert "1,000 bytes" in refusal(score(api, READ | {"sex": ["F"] * 9_000}), 422)


def test_erasure_reaches_rows_that_the_release_logged_without_their_reference(tmp_path):
    released = Path(__file__).parents[1] / "compatibility" / "format-3" / "riskplane.db.xz"
    (tmp_path / "old.db").write_bytes(lzma.decompress(released.read_bytes()))
    engine = open_database(f"sqlite:///{tmp_path / 'old.db'}")
    as_scored = sa.text("UPDATE decisions SET reference = :own, applicant = :sent WHERE seq = :seq")
    with engine.begin() as connection:
        for seq, own, sent in (
            (1, "A-1", SAFE),
            (2, None, SAFE | {"Reference": " A-1", "ssn": "078-05-1120"}),
            (3, None, SAFE | {"reference": "A-10"}),
        ):
            connection.execute(as_scored, {"seq": seq, "own": own, "sent": json.dumps(sent)})
    migrate(engine)

    assert erase_applicant(engine, "local", reference="A-1").erased == 2

    with engine.connect() as connection:
        left = connection.scalars(sa.text("SELECT applicant FROM decisions")).all()
    engine.dispose()
    assert not any("078-05" in one for one in left) and any("A-10" in one for one in left)
