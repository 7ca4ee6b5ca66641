"""Where many applicants share a score, the folds' models and the served one place it apart."""

import numpy as np
import polars as pl
import pytest

from riskplane.models.metrics.stability import with_served_ties
from tests.training.tables import as_table, fitted, loans


def coarse_fields(rows, seed):
    return loans(rows, seed).select(pl.col("arrears").clip(0, 3), "home", "status")


def many_empty_files(rows, seed):
    empty = {"arrears": 0.0, "debt": 0.0, "income": None, "home": "rent"}
    return loans(rows, seed).with_columns(
        pl.when(pl.int_range(rows) % 4 == 0).then(pl.lit(value)).otherwise(name).alias(name)
        for name, value in empty.items()
    )


@pytest.mark.parametrize("table", [coarse_fields, many_empty_files])
def test_the_score_drifts_only_when_the_applicants_change(table):
    frame = table(600, seed=0)
    model = fitted(frame).model
    matrix = model.schema.matrix(as_table(frame).frame)
    served = model.log_odds(matrix)
    by_fold = served + np.random.default_rng(0).normal(0, 0.1, 5)[np.arange(600) % 5, None]
    reference = model.output.drift_reference(
        model.schema, matrix, with_served_ties(by_fold, served)
    )

    def drifted(applicants):
        rows = model.schema.matrix(as_table(applicants).frame)
        return reference.compare(reference.count(rows, model.log_odds(rows)[:, 0])).score.drifted

    fresh = table(2_000, seed=1)
    assert not drifted(fresh)
    assert drifted(fresh.with_columns(pl.col("arrears") + 1))
