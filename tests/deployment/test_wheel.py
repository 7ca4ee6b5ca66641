import json
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import httpx
import pytest

from tests.support.processes import Command

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


def test_the_wheel_serves_the_demo_and_its_printed_line_gets_a_decision(tmp_path):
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

    program = home / "bin/riskplane"
    with Command("", "serve", "--demo", "--port", 0, program=program, cwd=tmp_path) as service:
        line = service.expect(r"(?m)^curl .*'$")[0]
        answer = json.loads(subprocess.check_output(line, shell=True))
        dashboard = service.expect(r"Dashboard: (\S+)")[1]
        with httpx.Client(headers={"Accept": "text/html"}, trust_env=False) as browser:
            assert "demo" in browser.get(dashboard).text
            subprocess.run([program, "demo-traffic", "--drift"], check=True, cwd=tmp_path)
            monitoring = browser.get(f"{dashboard}/demo/monitoring", timeout=60).json()
    assert answer["decision"] in ("approve", "refer", "decline")
    assert 0 < answer["probability_of_default"] < 1
    assert monitoring["demo_decisions"] == monitoring["decisions"] - 1
    assert monitoring["fields"]["amount"]["drifted"]
    assert not monitoring["fields"]["purpose"]["drifted"]
    assert (tmp_path / "riskplane.db").is_file()
