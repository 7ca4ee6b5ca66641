"""A kind of output that has one log-odds, as a model of default does, is not taken for a PD."""

import numpy as np
import pytest

from riskplane.models.credit_model import CreditModel
from riskplane.models.deciding.engine import Applicants, DecisionEngine
from riskplane.models.deciding.strategy import BrokenStrategy
from riskplane.models.evaluation.cutoffs import cutoff_table
from riskplane.models.evaluation.validation_set import ValidationSet
from riskplane.models.exporting.sql import write_sql
from riskplane.models.fields.schema import Field, InputSchema
from riskplane.models.outputs import NoPD, Output
from riskplane.models.outputs.default import DefaultOutput
from riskplane.models.policy import Policy

# It borrows every formula that a kind must have, and keeps the base class's defaults.
_FORMULAS = {name: getattr(DefaultOutput, name) for name in Output.__abstractmethods__}
SHARE = type("Share", (Output,), _FORMULAS | {"description": "a model of a share"})()
FIELD = Field(name="x", kind="number", nullable=False, example=0.0)
MODEL = CreditModel(InputSchema(fields=[FIELD]), [], np.zeros(1), SHARE)
REFUSAL = "a model of a share, which gives no probability of default"


def test_it_is_scored_without_a_pd_or_a_decision():
    decided = DecisionEngine(MODEL, Policy()).decide(Applicants(np.zeros((2, 1))))
    assert decided.predicted.tolist() == [[0.5], [0.5]]
    assert (decided.probability_of_default, decided.decision_names()) == (None, [None, None])
    assert not any(decided.reasons.values())


def test_it_has_no_cutoffs():
    with pytest.raises(NoPD, match=REFUSAL):
        cutoff_table(ValidationSet(SHARE, np.zeros((2, 1)), np.arange(2)), Policy())


def test_it_takes_no_strategy():
    policy = Policy(rules=[{"code": "R", "when": "x > 1", "decision": "decline", "text": "High"}])
    with pytest.raises(BrokenStrategy, match=REFUSAL):
        DecisionEngine(MODEL, policy)


def test_it_is_not_exported_as_a_pd():
    with pytest.raises(NoPD, match=REFUSAL):
        write_sql(MODEL, Policy().scale, "sqlite", "")
