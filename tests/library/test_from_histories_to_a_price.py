"""The manual's way from the two card files to a model that can price, run as it is written."""

import gzip

import pytest

from tests.support.manual import blocks_of
from tests.support.processes import Service

PRICING = {
    "inputs": {"amount": "number"},
    "terms": [{"set": {"loss": "expected_loss(amount, 0.12, term, 0.6)"}}],
}


@pytest.mark.slow("process")
def test_the_page_runs(tmp_path, monkeypatch, data_dir):
    for name in ("applications", "history"):
        packed = (data_dir / "loans" / f"card_{name}.csv.gz").read_bytes()
        (tmp_path / f"{name}.csv").write_bytes(gzip.decompress(packed))
    monkeypatch.chdir(tmp_path)

    with Service(f"sqlite:///{tmp_path / 'riskplane.db'}") as service:
        (code,) = blocks_of("guides/histories.md")
        exec(code.replace("http://127.0.0.1:8000", service.url), names := {})
        service.client.patch("/models/cards/policy", json=PRICING).raise_for_status()
        (applicant,) = service.client.get("/models/cards/schema").json()["examples"]
        with names["client"] as client:
            answer = client.score("cards", applicant | {"amount": 5000, "term": 60}, curves=True)

    assert len(answer.default_curve) == 60
    assert answer.default_curve[11] == pytest.approx(answer.probability_of_default)
    assert 0 < answer.terms["loss"] < 5000 * 0.6 * answer.default_curve[-1]
