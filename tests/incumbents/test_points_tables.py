import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from riskplane.models.errors import InputError
from riskplane.models.policy import PointsScale
from riskplane.models.training.imported import evaluate_import
from tests.incumbents.files import CARDS, OPTBINNING, ROWS, imported, pds, scores, with_answers


def card(tool):
    return (CARDS / f"{tool}.csv").read_bytes()


def table(*rows):
    return pd.DataFrame(rows, columns=["variable", "bin", "points"]).to_csv(index=False)


def report_of(matched):
    return evaluate_import(matched, "0" * 64).report


@pytest.mark.parametrize(
    ("tool", "options", "in_score", "in_pd"),
    [
        ("optbinning-pandas2", OPTBINNING, 1e-4, 1e-7),
        ("optbinning-pandas3", OPTBINNING, 1e-4, 1e-7),
        ("scorecardpy", {}, 1e-9, 0.01),  # whole points, each 1/72 of the log-odds
        ("toad", {}, 0.025, 1e-4),  # five fields' points, to two decimals
    ],
)
def test_a_tools_own_card_gives_its_scores_and_pds(tool, options, in_score, in_pd):
    rows = with_answers(tool)

    for column in ("score", "pd"):
        matched = imported("scorecard", card(tool), rows, reconcile_column=column, **options)
        found = report_of(matched).imported.reconciliation
        assert (found.rows, found.differing) == (600, 0)
    assert_allclose(scores(matched), rows["score"], rtol=0, atol=in_score)
    assert_allclose(pds(matched), rows["pd"], rtol=0, atol=in_pd)


def test_the_rows_that_differ_are_listed_and_one_whole_point_is_a_difference():
    rows = with_answers("scorecardpy")
    rows.loc[[4, 9], "score"] += [1, -30]
    rows.loc[20, "score"] = np.nan

    report = report_of(imported("scorecard", card("scorecardpy"), rows, reconcile_column="score"))

    found = report.imported.reconciliation
    assert [(one.row, round(one.theirs - one.ours)) for one in found.differences] == [
        (10, -30),
        (5, 1),
    ]
    assert "2 of 599 rows differ" in report.warnings[0]


def test_an_assumed_scale_is_announced_and_doubted_if_its_pds_do_not_fit():
    right = report_of(imported("scorecard", card("toad")))
    codes = {"special_codes": OPTBINNING["special_codes"]}
    wrong = report_of(imported("scorecard", card("optbinning-pandas2"), **codes))

    assert "750 points at odds of 35 to 1" in right.warnings[0] and not right.imported.doubts
    assert wrong.imported.scale == PointsScale() and wrong.imported.doubts
    assert any("scale is probably wrong" in warning for warning in wrong.warnings)


def test_the_report_shows_the_cards_own_points():
    matched = imported("scorecard", card("scorecardpy"))

    shown = report_of(matched).scorecard

    points = {one.label: round(one.points(matched.scale), 6) for one in shown.fields["late_months"]}
    assert shown.base_points(matched.scale) == pytest.approx(443)
    assert points == {
        "under 1 (not -9)": 39,
        "1 to under 2": 13,
        "2 to under 3": -6,
        "3 to under 4": -39,
        "4 and over": -11,
        "-9": -31,
        "(missing)": -39,
    }
    assert all(sum(one.rows for one in bins) == 600 for bins in shown.fields.values())


def test_a_card_is_the_same_however_a_spreadsheet_saves_it():
    frame = pd.read_csv(io.BytesIO(card("toad")), keep_default_na=False)
    once = frame.assign(name=frame["name"].mask(frame["name"].duplicated()))
    workbook = io.BytesIO()
    once.to_excel(workbook, index=False, startrow=2, startcol=1)

    for content in (
        workbook.getvalue(),
        frame.to_csv(sep=";", decimal=",", index=False, lineterminator="\r\n").encode("utf-8-sig"),
        frame.to_csv(sep="\t").encode(),
    ):
        assert_allclose(
            scores(imported("scorecard", content)), scores(imported("scorecard", card("toad")))
        )


@pytest.mark.parametrize(
    ("bins", "expected"),
    [
        (["[-inf, 20)", "[20, 40)", "[40, inf)"], [1, 2, 2, 3, 3]),
        (["(-inf, 20]", "(20, 40]", "(40, inf]"], [1, 1, 2, 2, 3]),
        (["< 20", "20 <= x < 40", ">= 40"], [1, 2, 2, 3, 3]),
        (["≤ 20", "20 < x ≤ 40", "> 40"], [1, 1, 2, 2, 3]),
        (["under 20", "20 to under 40", "40+"], [1, 2, 2, 3, 3]),
        (["<20", "20-40", ">40"], [1, 2, 2, 2, 3]),
    ],
)
def test_each_way_to_write_a_range_keeps_its_ends(bins, expected):
    content = table(*(("Debt Ratio", label, points) for points, label in enumerate(bins, 1)))

    applicants = [{"debt ratio": value} for value in (19.99, 20, 20.01, 40, 40.01)]

    assert_allclose(scores(imported("scorecard", content), *applicants), expected)


