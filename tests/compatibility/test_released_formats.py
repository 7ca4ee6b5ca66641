"""What a released version wrote must open whole, and score as it did."""

import json
import lzma
import subprocess
from pathlib import Path

import polars as pl
import pytest
import sqlalchemy as sa

import riskplane
from riskplane.app.datasets.store import load_table
from riskplane.app.db.engine import open_database
from riskplane.app.db.migrate import migrate
from riskplane.app.db.tables import metadata
from riskplane.app.jobs.records import get_job
from riskplane.models import artifact
from tests.dashboard.pages import Page
from tests.support.api import bearer, open_api, refusal, score
from tests.support.postgres import find_programs

RELEASES = sorted(Path(__file__).parent.glob("format-*"))
NEEDS_POSTGRESQL = pytest.mark.slow("PostgreSQL")
DATABASES = [
    pytest.param(file, id=f"{folder.name}-{file.stem}", marks=marks)
    for folder in RELEASES
    for name, marks in (
        ("riskplane.db.xz", ()),
        ("postgresql.sql.xz", NEEDS_POSTGRESQL),
    )
    if (file := folder / name).exists()
]
NEWEST = [one for one in DATABASES if one.id.startswith(RELEASES[-1].name)]


@pytest.fixture(params=DATABASES)
def stored(request):
    return request.param


@pytest.fixture
def unmigrated(stored, tmp_path, request):
    content = lzma.decompress(stored.read_bytes())
    if stored.stem == "postgresql.sql":
        url = request.getfixturevalue("postgres").new_database()
        psql = [find_programs() / "psql", "--quiet", "--set=ON_ERROR_STOP=1", url]
        subprocess.run(psql, input=content, check=True, stdout=subprocess.DEVNULL)
    else:
        (tmp_path / "riskplane.db").write_bytes(content)
        url = f"sqlite:///{tmp_path / 'riskplane.db'}"
    engine = open_database(url)
    yield engine
    engine.dispose()


@pytest.fixture
def old_database(unmigrated):
    migrate(unmigrated)
    return unmigrated


@pytest.fixture
def api(old_database):
    with open_api(old_database) as client:
        refusal(client.get("/models"), 401)  # its key is still in force
        client.headers.update(bearer(old_database, "test", "admin"))
        yield client


