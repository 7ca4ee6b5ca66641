"""Two fields that give the outcome away, though neither does alone."""

import numpy as np
import polars as pl
import pytest

from benchmarks.accuracy import AFTER_THE_FACT, TABLES
from riskplane.models.specification import TrainingSpec
from riskplane.models.training.evaluating import find_suspected_leaks
from riskplane.models.training.problem import prepare
from tests.training.tables import as_table, fitted, imported, is_bad, loans, request


def with_repayments(frame, rule="ratio"):
    random = np.random.default_rng(1)
    lent = random.lognormal(9, 1, frame.height)
    part = np.where(is_bad(frame), 0.6, 1.1) + random.normal(0, 0.1, frame.height)
    repaid = lent * part if rule == "ratio" else lent + 200 * part
    return frame.with_columns(lent=lent, repaid=repaid)


def leaks_in(table, spec):
    return [set(leak.fields) for leak in find_suspected_leaks(prepare(table, spec))]


@pytest.mark.parametrize("rule", ["ratio", "difference"])
def test_a_model_that_uses_no_pairs_warns_of_one(rule):
    candidate = fitted(with_repayments(loans(), rule), "scorecard")

    assert f"the {rule} of 'lent' and 'repaid'" in candidate.report.warnings[0]
    assert candidate.report.warnings[0] in candidate.job_warnings


def test_a_pair_is_found_among_many_fields_despite_nulls_and_an_outlier():
    random = np.random.default_rng(2)
    frame = with_repayments(loans()).with_columns(
        pl.when(pl.int_range(pl.len()) % 4 > 0).then("repaid").alias("repaid"),
        pl.when(pl.int_range(pl.len()) == 1).then(1e12).otherwise("lent").alias("lent"),
        **{f"x{number}": random.lognormal(size=600) for number in range(120)},
    )

    assert leaks_in(as_table(frame), request()) == [{"lent", "repaid"}]


def test_two_strong_fields_that_only_add_up_are_no_leak():
    frame, random = loans(2_600), np.random.default_rng(3)
    first, second, shared = random.normal(size=(3, frame.height))
    signal = 1.8 * is_bad(frame) + 0.6 * shared
    frame = frame.with_columns(bureau=0.8 * first - signal, internal=0.8 * second + signal)

    assert leaks_in(as_table(frame), request()) == []


@pytest.mark.parametrize("name", ["taiwan", "german", "heloc", "auto_accepts", "hmeq"])
def test_published_tables_raise_no_false_alarm(data_dir, name):
    table = imported(data_dir / "credit" / f"{name}.csv")

    assert leaks_in(table, TrainingSpec(**TABLES[name])) == []


def test_lendingclubs_payments_give_the_outcome_away_beside_the_amount_lent(data_dir):
    table = imported(data_dir / "credit" / "lendingclub_dated.csv")
    late = {name for name in table.kinds if name.startswith(AFTER_THE_FACT)}

    def leaks_without(columns):
        return leaks_in(table, TrainingSpec(**TABLES["lendingclub_dated"], exclude=sorted(columns)))

    assert {"loan_amnt", "total_pymnt"} in leaks_without(late - {"total_pymnt"})
    assert leaks_without(late) == []