def test_our_own_layout_with_categories_that_look_like_its_words():
    rows = ROWS.replace({"job": {"Self": "other", "Sales": "=1+1", "Manager": "[1, 5)"}})
    content = table(
        ("basepoints", "", 500),
        *[("late_months", "[-inf, 2)", 0), ("late_months", "[2, inf)", -10)],
        *[("late_months", "-9", -20), ("late_months", "missing", -30)],
        *[("job", "other", 1), ("job", "'=1+1", 2), ("job", "[1, 5)", 3), ("job", "Office", 4)],
        *[("job", "missing", 5), ("job", "other", 6)],
    )
    matched = imported("scorecard", content, rows)

    jobs = ["other", "=1+1", "[1, 5)", "office", None, "Pilot"]
    applicants = [
        {"late_months": n, "job": job} for n, job in zip([0, 2, -9, None, 1, 1], jobs, strict=True)
    ]

    assert_allclose(scores(matched, *applicants), [501, 492, 483, 474, 505, 506])
    assert matched.scale == PointsScale()


def test_a_value_with_no_bin_gets_the_fewest_points_and_a_warning():
    matched = imported("scorecard", table(("job", "Office, Sales", 20), ("job", "Self", 10)))

    assert_allclose(scores(matched), np.where(ROWS["job"].isin(["Office", "Sales"]), 20, 10))
    unknown = (~ROWS["job"].isin(["Office", "Sales", "Self"])).sum()
    assert any(
        f"{unknown} of 600 rows have a value of 'job'" in w for w in report_of(matched).warnings
    )


def ranges(*labels):
    return table(*(("income", label, 1) for label in labels))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (ranges("[-inf, 5)", "[6, inf)"), "'income' have a gap between"),
        (ranges("[0, 5)", "[5, inf)"), "gap below"),
        (ranges("[-inf, 5)", "[5, 9)"), "gap above"),
        (ranges("[-inf, 5]", "[5, inf)"), "'income' overlap"),
        (ranges("[-inf, 5)", "[5, 5)", "[5, inf)"), "holds no number"),
        (ranges("[-inf, inf)", "lots"), "'lots' of 'income' cannot be read"),
        (ranges("< 10,000", "10,000+"), "'< 10,000' of 'income' cannot be read"),
        (table(("job", "Self", 1), ("job", "Office%,%self", 2)), "'job' overlap"),
        (table(("job", "['Self' ... 'Sales']", 1)), "does not show all"),
        (table(("job", "Self", 1), ("job", "Office", "many")), "many"),
        (table(("salary", "[-inf, inf)", 1)), "reads 'salary'"),
        (table(("bad", "0", 1), ("bad", "1", 2)), "cannot be the `target`"),
        (card("optbinning-pandas2"), "Special row of 'late_months'"),
        (card("rows"), "needs the columns variable, bin and points"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_table_that_cannot_be_scored_exactly_is_refused_by_name(content, cause):
    with pytest.raises(InputError, match=cause):
        imported("scorecard", content)


def test_toads_commas_are_refused_where_they_could_be_cut_two_ways():
    rows = ROWS.replace({"purpose": {"school": "car, used,tv"}})

    with pytest.raises(InputError, match="commas in the bin 'car, used,tv' are ambiguous"):
        imported("scorecard", card("toad"), rows)


@pytest.mark.parametrize(
    ("bins", "expected"),
    [
        (["Office", "Other"], [1, 2, 1]),
        (["Office", "Sales, Other"], [1, 2, 1]),
        (["Office", "Other", "else"], [1, 2, 3]),
        (["Office", "Other", "other"], [1, 2, 3]),
        (["Office", "other", "Other"], [1, 3, 2]),
    ],
    ids=str,
)
def test_a_category_called_other_does_not_stand_for_all_the_rest(bins, expected):
    content = table(*(("job", label, points) for points, label in enumerate(bins, 1)))

    rows = ROWS.replace({"job": {"Self": "Other"}}).assign(bad=(ROWS["job"] == "Office") * 1)
    matched = imported("scorecard", content, rows)

    applicants = [{"job": job} for job in ("Office", "Other", "Manager")]
    assert_allclose(scores(matched, *applicants), expected)


def test_a_spreadsheet_is_not_taken_for_toads_by_its_headings():
    content = "Name,Value,Score\nincome,<9,1\nincome,9+,2\nincome,Missing,3\njob,else,10\n"

    matched = imported("scorecard", content)

    assert_allclose(scores(matched, {"income": None, "job": "Self"}), [13])
    assert matched.scale == PointsScale()


@pytest.mark.parametrize(("edge", "warned"), [("30.000", True), ("3e9", True), ("30000", False)])
def test_ranges_that_miss_the_data_set_get_a_warning(edge, warned):
    matched = imported("scorecard", ranges(f"< {edge}", f">= {edge}"))

    assert any("'income', the whole data set" in one for one in matched.warnings) == warned


def test_a_model_that_ranks_backwards_is_not_blamed_on_its_level():
    with pytest.raises(
        InputError, match=r"backwards, with an AUC of 0\.[12].*`bad_label`"
    ) as error:
        imported("scorecard", card("toad"), bad_label=0)

    assert "mean PD" not in str(error.value) and "no sure signal" not in str(error.value)


def test_a_card_that_was_built_to_predict_good_loans_is_turned_round():
    rows = with_answers("scorecardpy")

    matched = imported(
        "scorecard",
        card("scorecardpy"),
        rows,
        bad_label=0,
        predicts="good",
        reconcile_column="score",
    )

    assert_allclose(pds(matched), 1 - pds(imported("scorecard", card("scorecardpy"))))
    assert matched.reconciliation.differing == 0
