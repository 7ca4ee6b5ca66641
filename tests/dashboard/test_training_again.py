"""The form takes every option, and any job can be asked for again, by the API or by the form."""

import datetime
from urllib.parse import urljoin

import pytest

from riskplane.app.db.tables import jobs
from tests.dashboard.pages import send, view
from tests.support.jobs import queued_job, stored_dataset
from tests.support.loans import as_csv, loan_rows

ROWS = [
    row
    | {
        "opened": str(datetime.date(2020, 1, 1) + datetime.timedelta(number)),
        "days": 365243 if number % 7 == 0 else -13 * number,
        "note": ("two\nlines", "one")[number % 2],
        "outcome": {0: "running", 1: "sold"}.get(number % 40, row["outcome"]),
    }
    for number, row in enumerate(loan_rows(300))
]
AT = {name: position for position, name in enumerate(ROWS[0])}
EVERYTHING = {
    "target": "outcome",
    "bad_label": ["bad"],
    "good_label": "good",
    "indeterminate_label": ["running"],
    "exclude": ["band"],
    "protected": [],
    "kinds": {"arrears": "category"},
    "roles": {"sex": "excluded", "income": "number"},
    "monotone": {
        "usage": "peak",
        "years": "free",
        "product": ["A12", "A11", "A13", "A14"],
        "note": ["one", "two\nlines"],
    },
    "special_codes": {"*": [-9], "years": [0], "days": []},
    "valid_ranges": {"usage": [0, 100.000000001], "income": [1e-7, None]},
    "date_column": "opened",
    "test_from": "2020-08-01",
    "weight_column": None,
    "population_default_rate": 0.0312345,
    "algorithms": ["gbdt", "scorecard", "blend"],
    "params": {"gbdt": {"num_leaves": 4, "learning_rate": 0.1}},
    "recommend": "any",
    "refit": True,
    "seed": 7,
    "time_budget_seconds": 12.5,
    "purpose": "\nNew </textarea> cards.\nNot for limits.",
    "default_definition": "90 days past due",
    "performance_window": "12 months",
    "definition": {"bad_days": 90, "window_months": 12, "indeterminate_days": 30},
}
PLAIN = {"target": "outcome", "bad_label": ["bad"]}
LEAST = {"name": "loans", "bad": 1, f"use.{AT['band']}": "excluded"}
TESTED = PLAIN | {"refit": False, "special_codes": {"days": [365243]}, "weight_column": "income"}
RATING = {
    "target": "band",
    "grades": ["A", "Weak"],
    "merge_grades": {"B": "Weak", "C": "Weak"},
    "recommend": "any",
}


@pytest.fixture
def dataset(sqlite):
    return stored_dataset(sqlite, as_csv(ROWS))


def started(api, page, status=200, **changes):
    """The page that its button leads to."""
    [action] = [form["action"] for form in page.all("form")]
    return send(api, action, status, **page.controls() | changes)


def latest(api):
    return api.get("/jobs").json()["jobs"][0]


@pytest.mark.parametrize("options", [EVERYTHING, PLAIN, TESTED, RATING])
def test_the_api_and_the_form_both_ask_for_the_same_job_again(api, dataset, options):
    job = queued_job(api, dataset_id=dataset, **options)
    assert job["request"] | options == job["request"]

    by_api = queued_job(api, **job["request"])
    started(api, view(api, f"/ui/jobs/{job['id']}/again"))

    assert latest(api)["id"] not in (job["id"], by_api["id"])
    assert latest(api)["request"] == by_api["request"] == job["request"]


def test_a_job_of_an_earlier_release_keeps_the_defaults_of_its_day(api, sqlite, dataset):
    five = ["scorecard", "logistic", "gbdt", "rls_gnhsvm", "blend"]
    job = queued_job(api, dataset_id=dataset, algorithms=five, **PLAIN)
    with sqlite.begin() as connection:
        connection.execute(jobs.update().values(spec=PLAIN, options=None))

    started(api, view(api, f"/ui/jobs/{job['id']}/again"))

    assert latest(api)["spec"] == PLAIN | {"algorithms": five, "recommend": "any"}


def test_a_click_overrules_an_option_that_has_no_control(api, dataset):
    job = queued_job(api, dataset_id=dataset, exclude=["income", "band"], **PLAIN)
    again = view(api, f"/ui/jobs/{job['id']}/again")

    started(api, started(api, again, preview="true", **{f"use.{AT['income']}": "number"}))

    assert latest(api)["spec"]["exclude"] == ["band"] and "roles" not in latest(api)["spec"]


