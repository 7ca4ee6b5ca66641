import csv

import pytest

from riskplane.app.db.engine import url_of
from tests.support.api import open_api, score
from tests.support.loans import SAFE, as_csv, loan_rows
from tests.support.processes import run


def test_train_then_score_with_no_server_running(sqlite, tmp_path):
    url, table, output = url_of(sqlite), tmp_path / "loans.csv", tmp_path / "scored.csv"
    table.write_bytes(as_csv(loan_rows()))
    options = "--name loans --target outcome --bad-label bad --exclude band --promote"
    trained = run(url, "train", table, *options.split(), "--algorithms", "logistic")
    assert trained.returncode == 0, trained.stderr
    assert "logistic" in trained.stdout
    assert "Version 1 of 'loans' is live." in trained.stdout
    assert "sex" in trained.stderr
    assert run(url, "score", table, "--model", "loans", "--output", output).returncode == 0
    rows = list(csv.DictReader(output.read_text("utf-8-sig").splitlines()))
    assert [row["loan_id"] for row in rows] == [row["loan_id"] for row in loan_rows()]
    with open_api(sqlite) as api:
        assert float(rows[0]["score"]) == score(api, loan_rows()[0]).json()["score"]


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


def test_keys_are_made_listed_and_revoked(quick_api, sqlite):
    url = url_of(sqlite)
    key = run(url, "keys", "create", "[bold]cards", "--role", "scorer").stdout.strip()
    assert score(quick_api, SAFE, headers={"Authorization": f"Bearer {key}"}).status_code == 200
    listing = run(url, "keys", "list").stdout
    assert "[bold]cards" in listing
    assert key not in listing
    assert run(url, "keys", "revoke", "[bold]cards").returncode == 0
    assert run(url, "keys", "revoke", "[bold]cards").returncode == 1
