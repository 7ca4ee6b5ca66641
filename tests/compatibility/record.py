"""Write a release's fixtures: `python -m tests.compatibility.record NEW_FOLDER`.

Run it once for each new database revision or artifact format, and never over an old folder.
"""

import json
import lzma
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pandas as pd

from riskplane.models.catalog import CATALOG
from tests.compatibility import lending
from tests.support import offers
from tests.support.api import score
from tests.support.loans import LABELS, RATING, RISKY, SAFE, as_csv, loan_rows, short_search
from tests.support.postgres import Postgres, find_programs
from tests.support.processes import Service, finished, run, start_job, wait_for
from tests.support.provider import running_provider
from tests.webhooks.receiver import HOSTS, Receiver

APPLICANTS = [SAFE, RISKY, SAFE | {"product": "A99", "arrears": None}]
RANGES = {"usage": [0, 100]}
WORDING = {
    "arrears": {"code": "14", "text": "Late"},
    "usage": {"code": "14", "text": "Stretched"},
    "years": {"code": "5", "text": "New", "when_missing": {"code": "1", "text": "Incomplete"}},
    "product": {"when_value": {"A14": {"code": "9", "text": "Unsecured"}}},
}
POLICY = {
    "approve_max_pd": 0.1,
    "performance_window_months": 12,
    "inputs": {"dealer": "category", "bureau": {"kind": "number", "special_codes": [-9]}},
    "review_reasons": {"PAYSLIPS": "Your payslips do not match"},
    "values": [{"name": "monthly", "expression": "income / 12"}],
    "rules": [{"code": "K1", "when": "monthly < 1500", "decision": "refer", "text": "Low income"}],
    "segments": [{"name": "North", "when": "dealer = 'North'", "approve_max_pd": 0.12}],
    "terms": [{"set": {"apr": "0.05 + model.pd"}}],
}
PAGES = (
    *("/models", "/models/loans", "/models/loans/policy", "/datasets", "/jobs"),
    *("/decisions?limit=1000", "/audit?model=loans", "/models/loans/versions/4"),
    *("/models/priced/policy", "/models/priced/versions/1/curves", "/models/priced/experiments"),
    *("/models/priced/rolls", "/models/priced/arrears", "/models/priced/vintages"),
    *("/models/priced/experiments/bolder", "/models/sampled/versions/1", "/models/fair/versions/2"),
    *(f"/models/{name}/proposals" for name in ("loans", "priced", "fair")),
    *("/audit?model=priced", "/webhooks", "/deliveries"),
)
ARTIFACTS = {
    "loans": ("logistic", "scorecard", "gbdt", "rls_gnhsvm", "blend", "monotone_gbdt"),
    "ratings": ("gbdt",),
    "losses": ("logistic", "monotone_gbdt"),
    "priced": ("logistic",),
    "trades": ("scorecard",),
    "fair": ("monotone_gbdt",),
}


def use_the_service(api):
    table = as_csv(loan_rows(200))
    for options in (
        {"name": "loans", "algorithms": list(CATALOG), "valid_ranges": RANGES, **LABELS}
        | {"params": short_search(CATALOG, rating=False)},
        {"name": "ratings", **RATING, "params": short_search(["gbdt"], rating=True)},
    ):
        job = finished(api, start_job(api, table, promote=True, **options))
        assert len(job["versions"]) == len(job["fits"]), job
        for version in job["versions"]:
            for applicant in APPLICANTS:
                score(api, applicant, model=job["model"], version=version["version"], explain=True)
    api.post("/models/loans/versions/4/promote", json={"reason": "Reviewed"})
    api.put("/models/loans/challenger", json={"version": 2})
    api.patch("/models/loans/policy", json=POLICY).raise_for_status()
    api.put("/models/loans/reasons", json={"reasons": WORDING}).raise_for_status()
    lend(api)
    edit_recalibrate_and_import(api, table)
    wait_for(lambda: api.get("/decisions?model=loans").json()["decisions"][0]["challenger"])


