"""`power`, `exp` and `payment` in SQL and PMML, also where they are null."""

from functools import cache

import numpy as np
import polars as pl

from riskplane.models import training
from riskplane.models.specification import TrainingSpec
from tests.exporting.engines import assert_agrees
from tests.support.loans import as_csv, table_of

DERIVED = {
    "instalment": "payment(amount, apr, term)",
    "growth": "power(1 + apr, term / 24)",
    "decay": "exp(-apr * term)",
    "exact": "case when power(apr, 2) = 0.0049 or power(apr, -1) = 10 then 1 else 0 end",
}


@cache
def model():
    random = np.random.default_rng(0)
    loans = pl.DataFrame(
        {
            "amount": random.integers(500, 9_000, 400),
            "apr": random.integers(20, size=400) / 100,
            "term": random.integers(6, 60, 400),
            "bad": random.integers(2, size=400),
        }
    ).with_columns(bad=pl.col("bad") * (pl.col("amount") / pl.col("term") > 100))
    spec = TrainingSpec(
        target="bad", bad_label=1, derived=DERIVED, monotone=dict.fromkeys(DERIVED, "free")
    )
    return training.fit(table_of(as_csv(loans.to_dicts())), spec, "logistic").model


def test_exports_agree_with_the_service(software):
    aprs = pl.DataFrame({"apr": [0, 0.07, 0.1, 0.129, -1, -3, 12, 90, None]}, strict=False)
    terms = pl.DataFrame({"term": [1, 36, 48, 36.5, 0, -24, 601, None]}, strict=False)

    assert_agrees(software, model(), aprs.join(terms, how="cross").with_columns(amount=2_500.5))
