"""With `refit` off, the validation rows test the stored model and shape nothing of it."""

import datetime

import numpy as np
import polars as pl

from riskplane.models import artifact
from riskplane.models.training import train
from tests.training.tables import as_table, fitted, loans, log_odds_of, request

EVERY_FAMILY = ["scorecard", "logistic", "gbdt", "rls_gnhsvm", "blend"]
LATE = {"date_column": "opened", "test_from": "2021-01-01", "refit": False}


def dated(frame):
    """One row a day, so the first 366 are early."""
    days = [datetime.date(2020, 1, 1) + datetime.timedelta(day) for day in range(frame.height)]
    return frame.with_columns(opened=pl.Series(days))


def test_other_validation_rows_leave_every_stored_model_as_it_is():
    early = loans(366)
    other = loans(150, seed=2).with_columns(
        debt=pl.col("debt") * 1.5,
        home=pl.col("home").replace("other", "boat"),
        status=pl.col("status").reverse(),
    )
    spec = request(
        algorithms=[*EVERY_FAMILY, "monotone_gbdt"], population_default_rate=0.05, **LATE
    )

    first, second = (
        train(as_table(dated(pl.concat([early, late]))), spec)[0]
        for late in (loans(100, seed=1), other)
    )

    for one, two in zip(first, second, strict=True):
        assert artifact.dump(one.model, {}) == artifact.dump(two.model, {})
        assert one.report.shapes == two.report.shapes
        assert one.report.metrics.auc > two.report.metrics.auc + 0.1
        assert ("blend weights" in one.report.validation.sentence) == (
            one.report.algorithm == "blend"
        )


def test_the_validation_rows_weights_do_not_set_the_scale_of_the_others():
    frame = dated(loans(460)).with_columns(exposure=pl.col("debt") * 1_000)
    is_late = pl.col("opened").dt.year() > 2020
    larger = frame.with_columns(exposure=pl.col("exposure") * (1 + 50 * is_late))

    first, second = (fitted(one, weight_column="exposure", **LATE) for one in (frame, larger))

    assert np.allclose(log_odds_of(first, frame), log_odds_of(second, frame), atol=1e-6)


def test_a_small_table_gives_up_a_fifth_and_keeps_its_customers_on_one_side():
    frame = loans(300).with_columns(customer=pl.Series([f"C{row // 3}" for row in range(300)]))

    candidate = fitted(frame, refit=False, group_column="customer")

    report, rows = candidate.report, candidate.validation_set.positions
    assert (report.validation.method, report.validation.refitted) == ("hold_out", False)
    assert (report.data.rows, report.validation.rows) == (240, 60)
    assert frame[rows]["customer"].n_unique() == 20
    assert np.array_equal(log_odds_of(candidate, frame[rows]), candidate.validation_set.log_odds)


def test_the_earlier_rows_of_a_late_customer_are_left_out_and_counted():
    frame = dated(loans(460)).with_columns(customer=pl.Series([f"C{n % 400}" for n in range(460)]))

    report = fitted(frame, group_column="customer", **LATE).report

    assert report.data.rows == 306
    assert report.data.rows_left_out == {"a customer who is in the validation period": 60}
    assert report.validation.periods.model_dump() == {
        "training_from": "2020-03-01",
        "training_to": "2020-12-31",
        "validation_from": "2021-01-01",
        "validation_to": "2021-04-04",
    }
    refitted = fitted(frame, group_column="customer", **LATE | {"refit": True}).report
    assert "60 earlier rows of the same customers" in refitted.validation.sentence


def test_a_column_that_only_the_validation_rows_fill_is_not_scored():
    frame = dated(loans(460))
    frame = frame.with_columns(new=pl.when(pl.col("opened").dt.year() > 2020).then("arrears"))

    candidate = fitted(frame, **LATE)

    assert "new" in candidate.model.schema.unscored
    assert "'new' is not scored: it is empty outside the validation rows." in candidate.job_warnings
