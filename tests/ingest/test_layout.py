import gzip

import polars as pl
import pytest

from riskplane.app.ingest.read_options import ReadOptions
from riskplane.models.errors import InputError
from tests.ingest.saved import parquet, read, values, warned, workbook, zipped

HEADER = "home,age,income,bad\n"
BODY = "own,41,1200.5,0\nrent,27,830,1\nown,35,2100,0\nrent,52,990.25,1\n"
CLEAN = HEADER + BODY
TABLE = {
    "home": ["own", "rent", "own", "rent"],
    "age": [41, 27, 35, 52],
    "income": [1200.5, 830, 2100, 990.25],
    "bad": [0, 1, 0, 1],
}
ROWS = [list(TABLE), *zip(*TABLE.values(), strict=True)]

TIDY = {
    "commas": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "aligned": "  " + CLEAN.replace(",", "   "),
    "spaces and decimal commas": CLEAN.replace(",", " ").replace(".", ","),
    "space after comma": CLEAN.replace(",", ", "),
    "windows": CLEAN.replace("\n", "\r\n") + "\x1a",
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "byte-order mark": "\ufeff" + CLEAN,
    "all quoted": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator on data": HEADER + BODY.replace("\n", ",\n"),
    "trailing separator on header": HEADER.replace("\n", ",\n") + BODY,
    "padded names": " home , age,income ,bad\n" + BODY,
    "gzip": gzip.compress(CLEAN.encode()),
    "zip": zipped({"loans/a.csv": CLEAN, "__MACOSX/loans/._a.csv": "x"}),
    "xlsx": workbook(loans=ROWS),
    "xlsx away from the corner": workbook(loans=[[], [], *[[None, None, *row] for row in ROWS]]),
    "zipped xlsx": zipped({"a.xlsx": workbook(loans=ROWS)}),
    "parquet": parquet(pl.DataFrame(TABLE)),
    "json lines": pl.DataFrame(TABLE).write_ndjson(),
}
UNTIDY = {
    "title": ("Loan book, March\n\n" + CLEAN, "row 1"),
    "padded title": ("Loan book,,,\n,,,\n" + CLEAN, "row 1"),
    "export details": ("Branch:,12,,\nExported:,2024-03-01,,\n" + CLEAN, "row 2"),
    "excel's delimiter line": ("sep=;\n" + CLEAN.replace(",", ";"), "row 1"),
    "placeholder names": ("X1,X2,X3,Y\n" + CLEAN, "row 1"),
    "group names": ("Borrower,,Loan,\n" + CLEAN, "row 1"),
    "descriptions": (HEADER + "Kind of home,Age in years,Net pay,Went bad\n" + BODY, "row 2"),
    "units": (HEADER + ",years,EUR,\n" + BODY, "row 2"),
    "dashes for units": (HEADER + ",-,-,-\n" + BODY, "row 2"),
    "rule": (HEADER + "----,---,------,---\n" + BODY, "row 2"),
    "blank rows": (CLEAN.replace("rent,27", "\n , ,,\nrent,27"), "rows 3, 4"),
    "repeated header": (CLEAN.replace("own,35", HEADER + "own,35"), "row 4"),
    "heading between blocks": (CLEAN.replace("own,35", "\nOlder loans\nown,35"), "row 5"),
    "total": (CLEAN + "Total,155,5120.75,2\n", "row 6"),
    "subtotal": (CLEAN.replace("own,35", "Subtotal,,2030.5,\nown,35"), "row 4"),
    "row count": (CLEAN + "\n(4 rows affected)\n", "row 7"),
    "trailer record": (CLEAN + "TRL,4\n", "row 6"),
    "total and source": (CLEAN + "Total:,,5120.75,\nSource: ledger,,,\n", "row 7"),
    "sheet with title and total": (workbook(a=[["Loans"], [], *ROWS, ["Total", None, 5]]), "row 8"),
    "other sheet": (workbook(cover=[["Loans"]], loans=ROWS), "'cover'"),
}


