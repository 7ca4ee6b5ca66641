import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from riskplane.models.deciding.out_of_range import OutOfRangeFinder
from riskplane.models.errors import InputError
from riskplane.models.fields.contract import Contract
from riskplane.models.policy import PointsScale
from riskplane.models.training.imported import evaluate_import
from tests.model_import.files import CARDS, OPTBINNING, ROWS, imported, pds, scores, with_answers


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

    assert (
        "750 points at odds of 35 to 1" in right.warnings[0]
        and not right.imported.promotion_warnings
    )
    assert wrong.imported.scale == PointsScale() and wrong.imported.promotion_warnings
    assert any("scale is probably wrong" in warning for warning in wrong.warnings)


def test_a_stated_scale_that_gives_absurd_pds_holds_back_a_promotion():
    scale = {"base_score": 1000, "base_odds": 50, "points_to_double_odds": 20}

    report = report_of(imported("scorecard", card("scorecardpy"), **scale))

    assert report.imported.promotion_warnings and any(
        "stated points scale" in one for one in report.warnings
    )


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
        (["0-20", "20-40", "40+"], [1, 2, 2, 3, 3]),
        (["0-20", "20-40", "> 40"], [1, 1, 2, 2, 3]),
        (["Debt Ratio< 20, _MISSING_", "20<= Debt Ratio< 40", "40<= Debt Ratio"], [1, 2, 2, 3, 3]),
        (["low-<20", "20-<40", "40-high"], [1, 2, 2, 3, 3]),
        (["low-20", "20<-40", "40<-high"], [1, 1, 2, 2, 3]),
        (["[-Inf,20)", "[20,40)", "[40,Inf]"], [1, 2, 2, 3, 3]),
        (["]-inf; 20]", "]20; 40]", "]40; inf["], [1, 1, 2, 2, 3]),
        (["x < 20", "x >= 20 and x < 40", "x >= 40 or missing"], [1, 2, 2, 3, 3]),
        (["20% or less", "over 20% & up to 40%", "more than 40%"], [1, 1, 2, 2, 3]),
        (["(0, 20]", "(20, 40]", "(40, 100], missing"], [1, 1, 2, 2, 3]),
    ],
)
def test_each_way_to_write_a_range_keeps_its_ends(bins, expected):
    content = table(*(("Debt Ratio", label, points) for points, label in enumerate(bins, 1)))

    applicants = [{"debt ratio": value} for value in (19.99, 20, 20.01, 40, 40.01)]

    rows = ROWS.assign(bad=(ROWS["debt ratio"] < 30) * 1)
    assert_allclose(scores(imported("scorecard", content, rows), *applicants), expected)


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
        (ranges("0-20", "20-40"), "'income' overlap"),
        (ranges("0-20", "22-40"), "have a gap between"),
        (ranges("not over 20", "over 20"), "'not over 20' of 'income' cannot be read"),
        (table(("debt ratio", "0-20", 1), ("debt ratio", "21-99", 1)), "have a gap between"),
        (table(("late_months", "0", 1), ("late_months", "a few", 1)), "'a few' of 'late_months'"),
        (ranges("[-inf, 5]", "[5, inf)"), "'income' overlap"),
        (ranges("[-inf, 5)", "[5, 5)", "[5, inf)"), "holds no number"),
        (ranges("[-inf, inf)", "lots"), "'lots' of 'income' cannot be read"),
        (table(("debt ratio", "< 10,500", 1), ("debt ratio", "10,500+", 1)), "cannot be read"),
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


@pytest.mark.parametrize(("edge", "warned"), [("30", True), ("3e9", True), ("30000", False)])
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


def doubts(matched, *applicants):
    model = matched.incumbent.model
    finder, sent = (
        OutOfRangeFinder(model),
        np.array([*map(Contract(model.schema).read, applicants)]),
    )
    return finder.warnings(sent, {}, finder.find(sent, {}))


