"""Joining a table of records onto a data set, and lists that a file nests."""

import datetime
import io
import json
import math
from decimal import Decimal

import pandas as pd
import polars as pl
import pytest

from riskplane.app.datasets.store import load_table
from riskplane.models.errors import InputError
from riskplane.models.parsing.table import INFINITY
from tests.dashboard.pages import send, view
from tests.history.books import COLUMNS, MEANINGS, made_up_book
from tests.support.api import refusal
from tests.support.jobs import finished_job, stored_dataset
from tests.support.loans import table_of
from tests.support.trades import applicants_with_trades, as_json_lines

PEOPLE = b"id,income\n007,10\n008,20\n,30\n009,40\n007,50\n"
TRADES = b"ID,balance\n9,1.5\n7,2\n11,3\n7,\n"


@pytest.fixture
def join(quick_api, sqlite):
    def ask(people=PEOPLE, trades=TRADES, **body):
        ours, theirs = stored_dataset(sqlite, people), stored_dataset(sqlite, trades)
        body = {"dataset_id": theirs, "on": "id", "as": "trades"} | body
        return quick_api.post(f"/datasets/{ours}/join", json=body)

    return ask


def test_each_row_gets_its_records_and_the_rest_are_accounted_for(join, sqlite):
    answer = join()

    assert answer.status_code == 201
    trades, warnings = answer.json()["columns"][-1], " ".join(answer.json()["warnings"])
    assert (trades["name"], trades["kind"], trades["maximum"]) == ("trades", "list", 2)
    with sqlite.connect() as connection:
        lists = load_table(connection, answer.json()["id"]).frame["trades"].to_list()
    balances = [own and [trade["balance"] for trade in own] for own in lists]
    assert balances == [[2, None], [], None, [1.5], [2, None]]
    assert "empty list in 1 row, whose 'id' no record has: '008'" in warnings
    assert "null in 1 row" in warnings
    assert "Left out 1 record whose 'id' matches no row: '11'" in warnings


@pytest.mark.parametrize(
    ("people", "trades", "counts"),
    [("AB AB cd", "ab AB ab cd", [3, 3, 1]), ("1E3 1000 A B", "1000 1000 5", [0, 2, 0, 0])],
)
def test_a_key_finds_its_own_records_however_each_file_was_read(
    join, sqlite, people, trades, counts
):
    files = ("id,n\n" + "".join(f"{key},5\n" for key in keys.split()) for keys in (people, trades))

    joined = join(*map(str.encode, files)).json()["id"]

    with sqlite.connect() as connection:
        assert load_table(connection, joined).frame["trades"].list.len().to_list() == counts


def test_a_word_among_numbered_keys_is_still_a_key(join):
    people = "\n".join(["id,income", *(f"{n},5" for n in range(100)), "T1,6"]).encode()

    trades = join(people, b"id,balance\nT1,5\nT1,6\n3,7\n").json()["columns"][-1]

    assert (trades["missing"], trades["maximum"]) == (0, 2)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (
            {"trades": b"id,balance\nX1,5\nX2,6\n"},
            "No value of 'id' matches. The data set has '007'",
        ),
        ({"trades": b"key,balance\n7,5\n8,6\n"}, "The records have no column 'id'"),
        ({"people": b"id,n\n07,1\n7,2\nA,3\n"}, "cannot tell apart '07', '7'"),
        ({"trades": b"id,n\n7,1\n9,2\n9007199254740993,3\n"}, "too long to have kept their digits"),
        ({"on": "idd"}, "no key 'idd'. Did you mean 'id'?"),
        ({"as": "income"}, "has a column 'income' already"),
        ({"trades": b"id,n\n" + b"8,1\n" * 1001}, "'008' has 1,001 records, and a list's limit"),
    ],
)
def test_a_join_that_cannot_be_right_is_refused(join, change, cause):
    assert cause in refusal(join(**change), 422)


