"""The manual's way from the two card files to a priced decision, run as it is written."""

import ast
import gzip
import subprocess

import pytest

from tests.support.manual import block_under, blocks_of
from tests.support.processes import Service


@pytest.mark.slow("process")
def test_the_pages_run(tmp_path, monkeypatch, data_dir):
    for name in ("applications", "history"):
        packed = (data_dir / "loans" / f"card_{name}.csv.gz").read_bytes()
        (tmp_path / f"{name}.csv").write_bytes(gzip.decompress(packed))
    monkeypatch.chdir(tmp_path)

    with Service(f"sqlite:///{tmp_path / 'riskplane.db'}") as service:

        def run(page):
            (code,) = blocks_of(page)
            exec(code.replace("http://127.0.0.1:8000", service.url), names := {})
            names["client"].close()
            return names

        sample = run("guides/histories.md")["sample"]
        saving = block_under("guides/pricing.md", "2. Save the strategy")
        subprocess.run(saving.replace("localhost:8000", service.url), shell=True, check=True)
        answer = run("guides/pricing.md")["answer"]
        everyone = {"dataset_id": sample.id, "version": 1}
        simulated = service.client.post("/models/cards/policy/simulate", json=everyone).json()

    [rule] = simulated["rule_details"]
    assert simulated["proposed"]["refer"] > 0
    assert rule["sole_hits"] > 0 and rule["hits"] < simulated["proposed"]["decline"]
    (code,) = blocks_of("guides/pricing.md")
    decision, terms = code.rpartition("# ")[2].split(maxsplit=1)
    assert answer.decision == decision == "approve"
    assert answer.terms == pytest.approx(ast.literal_eval(terms), rel=0.002)
    assert 0.11 < answer.terms["apr"] < 0.13  # funding and the margin make 11%
