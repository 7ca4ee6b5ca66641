"""What may be scored is told from a column's values as well as from its name."""

import numpy as np
import polars as pl
import pytest

from riskplane.models.credit_model import CreditModel
from riskplane.models.deciding.out_of_range import OutOfRangeFinder
from riskplane.models.errors import InputError
from riskplane.models.fields.contract import Contract
from riskplane.models.training.problem import prepare
from tests.training.tables import as_table, imported, is_bad, loans, request

LOANS = loans()
ROWS = len(LOANS)


def random():
    return np.random.default_rng(7)


def drawn(*values):
    return random().choice(values, ROWS)


def flags(*names, left_out=0):
    """One flag for each name, of which a row raises one. `left_out` groups have no flag."""
    group = random().integers(0, len(names) + left_out, ROWS)
    return {name: (group == number).astype(int) for number, name in enumerate(names)}


def prepared(columns, **options):
    frame = LOANS.with_columns(pl.Series(name, values) for name, values in columns.items())
    return prepare(as_table(frame), request(**options))


def field(problem, name):
    return problem.schema.fields[problem.schema.names.index(name)]


def said(problem):
    return " ".join(problem.warnings)


@pytest.mark.parametrize(
    "values",
    [
        ("German", "Turkish", "Greek"),
        ("deutsch", "türkisch", "polnisch", "sonstige"),
        ("Mexican", "Indian", "Nigerian", "Canadian"),
        ("española", "marroquí", "rumana", "colombiana", "ecuatoriana", "peruana", "china"),
        ("Maroc", "Algérie", "France"),
        ("中国", "日本", "韩国"),
        ("DE", "TR", "PL", "SY"),
        ("White", "Black or African American", "Asian", "Other"),
        ("Black", "White"),
        ("branca", "parda", "preta"),
        ("katholisch", "evangelisch", "muslimisch"),
        ("M", "F", "XNA"),
        ("Male", "Female", "Joint", "Sex Not Available"),
        ("Hispanic or Latino", "Not Hispanic or Latino", "Information not provided"),
        ("White British", "Black British", "Pakistani"),
        ("W", "B", "H", "A"),
        ("DEU", "TUR", "POL"),
        ("EU citizen", "Non-EU citizen"),
        ("男", "女"),
        ("Mr", "Mrs", "Ms", "Dr"),
        ("Single", "Married"),
        ("soltero", "casado", "viudo"),
        ("18-25", "26-40", "41-64", "65+"),
    ],
)
def test_values_give_a_protected_column_away(values):
    problem = prepared({"v7": drawn(*values)})
    assert problem.summary.protected == ("v7",)
    assert "v7" not in problem.schema.names and "'v7'" in said(problem)


@pytest.mark.parametrize(
    "columns",
    [
        flags("black", "hispanic", "white"),
        flags("g1", "hispanic", "g3"),
        flags("g1", "hispanic", "g3", left_out=1),
        flags("grp_asian", "grp_white", "grp_other"),
        flags("from_turkey", "from_poland", left_out=1),
        flags("is_muslim", left_out=3),
        flags("FOREIGN", left_out=9),
        flags("black_or_african_american", left_out=3),
        flags("schwarz", "weiss", "asiatisch"),
        flags("nat_DE", "nat_TR", "nat_PL"),
        {"RACECD": drawn(1, 2, 3)},
        {"Staatsangehoerigkeit": drawn(1, 2, 3)},
        {name: np.where(raised, "Y", "N") for name, raised in flags("married", "v2").items()},
        {"race": drawn(1, 2, 3, 4), "v2": drawn(0, 0, 1, 0)},
        {"age": drawn(*range(20, 80)), "segment": drawn(*["x"] * 45, *["y"] * 15)},
    ],
    ids=lambda columns: ",".join(columns),
)
def test_columns_that_are_tied_to_a_protected_one_are_protected(columns):
    assert prepared(columns).summary.protected == tuple(columns)


