"""The formats that banks keep their tables in, beyond CSV and Excel."""

import gzip
import json
from datetime import date

import polars as pl
import pytest

from riskplane.app.common.limits import FileTooLarge, Limits
from riskplane.models.errors import InputError
from riskplane.models.fields.schema import InputSchema
from riskplane.models.roles.decision import decide_roles
from riskplane.models.sampling.table_options import TableOptions
from riskplane.models.specification import TrainingSpec
from riskplane.models.training.problem import prepare
from tests.ingest.saved import (
    ods,
    old_workbook,
    parquet,
    portfolio,
    read,
    schema_of,
    statistical,
    values,
    warned,
)
from tests.support.loans import loan_rows

LOANS = pl.DataFrame(
    {
        "home": ["own", "for free", "own", "rent"],
        "income": [1200.5, 830, 2100, 990.25],
        "ratio": [1.234, 2.345, 3.456, 4.567],
        "opened": [date(2009, 2, 23), date(1959, 12, 31), date(2021, 3, 25), date(2000, 1, 1)],
    }
)
RECORDS = json.loads(LOANS.write_json())
ARFF = """% Loans
@RELATION loans
@attribute home {own, 'for free', rent}
@attribute 'income' numeric
@attribute ratio real
@attribute opened date "yyyy-MM-dd"

@data
own,1200.5,1.234,2009-02-23
'for free', 830, 2.345, "1959-12-31"
% checked
own,2100,3.456,2021-03-25
rent,990.25,4.567,2000-01-01
"""
FORMS = {
    "spss": lambda: statistical("sav", LOANS),
    "compressed spss": lambda: statistical("sav", LOANS, compress=True),
    "stata": lambda: statistical("dta", LOANS),
    "old stata": lambda: statistical("dta", LOANS, version=10),
    "sas transport": lambda: statistical("xport", LOANS),
    "old sas transport": lambda: gzip.compress(statistical("xport", LOANS, file_format_version=5)),
    "ods": lambda: ods([LOANS.columns, *LOANS.rows()]),
    "json array": lambda: json.dumps(RECORDS),
    "indented json array": lambda: "\ufeff" + json.dumps(RECORDS, indent=2) + "\n",
    "arff": lambda: ARFF,
}


def scored_fields(content, schema):
    _, [chunk] = portfolio(content, schema)
    assert chunk.errors == {}
    return chunk.fields.to_dict(as_series=False)


@pytest.mark.parametrize("form", FORMS)
def test_each_format_gives_the_same_table_for_training_and_for_scoring(form):
    content = FORMS[form]()
    imported = read(content)
    assert imported.table.frame.equals(LOANS)
    assert imported.profile.warnings == []
    schema = schema_of(LOANS.write_csv(), unscored=["opened"])
    assert scored_fields(content, schema) == LOANS.drop("opened").to_dict(as_series=False)
    with pytest.raises(FileTooLarge):
        read(content, Limits(max_rows=3))


@pytest.mark.parametrize("form", ["spss", "stata", "old stata", "sas transport", "json array"])
def test_a_file_that_is_cut_short_is_refused(form):
    content = FORMS[form]()
    with pytest.raises(InputError, match=r"cut short|not a whole"):
        read(content[:-70])


def test_a_sas7bdat_goes_to_the_sas_reader():
    """No library writes this format, so the suite has only a damaged one."""
    magic = bytes(12) + bytes.fromhex("c2ea8160b31411cfbd92080009c7318c181f1011")
    with pytest.raises(InputError, match="The SAS file cannot be read"):
        read(magic + bytes(100))


@pytest.mark.parametrize(
    ("form", "display", "stored", "day"),
    [
        ("xport", "MONYY7.", 17951, date(2009, 2, 23)),
        ("xport", "YYMMN6.", 17951, date(2009, 2, 23)),
        ("xport", "DATETIME20.", 17951 * 86_400 + 5, date(2009, 2, 23)),
        *(("xport", form, 17951, date(2009, 2, 23)) for form in ("YEAR4.", "QTR1.", "MONTH2.")),
        ("xport", "MONTHS8.", 18, 18),
        ("dta", "%tw", 49 * 52 + 7, date(2009, 2, 19)),
        ("dta", "%tw", -1, date(1959, 12, 24)),
        ("dta", "%ty", 2009, date(2009, 1, 1)),
        ("dta", "%tdDD/NN/CCYY", -1, date(1959, 12, 31)),
        ("dta", "%tc", 86_400_005, date(1960, 1, 2)),
        ("dta", "%tm", 589, date(2009, 2, 1)),
        ("dta", "%tq", -1, date(1959, 10, 1)),
        ("sav", "MOYR8", 13_452_825_600, date(2009, 2, 1)),
    ],
)
def test_a_number_shown_as_a_date_is_one(form, display, stored, day):
    frame = pl.DataFrame({"x": [None, float(stored)], "y": [1.0, 2.0]})
    assert values(statistical(form, frame, variable_format={"x": display}))["x"] == [None, day]


