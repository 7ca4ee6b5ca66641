"""Estimates of race or sex are protected, as the characteristics themselves are."""

import numpy as np
import pytest

from riskplane.models import training
from riskplane.models.parsing.column_names import protected_basis
from riskplane.models.specification import TrainingSpec
from tests.support.loans import LABELS, as_csv, loan_rows, table_of

PROXIES = """
    bisg_black BIFSG_API bisgwhite bisg prob_black p_black prob_white pct_asian white_prob
    api_prob p_aian aian ProbHispanic pctblack PBLACK pr_nh_white nh_black_pct blkpct
    prob_female p_fem pct_women probability_of_being_black black_probability_v2 geo_pr_api
    surname_white tract_pct_black pct_black_tract pct_white_alone share_native_american
    prob_asian_pacific_islander african_american_share proxy_black p_muslim pct_elderly
    pct_whites pct_females prob_hispanics prob_nonhisp_white p_asian_pi prob_afr_am p_amerind
    likely_black wru_black black_ratio
"""
OTHERS = """
    black_list blacklist white_goods pct_white_goods white_goods_share prob_black_list
    black_friday_spend_pct white_collar_pct api_calls api_error_pct pct_api_errors api_score
    prob_default p_fraud pct_utilised pct_other menu_share native_app_share carbon_black roman
"""


@pytest.mark.parametrize("name", PROXIES.split())
def test_a_probability_of_belonging_to_a_protected_group_is_known_by_its_name(name):
    assert protected_basis(name)


@pytest.mark.parametrize("name", OTHERS.split())
def test_a_colour_or_a_probability_of_something_else_is_not(name):
    assert protected_basis(name) is None


@pytest.mark.parametrize(
    "proxies",
    [
        ["bisg_black", "prob_black", "p_black", "prob_white", "prob_other"],
        ["white", "black", "api", "native", "multiple"],
        ["pred.whi", "pred.bla", "pred.his", "pred.asi", "pred.oth"],
    ],
)
def test_such_columns_audit_and_are_not_scored(proxies):
    random, names = np.random.default_rng(0), [*proxies, "white_goods", "black_list", "pct_other"]
    rows = [row | {name: round(random.random(), 3) for name in names} for row in loan_rows(200)]

    fitted = training.fit(
        table_of(as_csv(rows)), TrainingSpec(**LABELS), "logistic", lambda _: None
    )

    assert set(fitted.report.data.protected) == {"sex", *proxies}
    assert set(fitted.model.schema.names).isdisjoint(proxies)