@pytest.mark.parametrize(
    "columns",
    [
        {"colour": drawn("black", "white", "silver", "red")},
        {"car_colour": drawn("black", "white")},
        {"vehicle_origin": drawn("German", "Japanese", "Korean")},
        {"collar": drawn("white collar", "blue collar")},
        {"application": drawn("Single", "Joint")},
        {"dwelling": drawn("Single family", "Single unit", "Condo")},
        {"lender": drawn("Deutsche Bank", "Bank of China")},
        {"st": drawn("CA", "GA", "NY", "TX")},
        {"paid": drawn("M", "W")},
        {"term": drawn("12-24", "25-48", "49-60")},
        {"delinq": drawn("16-30", "31-60", "61-90")},
        {"channel": drawn("BR", "TM", "IN")},
        {"years_at_zip": drawn(*range(20))},
        {"number_employees": np.round(random().lognormal(11, 1.5, ROWS))},
        {"percent_paid": drawn(*range(20), *[100] * 10)},
        flags("ms", "tx", "ca"),
        flags("white_collar", "blue_collar"),
        flags("black", "white", "silver"),
        {"x": np.round(random().lognormal(11, 0.6, ROWS))},
        {"x": np.sort(np.round(random().lognormal(11, 0.6, ROWS)))},
        {"x": random().choice(np.arange(100_000, 999_999), ROWS, replace=False)},
        {"balance": random().choice(np.arange(10**7, 10**8, 7), ROWS, replace=False)},
        {"number_of_payments": random().integers(0, 5_000, ROWS)},
        {"years_in_industry": drawn(*range(30)), "zip_population": drawn(*range(500, 90_000, 7))},
        {"x": drawn(1000, 2500, 5000, 7500)},
        {"x": drawn(*range(2005, 2020))},
    ],
    ids=lambda columns: ",".join(columns),
)
def test_legitimate_fields_stay_as_they_were_read(columns):
    problem = prepared(columns)
    kinds = {n: "category" if v.dtype.kind == "U" else "number" for n, v in columns.items()}
    assert {name: field(problem, name).kind for name in columns} == kinds
    assert problem.warnings == ()


SERIALS = random().choice(10**8, ROWS, replace=False)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("LoanNr", SERIALS),
        ("account_number", SERIALS),
        ("application_no", SERIALS % 10**6),
        ("Kontonummer", SERIALS),
        ("customer_ref", 10**5 + SERIALS[np.arange(ROWS) // 3] % 900_000),
        ("v7", 10**9 + SERIALS),
        ("v7", 4_000_000 + SERIALS % 300_000),
        ("v7", np.sort(SERIALS)),
        ("v7", np.sort(SERIALS % 10**6)[::-1]),
        ("v7", SERIALS),
        ("v7", 5_000 + 37 * random().permutation(ROWS)),
        ("APPNO", SERIALS % 10**6),
        ("payment_ref", SERIALS),
    ],
)
def test_a_loans_number_is_not_scored(name, values):
    assert prepared({name: values}).summary.columns_set_aside[name] == "an identifier"


def test_the_group_column_under_another_name_is_not_scored():
    firm = np.arange(ROWS) // 6
    columns = {
        "ticker": [f"T{number}" for number in firm],
        "firm": [f"Firm {number * 7}" for number in firm],
        "sector": [f"S{number % 8}" for number in firm],
        "turnover": firm * 1013.0,
    }
    problem = prepared(columns, group_column="ticker")
    assert set(columns) & set(problem.schema.names) == {"sector", "turnover"}
    assert "'firm'" in said(problem)


@pytest.mark.parametrize(
    ("name", "codes"),
    [
        ("naics", (236115, 445110, 811111)),
        ("v7", (5411, 5812, 7011, 4121)),
        ("dealer_id", (1, 2, 3)),
        ("Sector", (10, 20, 30)),
        ("branch_no", (101, 102, 103)),
        ("income_type", (1, 2, 3)),
        ("merchant_category", (742, 5411, 5812)),
    ],
)
def test_numbers_that_are_codes_are_a_category(name, codes):
    problem = prepared({name: drawn(*codes)})
    assert set(field(problem, name).categories) == set(map(str, codes))
    assert f"Scored as a category: '{name}'" in said(problem)


def test_a_note_names_each_column_once():
    note = said(prepared({"sex": drawn("F", "M"), "age": drawn(25, 40, 61)}))
    assert (note.count("'sex'"), note.count("'age'")) == (1, 1)


def with_codes(amounts, *codes):
    return np.where(np.arange(ROWS) % 10 == 0, drawn(*codes), amounts)