def assert_holds(new, old):
    """Later releases may add fields. Floats may differ in their last bits between machines."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert_holds(new[key], value)
    elif isinstance(old, list):
        for pair in zip(new, old, strict=True):
            assert_holds(*pair)
    else:
        assert new == (pytest.approx(old, abs=1e-9) if isinstance(old, float) else old)


def test_the_current_artifact_format_has_fixtures():
    assert f"format-{artifact.FORMAT_VERSION}" in [folder.name for folder in RELEASES]


def test_an_old_database_gets_every_table_and_column_that_the_code_declares(old_database):
    inspector = sa.inspect(old_database)
    for name, table in metadata.tables.items():
        assert {column["name"] for column in inspector.get_columns(name)} == {*table.c.keys()}


def test_an_old_database_reads_as_it_did(stored, api, old_database):
    answers = stored.with_name("postgresql.json" if "sql" in stored.name else "answers.json")
    for page, answer in json.loads(answers.read_text()).items():
        assert_holds(api.get(page).json(), answer)
    for name in ("loans", "ratings"):
        for version in api.get(f"/models/{name}").json()["versions"]:
            for part in ("", "/fairness", "/report"):
                path = f"/models/{name}/versions/{version['version']}{part}"
                assert api.get(path).status_code == 200
    assert api.get("/models/loans/monitoring").json()["performance"]["outcomes"] == 20
    groups = api.get("/models/loans/segments").json()["groups"]
    assert sum(one["performance"]["outcomes"] for one in groups if one["performance"]) == 20
    assert api.get("/models/loans/periodic-review").status_code == 200
    assert api.post("/models/loans/datasets").json()["rows"] == 20
    with old_database.connect() as connection:
        for dataset in api.get("/datasets").json()["datasets"]:
            assert load_table(connection, dataset["id"]).frame.height == dataset["rows"]


@pytest.mark.parametrize("stored", [one for one in DATABASES if one.id.startswith("format-3")])
def test_old_outcomes_become_histories_and_loans_get_their_own_age(unmigrated):
    """Revision 0008 counted a loan that was seen for two months if another was seen for longer."""
    with unmigrated.begin() as connection:
        young = connection.exec_driver_sql(
            "UPDATE loans SET observed_on = '2024-03-31' WHERE seq IN "
            "(SELECT seq FROM loans WHERE defaulted_on IS NULL ORDER BY seq LIMIT 3)"
        ).rowcount
        query = "SELECT id, defaulted FROM decisions WHERE defaulted IS NOT NULL"
        outcomes = dict(connection.exec_driver_sql(query).all())
    migrate(unmigrated)

    with open_api(unmigrated) as api:
        api.headers.update(bearer(unmigrated, "test", "admin"))
        api.app.state.runtime.refresh_keys()
        all_good = [{"decision_id": id, "defaulted": False} for id in outcomes]
        answer = api.post("/outcomes", json={"outcomes": all_good}).json()
        report = api.get("/models/loans/monitoring").json()

    assert answer["kept"] == report["performance"]["defaults"] == sum(outcomes.values()) > 0
    assert (young, report["performance"]["outcomes"]) == (3, 17)
    assert (report["dated_loans"]["loans"], report["dated_loans"]["too_young"]) == (10, 3)


@pytest.mark.parametrize("stored", [one for one in DATABASES if one.id.startswith("format-3")])
def test_old_jobs_get_their_kinds_and_keep_their_options(unmigrated):
    tables = sa.MetaData()
    tables.reflect(unmigrated, only=["jobs", "fits", "versions"])
    jobs, fits, versions = (tables.tables[name] for name in ("jobs", "fits", "versions"))
    with unmigrated.begin() as connection:
        first = versions.select().filter_by(model="loans").order_by(versions.c.version.desc())
        by_algorithm = {row.algorithm: row for row in connection.execute(first)}
        card, trees = by_algorithm["scorecard"], by_algorithm["gbdt"]
        job = connection.execute(jobs.select().filter_by(id=card.job_id)).one()._asdict()
        fit = connection.execute(fits.select().filter_by(job_id=card.job_id)).first()._asdict()
        edit = {"parent": card.version, "spec": job["spec"] | {"bins": {"income": [9]}}}
        cases = {
            "edit": ("bin_edit", edit),
            "no bins": ("training", {"parent": card.version}),
            "no card": ("training", edit | {"parent": trees.version}),
            "other data": ("training", edit | {"dataset_id": "other", "data_hash": "other"}),
            "no options": ("recalibration", edit | {"recalibration": {}}),
            "options": ("recalibration", edit | {"recalibration": {"keep_slope": True}}),
            "file": ("import", {"imported": {"format": "pmml"}}),
        }
        plain = {name: value for name, value in job.items() if value is not None}
        for name, (_, columns) in cases.items():
            connection.execute(jobs.insert().values(plain | columns | {"id": name}))
            connection.execute(fits.insert().values(fit | {"job_id": name}))
    migrate(unmigrated)

    with unmigrated.connect() as connection:
        assert get_job(connection, card.job_id).kind == "training"
        for name, (kind, columns) in cases.items():
            after = get_job(connection, name)
            assert after.kind == kind, name
            assert after.recalibration == columns.get("recalibration")
            assert after.imported == columns.get("imported")


@pytest.mark.parametrize("stored", [one for one in DATABASES if one.id < "format-4"])
def test_an_old_jobs_warnings_about_one_algorithm_are_told_from_the_rest(unmigrated):
    jobs = sa.table("jobs", sa.column("id"), sa.column("warnings", sa.JSON))
    with unmigrated.begin() as connection:
        job, algorithm = connection.exec_driver_sql("SELECT job_id, algorithm FROM fits").first()
        own = [f"{algorithm}: PD moves against a shape.", f"{algorithm} failed: no memory."]
        shared = [f"{algorithm} had the lowest log loss.", "income: it may leak the outcome."]
        connection.execute(jobs.update().filter_by(id=job).values(warnings=shared + own))
    migrate(unmigrated)

    with unmigrated.connect() as connection:
        after = get_job(connection, job)
    assert (after.warnings, after.fit_warnings) == (shared + own, own)


def test_every_old_decision_replays(api):
    logged = api.get("/decisions?limit=1000").json()["decisions"]
    assert len({(record["model"], record["version"]) for record in logged}) > 13
    for record in logged:
        replay = api.post(f"/decisions/{record['decision_id']}/replay").json()
        assert_holds(replay["replayed"], replay["original"])
        if record["final_decision"] == "decline":
            notice = api.get(f"/decisions/{record['decision_id']}/notice").raise_for_status()
            assert ", which " not in Page(notice).text.partition("principal reason")[2]


@pytest.mark.parametrize(
    "stored", [one / "riskplane.db.xz" for one in RELEASES], ids=lambda f: f.parent.name
)
@pytest.mark.filterwarnings("ignore:.*scored with a warning")
def test_an_old_artifact_scores_as_it_did(stored, api):
    files = sorted(stored.parent.glob("*.zip"))
    assert len(files) == {"format-3": 7, "format-4": 12}.get(stored.parent.name, 6)
    for file in files:
        name, algorithm = file.stem.split("-")
        versions = api.get(f"/models/{name}").json()["versions"]
        [number] = [each["version"] for each in versions if each["algorithm"] == algorithm]
        checksum = api.get(f"/models/{name}/versions/{number}").json()["artifact_sha256"]
        assert artifact.checksum(file.read_bytes()) == checksum
        model = riskplane.load(file)
        for record in api.get(f"/decisions?model={name}&version={number}").json()["decisions"][-3:]:
            frame = pl.DataFrame([record["applicant"]])
            [predicted] = model.predict_proba(frame).tolist()
            if "grade_probabilities" in record:
                assert_holds(predicted, list(record["grade_probabilities"].values()))
            else:
                assert_holds(
                    predicted[1], record.get("loss_rate", record["probability_of_default"])
                )
            if "default_curve" in record:
                assert_holds(record, model.curves(frame).row(0, named=True))


@pytest.mark.parametrize("stored", NEWEST)
def test_the_newest_fixtures_have_rows_in_every_table(unmigrated):
    tables = sa.MetaData()
    tables.reflect(unmigrated, only=lambda name, _: name in metadata.tables)
    with unmigrated.connect() as connection:
        empty = {t.name for t in tables.sorted_tables if not connection.execute(t.select()).first()}
    assert empty <= {"workers", "pending_scrubs", "decision_changes", "form_submissions"}


@pytest.mark.parametrize("stored", [one for one in DATABASES if one.id.startswith("format-4")])
def test_work_that_was_under_way_goes_on(api):
    """An experiment runs, proposals wait, and the next extract has the remembered layout."""
    for model, kind in (("fair", "promote"), ("loans", "override")):
        [waiting] = api.get(f"/models/{model}/proposals?status=waiting").json()["proposals"]
        assert waiting["kind"] == kind
        address = f"/models/{model}/proposals/{waiting['id']}/approve"
        api.post(address, json={"reason": "Agreed"}).raise_for_status()
    assert api.get("/models/fair").json()["live_version"] == 2

    logged = api.get("/decisions?model=priced").json()["decisions"]
    assert any(one["offer_taken"] == "counteroffer" for one in logged)
    for record in logged[:5]:
        again = score(api, record["applicant"], model="priced", reference=record["reference"])
        parts = ("arm", "decision", "terms", "models", "counteroffer")
        assert_holds(again.json(), {part: record[part] for part in parts})

    extract = "Case,booked_on,observed_on,DPD,balance,status\nOLD-1,2024-01-15,2024-10-28,0,0,Paid"
    reported = api.post("/outcomes/file?model=priced", content=extract)
    assert reported.json().get("not_scored") == 1, reported.text
