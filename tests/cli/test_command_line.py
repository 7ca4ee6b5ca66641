import csv
import os
import stat
import subprocess
import sys
import time
from datetime import timedelta
from importlib import metadata

import pytest
from typer.testing import CliRunner

from riskplane.app.cli import commands
from riskplane.app.datasets.store import list_datasets
from riskplane.app.db.engine import url_of
from riskplane.app.db.tables import now, workers
from riskplane.app.jobs import queue
from riskplane.app.jobs.records import list_jobs
from tests.support.api import open_api, score
from tests.support.loans import SAFE, as_csv, loan_rows
from tests.support.processes import Command, run, wait_for


@pytest.mark.slow("process")
def test_train_then_score_with_no_server_and_a_worker_that_leaves(sqlite, tmp_path):
    def jobs():
        with sqlite.connect() as connection:
            return list_jobs(connection, "loans")

    queue.beat(sqlite, "leaving")
    with sqlite.begin() as connection:
        connection.execute(workers.update().values(seen_at=now() + timedelta(hours=1)))
    name = "\udcb4\udcfb.csv" if sys.platform == "linux" else "loans.csv"  # bytes, not UTF-8
    url, table, output = url_of(sqlite), tmp_path / name, tmp_path / "scored.csv"
    table.write_bytes(as_csv(loan_rows()))
    options = "--name loans --target outcome --bad-label bad --exclude band --promote"
    with Command(url, "train", table, *options.split(), "--algorithms", "logistic") as training:
        wait_for(lambda: jobs() or training.process.poll() is not None)
        time.sleep(0.3)  # for the command to see the worker alive
        queue.sign_off(sqlite, "leaving")
        assert training.process.wait(120) == 0
        for words in ("logistic", "Version 1 of 'loans' is live.", "sex"):
            assert words in training.output
    assert run(url, "score", table, "--model", "loans", "--output", output).returncode == 0
    rows = list(csv.DictReader(output.read_text("utf-8-sig").splitlines()))
    assert [row["loan_id"] for row in rows] == [row["loan_id"] for row in loan_rows()]
    with open_api(sqlite) as api:
        assert float(rows[0]["score"]) == score(api, loan_rows()[0]).json()["score"]


@pytest.mark.slow("process")
@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("train FILE --name a --target result --bad-label bad", "result"),
        ("score FILE --model cars", "cars"),
        ("score FILE --model cars --output FILE", "--output"),
        ("serve --host 0.0.0.0 --port 0", "keys create"),
    ],
)
def test_a_mistake_is_one_clear_line(sqlite, tmp_path, arguments, named):
    table = tmp_path / "loans.csv"
    table.write_bytes(as_csv(loan_rows(100)))
    result = run(url_of(sqlite), *(table if word == "FILE" else word for word in arguments.split()))
    assert result.returncode == 1
    assert named in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr


@pytest.mark.slow("process")
def test_a_database_that_is_some_other_file_is_one_clear_line(tmp_path):
    table = tmp_path / "loans.csv"
    table.write_bytes(as_csv(loan_rows(100)))
    error = run(f"sqlite:///{table}", "migrate").stderr
    assert error == "Error: RISKPLANE_DATABASE_URL cannot be opened: file is not a database\n"


def test_a_version_too_large_to_store_is_a_usage_error():
    assert CliRunner().invoke(commands, ["promote", "loans", "9" * 20]).exit_code == 2


@pytest.mark.slow("process")
def test_an_empty_id_erases_nothing(quick_api, sqlite):
    decision_id = score(quick_api, SAFE).json()["decision_id"]
    assert "with a value" in run(url_of(sqlite), "erase", "--decision-id", "").stderr
    assert quick_api.get(f"/decisions/{decision_id}").status_code == 200


@pytest.mark.slow("process")
def test_a_refused_job_stores_no_table(sqlite, tmp_path):
    table = tmp_path / "loans.csv"
    table.write_bytes(as_csv(loan_rows(100)))
    options = ["--name", "a", "--target", "outcome", "--bad-label", "bad", "--promote"]
    result = run(url_of(sqlite), "train", table, *options, require_second_approver=True)
    assert "may not put it live" in result.stderr
    with sqlite.connect() as connection:
        assert list_datasets(connection) == []


@pytest.mark.slow("process")
def test_scoring_changes_only_the_content_of_its_output(quick_api, sqlite, tmp_path):
    table, link, private = (tmp_path / name for name in ("out.csv.part", "out.csv", "private.csv"))
    content = b"Applications\n" + as_csv(loan_rows(20)).replace(b",", b"!")
    table.write_bytes(content)
    private.touch(mode=0o600)
    link.symlink_to(private)
    options = ["--model", "loans", "--delimiter", "!", "--header-row", 2, "--output", link]
    assert "Scored 20 of 20" in run(url_of(sqlite), "score", table, *options).stderr
    assert table.read_bytes() == content
    assert len(private.read_bytes().splitlines()) == 21
    assert stat.S_IMODE(private.stat().st_mode) == 0o600


@pytest.mark.slow("process")
def test_keys_are_made_listed_and_revoked(quick_api, sqlite):
    url = url_of(sqlite)
    key = run(url, "keys", "create", "[bold]cards", "--role", "scorer").stdout.strip()
    assert score(quick_api, SAFE, headers={"Authorization": f"Bearer {key}"}).status_code == 200
    listing = run(url, "keys", "list").stdout
    assert "[bold]cards" in listing
    assert key not in listing
    assert run(url, "keys", "revoke", "[bold]cards").returncode == 0
    assert run(url, "keys", "revoke", "[bold]cards").returncode == 1


def test_the_command_and_the_openapi_page_show_the_installed_version(quick_api):
    shown, installed = CliRunner().invoke(commands, ["--version"]), metadata.version("riskplane")

    assert (shown.exit_code, shown.output) == (0, f"riskplane {installed}\n")
    assert quick_api.get("/openapi.json").json()["info"]["version"] == installed


def test_every_listed_command_has_its_code_and_its_summary():
    for listed in commands.registered_commands:
        shown = CliRunner().invoke(commands, [listed.name, "--help"])
        assert shown.exit_code == 0
        assert listed.help in " ".join(shown.output.split())


@pytest.mark.slow("process")
@pytest.mark.parametrize(
    ("arguments", "needless"),
    [
        ("--help", "sqlalchemy pydantic numpy polars"),
        ("keys list", "numpy polars fastapi"),
        ("score --help", "fastapi lightgbm sklearn pandas"),
    ],
)
def test_a_command_loads_no_heavy_library_that_it_does_not_use(tmp_path, arguments, needless):
    code = (
        "import sys; from riskplane.app.cli import commands; "
        "commands(standalone_mode=False); print(*sys.modules)"
    )
    settings = os.environ | {"RISKPLANE_DATABASE_URL": f"sqlite:///{tmp_path}/empty.db"}

    printed = subprocess.check_output(
        [sys.executable, "-c", code, *arguments.split()], env=settings, text=True
    )

    loaded = set(printed.splitlines()[-1].split())
    assert "typer" in loaded and not loaded & set(needless.split())
