"""An exported derived field falls on the same side of a limit as the service's own does."""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest

from riskplane.models import training
from riskplane.models.specification import TrainingSpec
from tests.exporting.engines import assert_agrees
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


def test_the_two_kinds_of_arithmetic_differ_on_these_rows():
    values = {}
    for arithmetic in ("decimal", "binary"):
        model = model_of(arithmetic)
        sent = np.array([[row[name] for name in model.schema.asked.names] for row in ROWS])
        values[arithmetic] = dict(zip(model.schema.names, model.field_matrix(sent).T, strict=True))

    assert [
        name for name in TIES if (values["decimal"][name] == values["binary"][name]).all()
    ] == []
