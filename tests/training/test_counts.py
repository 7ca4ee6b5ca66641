"""A weight column that counts loans gives the model of the table that was never grouped."""

from itertools import product

import numpy as np
import polars as pl
import pytest

from riskplane.models.errors import InputError
from riskplane.models.sampling.rows import select_rows
from tests.training.tables import as_table, fitted, loans, pd_of, request

RATES = {"A": 0.03, "B": 0.08, "C": 0.16, "D": 0.28, "E": 0.45}
APPLICANTS = pl.DataFrame({"grade": list(RATES), "region": "north"})
REGIONS = ("north", "south", "east", "west")


def grouped(size=200, regions=REGIONS):
    """`size` loans of each grade in each region."""
    return pl.DataFrame(
        {
            "grade": grade,
            "region": region,
            "status": status,
            "loans": round(size * share),
        }
        for (grade, rate), region in product(RATES.items(), regions)
        for status, share in (("bad", rate), ("good", 1 - rate))
    )


def rows_of(frame, **options):
    return select_rows(request(weight_column="loans", **options), as_table(frame).frame, {})


@pytest.mark.parametrize("algorithm", ["scorecard", "logistic", "gbdt", "rls_gnhsvm"])
def test_each_grade_gets_its_own_default_rate(algorithm):
    candidate = fitted(grouped(), algorithm, weight_column="loans")
    assert pd_of(candidate, APPLICANTS) == pytest.approx(list(RATES.values()), abs=0.025)


def test_the_model_and_its_figures_are_those_of_the_single_loans():
    frame = grouped()
    single = frame[np.repeat(np.arange(frame.height), frame["loans"])].drop("loans")
    counted, listed = fitted(frame, "scorecard", weight_column="loans"), fitted(single, "scorecard")
    assert counted.report.metrics == listed.report.metrics
    assert counted.report.scorecard == listed.report.scorecard
    assert "40 rows stand for 4,000 loans" in counted.report.validation.sentence
    assert any("taken to count loans" in warning for warning in counted.job_warnings)


def test_ten_rows_are_enough_if_they_count_enough_loans():
    frame = grouped(800, ["north"]).drop("region")
    candidate = fitted(frame, "scorecard", weight_column="loans")
    assert pd_of(candidate, APPLICANTS) == pytest.approx(list(RATES.values()), abs=0.025)


def test_a_row_number_neither_hides_the_counts_nor_is_scored():
    candidate = fitted(grouped().with_row_index("line"), "scorecard", weight_column="loans")
    assert candidate.report.data.rows == 4_000
    assert "line" not in candidate.model.schema.names


def test_millions_of_loans_keep_their_totals_in_bounded_rows():
    frame = grouped(5_000_000)
    rows = rows_of(frame)
    assert len(rows.positions) <= 200_000
    assert np.bincount(rows.positions, rows.weight) == pytest.approx(frame["loans"].to_numpy())


@pytest.mark.parametrize("fields", [["debt", "home"], ["home"]])
def test_whole_exposures_of_single_loans_are_not_counts(fields):
    frame = loans().select(*fields, "status", loans=(pl.col("debt") * 9_000).round() + 500)
    rows = rows_of(frame)
    assert (len(rows.positions), rows.weight.mean()) == (600, pytest.approx(1))
    assert "as an exposure does" in rows.notices[-1]


def test_the_caller_has_the_last_word():
    assert len(rows_of(grouped(), weights_are="relative").positions) == 40
    assert len(rows_of(loans().with_columns(loans=12), weights_are="counts").positions) == 7_200
    with pytest.raises(InputError, match=r"counts loans, but row 1 holds 1\.5"):
        rows_of(loans().with_columns(loans=1.5), weights_are="counts")


def test_an_excluded_sum_does_not_hide_the_counts():
    frame = grouped().with_columns(balance=pl.col("loans") * 1_234.5)
    assert len(rows_of(frame, exclude=["balance"]).positions) == 4_000
