"""An exported derived field falls on the same side of a limit as the service's own does."""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest

from riskplane.models import training
from riskplane.models.errors import InputError
from riskplane.models.exporting.sql import write_sql
from riskplane.models.specification import TrainingSpec
from tests.exporting.engines import SCALE, assert_agrees
from tests.support.limits import DERIVED, LABELS, rows_around_the_limit
from tests.support.loans import as_csv, table_of

ROWS = rows_around_the_limit()
# Most of these keep only the last digit of a rounding, so that one cent changes the PD.
TIES = DERIVED | {
    "at": "rent + debts - 0.43 * pay = 0",
    "fee": "round(pay * 0.015, 2) * 100 - floor(round(pay * 0.015, 1) * 10) * 10",
    "cents": "floor((1e9 - abs(least(rent, 500) - 1e9)) * 100) - 10 * floor(rent * 10)",
    "step": "ceil(coalesce(rent, 0.1) * 100) - floor(greatest(rent, 0.2) * 10) * 10",
    "long": "round(pay * 1e9 + 0.5 - rent / pay / 1e5 + 1e-6) - pay * 1e9 + rent / 1000",
    "chosen": "case when pay > 5000 then rent else -debts end * 100 = round(rent * 100)",
}


@cache
def model_of(arithmetic):
    spec = TrainingSpec(**LABELS, derived=TIES, algorithms=["logistic"])
    table = replace(table_of(as_csv(ROWS)), arithmetic=arithmetic)
    return training.fit(table, spec, "logistic", lambda _: None).model


@pytest.mark.parametrize("arithmetic", ["decimal", "binary"])
def test_an_export_gives_our_pds_on_ties(software, arithmetic):
    awkward = [{name: value} for name in ("rent", "debts", "pay") for value in (None, 0, -1e-9)]
    rows = [*ROWS[:200], *(ROWS[0] | change for change in awkward)]
    frame = pl.DataFrame(rows, dict.fromkeys(["rent", "debts", "pay"], pl.Float64))

    assert_agrees(software, model_of(arithmetic), frame)


def model_with_a_sum(terms):
    derived = {"total": " + ".join(["rent"] * terms) + " - debts"}
    spec = TrainingSpec(**LABELS, derived=derived, algorithms=["logistic"])
    return training.fit(table_of(as_csv(ROWS)), spec, "logistic", lambda _: None).model


def test_a_long_chain_of_operations_is_exported(database):
    assert_agrees(database, model_with_a_sum(28), pl.DataFrame(ROWS[:20]).drop("bad"))


def test_one_that_is_too_long_for_mariadb_is_refused_by_name():
    with pytest.raises(InputError, match="steps in one query, and MySQL or MariaDB allows 64"):
        write_sql(model_with_a_sum(32), SCALE, "mysql", "")


def test_the_two_kinds_of_arithmetic_differ_on_these_rows():
    values = {}
    for arithmetic in ("decimal", "binary"):
        model = model_of(arithmetic)
        sent = np.array([[row[name] for name in model.schema.asked.names] for row in ROWS])
        values[arithmetic] = dict(zip(model.schema.names, model.field_matrix(sent).T, strict=True))

    assert [
        name for name in TIES if (values["decimal"][name] == values["binary"][name]).all()
    ] == []
