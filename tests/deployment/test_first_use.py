"""A short tour of the product. `make test-oldest` runs it on their oldest versions."""

import io

import polars as pl
import pytest

from tests.support.api import score
from tests.support.loans import LABELS, RISKY, as_csv, loan_rows
from tests.support.processes import Service, finished, run, start_job

pytestmark = pytest.mark.slow("process")

ALGORITHMS = ["scorecard", "gbdt", "rls_gnhsvm", "nhsvm", "blend"]


def test_a_table_is_trained_on_scored_and_shown(postgres):
    rows = loan_rows(300)
    pl.DataFrame(rows).write_parquet(parquet := io.BytesIO())
    with Service(postgres.new_database()) as service:
        api = service.client
        options = {"name": "loans", "algorithms": ALGORITHMS, "promote": True, **LABELS}
        job = finished(api, start_job(api, parquet.getvalue(), **options))
        assert [version["algorithm"] for version in job["versions"]] == ALGORITHMS, job
        for version in job["versions"]:
            assert score(api, RISKY, version=version["version"]).json()["reasons"]
        scored = api.post("/score/file?model=loans", files={"file": as_csv(rows)})
        assert pl.read_csv(scored.content)["probability_of_default"].count() == len(rows)
        for page in ("/models", "/models/loans/monitoring", "/docs", "/openapi.json", "/metrics"):
            assert api.get(page, headers={"Accept": "text/html"}).status_code == 200


def test_a_command_explains_its_options():
    assert "--bad-label" in run("", "train", "--help").stdout