def test_a_sample_stays_one_and_cannot_be_joined_with_its_history(quick_api, sqlite):
    applications, history = (
        stored_dataset(sqlite, frame.to_csv(index=False).encode()) for frame in made_up_book(seed=0)
    )
    asked = {
        "history": COLUMNS | MEANINGS | {"dataset_id": history},
        "applications": {"dataset_id": applications, "loan_column": "loan"},
        "definition": {"bad_days": 60, "window_months": 9},
    }
    sample = quick_api.post("/samples", json=asked).json()

    def join(records):
        body = {"dataset_id": records, "on": "loan", "as": "more"}
        return quick_api.post(f"/datasets/{sample['id']}/join", json=body)

    assert join(applications).json()["sample"] == sample["sample"]
    assert "gave the sample its outcomes" in refusal(join(history), 422)
    body = {"dataset_id": history, "on": "loan", "as": "months"}
    joined_first = quick_api.post(f"/datasets/{applications}/join", json=body).json()["id"]
    asked["applications"]["dataset_id"] = joined_first
    assert "'months' holds months of the history" in refusal(
        quick_api.post("/samples", json=asked), 422
    )


def test_a_page_joins_and_shows_the_fields_of_the_records(quick_api, sqlite):
    ours, theirs = stored_dataset(sqlite, PEOPLE), stored_dataset(sqlite, TRADES)
    address, form = f"/ui/datasets/{ours}", {"dataset_id": theirs, "on": "0"}

    assert "Add a list of records" in view(quick_api, address).text
    refused = send(quick_api, f"{address}/join", 422, **form, **{"as": "income"})
    assert "Name of the list" in refused.text
    joined = send(quick_api, f"{address}/join", **form, **{"as": "trades"})
    assert "0 to 2 records" in joined.text
    assert "trades.balance" in joined.text


def test_every_format_that_nests_gives_the_same_lists():
    rows = applicants_with_trades(60)
    rows[0]["trades"] = [{"balance": 1.234, "terms": {"apr": 0.5}}, {"terms": None, "^x$": "y"}]
    frame, parquet = pl.DataFrame(rows, infer_schema_length=None), io.BytesIO()
    frame.write_parquet(parquet)
    cells = [None if row["trades"] is None else json.dumps(row["trades"]) for row in rows]
    as_csv = frame.with_columns(trades=pl.Series(cells)).write_csv().encode()
    files = as_json_lines(rows), json.dumps(rows).encode(), parquet.getvalue(), as_csv

    first, *others = map(table_of, files)

    kinds = {one.name: one.kind for one in first.spellings["trades"].fields}
    assert first.kinds["trades"] == "list"
    assert (kinds["opened"], kinds["status"], kinds["terms.apr"]) == ("date", "category", "number")
    assert first.frame["trades"][0][0]["balance"] == 1.234
    assert all(one.frame["trades"].to_list() == first.frame["trades"].to_list() for one in others)


def test_parquets_own_types_keep_their_values_inside_a_list():
    record = {"exact": Decimal("1.234"), "ratio": math.inf, "late": datetime.timedelta(2)}
    pl.DataFrame({"n": [1], "trades": [[record, {"ratio": 0.5}]]}).write_parquet(
        file := io.BytesIO()
    )

    [[read, _]] = table_of(file.getvalue()).frame["trades"].to_list()

    assert read == {"exact": 1.234, "ratio": INFINITY, "late": 2}


def test_a_file_is_told_of_a_wrong_type_and_of_a_long_list():
    rows = applicants_with_trades(60)
    rows[2]["trades"] = [{"balance": "lots"}]
    [warning] = table_of(as_json_lines(rows)).notes["trades"].warnings
    rows[4]["trades"] = [{"balance": 1}] * 1001

    assert all(part in warning for part in ("'trades.balance'", "'lots'", "row 3"))
    with pytest.raises(InputError, match="Row 5: In 'trades', 1,001 records are more than"):
        table_of(as_json_lines(rows))