@pytest.mark.parametrize(
    ("low", "high", "codes"),
    [
        (-9000, 0, (365243,)),
        (0, 120, (999,)),
        (0, 80, (-9, -8, -7)),
        (0, 400, (-1, 99999)),
        (0, 5, (96, 98)),
        (0, 4, (888,)),
        (1000, 5000, (-999999,)),
    ],
)
def test_a_special_code_is_named_and_never_widens_the_range(low, high, codes):
    problem = prepared({"days": with_codes(random().integers(low, high, ROWS), *codes)})
    days = field(problem, "days")
    assert days.special_codes == codes and low <= days.minimum < days.maximum < high
    assert all(str(code) in said(problem) for code in codes)
    contract = Contract(problem.schema)
    rows = [contract.read(contract.example() | {"days": n}) for n in (codes[0], 2 * high - low)]
    model = CreditModel(problem.schema, [], np.zeros(1), shapes=problem.shapes)
    assert OutOfRangeFinder(model).find(np.array(rows)).any(axis=1).tolist() == [False, True]


def test_stated_special_codes_are_kept_exactly_and_checked_against_the_rows():
    months = {"months": with_codes(random().integers(0, 120, ROWS), 999)}
    mistyped = prepared(months, special_codes={"months": [9999]})
    assert field(mistyped, "months").special_codes == (9999,)
    assert "No row of 'months' has the special code 9999" in said(mistyped)
    assert "999 stands apart" in said(mistyped)
    assert "Scored as special codes, not as amounts: 'months' (999 stands" in said(prepared(months))
    assert prepared(months, special_codes={"months": [999]}).warnings == ()
    assert field(prepared(months, special_codes={"months": []}), "months").maximum == 999


def test_roles_overrule_one_column_and_leave_the_rest():
    columns = {"sex": drawn("M", "F"), "v7": drawn("Greek", "Polish", "Thai")[::-1]}
    columns |= {"loan_no": SERIALS, "naics": drawn(236115, 445110, 811111, 531210, 722110)[::-1]}
    roles = {"v7": "category", "loan_no": "number", "naics": "number"}
    problem = prepared(columns, roles=roles | {"home": "protected", "debt": "excluded"})
    assert {name: field(problem, name).kind for name in roles} == roles
    assert problem.summary.protected == ("home", "sex")
    assert "debt" not in problem.schema.names
    assert "'v7' may be protected, and is scored as you asked" in said(problem)


def test_monotone_on_a_column_that_its_values_protect_neither_fails_nor_scores_it():
    problem = prepared(flags("black", left_out=3), monotone={"black": "increasing"})
    assert problem.summary.protected == ("black",)
    assert "has no effect" in said(problem)


def from_file(tmp_path, **columns):
    LOANS.with_columns(**columns).write_csv(tmp_path / "loans.csv")
    return imported(tmp_path / "loans.csv")


def test_a_default_that_is_spelled_two_ways_is_never_dropped_or_taken_for_good(tmp_path):
    status = np.where(is_bad(LOANS), drawn("1", "1", "1", "1", "1", "1", "1", "1", "Y"), "0")
    table = from_file(tmp_path, status=status)
    with pytest.raises(InputError, match="also holds 'Y'"):
        prepare(table, request(bad_label=1))
    assert prepare(table, request(bad_label=[1, "Y"])).summary.defaults == is_bad(LOANS).sum()


def test_what_the_importer_doubted_in_a_used_column_reaches_the_job(tmp_path):
    broken = np.arange(ROWS) % 40 == 0
    table = from_file(
        tmp_path,
        debt=np.where(broken, "inf", LOANS["debt"].cast(pl.String)),
        status=np.where(broken[::-1], "#REF!", is_bad(LOANS).astype(int).astype(str)),
    )
    problem = prepare(table, request(bad_label=1))
    assert "'inf'" in said(problem) and "'#REF!'" in said(problem)
    assert problem.summary.rows_left_out == {"a blank or unreadable target": 15}
    assert "'inf'" not in said(prepare(table, request(bad_label=1, exclude=["debt"])))


@pytest.mark.parametrize(
    ("file", "options", "set_aside"),
    [
        ("credit/hmeq.csv", {"target": "BAD", "bad_label": 1}, set()),
        ("credit/crx.csv", {"target": "class", "bad_label": "-"}, set()),
        (
            "credit/german.csv",
            {"target": "class", "bad_label": "bad"},
            {"personal_status", "age", "foreign_worker"},
        ),
        (
            "multiclass/corporate_rating.csv",
            {"target": "Rating", "bad_label": "B", "group_column": "Symbol"},
            {"Name", "Symbol", "Date"},
        ),
    ],
)
def test_published_tables_lose_only_what_they_should(data_dir, file, options, set_aside):
    problem = prepare(imported(data_dir / file), request(**options))
    assert set(problem.schema.unscored) == set_aside | {options["target"]}
