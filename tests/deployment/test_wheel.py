import json
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import httpx
import pytest

from riskplane import Client
from tests.support.loans import as_csv, loan_rows
from tests.support.manual import blocks_of
from tests.support.processes import Command

pytestmark = pytest.mark.slow("process")

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """An environment outside the checkout, with the wheel installed."""
    tmp_path = tmp_path_factory.mktemp("wheel")
    # `build` makes the wheel from the source distribution, so that no stray file can help it.
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT]
    subprocess.run(build, check=True, capture_output=True, cwd=tmp_path)
    [wheel] = tmp_path.glob("*.whl")
    home = tmp_path / "environment"
    venv.create(home, symlinks=True)
    install = ["-m", "pip", "--python", home / "bin/python", "install", "--no-deps", "--no-index"]
    subprocess.run([sys.executable, *install, wheel], check=True, capture_output=True)
    # It borrows this environment's libraries, but not the editable install, which needs a .pth.
    [site] = home.glob("lib/*/site-packages")
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    return home


def test_the_wheel_serves_the_demo_and_five_lines_give_a_model_that_it_imports(home, tmp_path):
    rows = loan_rows(300)
    (tmp_path / "loans.csv").write_bytes(as_csv([row | {"band": "A"} for row in rows]))
    five_lines = blocks_of("guides/python.md")[0]
    pds = (
        "print(riskplane.load('cards.zip').predict_proba(loans)[:, 1].tolist(), riskplane.__file__)"
    )
    script = [home / "bin/python", "-I", "-c", five_lines + pds]
    printed, _, package = subprocess.check_output(script, cwd=tmp_path, text=True).rpartition(" ")
    assert len(list(filter(None, five_lines.splitlines()))) == 5 and str(home) in package

    program = home / "bin/riskplane"
    with Command("", "serve", "--demo", "--port", 0, program=program, cwd=tmp_path) as service:
        line = service.expect(r"(?m)^curl .*'$")[0]
        answer = json.loads(subprocess.check_output(line, shell=True))
        dashboard = service.expect(r"Dashboard: (\S+)")[1]
        with httpx.Client(headers={"Accept": "text/html"}, trust_env=False) as browser:
            assert "demo" in browser.get(dashboard).text
            subprocess.run([program, "demo-traffic", "--drift"], check=True, cwd=tmp_path)
            monitoring = browser.get(f"{dashboard}/demo/monitoring", timeout=60).json()
        with Client(dashboard.removesuffix("/models")) as client:
            labels = {"target": "outcome", "bad_label": "bad"}
            loans = client.upload(tmp_path / "loans.csv").id
            saved = tmp_path / "cards.zip"
            client.import_model("cards", saved, format="artifact", dataset_id=loans, **labels)
            served = client.score_batch("cards", rows, version=1)
    assert [one.probability_of_default for one in served] == json.loads(printed)
    assert answer["decision"] in ("approve", "refer", "decline")
    assert 0 < answer["probability_of_default"] < 1
    assert monitoring["demo_decisions"] == monitoring["decisions"] - 1
    assert monitoring["fields"]["amount"]["drifted"]
    assert not monitoring["fields"]["purpose"]["drifted"]
    assert (tmp_path / "riskplane.db").is_file()
