"""Before training, the form and the API show each column's role, and the job then agrees."""

import re

import pytest

from riskplane.app.common.limits import Limits
from riskplane.app.datasets.store import load_table, store_dataset
from riskplane.app.ingest.read_options import ReadOptions
from riskplane.app.ingest.upload import read_table
from riskplane.models.specification import TrainingSpec
from riskplane.models.training.problem import prepare
from tests.dashboard.pages import send, view
from tests.support.api import refusal
from tests.support.loans import as_csv, loan_rows

ROWS = [
    row
    | {
        "origin": ("Greek", "Turkish", "German")[number % 3],
        "days": 365243 if number % 7 == 0 else -13 * number,
        "recovered": 100 + number if row["outcome"] == "bad" else 0,
        "customer": f"C{number // 6}",
        "alias": f"A{number // 6 * 3}",
    }
    for number, row in enumerate(loan_rows())
]
AT = {name: position for position, name in enumerate(ROWS[0])}


def stored(engine, tmp_path, rows):
    (file := tmp_path / "loans.csv").write_bytes(as_csv(rows))
    return store_dataset(engine, read_table(file, ReadOptions(), Limits()), "loans", "local").id


@pytest.fixture
def dataset(sqlite, tmp_path):
    return stored(sqlite, tmp_path, ROWS)


def opened(api, dataset, **asked):
    return view(api, f"/ui/datasets/{dataset}/train", params={"target": AT["outcome"]} | asked)


def press(api, dataset, page, status=200, **changes):
    fields = page.fields() | {"name": "loans"} | changes
    return send(api, f"/ui/datasets/{dataset}/train", status, **fields)


def jobs(api):
    return api.get("/jobs").json()["jobs"]


def test_the_form_shows_each_columns_role_and_why(api, dataset):
    text = opened(api, dataset).text
    for shown in (
        "income Scored as a number It holds numbers.",
        "product Scored as a category",
        "loan_id Identifier",
        "origin Protected Its values, such as 'German', 'Greek', 'Turkish', look like national",
        "days Suspected special code 365243 stands apart",
        "recovered Possible leak Where it is",
    ):
        assert shown in text


def test_an_untouched_form_asks_for_nothing_and_a_click_changes_one_column(api, dataset):
    page = opened(api, dataset)
    press(api, dataset, page, bad=1)
    assert set(jobs(api)[0]["spec"]) == {"target", "bad_label", "algorithms"}

    clicks = {f"use.{AT['recovered']}": "excluded", f"use.{AT['origin']}": "category"}
    press(api, dataset, page, bad=1, **clicks, **{f"code.{AT['days']}": []})
    spec = jobs(api)[0]["spec"]
    assert spec["roles"] == {"recovered": "excluded", "origin": "category"}
    assert spec["special_codes"] == {"days": []}


def test_a_role_that_the_page_did_not_show_is_shown_before_training_starts(api, dataset):
    settings = {"bad": 1, "group_column": AT["customer"], f"use.{AT['band']}": "excluded"}
    again = press(api, dataset, opened(api, dataset), 409, **settings)
    assert "change the role of 'alias'" in again.text and "alias Identifier" in again.text
    assert jobs(api) == []

    press(api, dataset, again, group_column=AT["customer"])
    assert jobs(api)[0]["spec"]["roles"] == {"band": "excluded"}


def test_updating_the_roles_starts_nothing(api, dataset):
    changes = {"preview": "true", f"use.{AT['arrears']}": "category"}
    page = press(api, dataset, opened(api, dataset), **changes)
    assert "arrears Scored as a category As you asked." in page.text
    assert jobs(api) == []


def test_the_job_says_what_the_route_previewed(api, sqlite, dataset):
    options = {"target": "outcome", "bad_label": "bad", "group_column": "customer"}
    preview = api.post(f"/datasets/{dataset}/roles", json=options).json()
    with sqlite.connect() as connection:
        job = prepare(load_table(connection, dataset), TrainingSpec(**options))
    assert preview["warnings"] == list(job.warnings)
    scored = {c["name"]: c["use"] for c in preview["columns"] if c["set_aside_as"] is None}
    assert scored == {field.name: field.kind for field in job.schema.fields}
    for column in preview["columns"]:
        if column["role"] not in ("number", "category", "set_aside"):
            assert column["why"].lower().rstrip(".") in " ".join(job.warnings).lower()


@pytest.mark.slow("large table")
def test_a_large_table_gets_the_same_answers_from_another_process(api, sqlite, tmp_path):
    wide = [
        row | {f"x{n}": number % (n + 2) for n in range(150)} for number, row in enumerate(ROWS)
    ]
    narrow, large = (f"/datasets/{stored(sqlite, tmp_path, rows)}/roles" for rows in (ROWS, wide))
    expected = api.post(narrow, json={"target": "outcome"}).json()["columns"]
    assert api.post(large, json={"target": "outcome"}).json()["columns"][:8] == expected[:8]
    assert "'result'" in refusal(api.post(large, json={"target": "result"}), 422)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"test_from": "2024-01-01"}, "“Validate from” needs “Date column”"),
        ({"weight_column": AT["product"]}, "“Weight column” 'product' must hold numbers"),
        ({"population_default_rate": 5}, "“True default rate” must be below 1"),
        ({"params": "{"}, "“Fixed hyperparameters” must be a JSON object"),
        ({"params": '{"gbdt": {"num_leaves": 1}}'}, "“Fixed hyperparameters” of 'gbdt'"),
        ({"months_column": AT["years"]}, "“Window, in months” must be filled in"),
        ({"name": ""}, "“Model name” must be filled in"),
        ({"left_out": 1}, "'bad' is given more than one of the meanings"),
        ({f"use.{AT['product']}": "number"}, "You made 'product' a number"),
        ({f"codes.{AT['years']}": "none"}, "“Special codes”: 'none' is not a number"),
    ],
)
def test_a_refusal_is_in_the_forms_own_labels(api, dataset, changes, message):
    text = press(api, dataset, opened(api, dataset), 422, bad=1, **changes).text
    assert message in text
    assert not re.search(r"`|_(label|column|from|rate|codes)\b", text)


def test_a_rare_grade_is_refused_in_the_forms_own_labels(api, sqlite, tmp_path):
    dataset = stored(sqlite, tmp_path, [ROWS[0] | {"band": "D"}, *ROWS[1:]])
    page = opened(api, dataset, target=AT["band"], kind="rating")
    text = press(api, dataset, page, 422, **{f"rank.{n}": n + 1 for n in range(4)}).text
    assert "Use “Rank” to join each to a neighbour: 'D' to" in text
