"""Write a release's fixtures: `python -m tests.compatibility.record NEW_FOLDER`.

Run it once for each new database revision or artifact format, and never over an old folder.
"""

import json
import lzma
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from riskplane.models.catalog import CATALOG
from tests.support.api import score
from tests.support.loans import LABELS, RATING, RISKY, SAFE, as_csv, loan_rows
from tests.support.processes import Service, finished, run, start_job, wait_for

APPLICANTS = [SAFE, RISKY, SAFE | {"product": "A99", "arrears": None}]
RANGES = {"usage": [0, 100]}
WORDING = {
    "arrears": {"code": "14", "text": "Late"},
    "usage": {"code": "14", "text": "Stretched"},
    "years": {"code": "5", "text": "New", "when_missing": {"code": "1", "text": "Incomplete"}},
    "product": {"when_value": {"A14": {"code": "9", "text": "Unsecured"}}},
}
ARTIFACTS = {
    "loans": ("logistic", "scorecard", "gbdt", "rls_gnhsvm", "blend", "monotone_gbdt"),
    "ratings": ("gbdt",),
}


def use_the_service(api):
    table = as_csv(loan_rows(200))
    for options in (
        {"name": "loans", "algorithms": list(CATALOG), "valid_ranges": RANGES, **LABELS},
        {"name": "ratings", **RATING},
    ):
        job = finished(api, start_job(api, table, promote=True, **options))
        assert len(job["versions"]) == len(job["fits"]), job
        for version in job["versions"]:
            for applicant in APPLICANTS:
                score(api, applicant, model=job["model"], version=version["version"], explain=True)
    api.post("/models/loans/versions/4/promote", json={"reason": "Reviewed"})
    api.put("/models/loans/challenger", json={"version": 2})
    api.patch("/models/loans/policy", json={"approve_max_pd": 0.1})
    api.put("/models/loans/reasons", json={"reasons": WORDING}).raise_for_status()
    for row in loan_rows(20, seed=1):
        score(api, row, reference=row["loan_id"], headers={"Idempotency-Key": row["loan_id"]})
        outcome = {
            "model": "loans",
            "reference": row["loan_id"],
            "defaulted": row["outcome"] == "bad",
        }
        api.post("/outcomes", json={"outcomes": [outcome]})
    wait_for(lambda: api.get("/decisions").json()["decisions"][0]["challenger"])


def record(folder):
    folder.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "riskplane.db"
        url = f"sqlite:///{path}"
        with Service(url) as service:
            use_the_service(service.client)
            pages = ["/models", "/models/loans", "/models/loans/policy", "/datasets", "/jobs"]
            answers = {page: service.client.get(page).json() for page in pages}
        (folder / "answers.json").write_text(json.dumps(answers))
        run(url, "keys", "create", "loan-system", "--role", "scorer").check_returncode()
        with closing(sqlite3.connect(path)) as database:
            for model, algorithm, content in database.execute(
                "SELECT model, algorithm, artifact FROM versions"
            ).fetchall():
                if algorithm in ARTIFACTS[model]:
                    (folder / f"{model}-{algorithm}.zip").write_bytes(content)
            database.executescript("DELETE FROM workers; VACUUM")  # it holds this host's name
        (folder / "riskplane.db.xz").write_bytes(lzma.compress(path.read_bytes()))


if __name__ == "__main__":
    record(Path(sys.argv[1]))
