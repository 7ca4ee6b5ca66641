"""An export reads infinity as the service does."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from tests.exporting.engines import Jpmml, Sqlite
from tests.model_import.files import imported
from tests.training.test_infinity import LOANS, TRIED, booster


@cache
def model():
    return imported("lightgbm", booster().model_to_string(), LOANS).incumbent.model


def pds(software, ratio, years):
    # Neither MySQL nor the JSON that goes to pypmml can hold an infinite number.
    rows = pl.DataFrame({"ratio": ratio, "years": years})
    if not isinstance(software, Sqlite | Jpmml):
        rows = rows.cast(pl.String).select(pl.all().str.replace("inf", "Infinity"))
    result = software.run(software.export(model()), rows)
    return np.array(result["probability_of_default"], float)


def test_a_field_that_had_infinity_scores_it(software):
    ours = pds(software, [np.inf, None, -np.inf, 0.5], 10.0)

    assert_allclose(ours, booster().predict(TRIED), atol=1e-9)


@pytest.mark.parametrize("years", [np.inf, -np.inf])
def test_a_field_that_never_had_infinity_gives_it_no_pd(software, years):
    if isinstance(software, Jpmml):
        with pytest.raises(AssertionError, match="cannot accept invalid value"):
            pds(software, [0.5], [years])
    else:
        assert np.isnan(pds(software, [0.5, 0.5], [years, 1.0])).tolist() == [True, False]
