"""Parameters that the fit would refuse are refused before the job is queued."""

import polars as pl
import pytest

from riskplane.models.errors import InputError
from riskplane.models.specification import check
from tests.training.tables import as_table, loans, request


def checked(frame, algorithm, **fixed):
    table = as_table(frame)
    spec = request(algorithms=[algorithm], params={algorithm: fixed})
    return check(spec, table.kinds, table.frame)


@pytest.mark.parametrize("fixed", [{"eps": 0.5, "t": 0.5}, {"eps": 50}])
def test_a_dead_zone_that_swallows_the_loss_is_refused(fixed):
    with pytest.raises(InputError, match=r"of 'rls_gnhsvm': .* must exceed its eps"):
        checked(loans(), "rls_gnhsvm", **fixed)


@pytest.mark.parametrize("fixed", [{"eps": 50, "t": 51}, {"eps": 1.3}, {"t": 0.05}])
def test_a_value_that_agrees_with_the_searched_one_is_accepted(fixed):
    assert checked(loans(), "rls_gnhsvm", **fixed) == ["rls_gnhsvm"]


def test_two_ways_to_weight_the_classes_are_refused():
    with pytest.raises(InputError, match=r"of 'gbdt': .* not both"):
        checked(loans(), "gbdt", is_unbalance=True, scale_pos_weight=3)


def test_pairs_are_refused_for_a_rating_model():
    table = as_table(loans())
    spec = request(target="home", grades=["own", "rent", "other"], params={"gbdt": {"pairs": 4}})
    with pytest.raises(InputError, match=r"of 'gbdt': 'pairs' does not apply to a rating model"):
        check(spec, table.kinds, table.frame)


def test_the_qp_limit_counts_the_rows_that_are_learnt_from():
    frame = loans(2_001)
    with pytest.raises(InputError, match=r"of 'nhsvm': .* 2,000 rows, and there are 2,001"):
        checked(frame, "nhsvm", solver="qp")
    one_blank = frame.with_columns(pl.col("status").shift())
    assert checked(one_blank, "nhsvm", solver="qp") == ["nhsvm"]
