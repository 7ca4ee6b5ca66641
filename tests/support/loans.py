"""A small made-up loan table, and models trained on it without a worker."""

import csv
import io
import tempfile
import uuid
from functools import cache
from pathlib import Path

import numpy as np

from riskplane.app.common.limits import Limits
from riskplane.app.db.tables import fits, jobs
from riskplane.app.ingest.read_options import ReadOptions
from riskplane.app.ingest.upload import read_table
from riskplane.app.jobs.conclusion import conclude_job
from riskplane.app.jobs.fit_task import store_candidate
from riskplane.app.jobs.records import get_job
from riskplane.models import training
from riskplane.models.specification import TrainingSpec
from tests.support.databases import filled_once

LABELS = {"target": "outcome", "bad_label": "bad", "exclude": ["band"]}
RATING = {"target": "band", "grades": ["A", "B", "C"], "exclude": ["outcome"]}
SAFE = {"income": 90_000, "arrears": 0, "usage": 10.5, "product": "A12", "years": 12}
RISKY = {"income": 15_000, "arrears": 4, "usage": 95.0, "product": "A14", "years": None}


def loan_rows(count=600, seed=0):
    random = np.random.default_rng(seed)
    rows = []
    for number in range(count):
        income = round(random.lognormal(10.6, 0.5))
        arrears = int(random.poisson(0.7))
        usage = round(random.uniform(0, 100), 2)
        product = ("A11", "A12", "A13", "A14")[random.integers(4)]
        years = None if random.random() < 0.1 else int(random.integers(0, 25))
        log_odds = -3 + 0.9 * arrears + usage / 50 - 1.2 * (np.log(income) - 10.6)
        log_odds += (product == "A14") + 0.6 * (years is None) + random.logistic()
        rows.append(
            {
                "loan_id": f"L{number:06}",
                "income": income,
                "arrears": arrears,
                "usage": f"{usage:.2f}%",
                "product": product,
                "years": years,
                "sex": "FM"[random.integers(2)],
                "band": "A" if log_odds < -2 else "B" if log_odds < 0 else "C",
                "outcome": "bad" if log_odds > 0 else "good",
            }
        )
    return rows


def as_csv(rows):
    file = io.StringIO()
    writer = csv.DictWriter(file, rows[0].keys())
    writer.writeheader()
    writer.writerows(rows)
    return file.getvalue().encode()


def table_of(content):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "loans.csv"
        path.write_bytes(content)
        return read_table(path, ReadOptions(), Limits()).table


def short_search(algorithms, rating):
    """Return `params` for tests that need a model of each algorithm, but not its best one."""
    trees = {"n_estimators": 30, "num_leaves": 6, "learning_rate": 0.15}
    params = {key: {"n_landmarks": 30} for key in algorithms if "svm" in key}
    params |= {"gbdt": trees if rating else trees | {"pairs": 2}, "monotone_gbdt": trees}
    return {key: params[key] for key in algorithms if key in params}


def candidate(algorithm="logistic", rating=False):
    """Return a model of `loan_rows()`. Each is trained once, however the arguments are given."""
    return _candidate(algorithm, rating)


@cache
def _candidate(algorithm, rating):
    members = ("logistic", "gbdt", "rls_gnhsvm") if algorithm == "blend" else ()
    algorithms = [*members, algorithm]
    labels = RATING if rating else LABELS
    spec = TrainingSpec(**labels, algorithms=algorithms, params=short_search(algorithms, rating))
    table = table_of(as_csv(loan_rows()))
    return training.fit(table, spec, algorithm, members=[candidate(key) for key in members])


def store_version(
    engine, name, fitted, *, promote=False, trainer="local", dataset_id="none", spec=None
):
    """Store a candidate as a finished job would. Returns its version number."""
    job_id = uuid.uuid4().hex
    with engine.begin() as connection:
        connection.execute(
            jobs.insert().values(
                id=job_id,
                model=name,
                dataset_id=dataset_id,
                data_hash="0" * 64,
                spec=spec or {},
                promote=promote,
                status="running",
                warnings=[],
                created_by=trainer,
            )
        )
        connection.execute(
            fits.insert().values(
                job_id=job_id,
                algorithm=fitted.report.algorithm,
                position=0,
                status="running",
                progress=0,
            )
        )
    store_candidate(engine, job_id, "0" * 64, fitted)
    conclude_job(engine, job_id)
    with engine.connect() as connection:
        return get_job(connection, job_id).versions[0].version


@filled_once
def store_live_and_idle(engine, _api, idle):
    """Store the model `loans`: a live logistic version 1, and version 2 of the `idle` algorithm."""
    store_version(engine, "loans", candidate("logistic"), promote=True)
    store_version(engine, "loans", candidate(idle))
