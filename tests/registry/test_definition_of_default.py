"""A version's definition of default, from training to the next training."""

import pytest

from riskplane.app.jobs import fit_task
from riskplane.app.jobs.conclusion import conclude_job
from tests.dashboard.pages import Page
from tests.monitoring.lender import Lender
from tests.support.api import open_api, refusal
from tests.support.jobs import finished_job, stored_dataset
from tests.support.loans import LABELS, as_csv, loan_rows

DEFINITION = {"bad_days": 90, "window_months": 9, "indeterminate_days": 30}
VERSION = "/models/loans/versions/{}"


@pytest.fixture
def api(sqlite):
    with open_api(sqlite) as client:
        yield client


@pytest.fixture
def card(sqlite):
    """A request for a scorecard."""
    dataset = stored_dataset(sqlite, as_csv(loan_rows(400)))
    return LABELS | {"dataset_id": dataset, "algorithms": ["scorecard"]}


def made_by(api, engine, response):
    job = response.raise_for_status().json()
    fit_task.fit(engine, job["id"], "scorecard", threads=1)
    conclude_job(engine, job["id"])
    [version] = api.get(f"/jobs/{job['id']}").json()["versions"]
    return api.get(f"/models/{job['model']}/versions/{version['version']}").json()


def test_it_is_shown_and_follows_the_version_through_every_kind_of_job(api, sqlite, card):
    finished_job(api, sqlite, **card, definition=DEFINITION)
    edit = card | {"name": "loans", "parent": 1, "bins": {"usage": [0.5]}}
    data = {"dataset_id": card["dataset_id"]}

    trained = api.get(VERSION.format(1)).json()
    edited = made_by(api, sqlite, api.post("/train", json=edit))
    recalibrated = made_by(api, sqlite, api.post(VERSION.format(2) + "/recalibrate", json=data))
    content = api.get(VERSION.format(3) + "/export?format=artifact").raise_for_status().content
    asked = {"format": "artifact", "target": "outcome", "bad_label": "bad"} | data
    imported = made_by(api, sqlite, api.post("/models/copy/import", params=asked, content=content))

    made = [trained, edited, recalibrated, imported]
    assert [one["kind"] for one in made] == ["training", "bin_edit", "recalibration", "import"]
    assert [one["definition"] for one in made] == [DEFINITION] * 4
    for path in ("/ui/models/copy/versions/1", VERSION.format(3) + "/report"):
        assert "90 days past due or written off within 9 months" in Page(api.get(path)).text
    other_outcome = edit | {"target": "band", "bad_label": "C"}
    assert api.post("/train", json=other_outcome).json()["request"]["definition"] is None


def test_the_log_is_labelled_by_the_policys_window_or_else_the_live_versions(api, sqlite, card):
    lender = Lender(api, sqlite)
    lender.report(lender.extract("2025-06-30"))

    def defaults_under(window):
        lender.call("PATCH", "/models/loans/policy", {"performance_window_months": window})
        lender.catch_up()
        performance = lender.read("monitoring", version=1)["performance"]
        return performance and performance["defaults"]

    within_nine, within_seven = defaults_under(9), defaults_under(7)
    assert within_nine > within_seven and defaults_under(None) is None
    finished_job(api, sqlite, **card, definition=DEFINITION)
    assert defaults_under(None) is None
    promoted = lender.call("POST", VERSION.format(2) + "/promote", {"reason": "Newer"})
    assert "a 9-month performance window, where version 1 has no" in str(promoted["warnings"])

    assert defaults_under(None) == within_nine
    over_nine = lender.call("POST", "/models/loans/datasets")
    # The log keeps its indeterminate loans, as good ones.
    assert over_nine["request"]["definition"] == {"bad_days": 90, "window_months": 9}
    assert defaults_under(7) == within_seven
    over_seven = DEFINITION | {"window_months": 7}
    request = lender.call("POST", "/models/loans/datasets")["request"]
    assert request["definition"] == {"bad_days": 90, "window_months": 7}
    on_the_log = {"since": "2023-01-01", "keep_slope": True}
    recalibration = api.post(VERSION.format(2) + "/recalibrate", json=on_the_log)
    assert made_by(api, sqlite, recalibration)["definition"] == over_seven
    page = Page(api.get("/ui" + VERSION.format(2)))
    assert "another window for back-tests: 7 months" in page.text

    # The data set keeps its own window, although another is now in force.
    outcomes = {"dataset_id": over_nine["id"], "target": "defaulted", "bad_label": 1}
    recalibration = api.post(
        VERSION.format(3) + "/recalibrate", json=outcomes | {"keep_slope": True}
    )
    assert made_by(api, sqlite, recalibration)["definition"] == DEFINITION
    training = outcomes | {"name": "loans", "algorithms": ["scorecard"]}
    assert api.post("/train", json=training).json()["request"]["definition"]["window_months"] == 9
    another = api.post("/train", json=training | {"definition": over_seven})
    assert "within 9 months of booking" in refusal(another, 422)
    assert "window" not in str(lender.call("POST", "/models/loans/rollback", {})["warnings"])


@pytest.mark.parametrize(
    ("definition", "cause", "part"),
    [
        ({"bad_days": 90}, "window_months", "window_months"),
        ({"window_months": True}, "must be a number", "window_months"),
        ({"window_months": 12, "indeterminate_days": 30}, "needs `bad_days`", "indeterminate_days"),
        (DEFINITION | {"indeterminate_days": 90}, "must be fewer", "indeterminate_days"),
    ],
)
def test_one_that_makes_no_sense_is_refused(quick_api, definition, cause, part):
    request = LABELS | {"name": "loans", "dataset_id": "any", "definition": definition}
    answer = quick_api.post("/train", json=request)
    assert cause in refusal(answer, 422)
    assert answer.json()["field"] == f"definition.{part}"
