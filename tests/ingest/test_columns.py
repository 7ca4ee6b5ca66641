from datetime import date, datetime
from decimal import Decimal

import polars as pl
import pytest

from riskplane.models.errors import InputError
from tests.ingest.saved import one_column, parquet, read, values, warned, workbook

INCOMES = [str(1000 + 37 * n) for n in range(40)]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["11,36", "5", "-0,5"], [11.36, 5, -0.5]),
        (["1,234.50", "2,000", "7"], [1234.5, 2000, 7]),
        (["1.234,50", "2.000", "7"], [1234.5, 2000, 7]),
        (["1.234.567", "2.000"], [1234567, 2000]),
        (["1 234,5", "2\xa0000", "3\u202f000"], [1234.5, 2000, 3000]),
        (["1'234.50", "12’000"], [1234.5, 12000]),
        (["12,34,567", "1,000"], [1234567, 1000]),
        (["0.125", "1.234"], [0.125, 1.234]),
        (["£35,000.00", "-£5", "£-6", "0"], [35000, -5, -6, 0]),
        (["1.200,00 €", "EUR 3,50"], [1200, 3.5]),
        (["$1,200", "$950"], [1200, 950]),
        (["Rs.500", "Rs. 20"], [500, 20]),
        (["83.70%", "5 %"], [83.7, 5]),
        (["5e+05", "1.5E-3", "2"], [500000, 0.0015, 2]),
        (["(1,200.50)", "($3)", "4-", "−5"], [-1200.5, -3, -4, -5]),
        ([" 36 months", "1 month"], [36, 1]),
        (["１２．５", "3"], [12.5, 3]),
        (["1", "", " ", "NA", "n/a", "?", ".", "NULL", "NaN", "#N/A", "-"], [1] + [None] * 10),
    ],
)
def test_numbers_as_typed(cells, numbers):
    assert values(one_column(cells))["x"] == numbers


@pytest.mark.parametrize("cells", [["1.234", "2.500"], ["1,234", "2,500"]])
def test_a_separator_that_could_be_either_is_asked_about(cells):
    with pytest.raises(InputError, match=r"'x'.*row 2.*`decimal`"):
        read(one_column(cells))
    decimal, other = (".", ",") if "." in cells[0] else (",", ".")
    assert values(one_column(cells), decimal=decimal)["x"] == [1.234, 2.5]
    assert values(one_column(cells), decimal=other)["x"] == [1234, 2500]


def test_the_rest_of_the_file_settles_a_separator():
    assert values("a;b\n1.234;0,5\n2.500;1\n")["a"] == [1234, 2500]
    assert values("a;b\n1.234;0.5\n2.500;1\n")["a"] == [1.234, 2.5]
    assert values("a,b\n1.234,5\n2.500,1\n")["a"] == [1.234, 2.5]
    assert values('a,b\n"1,234",5\n"2,500",1\n')["a"] == [1234, 2500]
    with pytest.raises(InputError, match="`decimal`"):
        read("a,b\n850,5\n12.500,1\n")


def test_points_between_semicolons_are_not_taken_for_decimals_in_silence():
    [warning] = read("a;b\n26.877;0.5\n58.359;1\n").profile.warnings
    assert "read as decimals" in warning


def test_stored_numbers_are_certain_and_say_nothing_about_numbers_stored_as_text():
    assert values(workbook(a=[["a", "b"], [1.234, "0,5"], [2.345, "1,5"]]))["a"] == [1.234, 2.345]
    assert values('{"a": 1.234}\n', decimal=",")["a"] == [1.234]
    with pytest.raises(InputError, match="`decimal`"):
        read(workbook(a=[["a", "b"], ["11.320", 0.25], ["7.200", 0.7]]))


@pytest.mark.parametrize("stray", ["tbc", "about 900", "#DIV/0!", "1e999", "5%", "1,5,2"])
def test_a_stray_cell_is_reported_by_row_and_the_column_stays_a_number(stray):
    imported = read(one_column([*INCOMES[:5], stray, *INCOMES[5:]]))
    assert imported.table.kinds["x"] == "number"
    assert imported.table.frame["x"].is_null().arg_true().to_list() == [5]
    assert warned(imported, "'x'", f"'{stray}' in row 7")


def test_a_frequent_reason_for_no_answer_does_not_hide_the_numbers():
    imported = read(one_column(INCOMES + ["refused"] * 30))
    assert imported.table.frame["x"].count() == 40
    assert warned(imported, "30 cells", "'refused'")


@pytest.mark.parametrize(
    "cells",
    [
        ["0", "1", "2"] * 20 + ["3+"],
        ["1 year", "2 years", "10+ years", "< 1 year"],
        ["$5", "£5", "€5", "$6", "£6"],
        ["02139", "10001", "94110"],
        ["070xx", "951xx"],
        ["4111111111111111111", "4111111111111111112"],
        ["none", "bank", "None of these", "-", "unknown"],
    ],
)
def test_labels_stay_as_they_were_written(cells):
    table = read(one_column(cells)).table
    assert (table.kinds["x"], table.frame["x"].to_list()) == ("category", cells)


def test_padded_amounts_are_numbers_and_padded_accounts_are_not():
    cells = [amount.zfill(9) for amount in INCOMES]
    assert values(one_column(cells, "balance"))["balance"] == list(map(float, INCOMES))
    assert values(one_column(cells, "AccountNo"))["AccountNo"] == cells