@pytest.mark.parametrize("form", TIDY)
def test_every_form_gives_the_same_table_with_nothing_to_report(form):
    imported = read(TIDY[form])
    assert imported.table.frame.to_dict(as_series=False) == TABLE
    assert imported.profile.warnings == []


@pytest.mark.parametrize("form", UNTIDY)
def test_what_is_not_data_is_skipped_and_named(form):
    content, skipped = UNTIDY[form]
    imported = read(content)
    assert imported.table.frame.to_dict(as_series=False) == TABLE
    assert warned(imported, skipped)


def test_a_total_with_no_label_is_known_by_its_sums():
    imported = read("home,debt\n" + "".join(f"own,{n}\n" for n in range(10, 20)) + ",145\n")
    assert imported.table.frame["debt"].to_list() == list(range(10, 20))
    assert warned(imported, "row 12", "sums")


@pytest.mark.parametrize(
    "text",
    [
        "cover,a,b\nTotal,1,2\nPartial,3,4\nPartial,4,4\nTotal,5,6\n",
        "cover,a,b\nTotal,1,\nPartial,3,4\nPartial,4,4\nTotal,5,6\n",
        "name,a,b,c,d\nAl B,1,2,3,4\nCy D,3,4,5,6\nDi E,1,1,1,1\nEd F,,,,\n",
        "rating,a,b\nGood,1,2\nPoor,3,4\nGood,4,4\nAverage,5,6\n",
        "id,a,b,c,d\nL1,1,2,3,4\nL2,3,4,5,6\nL3,1,1,1,1\nL4,,,,\n",
        "id,a,b,c,d\nL1,,,,\nL2,3,4,5,6\nL3,1,1,1,1\nL4,1,2,3,4\n",
        "home,a,b\nown,tbc,2\nown,3,4\nrent,4,4\nrent,5,6\n",
    ],
)
def test_data_that_resembles_a_margin_is_kept(text):
    assert read(text).profile.rows == 4


@pytest.mark.parametrize("delimiter", ", ;")
def test_a_file_without_a_header_loses_no_row(delimiter):
    imported = read(BODY.replace(",", delimiter))
    assert imported.table.frame.columns == ["column_1", "column_2", "column_3", "column_4"]
    assert imported.table.frame["column_2"].to_list() == TABLE["age"]
    assert warned(imported, "header_row")


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("firm,2019,2020,2021\na,5,6,7\nb,1,9,2\n", ["firm", "2019", "2020", "2021"]),
        ("0,1,2\n5.5,6,7\n1.5,9,2\n", ["0", "1", "2"]),
        ("home,job\nown,clerk\nrent,cook\n", ["home", "job"]),
        ("a,a,a_2,\n1,2,3,4\n5,6,7,8\n", ["a", "a_3", "a_2", "column_4"]),
        ('"net\npay",age\n1,2\n3,4\n', ["net pay", "age"]),
        (
            "id,Pay,,Debt,\n,min,max,min,max\n1,2,3,4,5\n2,3,4,5,6\n",
            ["id", "Pay min", "Pay max", "Debt min", "Debt max"],
        ),
    ],
)
def test_column_names(text, names):
    imported = read(text)
    assert (imported.table.frame.columns, imported.profile.rows) == (names, 2)


def test_names_that_look_like_patterns_survive_every_format():
    names = ["debt[%]", "a b", "a_b", "^x$", "*", "年龄", "model_config", "_x", "row", "found"]
    frame = pl.DataFrame({name: [at, at + 0.5] for at, name in enumerate(names)}, strict=False)
    text = ",".join(names) + "\n" + "".join(",".join(map(str, row)) + "\n" for row in frame.rows())
    lines = "".join(f"{row}\n".replace("'", '"') for row in frame.rows(named=True))
    for content in (text, lines, workbook(a=[names, *frame.rows()]), parquet(frame)):
        assert values(content) == frame.to_dict(as_series=False)


@pytest.mark.parametrize("header", ['"",' + HEADER, "Unnamed: 0," + HEADER, HEADER])
def test_a_row_index_is_kept_as_text(header):
    lines = BODY.splitlines(keepends=True)
    table = read(header + "".join(f'"{n}",{line}' for n, line in enumerate(lines, 1))).table
    assert list(table.kinds.values()) == ["text", "category", "number", "number", "number"]
    assert table.frame["income"].to_list() == TABLE["income"]


