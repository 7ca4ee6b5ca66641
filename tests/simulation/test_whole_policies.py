"""Under borrowed models, counter-offers and experiments, figures are held to real answers."""

from dataclasses import replace
from statistics import mean

import numpy as np
import pytest
from scipy.special import expit, logit

from riskplane.app.db.tables import now
from riskplane.models import training
from riskplane.models.fields.contract import Contract
from riskplane.models.specification import TrainingSpec
from tests.dashboard.pages import send, view
from tests.simulation.test_simulation import SIMULATE, counts, really, simulate
from tests.support.api import refusal
from tests.support.jobs import stored_dataset
from tests.support.loans import LABELS, SAFE, as_csv, store_version, table_of
from tests.support.offers import OFFERS, applicants, store_fraud_model
from tests.support.strategies import change, rule

ROWS = [{n: row[n] for n in row if n != "is_fraud"} for row in applicants(500)]
SENT = [{name: row[name] for name in (*SAFE, "velocity", "device", "rent")} for row in ROWS]
LOOSER = {"approve_max_pd": 0.25, "decline_above_pd": 0.3}
EXPERIMENT = {"name": "looser", "share": 0.1, "policy": LOOSER}
CUTOFFS = "/models/loans/cutoffs"


@pytest.fixture
def api(quick_api, sqlite):
    store_fraud_model(sqlite)
    return quick_api


def offer_rate(answers, sex=None):
    own = [a for a, row in zip(answers, ROWS, strict=True) if sex in (None, row["sex"])]
    return mean(answer["counteroffer"] is not None for answer in own)


def assert_is_side(found, side, answers):
    offered = [a["counteroffer"]["probability_of_default"] for a in answers if a["counteroffer"]]
    assert counts(answers).items() <= found[side].items()
    assert found["books"][side]["rows"] == counts(answers)["approve"]
    assert found["counteroffers"][side] == {
        "rows": len(offered),
        "mean_pd": pytest.approx(mean(offered)),
    }


def test_a_simulation_follows_models_offers_and_arms(api, sqlite):
    dataset = {"dataset_id": stored_dataset(sqlite, as_csv(ROWS)), "protected": ["sex"]}
    change(api, **OFFERS | LOOSER)
    test = really(api, SENT)
    change(api, **OFFERS)
    control = really(api, SENT, log="true")

    for source in (dataset, {"since": str(now().date())}):
        found = simulate(api, policy={"experiment": EXPERIMENT}, **source)
        assert (found["current_arm"], found["proposed_arm"]) == (None, "test")
        assert_is_side(found, "current", control)
        assert_is_side(found, "proposed", test)

    assert "has no experiment" in refusal(api.post(SIMULATE, json=dataset | {"arm": "test"}), 422)
    change(api, experiment=EXPERIMENT)
    assert_is_side(found := simulate(api, **dataset), "proposed", control)
    assert (found["current_arm"], found["proposed_arm"]) == ("control", "control")
    assert_is_side(found := simulate(api, **dataset, arm="test"), "proposed", test)
    for group in found["adverse_impact"][0]["groups"]:
        rates = [group[f"{side}_counteroffer_rate"] for side in ("current", "proposed")]
        assert rates == pytest.approx(
            [offer_rate(one, sex=group["label"]) for one in (control, test)]
        )


def test_a_source_that_lacks_a_borrowed_field_is_refused(api, sqlite):
    own = [{name: row[name] for name in SAFE} for row in ROWS[:20]]
    really(api, own, log="true")
    for source in (
        {"dataset_id": stored_dataset(sqlite, as_csv(own))},
        {"since": str(now().date())},
    ):
        cause = refusal(api.post(SIMULATE, json={"policy": OFFERS, **source}), 422)
        assert "'velocity', 'device', which the borrowed model 'fraud' needs" in cause