def test_kinds_overrule_the_cells():
    assert values(one_column(["01", "02"]), kinds={"x": "number"})["x"] == [1, 2]
    assert values(one_column(["1", "2"]), kinds={"x": "category"})["x"] == ["1", "2"]


def test_spellings_of_one_category_become_the_commonest():
    cells = ["Own home", "OWN HOME", " Own home ", "own\xa0home", "Ｏｗｎ home", "NA", "rent"]
    imported = read(one_column(cells))
    assert imported.table.frame["x"].to_list() == ["Own home"] * 5 + [None, "rent"]
    assert warned(imported, "'OWN HOME' as 'Own home'")


def test_na_is_a_country():
    table = read(one_column(["ZA", "NA", ""], "country")).table
    assert table.frame["country"].to_list() == ["ZA", "NA", None]
    assert table.spellings["country"].read_category("NA") == "NA"


def test_numbers_that_a_spreadsheet_made_into_dates_are_flagged_and_unused():
    imported = read(one_column(["3,5", "01. Mai", "12. Feb", "14,2", "17,1"]))
    assert imported.table.kinds["x"] == "text"
    assert warned(imported, "spreadsheet", "row 3")


@pytest.mark.parametrize(
    "cell",
    [
        *("2021-03-25", "2021/3/25", "2021-03-25T23:30:00Z", "2021-03-25 08:00:00.5+01:00"),
        *("25/03/2021", "3/25/2021 1:05 PM", "25.03.21", "20210325", "2021年3月25日"),
        *("25MAR2021", "25MAR2021:00:00:00", "25-Mar-21", "25th March 2021", "25. März 2021"),
        *("March 25, 2021", "Thu, 25 Mar 2021"),
    ],
)
def test_dates_as_typed(cell):
    assert values(one_column([cell, "", cell]))["x"] == [date(2021, 3, 25), None, date(2021, 3, 25)]


@pytest.mark.parametrize("cell", ["Mar-2021", "Mar-21", "2021-03", "03/2021", "202103"])
def test_a_month_is_its_first_day(cell):
    assert values(one_column([cell], "period"))["period"] == [date(2021, 3, 1)]


def test_day_or_month_first_is_settled_by_the_column_the_file_or_the_caller():
    assert values(one_column(["01/02/2020", "13/02/2020"]))["x"][0] == date(2020, 2, 1)
    assert values("a,b\n01/02/2020,02/13/2020\n")["a"] == [date(2020, 1, 2)]
    assert values(one_column(["01/02/2020"]), date_order="mdy")["x"] == [date(2020, 1, 2)]
    with pytest.raises(InputError, match="`date_order`"):
        read(one_column(["01/02/2020", "03/04/2020"]))


def test_serial_dates_are_pointed_out_and_read_on_request():
    cells = ["44280", "", "36526.75"]
    assert warned(read(one_column(cells, "openedOn")), "serial dates", "`kinds`")
    assert not read(one_column(cells, "monthly_income")).profile.warnings
    days = values(one_column(cells), kinds={"x": "date"})["x"]
    assert days == [date(2021, 3, 25), None, date(2000, 1, 1)]
    with pytest.raises(InputError, match="none of its cells is one"):
        read(one_column(["44280", "7"]), kinds={"x": "date"})


def test_an_impossible_date_is_reported():
    imported = read(one_column(["2021-02-27", "2021-02-28", "2021-02-30"]))
    assert imported.table.frame["x"][2] is None
    assert warned(imported, "'2021-02-30' in row 4")


def test_amounts_that_sometimes_look_like_dates_are_numbers():
    assert values(one_column(["20210325", "20210326", "20219999"]))["x"][0] == 20210325


def test_parquet_types():
    frame = pl.DataFrame(
        {
            "single": pl.Series([0.1, float("nan")], dtype=pl.Float32),
            "money": [Decimal("1.250"), None],
            "flag": [True, False],
            "at": pl.Series([datetime(2021, 3, 25, 8), None]).dt.replace_time_zone("Asia/Tokyo"),
            "grade": pl.Series(["A", "B"], dtype=pl.Categorical),
            "history": [[1], [2]],
        }
    )
    imported = read(parquet(frame))
    assert imported.table.frame.rows() == [
        (0.1, 1.25, "true", date(2021, 3, 25), "A"),
        (None, None, "false", None, "B"),
    ]
    assert warned(imported, "Skipped", "'history'")


def test_the_profile_describes_each_column():
    rows = [f"L{n},{n},{'own' if n % 3 else 'rent'},2020-01-{n + 1:02}" for n in range(29)]
    profile = read("id,debt,home,day\n" + "\n".join(rows) + "\nL29,,,\n").profile
    key, debt, home, day = profile.model_dump(mode="json")["columns"]
    assert profile.rows == 30
    assert (key["kind"], key["distinct"], key["top_values"]) == ("text", 30, [])
    assert (debt["missing"], debt["distinct"], debt["minimum"], debt["maximum"]) == (1, 29, 0, 28)
    assert home["top_values"] == [{"value": "own", "count": 19}, {"value": "rent", "count": 10}]
    assert (day["kind"], day["minimum"], day["maximum"]) == ("date", "2020-01-01", "2020-01-29")
