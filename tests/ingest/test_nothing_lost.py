"""No row and no value goes missing on the way in without a word."""

import io
import json
import zipfile
from datetime import date

import polars as pl
import pytest
import xlsxwriter

from riskplane.app.common.limits import FileTooLarge
from riskplane.models.errors import InputError
from riskplane.models.parsing.table import INFINITY
from tests.ingest.saved import (
    ods,
    old_workbook,
    one_column,
    parquet,
    portfolio,
    read,
    schema_of,
    values,
    warned,
    zipped,
)

NAMES = ["id", "home", "income", "debt", "age", "term", "late"]
BOOK = [[f"{'abcdef'[n]}9x{n}", "own", 900 + n, 50 + n, 30 + n, 12 * n, n] for n in range(6)]


def as_csv(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def with_formulas(rows):
    """An xlsx in which `#DIV/0!` and its like are the results of formulas."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            for column, cell in enumerate(row):
                if str(cell).startswith("#"):
                    sheet.write_formula(number, column, "=1/0", None, cell)
                else:
                    sheet.write(number, column, cell)
    return file.getvalue()


@pytest.fixture(scope="module")
def schema():
    return schema_of(as_csv([NAMES, *BOOK]), unscored=["id"])


SAVERS = [as_csv, with_formulas, ods, old_workbook, lambda rows: old_workbook(rows, corner=3)]


@pytest.mark.parametrize("save", SAVERS, ids=["csv", "xlsx", "ods", "xls", "xls off the corner"])
def test_an_error_cell_fails_its_row_and_is_named_in_training(schema, save):
    rows = [list(row) for row in BOOK]
    rows[1][3], rows[4][1] = "#DIV/0!", "#REF!"
    content = save([NAMES, *rows])
    _, [chunk] = portfolio(content, schema)
    assert sorted(chunk.errors) == [1, 4]
    assert "'debt' is '#DIV/0!'" in chunk.errors[1] and "'home' is '#REF!'" in chunk.errors[4]
    assert chunk.original["debt"][1] == "#DIV/0!"
    table = read(content).table
    assert (table.frame["debt"][1], table.frame["home"][4]) == (None, None)
    assert table.notes["debt"].unread == {"#DIV/0!": 1}
    assert table.notes["home"].unread == {"#REF!": 1}


def test_a_formula_that_was_never_calculated_fails_its_row(schema):
    rows = [NAMES, BOOK[0], [*BOOK[1][:-1], "#NUM!"]]
    with zipfile.ZipFile(io.BytesIO(with_formulas(rows))) as book:
        parts = {name: book.read(name) for name in book.namelist()}
    sheet = "xl/worksheets/sheet1.xml"
    parts[sheet] = parts[sheet].replace(b' t="e"', b"").replace(b"<v>#NUM!</v>", b"<v></v>")
    _, [chunk] = portfolio(zipped(parts), schema)
    assert "'late' is '#UNCALCULATED!'" in chunk.errors[1]


@pytest.mark.parametrize(
    ("position", "line"),
    [
        (6, "7f3a-11,own"),
        (6, "7f3a-11"),
        (6, "Mary Ann Smith"),
        (6, "Mary Ann Smith,,900,,,,"),
        (6, "Total,1,900,50,30,12,1"),
        (3, "#1042"),
        (3, "Total,own,900,,30,12,1"),
        (0, "q1,#REF!,#REF!,#REF!,#REF!,#REF!,#REF!"),
        (0, "q1,lease,tbc,tbc,tbc,tbc,tbc"),
    ],
)
def test_a_row_that_may_be_a_loan_comes_back_with_an_error(schema, position, line):
    rows = [*BOOK[:position], [line], *BOOK[position:]]
    file, [chunk] = portfolio(as_csv([NAMES, *rows]), schema)
    assert (file.rows, list(chunk.errors)) == (7, [position])
    assert chunk.original["id"][position] == line.split(",")[0]


@pytest.mark.parametrize(
    "line", ["Total,,5415,315,,,", "Source: ledger", "(6 rows affected)", "====="]
)
def test_a_plain_total_or_remark_is_skipped_and_named(schema, line):
    file, [chunk] = portfolio(as_csv([NAMES, *BOOK, [line]]), schema)
    assert (file.rows, chunk.errors) == (6, {})
    assert "Skipped row 8" in file.warnings[0]


@pytest.mark.parametrize(("last", "column"), [(4, 1), (2, 1), (4, 5)])
def test_stray_quotes_do_not_swallow_the_rows_between_them(schema, last, column):
    rows = [list(row) for row in BOOK]
    rows[1][1], rows[last][column] = '"own', f'{rows[last][column]}"'
    content = as_csv([NAMES, *rows])
    for reading in (read, lambda content: portfolio(content, schema)):
        with pytest.raises(InputError, match=f"Lines 3 to {last + 2} .* quotation mark"):
            reading(content)


def test_an_address_may_still_run_over_lines():
    text = 'id,address,income\n1,"1 High St, Flat 2\nLeeds, UK",900\n2,x,700\n'
    assert values(text)["income"] == [900, 700]


@pytest.mark.parametrize(("saved_as", "shown"), [("cp1252", "\\x80"), ("iso8859-15", "¤")])
def test_a_wrong_encoding_is_noticed_with_the_cell(saved_as, shown):
    content = one_column([f"19.6{n},00 €" for n in range(51, 90)]).encode(saved_as)
    assert warned(read(content, encoding="latin-1"), "`encoding`", f"'19.651,00 {shown}' in row 2")
    assert values(content, encoding=saved_as)["x"][0] == 19651


def test_the_epoch_of_serial_dates_is_asked_for_where_either_would_do():
    content, dated = one_column(["17951", "15707"], "ApprovalDate"), {"ApprovalDate": "date"}
    with pytest.raises(InputError, match=r"2009-02-23 in SAS.*1949-02-22 .*`date_epoch`"):
        read(content, kinds=dated)
    assert values(content, date_epoch="sas")["ApprovalDate"][0] == date(2009, 2, 23)
    days = values(content, kinds=dated, date_epoch="spreadsheet")["ApprovalDate"]
    assert days[0] == date(1949, 2, 22)
    born = values(one_column(["-1", "366"]), kinds={"x": "date"}, date_epoch="sas")["x"]
    assert born == [date(1959, 12, 31), date(1961, 1, 1)]
    stated = read(one_column(["44280"]), kinds={"x": "date"})
    assert warned(stated, "`date_epoch` spreadsheet", "'44280' in row 2 is 2021-03-25")


@pytest.mark.parametrize("cells", [["1600000000", "1600086400"], ["1600000000123"]])
def test_timestamps_are_not_taken_for_amounts_in_silence(cells):
    assert warned(read(one_column(cells, "created_at")), "may be timestamps")
    assert not read(one_column(cells, "assets")).profile.warnings


def test_the_infinity_of_old_windows_programs_leaves_a_column_numbers():
    cells = ["1.#INF"] * 10 + [str(number / 8) for number in range(40)]
    assert values(one_column(cells))["x"][9:12] == [INFINITY, 0, 0.125]


def test_an_object_whose_name_would_multiply_its_size_is_refused():
    with pytest.raises(InputError, match="longer than the limit of 200"):
        read(json.dumps({"k" * 500: {"a": 1, "b": 2}}))


@pytest.mark.parametrize("august", ["082009", "82009"])
def test_a_month_may_come_before_its_year(august):
    months = values(one_column([august, "112010"], "origination_date", "|"))["origination_date"]
    assert months == [date(2009, 8, 1), date(2010, 11, 1)]
    assert values(one_column(["112010", "102009"], "income"))["income"] == [112010, 102009]


def test_a_rare_word_beside_zero_and_one_is_a_label():
    cells = ["0"] * 80 + ["1"] * 18 + ["Y"] * 2
    imported = read(one_column(cells))
    assert imported.table.frame["x"].to_list() == cells
    assert warned(imported, "'Y' in row 100")


def test_what_was_left_as_missing_is_counted_by_column_and_spelling():
    imported = read(one_column([*map(str, range(30)), "", "#DIV/0!", "#DIV/0!", "#REF!"]))
    doubts = imported.table.notes["x"]
    assert (doubts.unread, doubts.unread_cells) == ({"#DIV/0!": 2, "#REF!": 1}, 3)
    assert doubts.warnings == imported.profile.warnings != []
    assert imported.table.notes["kind"].warnings == []


WITH_NUL = pl.DataFrame({"ho\0me": ["own\0", "re\0nt", "own"], "age": [30, 41, 52]})


@pytest.mark.parametrize(
    "content",
    [parquet(WITH_NUL), WITH_NUL.write_ndjson(), WITH_NUL.write_csv()],
    ids=["parquet", "json", "csv"],
)
def test_nul_becomes_a_space(content):
    assert values(content) == {"ho me": ["own", "re nt", "own"], "age": [30, 41, 52]}
    _, [chunk] = portfolio(content, schema_of(content))
    assert chunk.original["ho me"].to_list() == ["own ", "re nt", "own"]


def test_a_stray_cell_far_from_the_table_is_refused_in_any_workbook():
    xlsx = io.BytesIO()
    with xlsxwriter.Workbook(xlsx) as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["age", 30])
        sheet.write("K300000", 1)
    far_row = (
        '<table:table-row table:number-rows-repeated="299997"><table:table-cell/></table:table-row>'
        '<table:table-row><table:table-cell table:number-columns-repeated="10"/>'
        '<table:table-cell office:value-type="float" office:value="1"/></table:table-row>'
    )
    for content in (xlsx.getvalue(), ods([["age"], [30]], far_row)):
        with pytest.raises(FileTooLarge, match="300,000 rows and 11 columns, nearly all blank"):
            read(content)
    with pytest.raises(FileTooLarge, match="nearly all blank"):
        read(old_workbook([["age"], *[[]] * 20_000, [None] * 200 + [1]]))


def test_a_huge_cell_makes_no_huge_profile_or_error(schema):
    huge = "x" * 2_000_000
    content = as_csv([NAMES, *BOOK, ["g", huge, huge, 1, 1, 1, 1]])
    imported = read(content)
    assert len(imported.profile.model_dump_json()) < 10_000
    assert warned(imported, "'home'", "row 8", "1,000 bytes")
    _, [chunk] = portfolio(content, schema)
    assert list(chunk.errors) == [6] and len(chunk.errors[6]) < 500
    with pytest.raises(FileTooLarge, match="limit of 1,000 characters") as refusal:
        read(json.dumps({huge: 1}))
    assert len(str(refusal.value)) < 500


def test_a_row_with_many_bad_cells_names_only_the_first():
    names = [f"field{n}" for n in range(40)]
    schema = schema_of(as_csv([names, [1] * 40, [2] * 40]))
    _, [chunk] = portfolio(as_csv([names, [1] * 40, ["abc"] * 40]), schema)
    assert chunk.errors[1].endswith("30 more fields cannot be read.")
