import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from riskplane.models.parsing.spelling import Spelling, category_key
from tests.ingest.saved import one_column, read

POUNDS = Spelling(grouped=True, unit="£")
GERMAN = Spelling(decimal=",", grouped=True)


@pytest.mark.parametrize(
    ("spelling", "text", "number"),
    [
        (POUNDS, "£35,000.00", 35000),
        (POUNDS, "35,000", 35000),
        (POUNDS, "5e+05", 500000),
        (Spelling(unit="%"), "83.70%", 83.7),
        (Spelling(unit="month"), " 36 Months", 36),
        (Spelling(decimal=","), "11,36", 11.36),
        (Spelling(decimal=","), "1.234", 1.234),
        (GERMAN, "1.234", 1234),
        (GERMAN, "6.5", 6.5),
        (Spelling(), "n/a", None),
    ],
)
def test_a_value_is_read_in_the_columns_spelling_or_plain(spelling, text, number):
    assert spelling.read_number(text) == number


@pytest.mark.parametrize(
    ("spelling", "text", "cause"),
    [
        *[(Spelling(), text, "not a number") for text in ("abc", "NaN", "inf", "true", "1_0")],
        (Spelling(), "1e999", "finite"),
        (Spelling(), "1,234", "decimals or thousands"),
        (Spelling(), "11,36", "decimal mark"),
        (Spelling(), "5%", "no unit"),
        (POUNDS, "$5", "'£'"),
    ],
)
def test_a_value_that_could_be_misread_is_refused(spelling, text, cause):
    with pytest.raises(ValueError, match=cause):
        spelling.read_number(text)


def test_category_keys():
    assert len({category_key(value) for value in (6, 6.0, "6", " 6.0 ")}) == 1
    assert category_key(True) == category_key("TRUE") != category_key(1)
    assert category_key("06") != category_key(6)
    assert category_key("1.10") != category_key("1.1")


PIECES = [*"0123456789.,.,-+() '£%e", "000", "234", "00", "−", "\xa0", "５", " months", "NA"]
CELLS = st.lists(st.sampled_from(PIECES), max_size=7).map("".join) | st.from_regex(
    r"[-+]?£?[0-9]{1,3}([., ][0-9]{3}){0,2}([.,][0-9]{1,4})?%?", fullmatch=True
)


@settings(max_examples=40)
@given(st.lists(CELLS, min_size=20, max_size=40), st.sampled_from(".,"))
def test_one_value_is_read_exactly_as_its_column_was(cells, decimal):
    cells = ["1", *cells, "2"]
    options = {"kinds": {"x": "number"}, "decimal": decimal, "header_row": 1, "delimiter": ";"}
    table = read(one_column(cells), **options).table

    def alone(cell):
        try:
            return table.spellings["x"].read_number(cell)
        except ValueError:
            return None

    assert table.frame["x"].to_list() == [alone(cell) for cell in cells]
