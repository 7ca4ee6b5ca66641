import io
from urllib.parse import quote

import polars as pl
import pytest
from numpy.testing import assert_allclose

from riskplane.app.db.engine import url_of
from riskplane.models import artifact
from tests.exporting.engines import Sqlite
from tests.model_import.test_import_jobs import import_job
from tests.support import loans
from tests.support.api import open_api, refusal
from tests.support.jobs import stored_dataset
from tests.support.processes import run

EXPORT = "/models/loans/versions/1/export"


@pytest.fixture
def api(sqlite):
    loans.store_version(sqlite, "loans", loans.candidate("scorecard"), promote=True)
    with open_api(sqlite) as api:
        scale = {"base_score": 500, "base_odds": 10, "points_to_double_odds": 30}
        assert api.patch("/models/loans/policy", json={"scale": scale}).is_success
        yield api


def answers_of(api, rows, version):
    body = {"model": "loans", "version": version, "applicants": rows.to_dicts()}
    return pl.DataFrame(api.post("/score/batch", json=body).json()["results"], strict=False)


@pytest.mark.slow("process")
def test_the_command_writes_sql_and_test_applicants_that_agree_with_score(api, sqlite, tmp_path):
    options = "--format", "sql", "--dialect", "sqlite", "--folder", tmp_path

    assert run(url_of(sqlite), "export", "loans", 1, *options).returncode == 0

    examples = pl.read_csv(tmp_path / "loans-v1-test-applicants.csv")
    rows = examples.drop("^expected_.*$")
    theirs = Sqlite().run((tmp_path / "loans-v1.sql").read_text(), rows)
    ours = answers_of(api, rows, 1)
    for pds in (theirs["probability_of_default"], examples["expected_probability_of_default"]):
        assert_allclose(pds, ours["probability_of_default"], rtol=0, atol=1e-9)
    assert_allclose(theirs["score"], ours["score"], rtol=0, atol=0.5)


@pytest.mark.parametrize("format", ["scorecard", "artifact"])
def test_an_export_comes_back_as_the_same_model(api, sqlite, format):
    content = api.get(EXPORT, params={"format": format}).content
    dataset = stored_dataset(sqlite, loans.as_csv(loans.loan_rows()))

    import_job(
        api, sqlite, content, format=format, dataset_id=dataset, target="outcome", bad_label="bad"
    )

    examples = pl.read_csv(io.BytesIO(api.get(EXPORT + "?format=test-applicants").content))
    again = answers_of(api, examples.drop("^expected_.*$"), 2)["probability_of_default"]
    assert_allclose(again, examples["expected_probability_of_default"], rtol=0, atol=1e-12)


def test_the_artifact_is_the_stored_bytes(api):
    response = api.get(EXPORT + "?format=artifact")

    version = api.get("/models/loans/versions/1").json()
    assert artifact.checksum(response.content) == version["artifact_sha256"]
    assert 'filename="loans-v1.zip"' in response.headers["content-disposition"]


def test_a_download_has_a_plain_name_beside_its_own(api, sqlite):
    name = '-Prêt "A"; 5%\\$x'
    loans.store_version(sqlite, name, loans.candidate())

    response = api.get(f"/models/{quote(name, safe='')}/versions/1/export?format=artifact")

    assert response.headers["content-disposition"] == (
        'attachment; filename="Pr_t_A_5_x-v1.zip"; '
        "filename*=UTF-8''-Pr%C3%AAt%20%22A%22%3B%205%25%5C%24x-v1.zip"
    )


def test_what_cannot_be_exported_is_refused(api, sqlite):
    loans.store_version(sqlite, "loans", loans.candidate("logistic"))
    loans.store_version(sqlite, "grades", loans.candidate(rating=True))

    for address, status, cause in (
        (EXPORT + "?format=onnx", 422, "format"),
        (EXPORT + "?format=sql&dialect=access", 422, "dialect must be one of"),
        ("/models/loans/versions/2/export?format=scorecard", 422, "no scorecard"),
        ("/models/grades/versions/1/export?format=pmml", 422, "only as an artifact"),
        ("/models/loans/versions/9/export?format=sql", 404, "no version 9"),
    ):
        assert cause in refusal(api.get(address), status)