@pytest.mark.parametrize(
    ("cell", "kind", "said"),
    [
        ("NA", "list", ""),
        ("lots", "text", "Row 3: 'trades' cannot be 'lots': it must be a list of records"),
        ({"balance": 5}, "text", "a list in some rows and one object in others: 'trades'"),
    ],
)
def test_a_cell_that_is_no_list_is_null_or_is_named(quick_api, cell, kind, said):
    rows = applicants_with_trades(20)
    rows[2]["trades"] = cell

    profile = quick_api.post("/datasets", content=as_json_lines(rows)).json()

    assert {one["name"]: one["kind"] for one in profile["columns"]}["trades"] == kind
    assert said in " ".join(profile["warnings"])


def test_a_model_on_sums_over_earlier_loans_equals_one_on_sums_from_pandas(
    join, quick_api, sqlite, data_dir
):
    files = "superlender_applications.csv", "superlender_previous_loans.csv.gz"
    paths = [data_dir / "loans" / name for name in files]
    people, loans = map(pd.read_csv, paths)
    derived = {
        "loans": "count(earlier)",
        "borrowed": "sum(earlier.loanamount)",
        "mean_due": "avg(earlier.totaldue)",
        "late": "count(earlier) filter (where earlier.firstrepaiddate > earlier.firstduedate)",
        "latest": "max(days_between(earlier.firstduedate, earlier.firstrepaiddate))",
        "rested": "min(approveddate - earlier.closeddate)"
        " filter (where earlier.closeddate < approveddate)",
    }

    def day(column):
        return pd.to_datetime(column).dt.normalize()

    applied = day(loans.customerid.map(people.set_index("customerid").approveddate))
    delay = (day(loans.firstrepaiddate) - day(loans.firstduedate)).dt.days
    rest = (applied - day(loans.closeddate)).dt.days
    cents = (loans.totaldue * 100).round()  # A binary mean of the amounts is off in its last bit.
    own = loans.assign(cents=cents, delay=delay, late=delay > 0, rest=rest.where(rest > 0)).groupby(
        "customerid"
    )
    sums = own.agg(
        loans=("delay", "size"),
        borrowed=("loanamount", "sum"),
        mean_due=("cents", lambda due: due.sum() / (100 * len(due))),
        late=("late", "sum"),
        latest=("delay", "max"),
        rested=("rest", "min"),
    )
    flat = people.join(sums, on="customerid").fillna({"loans": 0, "borrowed": 0, "late": 0})
    joined = join(*(path.read_bytes() for path in paths), on="customerid", **{"as": "earlier"})
    job = {"target": "good_bad_flag", "bad_label": "Bad", "algorithms": ["logistic"]}
    job |= {"name": "nested", "promote": True, "include": ["loanamount"]}
    finished_job(quick_api, sqlite, **job, dataset_id=joined.json()["id"], derived=derived)
    job |= {"name": "flat", "include": ["loanamount", *derived]}
    finished_job(
        quick_api, sqlite, **job, dataset_id=stored_dataset(sqlite, flat.to_csv().encode())
    )

    def pds(model, applicants):
        body = {"model": model, "applicants": applicants}
        answers = quick_api.post("/score/batch?log=false", json=body).json()["results"]
        return [answer["probability_of_default"] for answer in answers]

    loans = loans.astype(object).where(loans.notna(), None)
    lists = {key: records.to_dict("records") for key, records in loans.groupby("customerid")}
    nested = [
        row | {"earlier": lists.get(row["customerid"], [])} for row in people.to_dict("records")
    ]
    ready = flat[job["include"]].astype(object).where(flat.notna(), None).to_dict("records")
    expected = pds("flat", ready)
    assert pds("nested", nested) == expected
    assert len(set(expected)) > 2_000
    alone = quick_api.post("/score", json={"model": "nested", "applicant": nested[0]})
    assert alone.json()["probability_of_default"] == expected[0]
