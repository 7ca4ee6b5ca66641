"""The manual's way from an incumbent to a promoted challenger, run as it is written."""

import lightgbm
import pandas as pd
import pytest

from tests.support.loans import loan_rows
from tests.support.manual import blocks_of
from tests.support.processes import Service

FIELDS = ["income", "arrears", "years", "product"]


@pytest.mark.slow("process")
def test_the_page_runs(tmp_path, monkeypatch, capsys):
    loans, new = (pd.DataFrame(loan_rows(n, n)).drop(columns="band") for n in (600, 100))
    known = loans[FIELDS].astype({"product": "category"})
    incumbent = lightgbm.LGBMClassifier(n_estimators=10, n_jobs=1, verbose=-1)
    incumbent.fit(known, loans["outcome"] == "bad").booster_.save_model(tmp_path / "incumbent.txt")
    monkeypatch.chdir(tmp_path)
    loans.assign(incumbent_pd=incumbent.predict_proba(known)[:, 1]).to_csv("loans.csv", index=False)
    new.drop(columns="outcome").to_csv("applications.csv", index=False)
    outcomes = {"reference": new["loan_id"], "defaulted": new["outcome"] == "bad"}
    pd.DataFrame(outcomes).to_csv("outcomes.csv", index=False)

    with Service(f"sqlite:///{tmp_path / 'riskplane.db'}") as service:
        monkeypatch.setenv("RISKPLANE_URL", service.url)
        exec("\n".join(blocks_of("guides/moving-models.md")), names := {})
        model = service.client.get("/models/cards").json()
        monitored = service.client.get("/models/cards/monitoring?version=1").json()

    theirs = incumbent.predict_proba(new[FIELDS].astype({"product": "category"}))[:, 1]
    assert [one.probability_of_default for one in names["decisions"]] == pytest.approx(theirs)
    assert model["live_version"] == names["challenger"] > 1
    assert monitored["performance"]["outcomes"] == 100
    assert "100%" in capsys.readouterr().out and b"<PMML" in (tmp_path / "cards.pmml").read_bytes()