@pytest.mark.parametrize(
    ("headings", "options"),
    [
        (",Features,Bins,WOE,Score", {}),
        ("Group,Characteristic,Attribute,WoE,Scorecard Points", {}),
        ("Bin,Predictors,Range,Score,Points", {}),
        ("Nr,Attribute,Interval,WoE,partial_score", {}),
        (
            "Bin,Merkmal,Klasse,Score,Punkte",
            {"variable_column": "Merkmal", "bin_column": "klasse", "points_column": "Punkte"},
        ),
    ],
)
def test_a_card_with_other_headings_and_closed_outer_bins(headings, options):
    bins = '0,income,"[1000, 30000)",0.5,-15\n1,income,"[30000, 60000)",-0.4,12\n'
    matched = imported("scorecard", f"{headings}\n{bins}2,Base Score,,,520\n", **options)

    applicants = [{"income": income} for income in (29_999, 30_000, 60_000)]

    assert_allclose(scores(matched, *applicants), [505, 532, 532])
    assert doubts(matched, *applicants) == {
        2: ["'income' is outside its valid range, 1000 to 60000."]
    }


def test_headings_that_are_not_known_are_asked_for():
    content = "Merkmal,Klasse,Points\njob,Self,1\n"

    with pytest.raises(InputError, match="with `variable_column` and `bin_column`"):
        imported("scorecard", content)
    with pytest.raises(InputError, match="`bin_column` names 'Bin'"):
        imported("scorecard", content, variable_column="Merkmal", bin_column="Bin")


def test_a_sas_card_shares_its_rows_with_null_and_unknown_categories():
    content = table(
        ("job", "OFFICE, MANAGER", 30),
        ("job", "SELF", 10),
        ("job", "SALES, _MISSING_, _UNKNOWN_", 20),
        ("income", "income< 25000", 480),
        ("income", "25000<= income< 50000, _MISSING_", 490),
        ("income", "50000<= income", 500),
    )
    values = [("Manager", 24_999), ("Self", None), (None, 25_000), ("Pilot", 50_000)]

    ours = scores(imported("scorecard", content), *({"job": a, "income": b} for a, b in values))

    assert_allclose(ours, [510, 500, 510, 520])


def test_a_printed_card_has_whole_bands_money_and_a_base_row_without_a_variable():
    content = table(
        *[("late_months", "0", 30), ("", "1, 2", 20), ("", "3-4 months", 10), ("", "5+", 0)],
        *[("", "-9", 5), ("", "<missing>", "NaN")],
        *[("income", "Less than $30,000", 0), ("", "$30,000 or more", 1), ("", "N/A", 2)],
        ("", "Base points", 500),
    )
    matched = imported("scorecard", content, ROWS.assign(income=ROWS["income"].shift()))

    values = [(0, 29_999), (2, 30_000), (4, None), (5, 30_000), (-9, 30_000), (2.5, 30_000)]
    applicants = [{"late_months": late, "income": income} for late, income in values]

    assert_allclose(scores(matched, *applicants), [530, 521, 512, 501, 506, 521])
    assert doubts(matched, *applicants) == {
        5: ["'late_months' lies between two of the card's bins."]
    }


def test_a_card_without_its_intercept_asks_for_it():
    whole = pd.read_csv(io.BytesIO(card("optbinning-pandas2")))
    fewest = whole.groupby("Variable")["Points"].transform("min")
    content = whole.assign(Points=whole["Points"] - fewest).to_csv(index=False)
    intercept = whole.groupby("Variable")["Points"].min().sum()

    with pytest.raises(InputError, match=r"no base row.*`base_points`"):
        imported("scorecard", content, **OPTBINNING)
    with pytest.raises(InputError, match="Special row of 'late_months'"):
        imported("scorecard", content, base_points=intercept)
    matched = imported("scorecard", content, base_points=intercept, **OPTBINNING)

    assert_allclose(pds(matched), with_answers("optbinning-pandas2")["pd"], rtol=0, atol=1e-7)


def test_any_card_whose_points_count_from_zero_asks_for_its_base():
    lines = card("scorecardpy").splitlines(keepends=True)
    content = b"".join(line for line in lines if b"basepoints" not in line)
    scale = {"base_score": 600, "base_odds": 19, "points_to_double_odds": 50}

    with pytest.raises(InputError, match=r"no row of base points.*`base_points`"):
        imported("scorecard", content, **scale)
    matched = imported("scorecard", content, base_points=443, **scale)

    assert_allclose(scores(matched), with_answers("scorecardpy")["score"])


