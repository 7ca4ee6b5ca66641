import hashlib
import json
from pathlib import Path

import lightgbm
import pandas as pd
import pytest

from riskplane.app.db.tables import fits
from riskplane.app.jobs import fit_task
from riskplane.app.jobs.conclusion import conclude_job
from riskplane.app.jobs.imports import READING
from riskplane.models import artifact
from riskplane.models.errors import InputError
from riskplane.models.training.imported import evaluate_import
from tests.dashboard.crawling import crawl
from tests.dashboard.pages import BROWSER, Page, view
from tests.model_import.files import CARDS, ROWS, as_csv, imported, with_answers
from tests.support import loans
from tests.support.api import open_api, refusal, score
from tests.support.jobs import stored_dataset

RELEASED = Path(__file__).parents[1] / "compatibility"
CARD = (CARDS / "scorecardpy.csv").read_bytes()
LABELS = {"target": "bad", "bad_label": "1"}


def finished(api, engine, job_id):
    [fit] = api.get(f"/jobs/{job_id}").json()["fits"]
    fit_task.fit(engine, job_id, fit["algorithm"], threads=1)
    conclude_job(engine, job_id)
    return api.get(f"/jobs/{job_id}").json()


def import_job(api, engine, content, **params):
    response = api.post("/models/loans/import", params=params, content=content)
    assert response.status_code == 202, response.text
    return finished(api, engine, response.json()["id"])


def applicant(row):
    return json.loads(ROWS.iloc[row].to_json())


def test_a_card_goes_live_with_its_own_scores_and_is_a_version_like_any_other(engine):
    rows = with_answers("scorecardpy")
    dataset = stored_dataset(engine, as_csv(rows))
    asked = {"format": "scorecard", "dataset_id": dataset, "reconcile_column": "score", **LABELS}
    with open_api(engine) as api:
        definition = {"bad_days": 90, "window_months": 12, "indeterminate_days": None}
        stated = json.dumps(definition)
        job = import_job(api, engine, CARD, **asked, promote="true", definition=stated)

        assert job["versions"][0]["definition"] == definition
        answers = [score(api, applicant(row), explain=True).json() for row in range(8)]
        assert [answer["score"] for answer in answers] == rows["score"][:8].tolist()
        assert all(answer["reasons"] for answer in answers if answer["decision"] != "approve")
        assert api.post(f"/decisions/{answers[0]['decision_id']}/replay").json()["identical"]
        validated = api.post("/models/loans/versions/1/validate", json={"dataset_id": dataset})
        measured = job["versions"][0]["metrics"]["auc"]
        assert validated.json()["auc"] == pytest.approx(measured, abs=1e-4)  # rounding parts ties
        moved = api.post("/models/loans/versions/1/recalibrate", json={"dataset_id": dataset})
        assert finished(api, engine, moved.json()["id"])["recommended_version"] == 2
        assert api.put("/models/loans/challenger", json={"version": 2}).status_code == 200
        assert api.get("/models/loans/monitoring").status_code == 200
        assert hashlib.sha256(CARD).hexdigest() in view(api, "/ui/audit").text
        page = view(api, "/ui/models/loans/versions/1").text
        assert "All 600 rows agree" in page and "may have learned from" in page
        assert "Train again" not in page and "Edit the bins" not in page
    with engine.connect() as connection:
        assert {row.model_file for row in connection.execute(fits.select())} == {None}


def test_rows_that_differ_are_shown_and_hold_back_a_promotion(sqlite):
    features = ROWS.drop(columns="bad").astype({"purpose": "category", "job": "category"})
    params = {"objective": "binary", "verbose": -1}
    booster = lightgbm.train(params, lightgbm.Dataset(features, ROWS["bad"]), 10)
    rows = ROWS.assign(theirs=booster.predict(features), sex=["F", "M"] * 300)
    rows.loc[41, "theirs"] += 0.001
    form = {"name": "loans", "format": "lightgbm", "reconcile_column": "theirs", **LABELS}
    form |= {"dataset_id": stored_dataset(sqlite, as_csv(rows)), "promote": "true", "sheet": ""}
    with open_api(sqlite) as api:
        file = {"file": ("model.txt", booster.model_to_string())}
        waiting = api.post("/ui/import", data=form, files=file, headers=BROWSER)
        assert "Importing loans" in Page(waiting).text
        job = finished(api, sqlite, waiting.url.path.rpartition("/")[2])

        assert "1 of 600 rows differ" in job["warnings"][0]
        assert "Nothing was promoted" in job["warnings"][-1]
        assert api.get("/models/loans").json()["live_version"] is None
        version = api.get("/models/loans/versions/1").json()
        assert [one["row"] for one in version["imported"]["reconciliation"]["differences"]] == [42]
        assert version["data"]["protected"] == ["sex"] and not version["monotone"]
        assert version["shape_audit"]["applicants"]
        promoted = api.post("/models/loans/versions/1/promote").json()
        assert "not reconciled" in promoted["warnings"][0]
        pages = {address: Page(one).text for address, one in crawl(api, "/models").items()}
        for address in ("/ui/models/loans/versions/1", "/models/loans/versions/1/report"):
            assert f"42 {rows['theirs'][41]:.6f}" in pages[address]


