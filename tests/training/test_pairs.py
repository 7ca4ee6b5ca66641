"""Differences and ratios of fields, which boosted trees find for themselves."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from riskplane.models import artifact
from riskplane.models.metrics.ranking import auc
from tests.training.tables import fitted, is_bad, log_odds_of

TREES = {"n_estimators": 40, "num_leaves": 4, "learning_rate": 0.15}


def cards(rows, seed):
    """Risk lies in how much of the limit is used, and in neither amount alone."""
    random = np.random.default_rng(seed)
    limit = random.lognormal(9, 2, rows)
    used = random.uniform(0.3, 1, rows)
    bad = random.random(rows) < expit(14 * (used - 0.8))
    noise = {name: random.lognormal(9, 2, rows) for name in ("income", "savings")}
    status = np.where(bad, "bad", "good")
    return pl.DataFrame(noise | {"balance": limit * used, "limit": limit, "status": status})


TRAINING, UNSEEN = cards(1_000, seed=0), cards(1_000, seed=1)


def trained(pairs, frame=TRAINING, **options):
    return fitted(frame, "gbdt", params={"gbdt": TREES | {"pairs": pairs}}, **options)


@pytest.fixture(scope="module")
def paired():
    return trained(pairs=1)


def contributions(candidate, frame):
    model = candidate.model
    values = model.contributions(model.schema.matrix(frame))[:, 0]
    return dict(zip(model.schema.names, values.T, strict=True))


def test_the_ratio_that_decides_the_outcome_is_found_and_named(paired):
    assert paired.report.parameters["compared"] == ["ratio of balance and limit"]
    with_it, without = (
        auc(is_bad(UNSEEN), log_odds_of(one, UNSEEN)[:, 0]) for one in (paired, trained(pairs=0))
    )
    assert with_it > without + 0.05


def test_contributions_add_up_for_any_amounts_alone_and_after_a_round_trip(paired):
    amounts = [None, 0.0, -5.0, 1e4, 1.7e308, -1.7e308]
    odd = pl.DataFrame({"balance": amounts}).join(pl.DataFrame({"limit": amounts}), how="cross")
    frame = pl.concat([UNSEEN.head(50), odd], how="diagonal")
    model, matrix = paired.model, paired.model.schema.matrix(frame)
    together = model.contributions(matrix)
    assert model.base + together.sum(axis=2) == pytest.approx(model.log_odds(matrix), abs=1e-9)
    data = artifact.dump(model, {})
    loaded = artifact.load(data, artifact.checksum(data))
    assert np.array_equal([loaded.contributions(row[None])[0] for row in matrix], together)


def test_a_pair_blames_the_field_that_pushed_it(paired):
    balance, limit = TRAINING["balance"].median(), TRAINING["limit"].median()
    frame = UNSEEN.head(2).with_columns(
        balance=pl.Series([1.2 * limit, 0.8 * balance]),
        limit=pl.Series([1.2 * limit, 0.8 * balance]),
    )
    found = contributions(paired, frame)
    # The first owes more than usual on a high limit, and the second little on a low one.
    assert found["balance"][0] > 1 > 0.3 > abs(found["limit"][0])
    assert found["limit"][1] > 1 > 0.3 > abs(found["balance"][1])


def test_one_huge_balance_does_not_turn_a_high_limit_into_a_reason():
    outlier = TRAINING.with_columns(balance=TRAINING["balance"].clone().scatter(0, 1e12))
    high = UNSEEN.filter(pl.col("limit") > pl.col("limit").quantile(0.75))
    found = contributions(trained(pairs=1, frame=outlier), high)
    assert found["limit"].max() < 0.3 < 1 < found["balance"].max()


def test_a_monotone_field_is_never_paired():
    candidate = trained(pairs=20, monotone={"limit": "decreasing"})
    assert len(candidate.report.parameters["compared"]) == 6
    assert not any("limit" in pair for pair in candidate.report.parameters["compared"])


def test_a_special_code_is_no_amount_to_compare():
    coded = TRAINING.with_columns(limit=TRAINING["limit"].clone().scatter(range(50), -9))
    candidate = trained(pairs=1, frame=coded, special_codes={"limit": [-9]})
    (component,) = candidate.model.components
    matrix = candidate.model.schema.matrix(coded.head(50))
    assert np.isnan(component.encoder.transform(matrix)[:, component.pairs[0, 1]]).all()


def test_pairs_of_noise_do_not_raise_the_reported_auc():
    shuffled = TRAINING.with_columns(pl.col("status").shuffle(seed=0))
    metrics = trained(pairs=12, frame=shuffled).report.metrics
    assert metrics.auc_low < 0.5 < metrics.auc_high