def test_options_overrule_what_the_file_suggests():
    assert list(values("1~2\n3~4\n", delimiter="~", header_row=1)) == ["1", "2"]
    assert values("a,b\nc,d\n", header_row=0) == {"column_1": ["a", "c"], "column_2": ["b", "d"]}
    assert values("x,y,z,w\n" + CLEAN, header_row=2) == TABLE
    book = workbook(first=[["a", "b"], [1, 2]], second=ROWS)
    assert values(book, sheet="second") == values(book, sheet=2) == TABLE


def test_quoted_cells_keep_their_delimiters_quotes_and_line_breaks():
    text = 'note,n\n"a, b",1\n"say ""no""",2\n"two\nlines",3\n5" disk,4\n6" disk,5\n'
    assert values(text)["note"] == ["a, b", 'say "no"', "two\nlines", '5" disk', '6" disk']


@pytest.mark.slow("large table")
def test_rows_keep_their_numbers_and_order_across_blocks():
    lines = [f'{n},"{"x" * 90}\n{n}"' if n % 7 else f"{n},plain" for n in range(60_000)]
    lines += [f"{n},{'y' * 90}" for n in range(60_000, 120_000)]
    text = "n,note\n" + "\n".join(lines) + "\n"
    assert values(text)["n"] == list(range(120_000))
    with pytest.raises(InputError, match=f"Line {text.count(chr(10)) + 1} has 3 cells"):
        read(text + "1,2,3\n4,z\n")


@pytest.mark.parametrize("encoding", ["gbk", "utf-16", "utf-16-le"])
def test_another_encoding_must_be_named(encoding):
    content = CLEAN.replace("age", "年龄").encode(encoding)
    with pytest.raises(InputError, match="`encoding`"):
        read(content)
    assert values(content, encoding=encoding)["年龄"] == TABLE["age"]


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("", {}, "empty"),
        (HEADER, {}, "no rows"),
        (CLEAN.replace("rent,27,", "rent,2\n7,"), {}, "Line 3 has 2 cells"),
        (CLEAN.replace("2100", "2,100"), {}, "Line 4 has 5 cells"),
        ("id,pay,bad\n" + "".join(f"{n},1,5,0\n" for n in range(9)), {}, "Line 2 has 4 cells"),
        (CLEAN + "own,44", {}, "Line 6 has 2 cells"),
        (CLEAN.replace("own,35", '"own,35'), {}, "Line 4 has a quotation mark"),
        (CLEAN, {"header_row": 9}, "header_row"),
        (CLEAN, {"kinds": {"pay": "text"}}, "'pay'"),
        (CLEAN, {"kinds": {"home": "number"}}, "'home'"),
        (workbook(loans=ROWS), {"sheet": "debts"}, "It has 'loans'"),
        (workbook(loans=[]), {}, "empty"),
        (workbook(loans=ROWS)[:900], {}, "damaged"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), {}, "damaged"),
        (gzip.compress(CLEAN.encode())[:-9], {}, "cut short"),
        (parquet(pl.DataFrame(TABLE))[:-20], {}, "Parquet"),
        (zipped({"a.csv": CLEAN, "b.csv": CLEAN}), {}, "'a.csv', 'b.csv'"),
        ('{"a": 1}\n{"a": \n', {}, "Line 2"),
        ('{"a": 1, "a": 2}\n', {}, "'a' twice"),
        ('[{"a": 1}, 2]', {}, "Item 2 of the array"),
        ('// export\n{"a": 1, "b": 2}\n{"a": 1, "b": 2}\n', {}, "Line 1"),
        ("%PDF-1.7", {}, "PDF"),
        ("<html><table>", {}, "HTML"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "-",
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(content, options, cause):
    with pytest.raises(InputError, match=cause):
        read(content, **options)


@pytest.mark.parametrize("options", [{"encoding": "zip"}, {"delimiter": "ab"}, {"decimal": ";"}])
def test_a_meaningless_option_is_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        ReadOptions(**options)
