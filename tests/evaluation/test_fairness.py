from datetime import date

import numpy as np
import polars as pl
import pytest
from scipy.special import logit
from scipy.stats.contingency import relative_risk

from riskplane.models.evaluation.fairness import age_test, audit
from riskplane.models.evaluation.groups import groups_of
from riskplane.models.evaluation.validation_set import ValidationSet
from riskplane.models.outputs import DEFAULT
from riskplane.models.outputs.rating import RatingOutput
from riskplane.models.policy import Policy

approx = pytest.approx
YEAR = date.today().year


def audited(*groups, weight=None):
    """Audit groups given as (label, approved, rows). The declined are those who default."""
    labels = [label for label, _, rows in groups for _ in range(rows)]
    declined = np.concatenate([np.arange(rows) >= approved for _, approved, rows in groups])
    log_odds = logit(np.where(declined, 0.6, 0.05))[:, None]
    validation_set = ValidationSet(
        DEFAULT, log_odds, declined.astype(int), weight, {"g": groups_of(pl.Series(labels))}
    )
    (column,) = audit(validation_set, Policy())
    return column.reference_group, {group.label: group for group in column.groups}


def test_a_groups_figures_by_hand_and_its_interval_against_scipy():
    reference, groups = audited(("a", 800, 1000), ("b", 500, 1000))
    b, interval = groups["b"], relative_risk(500, 1000, 800, 1000).confidence_interval()
    assert reference == "a"
    assert (b.approval_rate, b.mean_pd, b.default_rate, b.auc) == approx((0.5, 0.325, 0.5, 1))
    assert b.impact.ratio == approx(0.625)
    assert (b.impact.low, b.impact.high) == approx(tuple(interval), abs=5e-4)


@pytest.mark.parametrize(
    ("approved", "rows", "finding"),
    [(500, 1000, "adverse"), (0, 40, "adverse"), (22, 40, "inconclusive"), (780, 1000, "clear")],
)
def test_a_finding_rests_on_the_whole_interval(approved, rows, finding):
    assert audited(("a", 800, 1000), ("b", approved, rows))[1]["b"].impact.finding == finding


def test_small_and_unknown_groups_are_never_the_reference():
    reference, groups = audited(("a", 50, 100), ("tiny", 29, 29), (None, 90, 100))
    assert reference == "a"
    assert (groups["tiny"].too_small, groups["tiny"].impact) == (True, None)
    assert groups["(missing)"].impact.ratio == approx(1.8)


def test_with_nobody_approved_there_is_no_ratio():
    reference, groups = audited(("a", 0, 100), ("b", 0, 100))
    assert (reference, groups["b"].impact, groups["b"].auc) == (None, None, None)


def test_weights_move_the_approval_rate():
    _, groups = audited(("a", 50, 100), weight=np.repeat([3.0, 1.0], 50))
    assert groups["a"].approval_rate == approx(0.75)


def test_a_rating_model_is_audited_by_how_far_it_misgrades():
    groups = {"g": groups_of(pl.Series(["a", "a", "b", "b"]))}
    (column,) = audit(
        ValidationSet(
            RatingOutput(("A", "B", "C")),
            np.eye(3)[[0, 1, 2, 2]],
            np.array([0, 1, 0, 2]),
            None,
            groups,
        ),
        Policy(),
    )
    assert [(g.accuracy, g.mean_notch_error) for g in column.groups] == [(1, 0), (0.5, 1)]


@pytest.mark.parametrize(
    ("name", "values", "labels"),
    [
        ("SEX", [2.0, 1.0, None], ["2", "1", "(missing)"]),
        ("personAge", [61.9, 62.0, None], ["55 to 61", "62 to 69", "(missing)"]),
        ("age", [-1.0, 30.0, 999.0], ["(missing)", "25 to 34", "(missing)"]),
        ("年龄", [24.0, 70.0], ["under 25", "70 and over"]),
        ("age_band", [1.0, 2.0], ["1", "2"]),
        ("mortgage", [30.0, 62.0], ["30", "62"]),
        ("wiek", [61.0, 62.0], ["55 to 61", "62 to 69"]),
        ("Возраст", [61.0, 62.0], ["55 to 61", "62 to 69"]),
        ("age_months", [743.0, 744.0], ["55 to 61", "62 to 69"]),
        ("DAYS_BIRTH", [-22_600.0, -22_700.0], ["55 to 61", "62 to 69"]),
        ("born", [date(YEAR - 62, 5, 1), None], [f"62 to 69 in {YEAR}", "(missing)"]),
        ("birth_year", [YEAR - 61.0], [f"55 to 61 in {YEAR}"]),
        ("empty", [None, None], ["(missing)", "(missing)"]),
    ],
)
def test_groups_of_a_column(name, values, labels):
    groups = groups_of(pl.Series(name, values))
    assert [groups.labels[code] for code in groups.codes] == labels


def test_a_common_number_is_listed_among_the_ranges():
    groups = groups_of(pl.Series([*np.arange(20) / 2, *[5.0] * 80]))
    assert groups.labels == ("under 5", "5", "over 5")
    assert np.bincount(groups.codes).tolist() == [10, 81, 9]


def test_many_values_become_few_groups():
    assert np.bincount(groups_of(pl.Series(np.arange(100.0))).codes).tolist() == [20] * 5
    countries = groups_of(pl.Series([f"c{n}" for n in range(50)]))
    assert (len(countries.labels), countries.labels[countries.codes[-1]]) == (31, "(other)")


@pytest.mark.parametrize("name", ["race", "nationality", "segment_7"])
def test_each_code_of_a_protected_number_is_a_group(name):
    codes = [*range(1, 7), *range(21, 60)]
    groups = groups_of(pl.Series(name, np.repeat(codes, 30).astype(float)))
    assert groups.labels == tuple(map(str, codes))
    assert set(np.bincount(groups.codes)) == {30}


def test_codes_that_span_the_usual_ages_are_not_banded():
    groups = groups_of(pl.Series("ethnicity", np.repeat(np.arange(20.0, 45), 4)))
    assert len(groups.labels) == 25


def test_an_age_under_an_unknown_name_is_cut_at_62():
    ages = np.repeat(np.arange(19.0, 76), 5)
    groups = groups_of(pl.Series("életkor_x7", ages))
    assert set(ages[groups.codes == groups.labels.index("62 to 69")]) == set(range(62, 70))


@pytest.mark.parametrize(
    ("contributions", "passed", "shortfall"),
    [
        ([0.3, -0.1, -0.1, -0.2, -9], True, 0),
        ([0.3, -0.1, 0.0, -0.2, -9], False, 0.1),
        ([0.3, -0.1, -0.5, 0.1, -9], False, 0.2),
    ],
)
def test_every_age_from_62_must_do_as_well_as_the_best_younger_one(
    contributions, passed, shortfall
):
    found = age_test("age", np.array([22, 61, 62, 80, np.nan]), np.array(contributions))
    assert (found.passed, found.shortfall_log_odds) == (passed, approx(shortfall))


def test_the_age_test_does_not_pass_for_want_of_older_applicants():
    assert age_test("age", np.array([30.0, 50.0]), np.zeros(2)).passed is None