def test_an_artifact_keeps_its_bytes_and_a_rating_model_needs_no_bad_label(sqlite):
    content = (RELEASED / "format-1" / "ratings-gbdt.zip").read_bytes()
    dataset = stored_dataset(sqlite, loans.as_csv(loans.loan_rows(200)))
    with open_api(sqlite) as api:
        import_job(api, sqlite, content, format="artifact", dataset_id=dataset, target="band")

        version = api.get("/models/loans/versions/1").json()
        assert version["artifact_sha256"] == artifact.checksum(content)
        assert score(api, loans.RISKY, version=1).json()["grade"] == "C"
        assert "Actual against predicted grades" in view(api, "/ui/models/loans/versions/1").text


@pytest.mark.parametrize(
    ("file", "monotone"),
    [
        ("format-1/loans-scorecard.zip", False),
        ("format-2/loans-blend.zip", False),
        ("format-3/loans-scorecard.zip", True),
        ("format-3/loans-monotone_gbdt.zip", True),
    ],
)
def test_a_released_artifact_is_measured_and_keeps_its_guarantee(file, monotone):
    content, rows = (RELEASED / file).read_bytes(), pd.DataFrame(loans.loan_rows(300))
    matched = imported("artifact", content, rows, target="outcome", bad_label="bad")

    candidate = evaluate_import(matched, "")

    report = candidate.report
    assert report.algorithm in file and report.monotone == monotone and report.metrics.auc > 0.7
    assert (report.scorecard is not None) == ("scorecard" in file)
    with pytest.raises(InputError, match="malformed"):
        imported("artifact", content[:-99], rows, target="outcome", bad_label="bad")


def test_what_is_bound_to_fail_is_refused_and_queues_nothing(sqlite):
    asked = {"format": "scorecard", "dataset_id": stored_dataset(sqlite, as_csv(ROWS)), **LABELS}
    with open_api(sqlite) as api:
        for content, changes, status, cause in (
            (CARD, {"format": "onnx"}, 422, "format"),
            (CARD, {"bad_label": ""}, 422, "bad_label"),
            (CARD, {"base_score": 600}, 422, "all of `base_score`"),
            (CARD, {"base_score": 1, "base_odds": 0, "points_to_double_odds": 1}, 422, "base_odds"),
            (CARD, {"dataset_id": "gone"}, 404, "no data set"),
            (b"", {}, 422, "empty"),
            (b"x" * (64 * 2**20 + 1), {}, 413, "model file is larger"),
            (CARD, {"bad_label": "yes"}, 422, "not a value of the target"),
            (b"x" * 2**21, {"format": "pmml"}, 422, "not PMML"),
        ):
            response = api.post("/models/loans/import", params=asked | changes, content=content)
            assert cause in refusal(response, status)
        assert api.get("/jobs").json() == {"jobs": []}


def test_a_backward_model_never_goes_live_and_the_options_travel_as_text(sqlite):
    asked = {"format": "scorecard", "dataset_id": stored_dataset(sqlite, as_csv(ROWS))}
    asked |= {"target": "bad", "bad_label": "0", "promote": "true", "points_column": "Punkte"}
    content = CARD.replace(b",points", b",Punkte", 1)
    with open_api(sqlite) as api:
        refused = api.post("/models/loans/import", params=asked, content=content)
        assert "`predicts` to good" in refusal(refused, 422)
        assert api.get("/jobs").json() == {"jobs": []}

        job = import_job(api, sqlite, content, **asked, predicts="good")

        assert job["versions"][0]["metrics"]["auc"] > 0.7
        assert api.get("/models/loans").json()["live_version"] == 1


def test_the_form_assumes_no_format_and_has_each_option_that_a_refusal_may_name(sqlite):
    stored_dataset(sqlite, as_csv(ROWS))
    with open_api(sqlite) as api:
        untouched = view(api, "/ui/import").controls()

    named = ("predicts", "missing", "base_points", "variable_column", "bin_column", "points_column")
    assert all(untouched[name] == [""] for name in ("format", *READING, *named))