@pytest.mark.parametrize("form", ["sav", "dta"])
def test_value_labels_name_the_categories_and_leave_amounts_alone(form):
    frame = pl.DataFrame({"home": [1, 2, None, 1], "income": [900, 9999, 1200, 700]})
    labels = {"home": {1: "own", 2: "rent"}, "income": {9999: "refused"}}
    content = statistical(form, frame, variable_value_labels=labels)
    named = {"home": ["own", "rent", None, "own"], "income": [900, 9999, 1200, 700]}
    assert values(content) == scored_fields(content, schema_of(content)) == named
    assert warned(read(content), "'income'", "'9999' means 'refused'")
    assert values(content, kinds={"home": "number"})["home"] == [1, 2, None, 1]

    as_numbers = schema_of(frame.write_csv())
    assert scored_fields(content, as_numbers)["home"] == [1, 2, None, 1]
    as_codes = schema_of(frame.write_csv(), kinds={"home": "category"})
    home = as_codes.fields[0].model_copy(update={"categories": ("1", "2")})
    as_codes = as_codes.model_copy(update={"fields": (home, as_codes.fields[1])})
    assert scored_fields(content, as_codes)["home"] == ["1", "2", None, "1"]


def test_user_missing_values_become_special_codes_and_never_an_outcome():
    rows = loan_rows(300)
    frame = pl.DataFrame(
        {
            "usage": [[55.0, 56.0][at % 2] if at < 40 else at % 50 * 2.0 for at in range(300)],
            "arrears": [float(row["arrears"]) for row in rows],
            "bad": [
                9.0 if at % 10 == 0 else row["outcome"] == "bad" for at, row in enumerate(rows)
            ],
        },
        strict=False,
    )
    content = statistical(
        "sav", frame, missing_ranges={"usage": [{"lo": 55, "hi": 55.5}], "bad": [9]}
    )
    imported = read(content)

    roles = decide_roles(imported.table, TableOptions(target="bad", bad_label=1))

    assert roles.fields[0].special_codes == (55,) and len(roles.rows.positions) == 270
    assert warned(imported, "'usage'", "special code") and warned(imported, "'bad'", "as missing")
    halved = TableOptions(target="bad", bad_label=1, derived={"half": "usage / 2"})
    assert decide_roles(imported.table, halved).frame["half"].head(2).to_list() == [28, None]
    knows_it = InputSchema(fields=roles.fields)
    assert scored_fields(content, knows_it)["usage"][:2] == [55, 56]
    assert scored_fields(content, schema_of(frame.write_csv()))["usage"][:2] == [None, 56]


def test_an_xls_is_read():
    frame = LOANS.drop("opened")
    assert read(old_workbook([frame.columns, *frame.rows()], corner=2)).table.frame.equals(frame)


def test_arff_declares_which_digits_are_codes():
    text = "@relation r\n@attribute job {1,2}\n@attribute age numeric\n@data\n1,?\n2,30\n"
    assert values(text) == {"job": ["1", "2"], "age": [None, 30]}
    with pytest.raises(InputError, match="Line 7 has 1 cells"):
        read(text + "1\n")


NESTED = [
    {"income": 900, "bureau": {"arrears": 1, "last": {"grade": "A"}}},
    {"income": 700, "bureau": None},
]


@pytest.mark.parametrize(
    "content",
    [json.dumps(NESTED), "\n".join(map(json.dumps, NESTED)), parquet(pl.DataFrame(NESTED))],
    ids=["array", "lines", "parquet"],
)
def test_nested_records_are_flattened(content):
    flat = {"income": [900, 700], "bureau.arrears": [1, None], "bureau.last.grade": ["A", None]}
    assert values(content) == flat
    schema = schema_of(content)
    assert scored_fields(content, schema) == flat
    assert scored_fields(json.dumps(NESTED[1]), schema)["bureau.arrears"] == [None]


def test_a_json_list_is_never_a_category_and_a_name_is_given_once():
    imported = read('{"late": [1, 2], "age": 30}\n' * 5)
    assert imported.table.kinds == {"late": "text", "age": "number"}
    assert warned(imported, "'late'", "list")
    with pytest.raises(InputError, match=r"Line 1: 'a\.b' is given twice"):
        read('{"a": {"b": 1}, "a.b": 2}')


def test_a_weight_that_the_file_declares_missing_is_blank_from_the_first_check_on():
    frame = pl.DataFrame(
        {
            "usage": [float(at % 7) for at in range(300)],
            "weight": [-9.0 if at % 10 == 0 else 1.5 + at % 4 for at in range(300)],
            "bad": [float(at % 3 == 0) for at in range(300)],
        }
    )
    table = read(statistical("sav", frame, missing_ranges={"weight": [-9]})).table
    spec = TrainingSpec(target="bad", bad_label=1, weight_column="weight")

    assert prepare(table, spec).rows.left_out == {"a blank weight": 30}
