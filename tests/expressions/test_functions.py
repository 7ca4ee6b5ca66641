"""One declaration gives a function to the parser, the evaluator, the help and the exports."""

import math
from pathlib import Path

import numpy as np
import pytest

from riskplane.models import training
from riskplane.models.errors import InputError
from riskplane.models.exporting import derived_fields
from riskplane.models.exporting.pmml import write_pmml
from riskplane.models.exporting.sql import write_sql
from riskplane.models.expressions.derived import Formulas
from riskplane.models.expressions.functions import FUNCTIONS, Function, examples_by_topic
from riskplane.models.expressions.machine import Op
from riskplane.models.fields.schema import Field
from riskplane.models.policy import PointsScale
from riskplane.models.specification import TrainingSpec
from tests.support.limits import LABELS, rows_around_the_limit
from tests.support.loans import as_csv, table_of

MANUAL = Path(__file__).parents[2] / "docs" / "reference" / "expressions.md"
COLUMNS = [Field(name=name, kind="number", nullable=True, example=1) for name in ("a", "b")]


@pytest.fixture
def log_ratio(monkeypatch):
    def steps_of(steps, a, b):
        return steps.apply(Op.LN, "number", steps.apply(Op.DIVIDE, "number", a, b))

    declared = Function("log_ratio(a, b)", "Ratios", ("number", "number"), steps_of)
    monkeypatch.setitem(FUNCTIONS, declared.name, declared)


def test_a_declared_function_is_evaluated_checked_and_shown_in_the_help(log_ratio):
    formulas = Formulas({"x": "LOG_RATIO(a, b)"}, COLUMNS)

    assert formulas.run(np.array([[6.0, 2.0]])).item() == pytest.approx(math.log(3))
    assert examples_by_topic()["Ratios"] == "log_ratio(a, b)"
    with pytest.raises(InputError, match="'log_ratio' cannot take 1 argument"):
        Formulas({"x": "log_ratio(a)"}, COLUMNS)
    with pytest.raises(InputError, match="a text, where a number is needed"):
        Formulas({"x": "log_ratio(a, 'two')"}, COLUMNS)


def test_a_quoted_name_is_no_function():
    with pytest.raises(InputError, match="no function 'a'"):
        Formulas({"x": '"a"(b)'}, COLUMNS)


def test_an_export_refuses_by_name_a_function_that_it_cannot_write(log_ratio, monkeypatch):
    derived = {"strain": "abs(log_ratio(round(100 * (rent + debts) - 43 * pay + 3), 1))"}
    spec = TrainingSpec(**LABELS, derived=derived, algorithms=["logistic"])
    table = table_of(as_csv(rows_around_the_limit()))
    model = training.fit(table, spec, "logistic", lambda _: None).model
    assert "LN(" in write_sql(model, PointsScale(), "sqlite", "")

    monkeypatch.delitem(derived_fields._NUMERIC, Op.LN)

    with pytest.raises(InputError, match="the function 'log_ratio'"):
        write_sql(model, PointsScale(), "sqlite", "")
    with pytest.raises(InputError, match="the function 'log_ratio'"):
        write_pmml(model, PointsScale(), {}, "")


def test_the_manual_shows_every_function():
    manual = MANUAL.read_text("utf-8")

    assert [name for name in FUNCTIONS if f"`{name}(" not in manual] == []
