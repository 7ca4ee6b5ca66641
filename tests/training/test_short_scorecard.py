"""Which fields and bins a scorecard gets, by itself and as the analyst states them."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError
from scipy.special import expit

from riskplane.models.binning.search import roundest
from riskplane.models.errors import InputError
from riskplane.models.parsing.bands import band_order
from riskplane.models.training import train
from tests.training.tables import as_table, fitted, imported, is_bad, loans, log_odds_of, request

LOANS = loans(2_000)
BANDS = ["< 1 year", "1 year", "2 years", "3 to 5 years", "6-9 years", "10+ years"]


def card_of(frame=LOANS, **options):
    return fitted(frame, "scorecard", **options).report.scorecard


def labels(card, name):
    return [one.label for one in card.fields[name]]


def test_a_field_that_adds_nothing_is_dropped_with_why_and_need_not_be_sent():
    frame = LOANS.with_columns(
        twin=pl.col("arrears") * 2, noise=np.random.default_rng(1).normal(size=2_000)
    )
    candidate = fitted(frame, "scorecard")
    card, schema = candidate.report.scorecard, candidate.model.schema

    assert set(schema.names) == set(card.fields) == {"arrears", "debt", "income", "home"}
    assert "beside 'arrears' (correlation" in card.dropped["twin"].why
    assert {"twin", "noise"} <= set(schema.unscored)
    assert "left off the card" in candidate.report.data.columns_set_aside["noise"]


def test_a_card_is_never_longer_than_asked_and_keeps_the_strongest():
    card = card_of(params={"scorecard": {"max_fields": 1}})
    assert list(card.fields) == ["arrears"] and "fill the card" in card.dropped["debt"].why


def test_a_blend_takes_a_short_card_among_all_the_fields():
    frame = LOANS.select(pl.col("debt").alias("a_twin") + 1, pl.all())
    (card, other, blend), _ = train(
        as_table(frame), request(algorithms=["scorecard", "logistic", "blend"])
    )
    weights = blend.report.blend_weights
    parts = weights["scorecard"] * log_odds_of(card, frame) + weights["logistic"] * log_odds_of(
        other, frame
    )
    assert len(card.model.schema.fields) < len(blend.model.schema.fields) and weights["scorecard"]
    assert np.ptp(log_odds_of(blend, frame) - parts) < 1e-9


def test_edges_are_round():
    edges = card_of(LOANS.with_columns(pl.col("debt") * 98_765.4321)).statistics["debt"].bins.edges
    assert len(edges) > 3 and all(edge % 500 == 0 for edge in edges)


@settings(derandomize=True, max_examples=200)
@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2, max_size=2, unique=True)
)
def test_a_round_edge_always_parts_its_two_values(two):
    low, high = sorted(two)
    assert low < roundest(low, high, high) <= high


@pytest.mark.parametrize(
    "bands",
    [
        BANDS,
        ["0-30", "31-60", "61-90", "91-100", "101-120", "over 120"],
        ["under 100 DM", "100 to 499 DM", "500 to 999 DM", "1,000 DM or more"],
        ["<0", "0<=X<200", ">=200"],
        ["6 months", "1 year", "18 months", "2 years"],
        ["up to 20k", "20k - 50k", "50k+"],
        ["500-1k", "1-50k", "50k-1M", "1M+"],
        ["0-499", "500-999", "1.000-2.000", "> 2.000"],
        ["0-6M", "7-12M", "13M+"],
        ["(-inf, -5]", "(-5, 0.5]", "(0.5, 10]"],
    ],
)
def test_bands_are_known_in_any_order(bands):
    shuffled = [*sorted(bands, reverse=True), "unknown"]
    assert [shuffled[at] for at in band_order(shuffled)] == bands


@pytest.mark.parametrize(
    "codes", [["A11", "A12", "A13"], ["1", "2", "7"], ["own", "rent", "2 cars"]]
)
def test_codes_are_not_bands(codes):
    assert band_order(codes) == []


def test_bands_merge_only_with_their_neighbours_and_keep_the_published_order():
    place = np.random.default_rng(2).integers(6, size=2_000)
    risk = expit(np.array([0, -1, -1, -2, -1, 0])[place] + 3 * LOANS["debt"].to_numpy() - 1.5)
    frame = LOANS.with_columns(
        tenure=np.array(BANDS)[place],
        status=np.where(np.random.default_rng(3).random(2_000) < risk, "bad", "good"),
    )
    candidate = fitted(frame, "scorecard", params={"scorecard": {"max_bins": 4}})

    groups = candidate.report.scorecard.statistics["tenure"].bins.groups
    assert [band for group in groups for band in group] == BANDS and len(groups) == 4
    order = candidate.report.shapes["tenure"].order
    swept = pl.concat([frame.head(1)] * 6).with_columns(tenure=pl.Series(order))
    assert (np.diff(log_odds_of(candidate, swept)[:, 0]) >= 0).all()


def test_stated_bins_are_kept_exactly_and_their_evidence_is_the_tables_own():
    edges = [0.101, 0.4, 0.402, 0.9]
    card = card_of(bins={"debt": edges, "home": [["own", "RENT"], ["other"]]})

    assert [one.low for one in card.fields["debt"][1:-1]] == edges
    assert labels(card, "home") == ["own, rent", "other", "(other)", "(missing)"]
    bad, of_row = is_bad(LOANS), np.digitize(LOANS["debt"], edges)
    goods, defaults = (np.bincount(of_row, own) / own.sum() for own in (~bad, bad))
    woe = np.log(goods / defaults)
    assert [one.weight_of_evidence for one in card.fields["debt"][:-1]] == pytest.approx(woe)
    assert card.statistics["debt"].information_value == pytest.approx((goods - defaults) @ woe)
    assert (np.diff([one.log_odds for one in card.fields["debt"][:-1]]) >= 0).all()


def test_null_and_codes_go_where_they_are_placed_and_each_value_has_one_bin():
    codes = pl.Series(
        np.random.default_rng(4).choice([-9.0, -8.0, -7.0, np.nan], 2_000, p=[0.05] * 3 + [0.85])
    )
    frame = LOANS.with_columns(income=pl.when(codes.is_nan()).then("income").otherwise(codes))
    layout = {"edges": [20_000], "null": 1, "codes": {"-9": 5, "-8": 5}}
    candidate = fitted(
        frame, "scorecard", special_codes={"income": [-9, -8, -7]}, bins={"income": layout}
    )

    assert labels(candidate.report.scorecard, "income") == [
        "under 20000 (not -9 or -8 or -7)",
        "20000 and over, (missing)",
        "-9, -8",
        "-7",
    ]
    values = pl.Series([19_999.99, 20_000, None, -9, -8, -7])
    scored = log_odds_of(candidate, pl.concat([frame.head(1)] * 6).with_columns(income=values))[
        :, 0
    ]
    table = np.array([one.log_odds for one in candidate.report.scorecard.fields["income"]])
    assert np.ptp(scored - table[[0, 1, 1, 2, 2, 3]]) < 1e-12


def test_correlations_and_variance_inflation_are_those_of_the_weights_of_evidence():
    frame = LOANS.with_columns(echo=LOANS["debt"] + np.random.default_rng(1).normal(0, 0.1, 2_000))
    candidate = fitted(
        frame,
        "scorecard",
        bins={"debt": [0.4], "echo": [0.4], "arrears": [1]},
        params={"scorecard": {"max_fields": 3}},
    )
    statistics = candidate.report.scorecard.statistics
    columns = (
        np.column_stack([frame["arrears"] >= 1, frame["debt"] >= 0.4, frame["echo"] >= 0.4]) * 1.0
    )
    others = np.column_stack([columns[:, :2], np.ones(2_000)])
    unexplained = np.linalg.lstsq(others, columns[:, 2])[1][0] / (2_000 * columns[:, 2].var())

    assert list(statistics["echo"].correlations.values()) == pytest.approx(
        np.corrcoef(columns.T)[2]
    )
    assert statistics["echo"].variance_inflation == pytest.approx(1 / unexplained)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"bins": {"debt": [0.5, 0.3]}}, "'debt' have edges out of order: 0.3 follows 0.5"),
        ({"bins": {"home": [["own"], ["rent", "OWN"]]}}, "'home' place 'OWN' twice"),
        ({"bins": {"debt": [0.3, 50]}}, "'debt' have an empty one: no training row is in '50 and"),
        ({"bins": {"home": [["own"], []]}}, "an empty group"),
        ({"bins": {"home": [["own", "castle"]]}}, "'castle', which no training row has"),
        ({"bins": {"home": [1, 2]}}, "'home', which is a category"),
        ({"bins": {"det": [1]}}, "Did you mean 'debt'"),
        ({"bins": {"debt": {"edges": [], "codes": {"-9": 0}}}}, "-9, which is not among"),
        ({"bins": {"debt": [0.3]}, "include": ["home"]}, "not scored: not included"),
        (
            {
                "bins": {"home": [["own", "other"], ["rent"]]},
                "monotone": {"home": ["own", "rent", "other"]},
            },
            "not neighbours",
        ),
    ],
)
def test_bins_that_cannot_be_kept_are_named(options, cause):
    with pytest.raises((InputError, ValidationError), match=cause):
        card_of(**options)


@pytest.mark.parametrize(
    ("name", "options", "least_auc"),
    [
        ("auto_accepts", {"target": "bad", "bad_label": 1, "exclude": ["weight"]}, 0.73),
        ("heloc", {"target": "RiskPerformance", "bad_label": "Bad"}, 0.78),
    ],
)
def test_real_tables_get_short_cards(data_dir, name, options, least_auc):
    table = imported(data_dir / "credit" / f"{name}.csv")
    ([candidate], _) = train(table, request(algorithms=["scorecard"], **options))
    assert len(candidate.model.schema.fields) <= 15 and candidate.report.metrics.auc > least_auc


def test_a_table_that_was_copied_over_gains_no_codes():
    amounts = np.random.default_rng(5).integers(150, size=2_000) * 10.0
    frame = pl.concat([LOANS.with_columns(payment=amounts)] * 4)
    assert fitted(frame).report.shapes["payment"].shape != "ordered"