def test_update_the_roles_leads_back_to_the_form(api, dataset):
    address = f"/ui/jobs/{queued_job(api, dataset_id=dataset, **PLAIN)['id']}/again"
    again = view(api, address)
    [button] = (one for one in again.all("button") if one.get("name") == "preview")

    page = send(api, urljoin(address, button["formaction"]), **again.controls(), preview="true")

    assert "How each column is used" in page.text


def test_an_edited_cards_bins_are_kept_or_dropped_without_any_json(api, dataset):
    bins = {"arrears": [1, 2], "product": [["A11"], ["A12", "A13"]], "usage": [50]}
    card = {"bins": bins, "params": {"scorecard": {"max_fields": 3}}, "algorithms": ["scorecard"]}
    job = queued_job(api, dataset_id=dataset, **PLAIN, **card)
    again = view(api, f"/ui/jobs/{job['id']}/again")
    assert again.controls()["other"] == again.controls()["params"] == [""]
    assert "product: grouped as A11 | A12, A13" in again.text

    started(api, again)
    assert latest(api)["request"] == job["request"]

    started(api, again, kept_bins=[0, 1], max_fields=2, **{f"use.{AT['product']}": "excluded"})
    assert latest(api)["spec"]["bins"] == {"arrears": [1, 2]}
    assert latest(api)["spec"]["params"] == {"scorecard": {"max_fields": 2}}

    started(api, again, algorithms="logistic")
    assert latest(api)["spec"].keys().isdisjoint({"bins", "params"})


def test_another_data_set_must_have_the_columns_that_the_options_name(api, sqlite, dataset):
    job = queued_job(api, dataset_id=dataset, exclude=["days"], **PLAIN)
    api.post(f"/jobs/{job['id']}/cancel")
    api.delete(f"/datasets/{dataset}")
    lacking = stored_dataset(sqlite, as_csv(loan_rows(100)))
    reordered = stored_dataset(sqlite, as_csv([dict(reversed(row.items())) for row in ROWS]))
    address = f"/ui/jobs/{job['id']}/again"

    assert "has been erased" in view(api, address).text
    assert "'days', which is not a column" in view(api, f"{address}?dataset={lacking}", 422).text
    started(api, view(api, f"{address}?dataset={reordered}"))
    assert latest(api)["request"] == job["request"] | {"dataset_id": reordered}


@pytest.fixture
def new_form(api, dataset):
    return view(api, f"/ui/datasets/{dataset}/train", params={"target": AT["outcome"]})


def test_an_untouched_form_is_the_default_job_but_does_not_refit_out_of_time(
    api, dataset, new_form
):
    default = queued_job(api, dataset_id=dataset, roles={"band": "excluded"}, **PLAIN)["request"]
    assert default["algorithms"][-2:] == ["blend", "monotone_gbdt"] and default["refit"]

    started(api, new_form, **LEAST)
    assert latest(api)["request"] == default

    started(api, new_form, **LEAST, date_column=AT["opened"])
    assert latest(api)["request"] == default | {"date_column": "opened", "refit": False}


def test_a_ticked_code_stays_a_code_beside_those_of_every_number(api, new_form):
    started(api, new_form, **LEAST, common_codes="-9 -8")

    assert latest(api)["spec"]["special_codes"] == {"*": [-9, -8], "days": [365243]}


def test_special_codes_may_have_commas_between_them(api, new_form):
    started(api, new_form, **LEAST, common_codes="-9,-8", **{f"codes.{AT['years']}": "777, 999"})

    codes = latest(api)["spec"]["special_codes"]
    assert (codes["*"], codes["years"]) == ([-9, -8], [777, 999])


def test_a_mistake_in_the_new_controls_is_named_in_their_labels(api, new_form):
    usage, product = AT["usage"], AT["product"]
    for changes, message in (
        ({f"low.{usage}": 9, f"high.{usage}": 1}, "“Valid range” gives 'usage' a low end above"),
        ({f"order.{product}": "A11, A12"}, "each of its values on a line of its own"),
        ({f"order.{product}": "A11\r\nA12", f"free.{product}": "free"}, "and not both"),
        ({"common_codes": "777,999"}, "'777,999' may be one number or several"),
        ({"other": '{"exclud": []}'}, "not a training option. Did you mean 'exclude'?"),
        ({"other": '{"seed": 1}', "seed": 2}, "“Other options” gives 'seed', which the form"),
        ({"other": "[]"}, "“Other options” must be a JSON object"),
        ({"purpose": "x" * 4001}, "“Purpose”: String should have at most 4000 characters"),
    ):
        assert message in started(api, new_form, 422, **LEAST, **changes).text
    assert api.get("/jobs").json() == {"jobs": []}