def test_optbinnings_named_special_rows_get_their_codes_from_the_caller_or_the_outcomes():
    content = table(
        *[("trades", "(-inf, 10.00)", 260), ("trades", "[10.00, inf)", 240)],
        *[("trades", "no file", 220), ("trades", "no trades", 280), ("trades", "Missing", 250)],
        *[("job", "['Office']", 250), ("job", "no file", 250), ("job", "no trades", 250)],
        ("job", "Missing", 250),
    )
    trades = np.concatenate([np.arange(400) % 20, [-9] * 100, [-8] * 100])
    rate = np.select([trades == -9, trades == -8, trades < 10], [0.6, 0.05, 0.15], 0.45)
    rows = pd.DataFrame({"trades": trades, "job": "Office"})
    rows["bad"] = (np.random.default_rng(0).random(600) < rate).astype(int)
    expected = 250 + np.select([trades == -9, trades == -8, trades < 10], [220, 280, 260], 240)

    for codes in ({}, {"*": [-8, -9]}, {"trades": {"no file": [-9], "no trades": [-8]}}):
        assert_allclose(scores(imported("scorecard", content, rows, special_codes=codes)), expected)
    with pytest.raises(InputError, match=r"'no file', 'no trades' of 'trades'.*`special_codes`"):
        imported("scorecard", content, rows[:502])


def test_a_likely_code_beside_a_neutral_special_row_is_asked_about():
    content = table(
        *[("late_months", "(-inf, 1.00)", 520), ("late_months", "[1.00, inf)", 480)],
        *[("late_months", "Special", 500), ("late_months", "Missing", 500)],
    )

    with pytest.raises(InputError, match="The data set has '-9' there"):
        imported("scorecard", content)
    for codes, points in (([], 520), ([-9], 500)):
        matched = imported("scorecard", content, special_codes={"late_months": codes})
        assert_allclose(scores(matched, {"late_months": -9}), [points])


@pytest.mark.parametrize("headings", ["Bin,Bin #", "Label,Bin", "Range,Level"])
def test_the_numbers_of_the_bins_are_not_taken_for_their_labels(headings):
    content = f"Variable,{headings},Points\nlate_months,< 1,1,520\nlate_months,1+,2,480\n"

    assert_allclose(scores(imported("scorecard", content), {"late_months": 0}), [520])


@pytest.mark.parametrize(
    ("headings", "option", "right"),
    [
        ("Bin,Label,Points,WoE", "bin_column", "Label"),
        ("Nr,Bin,Points,Points", "points_column", "Points"),
    ],
)
def test_two_columns_that_fit_alike_are_asked_about(headings, option, right):
    content = f"Variable,{headings}\nlate_months,1,0,520,510\nlate_months,2,1,480,490\n"

    with pytest.raises(InputError, match=f"Say which with `{option}`"):
        imported("scorecard", content)
    matched = imported("scorecard", content, **{option: right})

    assert_allclose(scores(matched, {"late_months": 0}), [520])


def test_a_point_that_may_mark_thousands_is_refused_where_the_amounts_are_thousands():
    content = table(("income", "< 25.000", 480), ("income", ">= 25.000", 520))

    with pytest.raises(InputError, match=r"'< 25\.000' of 'income'.*thousands"):
        imported("scorecard", content)
    matched = imported("scorecard", content, ROWS.assign(income=ROWS["income"] / 1000))

    assert_allclose(scores(matched, {"income": 24.9}, {"income": 25}), [480, 520])


@pytest.mark.parametrize("name", ["late_months", "MonthsLate", "days late"])
def test_bins_in_years_are_refused_for_a_column_that_counts_something_else(name):
    content = table((name, "< 1 year", 520), (name, "1+ years", 480))

    with pytest.raises(InputError, match="are in years"):
        imported("scorecard", content, ROWS.rename(columns={"late_months": name}))


def test_a_variable_is_found_however_its_accents_are_stored():
    content = table(
        ("revenu de\u0301clare\u0301", "< 30000", 480), ("revenu déclaré", "30000+", 520)
    )

    matched = imported("scorecard", content, ROWS.rename(columns={"income": "revenu déclaré"}))

    assert_allclose(scores(matched, {"revenu déclaré": 1}), [480])
