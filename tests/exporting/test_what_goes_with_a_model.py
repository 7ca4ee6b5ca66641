"""Derived fields, odd values and users' text, in every export."""

from datetime import date, timedelta
from functools import cache

import numpy as np
import polars as pl
import pytest
import sqlglot

from riskplane.models import training
from riskplane.models.deciding.engine import Applicants, DecisionEngine, Detail
from riskplane.models.deciding.reasons import ReasonWriter
from riskplane.models.errors import InputError
from riskplane.models.exporting.dialects import DIALECTS
from riskplane.models.exporting.examples import answers, made_up_applicants
from riskplane.models.exporting.pmml import write_pmml
from riskplane.models.exporting.sql import write_sql
from riskplane.models.fields.contract import Contract
from riskplane.models.policy import Policy, ReasonWording
from riskplane.models.specification import TrainingSpec
from tests.exporting.engines import SCALE, Pypmml, assert_agrees
from tests.support import loans

NAME = 'it\'s "late"; -- <b>&欠'
CATEGORIES = {"A11": "O'Neil; --", "A12": "<a>&amp;", "A13": "Größe  \\ Ä", "A14": "other"}
DERIVED = {
    "strain": "round(usage * 1000 / income, 1) + ln(years) + least(years, 3)",
    "kind": "case when product in ('other') or years is null then 'odd' else 'plain' end",
    "tenure": "months_between(opened, date '2026-01-31') + years_between(opened, opened + 400)",
}


@cache
def model_of(algorithm, name=NAME):
    rows = loans.loan_rows()
    for number, row in enumerate(rows):
        late, bad = row.pop("arrears"), row["outcome"] == "bad"
        row[name] = -9 if number % 15 == 0 else late
        row["score"] = number % 7 + 3 * bad
        row["product"] = CATEGORIES[row["product"]]
        row["owner"] = "Y" if number % (2 + 2 * bad) else "N"
        row["opened"] = date(2025, 12, 31) - timedelta(number * 7 % 900 + 300 * (not bad))
    options = {"derived": DERIVED, "special_codes": {name: [-9]}, "algorithms": [algorithm]}
    if algorithm == "gbdt":
        options["params"] = {"gbdt": {"num_leaves": 8, "num_iterations": 30, "pairs": 4}}
    spec = TrainingSpec(**loans.LABELS, **options)
    return training.train(loans.table_of(loans.as_csv(rows)), spec)[0][0].model


def applicants(model):
    """With categories in another case too, as the service accepts them."""
    rows = made_up_applicants(model)
    respelt = rows.with_columns(product=" " + pl.col("product").str.to_uppercase() + " ")
    rows = pl.concat([rows, respelt])
    return rows.with_columns(pl.col("opened").str.to_date())


@pytest.mark.parametrize("algorithm", ["logistic", "gbdt"])
def test_derived_fields_codes_and_awkward_text_go_with_it(software, algorithm):
    model = model_of(algorithm)
    assert {*DERIVED, NAME, "score", "owner"} <= set(model.schema.names)

    assert_agrees(software, model, applicants(model))


@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_dialect_is_one_select_that_says_what_it_leaves_out(dialect):
    model = model_of("logistic", "late")

    text = write_sql(model, SCALE, dialect, "A title\nDROP TABLE applicants")

    [query] = sqlglot.parse(text, DIALECTS[dialect].sqlglot_name)
    assert query.named_selects[-2:] == ["probability_of_default", "score"]
    assert all(f"Leaves out the {part}" in text for part in ("policy", "input checks", "adverse"))


def test_a_scorecard_in_pmml_gives_the_services_reason_codes(program):
    program("java")
    model = loans.candidate("scorecard").model
    wording = {
        "arrears": ReasonWording(code="R<1>", text="Arrears"),
        "years": ReasonWording(code="R2", when_missing={"code": "R3", "text": "No job"}),
    }
    rows = made_up_applicants(model).filter(pl.col("product").is_in(["A11", "A12", "A13", "A14"]))
    rows = rows.drop_nulls(set(rows.columns) - {"years"})
    document = write_pmml(model, SCALE, wording, "A test")

    theirs = Pypmml().run(document, rows)

    engine = DecisionEngine(model, Policy(scale=SCALE))
    matrix = np.array([*map(Contract(model.schema).read, rows.to_dicts())])
    points = engine.points(engine.decide(Applicants(matrix), Detail.CONTRIBUTIONS).contributions)
    ours = ReasonWriter(model, wording).reasons(matrix, points, np.zeros(points.shape, bool))
    codes = [[reason["code"] for reason in own if reason["points"] < 0] for own in ours]
    assert "<Scorecard" in document and {"R<1>", "R3"} <= {code for own in codes for code in own}
    for row, own in enumerate(codes):
        assert [theirs[f"reason_code_{rank + 1}"][row] for rank in range(len(own))] == own


def test_what_cannot_be_written_is_refused_by_name():
    with pytest.raises(InputError, match="rating model"):
        write_sql(loans.candidate(rating=True).model, SCALE, "sqlite", "")
    with pytest.raises(InputError, match="Oracle cannot have"):
        write_sql(model_of("logistic"), SCALE, "oracle", "")


def test_the_test_applicants_keep_their_answers_in_software_that_keeps_ten_decimals():
    model = model_of("gbdt")
    applicants = made_up_applicants(model)

    rounded = pl.read_json(applicants.to_pandas().to_json(orient="records").encode())

    assert np.array_equal(*(answers(model, SCALE, one)["score"] for one in (applicants, rounded)))
