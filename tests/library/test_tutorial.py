"""The tutorial, run as it is written. It must print what the page says that it prints."""

import shlex
from pathlib import Path

import pytest

from tests.support.manual import DOCS, blocks_of
from tests.support.processes import Service, run

PAGE = "start/tutorial.md"


@pytest.mark.slow("process")
def test_the_tutorial_runs(tmp_path, capsys):
    database = f"sqlite:///{tmp_path / 'riskplane.db'}"
    start, traffic = map(shlex.split, blocks_of(PAGE, "sh"))
    # `make run` would install Riskplane first, so the test runs the command that it ends with.
    assert start == ["make", "run"]
    assert "riskplane serve --demo" in (DOCS.parent / "Makefile").read_text()

    with Service(database, "--demo") as service:
        code = "\n".join(blocks_of(PAGE)).replace("http://127.0.0.1:8000", service.url)
        exec(code, names := {})
        names["client"].close()
        assert capsys.readouterr().out == "".join(blocks_of(PAGE, "text"))

        assert Path(traffic[0]).name == "riskplane"
        assert run(database, *traffic[1:]).returncode == 0
        overview = service.client.get("/ui/models/demo/overview").text

    for finding in ("amount has drifted", "going bad faster", "Open Vintages"):
        assert finding in overview
