"""An erasure reaches the data sets that were made of the log, whatever else is going on."""

from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
import sqlalchemy as sa

from riskplane.app.datasets import store
from riskplane.app.db.engine import url_of
from riskplane.app.db.tables import dataset_pieces, datasets, decisions, jobs, loans, now, versions
from riskplane.app.erasure.erasing import purge
from riskplane.app.jobs import fit_task
from riskplane.app.jobs.conclusion import conclude_job
from riskplane.app.retraining import datasets as making
from tests.support.api import at_once, open_api, read_csv, refusal
from tests.support.jobs import finished_job, queued_job, run_job
from tests.support.loans import LABELS, RISKY, SAFE, candidate, loan_rows, store_version
from tests.support.processes import Command, wait_for

MAKE = "/models/loans/datasets"
LOANS, DECLINED = 200, 4


class Log:
    """Applicant `n` has the reference `A-n`, and an income that no one else has."""

    def __init__(self, api, engine):
        self.api, self.engine = api, engine
        store_version(engine, "loans", candidate(), promote=True, spec=LABELS)
        api.patch("/models/loans/policy", json={"inputs": {"town": "category"}}).raise_for_status()
        rows = [{name: row[name] for name in SAFE} for row in loan_rows(LOANS)]
        rows = [row | {"income": 30_000 + 101 * n} for n, row in enumerate(rows)]
        rows += [RISKY | {"income": 15_000 + n} for n in range(DECLINED)]
        rows = [row | {"town": "Leeds"} for row in rows]
        rows[7]["town"], rows[LOANS]["town"] = "Ultima Thule", "Hyperborea"
        self.incomes = [row["income"] for row in rows]
        references = [f"A-{n}" for n in range(len(rows))]
        batch = {"model": "loans", "applicants": rows, "references": references}
        answers = api.post("/score/batch", json=batch).raise_for_status().json()["results"]
        self.ids = [answer["decision_id"] for answer in answers]
        outcomes = [{"decision_id": self.ids[n], "defaulted": n % 3 == 0} for n in range(LOANS)]
        api.post("/outcomes", json={"outcomes": outcomes}).raise_for_status()

    def make(self):
        return self.api.post(MAKE).raise_for_status().json()

    def erase(self, n):
        return self.api.post("/decisions/erase", json={"reference": f"A-{n}"})

    def held_in(self, dataset):
        """Return the applicants of a data set, by number."""
        with self.engine.connect() as connection:
            incomes = store.load_table(connection, dataset["id"]).frame["income"]
        return [self.incomes.index(income) for income in incomes]

    def stored_pieces(self):
        with self.engine.connect() as connection:
            return set(connection.scalars(sa.select(dataset_pieces.c.dataset_id)))


def log_in(engine):
    with open_api(engine) as api:
        yield Log(api, engine)


@pytest.fixture
def log(sqlite):
    yield from log_in(sqlite)


@pytest.fixture
def shared_log(engine):
    yield from log_in(engine)


def but(*erased):
    return [n for n in range(LOANS) if n not in erased]


def stored_bytes(engine):
    database = Path(engine.url.database)
    return b"".join(file.read_bytes() for file in database.parent.glob(database.name + "*"))


def request(made):
    return made["request"] | {"algorithms": ["logistic"]}


def train(log, made, **options):
    return finished_job(log.api, log.engine, **request(made) | options)


@pytest.mark.parametrize("in_a_task", [False, True])
def test_an_erased_applicant_leaves_the_rows_the_profile_and_the_file(log, monkeypatch, in_a_task):
    made = log.make()
    monkeypatch.setattr(store.Dataset, "is_small", not in_a_task)
    assert "Ultima Thule" in str(made) and "Hyperborea" in str(made["declined"])

    for n in (7, LOANS - 1, LOANS):
        log.erase(n).raise_for_status()

    assert log.held_in(made) == but(7, LOANS - 1)
    assert log.held_in(made["declined"]) == list(range(LOANS + 1, LOANS + DECLINED))
    profile = log.api.get(f"/datasets/{made['id']}").json()
    [income] = [column for column in profile["columns"] if column["name"] == "income"]
    assert (profile["rows"], income["maximum"]) == (LOANS - 2, log.incomes[LOANS - 2])
    stored = stored_bytes(log.engine)
    assert b"Thule" not in stored and b"Hyperborea" not in stored