def promote_on(sqlite, rows, offset=0.0):
    """Store a version whose held-out log-odds are its own plus `offset`, so `/score` can check."""
    unscored = [name for name in ("band", "velocity", "device", "rent") if name in rows[0]]
    options = LABELS | {"exclude": unscored, "protected": ["sex"], "algorithms": ["logistic"]}
    fitted = training.fit(table_of(as_csv(rows)), TrainingSpec(**options), "logistic")
    held_out, model = fitted.validation_set, fitted.model
    contract = Contract(model.schema)
    matrix = np.array([contract.read({n: rows[at][n] for n in SAFE}) for at in held_out.positions])
    held_out = replace(held_out, log_odds=model.log_odds(matrix) + offset, refitted_log_odds=None)
    dataset = stored_dataset(sqlite, as_csv(rows))
    fitted = replace(fitted, validation_set=held_out)
    assert len(held_out.positions) == len(rows)
    return store_version(sqlite, "loans", fitted, promote=True, dataset_id=dataset)


def test_the_cutoff_table_and_the_audit_follow_them(api, sqlite):
    version = promote_on(sqlite, ROWS)
    segments = [{"name": "new", "when": "device = 'new' and usage > 50", "decline_above_pd": 0.1}]
    change(api, **OFFERS, segments=segments, experiment=EXPERIMENT)
    fairness = f"/models/loans/versions/{version}/fairness"
    table, of_test = api.get(CUTOFFS).json(), api.get(CUTOFFS, params={"arm": "test"}).json()
    audit = api.get(fairness, params={"arm": "test"}).json()
    assert (table["arm"], of_test["arm"], table["warnings"]) == ("control", "test", [])
    for page in ("/ui/models/loans/policy?arm=test", f"/models/loans/versions/{version}/report"):
        assert "Counter-offered" in api.get(page).text

    change(api, experiment=None, **LOOSER)
    answers = really(api, SENT)
    [marked] = (row for row in of_test["cutoffs"] if "approve" in row["marks"])
    assert marked["counteroffer_rate"] == pytest.approx(offer_rate(answers)) != 0
    for group in audit["columns"][0]["groups"]:
        assert group["counteroffer_rate"] == pytest.approx(offer_rate(answers, sex=group["label"]))
    for row in table["cutoffs"][2::4]:
        limit = row["max_pd"] + 1e-12
        change(api, approve_max_pd=min(limit, 1), decline_above_pd=min(max(limit, 0.2), 1))
        answers = really(api, SENT)
        assert row["approval_rate"] == pytest.approx(counts(answers)["approve"] / len(ROWS))
        assert row["counteroffer_rate"] == pytest.approx(offer_rate(answers))


def test_a_candidate_starts_from_the_held_out_pd(api, sqlite):
    promote_on(sqlite, ROWS, offset=0.7)
    change(api, decline_above_pd=0.3, counteroffers=OFFERS["counteroffers"][:1])
    [marked] = (row for row in api.get(CUTOFFS).json()["cutoffs"] if "approve" in row["marks"])

    change(api, decline_above_pd=expit(logit(0.3) - 0.7))
    assert marked["counteroffer_rate"] == pytest.approx(offer_rate(really(api, SENT))) != 0


def test_what_the_data_set_cannot_support_is_left_out(api, sqlite):
    promote_on(sqlite, [{n: row[n] for n in row if n != "device"} for row in ROWS])
    values = [{"name": "risky", "expression": "FRAUD.score < 500"}]
    rules = [*OFFERS["rules"], rule("F2", "risky"), rule("F3", "velocity > 5")]
    change(api, **OFFERS | {"values": values, "rules": rules})
    table = api.get(CUTOFFS).json()

    assert table["warnings"] == [
        "These figures leave out the borrowed model 'fraud', the rules 'F1', 'F2', 'F3', "
        "counter-offer 3, the terms, since the data set has no column 'device'."
    ]
    rest = {"rules": OFFERS["rules"][1:], "counteroffers": OFFERS["counteroffers"][:2]}
    change(api, models={}, values=[], terms=[], **rest)
    assert api.get(CUTOFFS).json()["cutoffs"] == table["cutoffs"]


def test_choosing_an_arm_to_simulate_does_not_change_which_is_edited(api, sqlite):
    change(api, experiment=EXPERIMENT)
    dataset, page = stored_dataset(sqlite, as_csv(ROWS)), "/ui/models/loans/strategy"
    controls = view(api, page).controls() | {"dataset_id": dataset, "simulated_arm": "test"}

    assert "arm" not in controls
    assert "with everyone in the test arm" in send(api, page + "/simulate", **controls).text
