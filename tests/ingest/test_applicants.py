import polars as pl
import pytest

from riskplane.models.errors import InputError
from tests.ingest.saved import one_column, parquet, portfolio, schema_of, workbook

TRAINING = "id,Net pay,branch,rate,bad\n1,1800,01,11.5%,0\n2,2400,02,9.25%,1\n3,5200,10,14%,0\n"
APPLICANT = {"Net pay": 2100, "branch": "10", "rate": 12.5}


@pytest.fixture(scope="module")
def schema():
    return schema_of(TRAINING, unscored=("id", "bad"))


@pytest.mark.parametrize(
    "content",
    [
        "Net pay,branch,rate\n2100,10,12.5%\n",
        "rate,extra,BRANCH,net_pay\n12.5,x,10,2100\n",
        "Net pay;branch;rate\n2.100;10;12,5 %\n",
        'Net pay,branch,rate\n"£2,100",10,12.5\n',
        "New loans\n\nNet pay\tbranch\trate\nEUR\t\t%\n2100\t 10 \t12.5\n",
        '{"Net pay": 2100, "branch": 10, "rate": "12.5%"}',
        workbook(new=[list(APPLICANT), [2100, 10, 12.5]]),
        parquet(pl.DataFrame([APPLICANT])),
    ],
    ids=range(8),
)
def test_one_applicant_reads_the_same_however_it_was_saved(schema, content):
    file, [chunk] = portfolio(content, schema)
    assert (file.rows, chunk.fields.to_dicts(), chunk.errors) == (1, [APPLICANT], {})


def test_the_users_own_cells_come_back_untouched(schema):
    file, [chunk] = portfolio('^x$,Net pay,branch,rate,*\n007,"2,100.00",01,NA,\n', schema)
    assert file.columns == chunk.original.columns == ["^x$", "Net pay", "branch", "rate", "*"]
    assert chunk.original.rows() == [("007", "2,100.00", "01", "NA", None)]
    assert chunk.fields.to_dicts() == [{"Net pay": 2100, "branch": "01", "rate": None}]
    _, [chunk] = portfolio(workbook(a=[list(APPLICANT), [2100, 10, 12.125]]), schema)
    assert chunk.original.rows() == [("2100", "10", "12.125")]


def test_a_bad_row_fails_alone(schema):
    text = "Net pay,branch,rate\nabc,01,high\n2100,10,12.5\n2,100,10,12.5\n2100,10\n900,01,7\n"
    _, [chunk] = portfolio(text, schema)
    assert list(chunk.errors) == [0, 2, 3]
    assert "'Net pay' is 'abc'" in chunk.errors[0] and "'rate' is 'high'" in chunk.errors[0]
    assert "Line 4 has 4 cells" in chunk.errors[2]
    assert chunk.original.row(2) == ("2", "100", "10,12.5")
    assert chunk.fields.to_dicts()[1] == APPLICANT


@pytest.mark.parametrize(
    ("trained", "cell", "delimiter", "number"),
    [
        (["1.200,00", "3.400,50"], "2.500", ";", 2500),
        (["1,25", "3,5"], "2,500", ";", 2.5),
        (["1,25", "3,5"], "2.125", ",", 2.125),
        (["1,200.00", "3,400.50"], "2,500", ";", 2500),
        (["1.25", "3.5"], "2.125", ";", 2.125),
        (["1200", "3400"], "2,500", ",", 2500),
        (["36", "60"], "36 months", ",", 36),
        (["9.5", "14"], "12%", ",", 12),
        (["1200", "3400"], "2.500", ";", None),
        (["1200", "3400"], "2.500", ",", None),
        (["1.25", "3.5"], "2,125", ",", None),
        (["0.1", "0.9"], "0.5%", ",", None),
        (["36", "60"], "3 years", ",", None),
        (["36 months", "60 months"], "40 years", ",", None),
        (["£1200", "£3400"], "$2000", ",", None),
    ],
)
def test_the_model_settles_what_one_row_cannot_or_the_row_fails(trained, cell, delimiter, number):
    schema = schema_of(one_column(trained))
    _, [chunk] = portfolio(one_column([cell], delimiter=delimiter), schema)
    assert chunk.fields.to_dicts()[0]["x"] == number
    assert bool(chunk.errors) == (number is None)


def test_another_columns_decimal_mark_gives_no_amount_a_thousandth_of_its_size(schema):
    _, [chunk] = portfolio("Net pay;branch;rate\n2.134;10;12.5%\n", schema)
    assert "`decimal`" in chunk.errors[0]