def test_warnings_that_quote_the_applicant_go_too(log):
    respelt = decisions.update().filter_by(id=log.ids[8])
    with log.engine.begin() as connection:
        sent = sa.func.json_set(decisions.c.applicant, "$.town", "#REF!")
        connection.execute(respelt.values(applicant=sent))
    made = log.make()
    job = train(log, made, exclude=[])
    assert "#REF!" in str(made["warnings"]) and "#REF!" in str(job["warnings"])

    log.erase(8).raise_for_status()

    for address in (f"/datasets/{made['id']}", f"/jobs/{job['id']}", "/models/loans/versions/2"):
        assert "#REF!" not in log.api.get(address).raise_for_status().text


def test_a_version_keeps_its_hash_and_its_rows_still_mean_the_same_applicants(log):
    made = log.make()
    train(log, made)
    version = "/models/loans/versions/2"

    def predictions():
        rows, held = read_csv(log.api.get(f"{version}/validation-rows")), log.held_in(made)
        return {held[int(r["row"]) - 1]: r["probability_of_default"] for r in rows if r["row"]}

    before = predictions()
    gone = list(before)[:2]
    rule = {"code": "RICH", "when": "income >= 40000", "decision": "decline", "text": "Too rich."}
    policy = {"rules": [rule], "approve_max_pd": 0.999, "decline_above_pd": 0.999}
    log.api.post(f"{version}/promote").raise_for_status()
    log.api.patch("/models/loans/policy", json=policy).raise_for_status()
    for n in gone:
        log.erase(n).raise_for_status()

    assert predictions() == {n: pd for n, pd in before.items() if n not in gone}
    assert log.api.get(version).json()["data_hash"] == made["data_hash"]
    assert log.api.get(f"/datasets/{made['id']}").json()["data_hash"] != made["data_hash"]
    table = log.api.get("/models/loans/cutoffs").json()
    passing = [log.incomes[n] < 40_000 for n in predictions()]
    most = max(cutoff["approval_rate"] for cutoff in table["cutoffs"])
    assert most == pytest.approx(sum(passing) / len(passing))
    assert f"leave out 2 of the {len(before)} validation rows" in table["warnings"][0]


def test_a_version_whose_metrics_are_damaged_does_not_keep_the_applicant(log):
    made = log.make()
    train(log, made)
    with log.engine.begin() as connection:
        connection.execute(versions.update().values(metrics={}))

    erased = log.erase(3).raise_for_status().json()

    assert [one["rows"] for one in erased["changed_datasets"]] == [made["rows"] - 1]


def test_a_card_can_be_edited_and_recalibrated_on_the_rows_that_are_left(log):
    made, version = log.make(), "/models/loans/versions/2"
    train(log, made, algorithms=["scorecard"])
    log.erase(3).raise_for_status()

    log.api.get(f"/ui{version}/bins").raise_for_status()
    edit = train(log, made, algorithms=["scorecard"], parent=2, bins={"income": [40_000]})
    job = log.api.post(f"{version}/recalibrate", json={"dataset_id": made["id"]}).json()
    run_job(log.api, log.engine, job["id"])

    assert edit["status"] == log.api.get(f"/jobs/{job['id']}").json()["status"] == "succeeded"


def test_no_page_of_the_file_keeps_a_copy_of_a_row_that_once_moved(sqlite):
    """Rows move between pages as they grow, which they do when a challenger answers."""
    store_version(sqlite, "loans", candidate(), promote=True)
    references = [f"Borrower {n:04}" for n in np.random.default_rng(0).permutation(2_000)]
    with open_api(sqlite) as api:
        batch = {"model": "loans", "applicants": [SAFE] * 2_000, "references": references}
        api.post("/score/batch", json=batch).raise_for_status()
    old = decisions.update().where(decisions.c.reference < "Borrower 1000")
    of_any_length = sa.func.substr(" " * 400, decisions.c.seq * 37 % 400)
    with sqlite.begin() as connection:
        for turn in range(3):
            some = decisions.update().where(decisions.c.seq % 3 == turn)
            connection.execute(some.values(challenger_answer=of_any_length))
        connection.execute(old.values(created_at=now() - timedelta(900)))

    purge(sqlite, now() - timedelta(800), "test")

    assert b"Borrower 1" in stored_bytes(sqlite) and b"Borrower 0" not in stored_bytes(sqlite)


