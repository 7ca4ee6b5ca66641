import pytest

from riskplane.app.common.limits import Limits
from riskplane.app.datasets.store import store_dataset
from riskplane.app.ingest.read_options import ReadOptions
from riskplane.app.ingest.upload import read_table
from tests.dashboard.pages import send, view
from tests.support.loans import as_csv, loan_rows

ROWS = [{**row, "late\npayer": row["outcome"].replace("bad", "[1]")} for row in loan_rows()]
AT = {name: position for position, name in enumerate(ROWS[0])}


@pytest.fixture
def dataset(sqlite, tmp_path):
    """The address of its page."""
    (file := tmp_path / "loans.csv").write_bytes(as_csv(ROWS))
    imported = read_table(file, ReadOptions(), Limits())
    return "/ui/datasets/" + store_dataset(sqlite, imported, "loans", "local").id


def train(api, dataset, status=200, **fields):
    usual = {"name": "loans", "target": AT["outcome"], "algorithms": "logistic"}
    return send(api, dataset + "/train", status, **usual | fields)


def latest_spec(api):
    return api.get("/jobs").json()["jobs"][0]["spec"]


def test_the_bad_label_is_chosen_from_the_targets_values_and_never_guessed(api, dataset):
    form = view(api, dataset + "/train", params={"target": AT["outcome"]})
    bads = sum(row["outcome"] == "bad" for row in ROWS)
    assert f"good {len(ROWS) - bads} bad {bads}" in form.text
    assert "bad" not in form.fields()

    assert "Tick the values of 'outcome' that mean default" in train(api, dataset, 422).text
    assert api.get("/jobs").json() == {"jobs": []}

    train(api, dataset, bad=1)
    assert latest_spec(api) == {
        "target": "outcome",
        "bad_label": ["bad"],
        "algorithms": ["logistic"],
    }


def test_a_label_that_looks_like_json_is_taken_as_written(api, dataset):
    train(api, dataset, target=AT["late\npayer"], bad=1)

    assert latest_spec(api)["bad_label"] == ["[1]"]


def test_the_advanced_options_reach_the_job(api, dataset):
    columns = {
        f"use.{AT['band']}": "excluded",
        f"use.{AT['sex']}": "category",
        f"use.{AT['product']}": "protected",
        f"use.{AT['arrears']}": "category",
        f"direction.{AT['usage']}": "increasing",
        f"codes.{AT['years']}": "0 -9",
    }
    tuning = {"seed": 7, "time_budget_seconds": 30, "params": '{"gbdt": {"num_leaves": 4}}'}
    rows = {"group_column": AT["loan_id"], "date_column": AT["income"], "weight_column": ""}

    train(api, dataset, bad=1, algorithms="gbdt", **columns, **tuning, **rows)

    assert latest_spec(api) == {
        "target": "outcome",
        "bad_label": ["bad"],
        "algorithms": ["gbdt"],
        "params": {"gbdt": {"num_leaves": 4}},
        "roles": {
            "band": "excluded",
            "sex": "category",
            "product": "protected",
            "arrears": "category",
        },
        "monotone": {"usage": "increasing"},
        "special_codes": {"years": [0, -9]},
        "group_column": "loan_id",
        "date_column": "income",
        "seed": 7,
        "time_budget_seconds": 30,
    }


def test_ranks_order_the_grades_and_an_equal_rank_merges_them(api, dataset):
    rating = {"target": AT["band"], "kind": "rating"}
    inputs = view(api, dataset + "/train", params=rating).all("input")
    box = {field["aria-label"][-1]: field["name"] for field in inputs if "rank." in field["name"]}

    assert (
        "Give 'C' a rank" in train(api, dataset, 422, **rating, **{box["A"]: 1, box["B"]: 2}).text
    )

    train(api, dataset, **rating, **{box["C"]: 10, box["A"]: 1, box["B"]: 2})
    assert latest_spec(api)["grades"] == ["A", "B", "C"]

    train(api, dataset, **rating, **{box["A"]: 1, box["B"]: 2, box["C"]: 2})
    assert latest_spec(api)["grades"] == ["A", "B"]
    assert latest_spec(api)["merge_grades"] == {"C": "B"}


def test_a_refused_form_comes_back_with_its_values_and_the_cause(api, dataset):
    page = train(api, dataset, 422, bad=1, seed=3, params='{"logistic": {"depth": 2}}')

    assert "'logistic' has no parameter 'depth'" in page.text
    kept = {name: page.fields()[name] for name in ("name", "bad", "algorithms", "seed")}
    assert kept == {"name": ["loans"], "bad": ["1"], "algorithms": ["logistic"], "seed": ["3"]}


def test_a_column_of_amounts_is_refused_as_the_outcome(api, dataset):
    page = view(api, dataset + "/train", 422, params={"target": AT["income"]})

    assert "and 'income' has" in page.text and "Outcome column" in page.text


def test_a_waiting_job_says_why_and_can_be_cancelled_and_its_data_then_erased(api, dataset):
    assert "No worker is running" in train(api, dataset, bad=1).text
    job = api.get("/jobs").json()["jobs"][0]["id"]
    assert "In training" in view(api, "/models").text
    assert "is using this data set" in send(api, dataset + "/erase", 409).text

    assert "The job was cancelled" in send(api, f"/ui/jobs/{job}/cancel").text

    assert "The data set is erased" in send(api, dataset + "/erase").text
    assert api.get("/datasets").json() == {"datasets": []}


def test_a_file_that_cannot_be_read_comes_back_with_the_options(api):
    page = send(api, "/ui/datasets", 422, files={"file": ("a.csv", b"")}, name="Q3", header_row=2)

    assert "empty" in page.text
    assert (page.fields()["name"], page.fields()["header_row"]) == (["Q3"], ["2"])