def test_an_ambiguous_cell_is_checked_however_late_in_the_file_it_comes():
    schema = schema_of(one_column(["400", "1200", "3400"]))
    _, [chunk] = portfolio(one_column([*range(500, 800), "1.250"]), schema)
    assert list(chunk.errors) == [300] and "`decimal`" in chunk.errors[300]


def test_the_models_names_find_the_delimiter_where_another_splits_more_evenly():
    schema = schema_of("pay,rate\n1800,11.5\n2400,9.25\n")
    text = "pay,rate,tags\n" + "2100,12.5,a;b;c\n" * 5 + "2100,12.5,a;b;c,d\n" * 2
    _, [chunk] = portfolio(text, schema)
    assert (chunk.fields.row(0), list(chunk.errors)) == ((2100, 12.5), [5, 6])


def test_a_file_without_the_models_names_is_refused_with_the_options_that_find_them(schema):
    text = "Net pay~branch~rate\n2100~10~12.5\n"
    with pytest.raises(InputError, match="`header_row` or `delimiter`"):
        portfolio(text, schema)
    assert portfolio(text, schema, delimiter="~")[1][0].fields.to_dicts() == [APPLICANT]


def test_the_decimal_option_settles_an_ambiguous_cell():
    schema = schema_of(one_column(["1200", "3400"]))
    _, [chunk] = portfolio(one_column(["2.500"]), schema, decimal=",")
    assert chunk.fields.to_dicts()[0]["x"] == 2500


@pytest.mark.slow("large table")
def test_the_last_row_informs_the_reading_of_the_first():
    schema = schema_of(one_column(["1.5", "3.25"]))
    file, chunks = portfolio(one_column(["2.500"] * 24_000 + ["1.250,75"]), schema)
    numbers = [applicant["x"] for chunk in chunks for applicant in chunk.fields.to_dicts()]
    assert len(chunks) > 1
    assert (file.rows, numbers) == (24_001, [2500] * 24_000 + [1250.75])


def test_a_model_of_one_field():
    schema = schema_of("x,bad\n1.5,0\n2.5,1\n", unscored=("bad",))
    _, [chunk] = portfolio("x\n1,5\n2,25\n", schema)
    assert chunk.fields.to_dicts() == [{"x": 1.5}, {"x": 2.25}]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("Net pay,branch\n2100,10\n", "needs: 'rate'"),
        ("Net pay,branch,rate,rate\n2100,10,5,6\n", "more than one column called 'rate'"),
        ("net_pay,NET PAY,branch,rate\n1,2,10,5\n", "could be any"),
        (workbook(a=[list(APPLICANT), [2100, 10, 0.125]]), "fractions"),
    ],
    ids=range(4),
)
def test_a_file_that_would_be_misread_throughout_is_refused(schema, content, cause):
    with pytest.raises(InputError, match=cause):
        portfolio(content, schema)


def test_without_a_header_the_columns_must_stand_where_they_stood():
    schema = schema_of("A11 6 1169 1\nA12 48 5951 2\nA11 12 2096 1\n", unscored=("column_4",))
    for line in ("A12 24 900 1\n", "A12 24 900\n"):
        _, [chunk] = portfolio(line, schema)
        assert chunk.fields.to_dicts() == [{"column_1": "A12", "column_2": 24, "column_3": 900}]
    with pytest.raises(InputError, match="no header and 5 columns"):
        portfolio("7 A12 24 900 1\n", schema)


def test_amounts_beside_the_fields_are_read_as_the_file_spells_them(schema):
    rows = ["12.500 €;45%", "900;0,3", ";", "tbc;0,3"]
    text = "Net pay;branch;rate;owed;lgd\n" + "".join(f"2100;10;12,5;{row}\n" for row in rows)
    file, [chunk] = portfolio(text, schema, amounts=["owed", "lgd"])
    assert file.other_columns == ["owed", "lgd"]
    assert chunk.amounts.rows()[:3] == [(12500, 0.45), (900, 0.3), (None, None)]
    assert chunk.errors == {3: "'owed' is 'tbc': it is not a number."}
    _, [chunk] = portfolio(text.replace(",", ""), schema, amounts=["owed"])
    assert "`decimal`" in chunk.errors[0]
    with pytest.raises(InputError, match="no column 'ead'"):
        portfolio(text, schema, amounts=["ead"])