def test_a_purge_takes_rows_out_and_erases_a_data_set_that_has_none_left(log):
    made = log.make()
    old = decisions.c.id.in_(log.ids[:5] + log.ids[LOANS:])
    with log.engine.begin() as connection:
        connection.execute(decisions.update().where(old).values(created_at=now() - timedelta(900)))
        connection.execute(loans.update().values(undated_at=now() - timedelta(900)))

    purge(log.engine, now() - timedelta(800), "test")

    assert log.held_in(made) == but(*range(5))
    refusal(log.api.get(f"/datasets/{made['declined']['id']}"), 404)
    assert log.stored_pieces() == {made["id"]}


def test_rows_that_an_earlier_erasure_left_behind_go_with_the_next(log):
    made = log.make()
    with log.engine.begin() as connection:
        connection.execute(decisions.delete().filter_by(id=log.ids[3]))

    refusal(log.erase(3), 404)

    assert log.held_in(made) == but(3)


@pytest.mark.slow("process")
def test_a_worker_finishes_an_erasure_that_was_interrupted(log):
    made = log.make()
    with log.engine.begin() as connection:
        connection.execute(decisions.delete().filter_by(id=log.ids[7]))

    with Command(url_of(log.engine), "worker"):
        wait_for(lambda: log.held_in(made) == but(7))

    assert log.api.get("/audit").json()["events"][0]["actor"] == "worker"


def test_a_damaged_data_set_does_not_keep_the_applicant(log):
    made = log.make()
    with log.engine.begin() as connection:
        connection.execute(datasets.update().filter_by(id=made["id"]).values(data_hash="0"))

    log.erase(3).raise_for_status()

    assert log.stored_pieces() == {made["declined"]["id"]}


@pytest.mark.parametrize("erased", [3, LOANS + 1], ids=["a loan", "a reject"])
def test_a_job_that_has_read_the_applicant_makes_no_version(log, erased):
    made = log.make()
    job = queued_job(log.api, **request(made))
    fit_task.fit(log.engine, job["id"], "logistic", threads=1)
    with log.engine.begin() as connection:  # four rejects are too few to fit on
        spec = job["spec"] | {"rejects": {"dataset_id": made["declined"]["id"]}}
        connection.execute(jobs.update().filter_by(id=job["id"]).values(spec=spec))

    log.erase(erased).raise_for_status()
    conclude_job(log.engine, job["id"])

    ended = log.api.get(f"/jobs/{job['id']}").json()
    assert (ended["status"], ended["versions"]) == ("failed", [])
    assert "erased" in ended["error"]
    assert train(log, made)["status"] == "succeeded"


def test_a_data_set_is_not_made_with_someone_who_was_erased_meanwhile(log, monkeypatch):
    def erase_then_write(*arguments):
        log.erase(3)
        return store.write_pieces(*arguments)

    monkeypatch.setattr(making, "write_pieces", erase_then_write)

    assert "ask again" in refusal(log.api.post(MAKE), 409)
    assert log.stored_pieces() == set()


def test_simultaneous_erasures_each_take_their_own_row(shared_log):
    log, erased = shared_log, (1, 2, 50, 51, 199)
    made = log.make()

    answers = at_once(*(lambda n=n: log.erase(n) for n in (*erased, 1)))

    assert sorted(answer.status_code for answer in answers) == [200] * len(erased) + [404]
    assert log.held_in(made) == but(*erased)


def test_an_erasure_during_a_review_leaves_neither_the_case_nor_its_note(shared_log):
    log = shared_log
    for n in range(LOANS, LOANS + DECLINED):
        case, verdict = f"/decisions/{log.ids[n]}", {"decision": "approve", "reason": "Our cousin"}

        reviewed, erased = at_once(
            lambda case=case, verdict=verdict: log.api.post(f"{case}/review", json=verdict),
            lambda n=n: log.erase(n),
        )

        assert reviewed.status_code in (200, 404) and erased.status_code == 200
        refusal(log.api.get(case), 404)
    assert "cousin" not in log.api.get("/audit").text
    assert log.api.get("/models/loans/monitoring").json()["decisions"] == LOANS


def test_an_erasure_during_the_making_of_data_sets_is_in_none_of_them(shared_log):
    log = shared_log
    for n in range(4):
        made, erased = at_once(lambda: log.api.post(MAKE), lambda n=n: log.erase(n))
        assert made.status_code in (201, 409) and erased.status_code == 200
        stored = log.api.get("/datasets").json()["datasets"]
        assert all(min(log.held_in(dataset)) > n for dataset in stored)
        assert log.stored_pieces() == {dataset["id"] for dataset in stored}
        log.make()
