"""Weights, and the population's default rate, count wherever a version meets a table."""

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from riskplane.app.db.tables import now
from riskplane.models.errors import InputError
from tests.dashboard.pages import send, view
from tests.support.api import open_api, refusal
from tests.support.jobs import run_job, stored_dataset, train_once
from tests.training.test_oversampled_tables import REAL, noise
from tests.workbench.test_workbench import leaves, pds, recalibrated

LABELS = {"target": "bad", "bad_label": 1}
VERSION = "/models/loans/versions/{}"
KEPT = 0.2  # of the good loans
RATE = 0.055


def natural(rows, seed, harder=0.0, riskier=0.0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({name: random.normal(size=rows).round(3) for name in ("usage", "debt")})
    frame["usage"] += riskier
    risk = -3.5 + frame["usage"] + 0.8 * frame["debt"] + harder
    sex = np.where(frame["debt"] + random.normal(size=rows) > 0, "F", "M")
    return frame.assign(sex=sex, bad=(random.random(rows) < expit(risk)).astype(int))


def oversampled(rows, seed):
    frame = natural(rows, seed)
    kept = frame[(frame["bad"] == 1) | (np.random.default_rng(seed + 99).random(rows) < KEPT)]
    return kept.assign(weight=np.where(kept["bad"] == 1, 1, 1 / KEPT)).reset_index(drop=True)


OLDER, NEWER = oversampled(11_000, 1), oversampled(10_000, 2)
WAYS = {
    "by a column": ({"weight_column": "weight"}, []),
    "by a rate": ({"population_default_rate": RATE}, ["weight"]),
}


class Desk:
    def __init__(self, api, engine):
        self.api, self.engine = api, engine

    def stored(self, frame):
        return stored_dataset(self.engine, frame.to_csv(index=False).encode())

    def train(self, frame, algorithm="logistic", **options):
        job = LABELS | {"algorithms": [algorithm], "promote": True} | options
        train_once(self.engine, self.api, content=frame.to_csv(index=False).encode(), **job)

    def import_card(self, card, **params):
        response = self.api.post("/models/loans/import", params=params, content=card)
        assert response.status_code == 202, response.text
        return run_job(self.api, self.engine, response.json()["id"])

    def post(self, address, frame, **body):
        response = self.api.post(address, json={"dataset_id": self.stored(frame)} | body)
        assert response.status_code == 200, response.text
        return response.json()

    def validate(self, frame, version=1, **body):
        return self.post(VERSION.format(version) + "/validate", frame, **body)

    def simulate(self, frame, **body):
        rule = {"code": "DEBT", "when": "debt > 0.5", "decision": "decline", "text": "Debt"}
        policy = {"decline_above_pd": 0.05, "rules": [rule]}
        return self.post("/models/loans/policy/simulate", frame, policy=policy, **body)

    def answers(self, frame, version=1, log="false"):
        rows = frame[["usage", "debt"]].to_dict("records")
        return pds(self.api, version, rows, log)

    def pds(self, frame, version=1):
        return self.answers(frame, version)[0]


@pytest.fixture
def desk(sqlite):
    with open_api(sqlite) as api:
        yield Desk(api, sqlite)


@pytest.mark.parametrize(("options", "dropped"), WAYS.values(), ids=WAYS)
def test_a_sound_model_raises_no_alert_and_a_worse_book_does(desk, options, dropped):
    older, newer = OLDER.drop(columns=dropped), NEWER.drop(columns=dropped)
    desk.train(older, refit=False, **options)

    stated = {"population_default_rate": RATE}
    for frame, body in ((older, {}), (NEWER, {"weight_column": "weight"}), (newer, stated)):
        found = desk.validate(frame, **body)
        assert found["alerts"] == [] and found["rows"] == len(frame)
        assert found["default_rate"] == pytest.approx(RATE, abs=0.007)
    fresh = natural(3_000, 3)
    found = desk.validate(fresh)
    assert (found["alerts"], found["warnings"], found["weighting"]) == ([], [], None)
    assert found["default_rate"] == pytest.approx(fresh["bad"].mean())
    # The last of these defaults as often as the oversampled table did.
    for harder in (0.9, 1.95):
        worse = natural(3_000, 4, harder)
        found = desk.validate(worse)
        assert found["default_rate"] == pytest.approx(worse["bad"].mean())
        assert found["performance"]["underestimated"]
    assert found["default_rate"] == pytest.approx(OLDER["bad"].mean(), abs=0.015)
    assert desk.validate(newer, natural_sample=True)["default_rate"] == newer["bad"].mean()


@pytest.mark.parametrize(("options", "dropped"), WAYS.values(), ids=WAYS)
def test_a_worse_book_of_riskier_applicants_is_never_taken_as_oversampled(desk, options, dropped):
    desk.train(OLDER.drop(columns=dropped), **options)
    worse = natural(3_000, 4, harder=1.3, riskier=0.65)
    asked, address = {"dataset_id": desk.stored(worse)}, VERSION.format(1)

    for route, body in (
        (address + "/validate", asked),
        ("/models/loans/policy/simulate", asked | {"policy": {"decline_above_pd": 0.05}}),
    ):
        cause = refusal(desk.api.post(route, json=body), 422)
        assert "`population_default_rate`" in cause and "`natural_sample`" in cause
    with pytest.raises(InputError, match="natural_sample"):
        recalibrated(desk.api, desk.engine, 1, **asked)

    assert desk.validate(worse, natural_sample=True)["performance"]["underestimated"]
    new = recalibrated(desk.api, desk.engine, 1, natural_sample=True, **asked)
    found = desk.validate(worse, new)
    assert found["mean_pd"] == pytest.approx(worse["bad"].mean(), rel=1e-3)


@pytest.mark.parametrize(("options", "dropped"), WAYS.values(), ids=WAYS)
def test_recalibrating_on_an_oversampled_table_keeps_the_populations_level(desk, options, dropped):
    older = OLDER.drop(columns=dropped)
    desk.train(older, **options)

    new = recalibrated(desk.api, desk.engine, 1, dataset_id=desk.stored(older))

    fresh = natural(3_000, 3)
    assert desk.pds(fresh, new).mean() == pytest.approx(RATE, abs=0.007)
    assert desk.validate(fresh, new)["alerts"] == []


def test_weighted_figures_are_those_of_the_repeated_rows_but_no_surer_than_the_real_ones(desk):
    desk.train(OLDER, weight_column="weight")
    repeated = NEWER.loc[NEWER.index.repeat(NEWER["weight"])].drop(columns="weight")

    weighted, plain = desk.validate(NEWER), desk.validate(repeated)
    counted = desk.validate(NEWER, weights_are="counts")
    larger = desk.validate(NEWER.assign(weight=NEWER["weight"] * 1_000.5))

    truth = roc_auc_score(NEWER["bad"], desk.pds(NEWER), sample_weight=NEWER["weight"])
    assert weighted["auc"] == pytest.approx(truth)
    for figure in ("auc", "mean_pd", "default_rate"):
        assert weighted[figure] == pytest.approx(plain[figure])
    assert weighted["score"]["psi"] == pytest.approx(plain["score"]["psi"])
    assert counted["performance"] == plain["performance"]
    for part in ("performance", "score", "fields"):
        assert leaves(larger[part]) == pytest.approx(leaves(weighted[part]))
    tested, rate, weight = weighted["performance"], weighted["default_rate"], NEWER["weight"]
    assert (tested["outcomes"], tested["defaults"]) == (len(NEWER), NEWER["bad"].sum())
    error = np.sqrt(rate * (1 - rate) * (weight**2).sum()) / weight.sum()
    width = tested["default_rate_high"] - tested["default_rate_low"]
    assert width == pytest.approx(2 * 1.96 * error, rel=0.02)

    weighted, plain = desk.simulate(NEWER), desk.simulate(repeated)
    for part in ("rows", "current", "proposed", "moves", "books", "rule_details"):
        assert leaves(weighted[part]) == pytest.approx(leaves(plain[part]))
    ours, theirs = (one["adverse_impact"][0]["groups"][0] for one in (weighted, plain))
    assert ours["proposed_approval_rate"] == pytest.approx(theirs["proposed_approval_rate"])
    assert ours["proposed_impact"]["low"] < theirs["proposed_impact"]["low"] - 0.01


def test_a_stated_rate_weighs_a_simulation_of_a_data_set_or_of_the_log(desk):
    desk.train(OLDER.drop(columns="weight"), population_default_rate=RATE)
    frame = NEWER.drop(columns="weight")[:600]
    predicted, answers = desk.answers(frame, log="true")
    outcomes = [
        {"decision_id": answer["decision_id"], "defaulted": bool(bad)}
        for answer, bad in zip(answers, frame["bad"], strict=True)
    ]
    assert desk.api.post("/outcomes", json={"outcomes": outcomes}).status_code == 200
    own, today = frame["bad"].mean(), {"since": str(now().date()), "population_default_rate": 0.1}
    weight = np.where(frame["bad"], 0.1 / own, 0.9 / (1 - own))
    approved = (predicted <= 0.05) & (frame["debt"] <= 0.5)

    for source in ({"population_default_rate": 0.1}, today | {"dataset_id": None}):
        found = desk.simulate(frame, **source)
        assert found["proposed"].pop("totals") == {}
        assert found["rows"] == sum(found["proposed"].values()) == 600
        assert found["proposed"]["approve"] == pytest.approx(weight[approved].sum(), abs=2)
        assert found["books"]["proposed"]["bad_rate"] == pytest.approx(
            np.average(frame["bad"][approved], weights=weight[approved])
        )
    new = recalibrated(desk.api, desk.engine, 1, **today)
    assert np.average(desk.pds(frame, new), weights=weight) == pytest.approx(0.1, rel=1e-3)


@pytest.mark.parametrize(("options", "dropped"), WAYS.values(), ids=WAYS)
def test_an_import_is_measured_on_the_population(desk, options, dropped):
    card = (
        b"variable,bin,points\nbasepoints,,0\n"
        b'usage,"[-inf,0)",312\nusage,"[0,1)",280\nusage,"[1,inf)",250\n'
        b'debt,"[-inf,0)",305\ndebt,"[0,inf)",270\n'
    )
    scale = {"base_score": 600, "base_odds": 50, "points_to_double_odds": 20}
    frame = OLDER.drop(columns=dropped)
    asked = {"format": "scorecard", "dataset_id": desk.stored(frame), **LABELS, **scale}

    job = desk.import_card(card, **asked, **options)
    respelled = {"dataset_id": desk.stored(frame.rename(columns={"weight": "WEIGHT"}))}
    again = desk.import_card(card, **asked | respelled)

    metrics = job["versions"][0]["metrics"]
    assert metrics["default_rate"] == pytest.approx(RATE, abs=0.007)
    assert not any("mean PD" in warning for warning in job["warnings"])
    assert again["versions"][0]["metrics"] == metrics
    everyone = desk.api.get("/models/loans/cutoffs", params={"version": 1}).json()["cutoffs"][-1]
    assert everyone["bad_rate"] == pytest.approx(metrics["default_rate"])
    assert desk.validate(frame)["default_rate"] == pytest.approx(metrics["default_rate"])
    assert desk.validate(frame)["score"]["psi"] < 1e-9
    assert desk.validate(natural(3_000, 3))["score"]["psi"] < 0.01


def test_bins_show_the_populations_default_rate(desk):
    frame = OLDER.drop(columns="weight")
    desk.train(frame, "scorecard", population_default_rate=RATE)
    bins = desk.api.get(VERSION.format(1)).json()["scorecard"]["fields"]["usage"]
    asked = LABELS | {"population_default_rate": RATE}

    analysis = desk.api.get(f"/datasets/{desk.stored(frame)}/analysis", params=asked).json()

    defaults = sum(one["rows"] * (one["default_rate"] or 0) for one in bins)
    assert defaults / len(frame) == pytest.approx(RATE)
    assert f"{bins[-2]['default_rate']:.1%}" in view(desk.api, f"/ui{VERSION.format(1)}/bins").text
    assert analysis["default_rate"] == pytest.approx(RATE)
    for column in analysis["columns"]:
        assert sum(one["defaults"] for one in column["bins"]) / len(frame) == pytest.approx(RATE)


def test_bins_leave_out_the_rows_that_smote_made_up(desk):
    cells, is_bad = noise()
    cells.loc[is_bad, "x0"] += 1
    cells, is_bad = SMOTE(random_state=0).fit_resample(cells, is_bad)
    desk.train(cells.assign(bad=is_bad * 1), "scorecard")
    bins = desk.api.get(VERSION.format(1)).json()["scorecard"]["fields"]["x0"]

    assert sum(one["rows"] for one in bins) < REAL * 1.01
    assert f"{bins[-2]['default_rate']:.1%}" in view(desk.api, f"/ui{VERSION.format(1)}/bins").text


def test_other_weights_can_be_named_and_bad_ones_are_refused_or_counted(desk):
    desk.train(natural(3_000, 5))
    frame = NEWER.rename(columns={"weight": "Factor"})
    address = VERSION.format(1) + "/validate"
    gaps = frame.assign(Factor=[None, 0, *frame["Factor"][2:]])

    found = desk.validate(gaps, weight_column="Factor")

    assert found["rows"] == len(frame) - 2 and found["default_rate"] < 0.07
    assert "1 row was left out for a zero weight." in found["warnings"]
    for table, body, cause in (
        (frame, {"weight_column": "absent"}, "no column 'absent'"),
        (frame, {"weight_column": "sex"}, "must hold numbers"),
        (frame, {"weight_column": "debt"}, "is negative"),
        (frame.assign(Factor=0), {"weight_column": "Factor"}, "No row has a weight"),
        (frame, {"weight_column": "Factor", "natural_sample": True}, "cannot go with"),
        (frame.drop(columns="bad"), {"population_default_rate": 0.1}, "needs both defaults"),
    ):
        response = desk.api.post(address, json={"dataset_id": desk.stored(table)} | body)
        assert cause in refusal(response, 422)
    page = send(desk.api, "/ui" + address, dataset_id=desk.stored(frame), weight_column="Factor")
    assert "weighted by 'Factor'" in page.text and "No alerts" in page.text
    page = send(
        desk.api, "/ui" + address, dataset_id=desk.stored(frame), population_default_rate=RATE
    )
    assert "level of the PDs is untested" in page.text and "No alerts" not in page.text


def test_rows_that_a_version_was_fitted_to_are_no_test_of_it(desk):
    older, newer, fresh = (natural(1_500, seed, harder=1) for seed in (6, 7, 8))
    desk.train(older)
    new = recalibrated(desk.api, desk.engine, 1, dataset_id=desk.stored(newer))

    def page(frame, version):
        address = f"/ui{VERSION.format(version)}/validate"
        return send(desk.api, address, dataset_id=desk.stored(frame)).text

    for frame, version, warning in (
        (newer, new, "Version 2 was recalibrated on these rows"),
        (newer[::-2].assign(note="x"), new, "Version 2 was recalibrated on 750 of these 750 rows"),
        (older, new, "Version 1 learned from these rows"),
        (pd.concat([fresh, older[:500]]), 1, "Version 1 learned from 500 of these 2,000 rows"),
    ):
        text = page(frame, version)
        assert warning in text and "No alerts" not in text
    assert "No alerts" in page(fresh, new) and "flatter" not in page(newer, 1)


def test_days_of_the_log_that_a_version_was_recalibrated_on_are_no_test_of_it(desk):
    desk.train(natural(1_500, 6, harder=1))
    frame, today = natural(500, 7, harder=1), {"since": str(now().date())}
    outcomes = [
        {"decision_id": answer["decision_id"], "defaulted": bool(bad)}
        for answer, bad in zip(desk.answers(frame, log="true")[1], frame["bad"], strict=True)
    ]
    desk.api.post("/outcomes", json={"outcomes": outcomes})
    new = recalibrated(desk.api, desk.engine, 1, **today)

    parent, child = (desk.validate(frame, n, dataset_id=None, **today) for n in (1, new))

    assert parent["warnings"] == [] and "was recalibrated on" in child["warnings"][0]


def test_a_recalibration_inherits_no_warning_of_the_pds_that_it_replaced(desk):
    card = (
        b"variable,bin,points\nbasepoints,,0\n"
        b'usage,"[-inf,0)",800\nusage,"[0,1)",770\nusage,"[1,inf)",740\n'
    )
    dataset = desk.stored(natural(3_000, 9).assign(usage=lambda f: f["usage"].mask(f.index < 9)))
    job = desk.import_card(card, format="scorecard", dataset_id=dataset, **LABELS)
    new = recalibrated(desk.api, desk.engine, 1, dataset_id=dataset)

    before, after = (desk.api.get(VERSION.format(n) + "/report").text for n in (1, new))

    assert any("Its mean PD is" in warning for warning in job["warnings"])
    for stale in ("Its mean PD is", "every PD is wrong", "imported PDs are wrong"):
        assert stale in before and stale not in after
    assert "that the model does not know" in after
    promoted = desk.api.post(VERSION.format(new) + "/promote", json={})
    assert promoted.status_code == 200 and "did not fit" not in promoted.text