def lend(api):
    """Twenty outcomes, half of them dated; then a review, and data sets of the log."""
    for number, row in enumerate(loan_rows(20, seed=1)):
        applicant, reference = row | {"dealer": "North"}, row["loan_id"]
        score(api, applicant, reference=reference, headers={"Idempotency-Key": reference})
        outcome = {"model": "loans", "reference": reference, "defaulted": row["outcome"] == "bad"}
        if number % 2:
            outcome |= {"booked_on": "2024-01-15", "observed_on": "2025-06-30"}
            outcome["defaulted_on"] = "2024-08-01" if outcome["defaulted"] else None
        api.post("/outcomes", json={"outcomes": [outcome]}).raise_for_status()
    referral = api.get("/reviews").json()["decisions"][0]["decision_id"]
    verdict = {"decision": "decline", "reason": "Unverified", "codes": ["PAYSLIPS"]}
    api.post(f"/decisions/{referral}/review", json=verdict).raise_for_status()
    api.post("/models/loans/datasets").raise_for_status()


def edit_recalibrate_and_import(api, table):
    card = {"derived": {"strain": "usage / income"}, "bins": {"arrears": [1, 2]}}
    job = finished(
        api, start_job(api, table, name="cards", algorithms=["scorecard"], **card, **LABELS)
    )
    past = {"dataset_id": job["dataset_id"], "target": "outcome", "bad_label": "bad"}
    finished(api, api.post("/models/cards/versions/1/recalibrate", json=past).json()["id"])
    points = 'variable,bin,points\nbasepoints,,500\narrears,"[-inf,1)",40\narrears,"[1,inf)",0\n'
    imported = api.post(
        "/models/cards/import", params=past | {"format": "scorecard"}, content=points
    )
    finished(api, imported.json()["id"])
    for version in (1, 2, 3):
        score(api, RISKY, model="cards", version=version, explain=True).raise_for_status()


def fill(url, answers):
    with tempfile.TemporaryDirectory() as scratch, Receiver() as receiver:
        warehouse = f"sqlite:///{scratch}/warehouse.db"
        pd.DataFrame(offers.applicants(400)).to_sql("cases", warehouse)
        sources = json.dumps({"warehouse": warehouse})
        with Service(url, sources=sources, webhook_hosts=HOSTS) as service:
            api = service.client
            receiver.listen_to(api)
            use_the_service(api)
            lending.train_on_lists(api)
            lending.train_on_a_history(api)
            lending.find_a_fairer_model(api)
            lending.train_models_to_borrow(api)
            lending.price_and_experiment(api)
            lending.keep_the_book(api)
            wait_for(lambda: not api.get("/deliveries?status=waiting").json()["deliveries"])
    made = run(url, "keys", "create", "operator", "--role", "admin", "--owner", "ops@example.com")
    made.check_returncode()
    # Nothing may change once the answers are read, so this service has no worker.
    with (
        running_provider() as provider,
        Service(url, "--no-worker", change_control=True, **provider.settings) as service,
    ):
        api = service.client
        api.headers["Authorization"] = f"Bearer {made.stdout.strip()}"
        lending.propose_changes(api, provider)
        answers.write_text(json.dumps({page: lending.answer(api.get(page)) for page in PAGES}))


def record_sqlite(folder):
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "riskplane.db"
        fill(f"sqlite:///{path}", folder / "answers.json")
        with closing(sqlite3.connect(path)) as database:
            for model, algorithm, content in database.execute(
                "SELECT model, algorithm, artifact FROM versions"
            ).fetchall():
                if algorithm in ARTIFACTS.get(model, ()):
                    (folder / f"{model}-{algorithm}.zip").write_bytes(content)
            database.executescript("DELETE FROM workers; VACUUM")  # it holds this host's name
        (folder / "riskplane.db.xz").write_bytes(lzma.compress(path.read_bytes()))


def record_postgresql(folder):
    with Postgres() as server:
        fill(url := server.new_database(), folder / "postgresql.json")
        dump = [find_programs() / "pg_dump", "--no-owner", "--exclude-table-data=workers", url]
        lines = subprocess.check_output(dump).splitlines(keepends=True)
    # An older psql does not know these two commands.
    script = b"".join(
        line for line in lines if not line.startswith((b"\\restrict", b"\\unrestrict"))
    )
    (folder / "postgresql.sql.xz").write_bytes(lzma.compress(script))


if __name__ == "__main__":
    (new := Path(sys.argv[1])).mkdir()
    record_sqlite(new)
    record_postgresql(new)
