"""The engine against the rules of the manual, worked one applicant at a time."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from riskplane.models.credit_model import CreditModel
from riskplane.models.deciding.best_values import try_fields
from riskplane.models.deciding.engine import Applicants, DecisionEngine, Detail
from riskplane.models.expressions.decimals import rounded
from riskplane.models.fields.contract import Contract
from riskplane.models.outputs.rating import RatingOutput
from riskplane.models.policy import DECISIONS, Policy
from tests.support.loans import candidate, loan_rows

POLICY = Policy(approve_max_pd=0.1, decline_above_pd=0.3)


def matrix_of(model, count):
    """A fifth have a doubtful value, and some have two."""
    contract, rows = Contract(model.schema), loan_rows(count, seed=3)
    for row in rows[::5]:
        row["product"] = "new"
    for row in rows[::15]:
        row["income"] = None
    return np.array([contract.read(row) for row in rows], dtype=float), rows


def by_hand(model, matrix, row):
    pd = 1 / (1 + math.exp(-model.log_odds(matrix)[0, 0]))
    doubts = ["income"] * (row["income"] is None) + ["product"] * (row["product"] == "new")
    if pd <= 0.1 and not doubts:
        return pd, "approve", []
    harm = dict(zip(model.schema.names, model.contributions(matrix)[0, 0], strict=True))
    leading = doubts if pd <= 0.1 else []
    worst = sorted(harm, key=lambda name: -harm[name])
    costly = [name for name in worst if harm[name] > 0 and name not in leading]
    cells = dict(zip(model.schema.names, matrix[0], strict=True))
    trials = dict(zip(cells, try_fields(model), strict=True))
    at_best = [name for name, cell in cells.items() if is_safest(trials[name].best, cell)]

    def could_gain(name):
        tried = [list((cells | {name: value}).values()) for value in trials[name].values]
        return model.log_odds(matrix)[0, 0] - model.log_odds(np.array(tried)).min()

    half_a_point = 0.5 / POLICY.scale.factor
    excused = [name for name in at_best if harm[name] < half_a_point or could_gain(name) < 0.017]
    is_linear = [component.kind for component in model.components] == ["linear"]
    reasons = (leading + [name for name in costly if is_linear or name not in excused])[:4]

    def log_odds_at_best(name):
        best = cells | {name: trials[name].best.best}
        return model.log_odds(np.array([list(best.values())], dtype=float))[0, 0]

    as_it_is = model.log_odds(matrix)[0, 0]
    improvable = (n for n in cells if n not in at_best and log_odds_at_best(n) < as_it_is)
    decision = "decline" if pd > 0.3 else "refer"
    return pd, decision, reasons or [min(improvable, key=log_odds_at_best, default=None)]


def is_safest(safest, cell):
    if math.isnan(cell):
        return safest.null
    return cell in safest.values or any(
        (low is None or low <= cell) and (high is None or cell <= high)
        for low, high in safest.ranges
    )


@pytest.mark.parametrize("algorithm", ["logistic", "gbdt"])
def test_columns_of_decisions_are_those_of_each_applicant_alone(algorithm):
    model = candidate(algorithm).model
    matrix, rows = matrix_of(model, 700)  # enough to be shared among threads
    decided = DecisionEngine(model, POLICY).decide(Applicants(matrix))
    for at, row in enumerate(rows):
        pd, decision, reasons = by_hand(model, matrix[at : at + 1], row)
        assert decided.probability_of_default[at] == pd
        assert decided.score[at] == round(POLICY.scale.score(float(decided.log_odds[at, 0])), 2)
        assert DECISIONS[decided.decision[at]] == decision
        assert POLICY.grades[decided.grade[at]] == next(g for g in POLICY.grades if pd <= g.max_pd)
        assert [reason["field"] for reason in decided.reasons.get(at, [])] == reasons
    assert set(decided.decision) == {0, 1, 2}


def test_less_detail_changes_no_decision():
    model = candidate("gbdt").model
    applicants, engine = Applicants(matrix_of(model, 100)[0]), DecisionEngine(model, POLICY)
    counted, bare, usual, full = (engine.decide(applicants, detail) for detail in Detail)
    assert (bare.reasons, usual.reasons, usual.contributions) == ({}, full.reasons, None)
    assert bare.decision.tolist() == usual.decision.tolist() == full.decision.tolist()
    assert bare.warnings == full.warnings != {}
    assert (counted.decision.tolist(), counted.warnings) == (full.decision.tolist(), {})


def test_a_pd_on_a_cutoff_gets_the_better_outcome():
    model = candidate().model
    applicants = Applicants(matrix_of(model, 2)[0][1:])
    [pd] = DecisionEngine(model, POLICY).decide(applicants).probability_of_default
    below = math.nextafter(pd, 0)
    cutoffs = [(pd, pd), (below, pd), (below, below)]
    policies = [Policy(approve_max_pd=low, decline_above_pd=high) for low, high in cutoffs]
    decided = [DecisionEngine(model, policy).decide(applicants).decision[0] for policy in policies]
    assert [DECISIONS[decision] for decision in decided] == ["approve", "refer", "decline"]


@pytest.mark.parametrize("rating", [False, True])
def test_no_applicants_give_no_decisions(rating):
    model = candidate("logistic", rating).model
    nobody = Applicants(np.empty((0, len(model.schema.fields))))
    assert len(DecisionEngine(model, POLICY).decide(nobody, Detail.CONTRIBUTIONS).score) == 0


def test_a_model_that_tells_no_one_apart_still_gives_a_reason():
    trained = candidate().model
    flat = CreditModel(trained.schema, [], np.array([0.0]))
    decided = DecisionEngine(flat, POLICY).decide(Applicants(matrix_of(trained, 3)[0]))
    assert [[reason["field"] for reason in own] for own in decided.reasons.values()] == [[None]] * 3


@given(
    st.one_of(st.floats(-1e300, 1e300), st.integers(-(10**7), 10**7).map(lambda n: n / 1000)),
    st.sampled_from([2, 4]),
)
def test_rounding_is_pythons(value, decimals):
    values = np.array([value, 2.675, 1.005, 0.00005])
    assert rounded(values, decimals).tolist() == [round(v, decimals) for v in values.tolist()]


def test_a_rating_of_many_grades_has_the_same_bits_alone_and_in_a_batch():
    logits = np.random.default_rng(0).normal(size=(200, 21))
    risk_of = RatingOutput(tuple(map(str, range(logits.shape[1])))).risk
    assert [risk_of(row[None])[0] for row in logits] == risk_of(logits).tolist()
