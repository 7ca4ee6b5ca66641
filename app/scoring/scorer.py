"""One version under one policy: the only code that turns applicants into answers."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from riskplane.models.arrays import Floats
from riskplane.models.credit_model import CreditModel
from riskplane.models.features.contract import Contract
from riskplane.models.policy import Policy
from riskplane.models.reasons import ReasonWriter

_SUREST_LOG_ODDS = 30  # keeps 0 < PD < 1 in floating point


@dataclass(slots=True)
class Application:
    """An applicant that the contract has accepted."""

    applicant: Mapping[str, Any]
    row: list[float]
    warnings: dict[int, str]
    reference: str | None
    exposure: float | None
    loss_given_default: float | None


@dataclass(slots=True)
class Assessment:
    application: Application
    answer: dict[str, Any]
    inputs: Floats
    log_odds: Floats


class Scorer:
    def __init__(
        self,
        name: str,
        version: int,
        model: CreditModel,
        policy_version: int,
        policy: Policy,
        challenger_version: int | None = None,
    ) -> None:
        self.name = name
        self.version = version
        self.model = model
        self.policy_version = policy_version
        self.policy = policy
        self.challenger_version = challenger_version
        self.contract = Contract(model.schema)
        self._reasons = ReasonWriter(model.schema, policy.reasons)
        self._risk_weights = _risk_weights(len(model.base))
        self._base_score = policy.scale.score(float(self._risk(model.base[None])[0]))

    def accept(
        self,
        applicant: Mapping[str, Any],
        reference: str | None = None,
        exposure: float | None = None,
        loss_given_default: float | None = None,
    ) -> Application:
        """Raises InputError if the applicant breaks the contract."""
        row, warnings = self.contract.read(applicant)
        return Application(applicant, row, warnings, reference, exposure, loss_given_default)

    def assess(self, applications: Sequence[Application], explain: bool) -> list[Assessment]:
        if not applications:
            return []
        matrix = np.array([application.row for application in applications], dtype=np.float64)
        log_odds = self.model.log_odds(matrix)
        risks = self._risk(log_odds).tolist()
        assessments = []
        # By position, since iterating over a small array costs more than scoring it.
        for row, application in enumerate(applications):
            answer = self._answer(application, risks[row], logits := log_odds[row])
            assessments.append(Assessment(application, answer, matrix[row], logits))
        # Contributions cost most of the time, and an approval needs none unless asked.
        owed = [
            index
            for index, assessment in enumerate(assessments)
            if explain or assessment.answer["decision"] != "approve"
        ]
        if owed:
            contributions = self.model.contributions(matrix.take(owed, axis=0))
            points = (self._risk(contributions) * -self.policy.scale.factor).tolist()
            for row, (index, earned) in enumerate(zip(owed, points, strict=True)):
                answer = assessments[index].answer
                if answer["decision"] != "approve":
                    answer["reasons"] = self._reasons_for(assessments[index], earned)
                if explain:
                    answer |= self._explanation(earned, contributions[row])
        return assessments

    def _risk(self, by_output: Floats) -> Floats:
        """Collapse axis 1, the outputs. No matrix product: its rounding depends on the batch."""
        if len(self._risk_weights) == 1:
            return by_output[:, 0]
        return np.sum(
            [weight * by_output[:, k] for k, weight in enumerate(self._risk_weights)], axis=0
        )

    def _answer(self, application: Application, risk: float, logits: Floats) -> dict[str, Any]:
        answer: dict[str, Any] = {
            "decision_id": None,  # given by the log
            "model": self.name,
            "version": self.version,
            "policy_version": self.policy_version,
            "reference": application.reference,
            "probability_of_default": None,
            "score": round(self.policy.scale.score(risk), 2),
            "grade": None,
            "decision": None,
            "reasons": [],
            "warnings": list(application.warnings.values()),
        }
        if self.model.grades:
            chances = dict(zip(self.model.grades, _softmax(logits.tolist()), strict=True))
            answer["grade"] = max(chances, key=chances.__getitem__)
            answer["grade_probabilities"] = chances
            return answer
        pd = 1 / (1 + math.exp(-min(max(risk, -_SUREST_LOG_ODDS), _SUREST_LOG_ODDS)))
        decision = self.policy.decide(pd)
        answer["probability_of_default"] = pd
        answer["grade"] = self.policy.grade(pd)
        answer["decision"] = "refer" if decision == "approve" and application.warnings else decision
        if application.exposure is not None and application.loss_given_default is not None:
            answer["exposure"] = application.exposure
            answer["loss_given_default"] = application.loss_given_default
            answer["expected_loss"] = pd * application.loss_given_default * application.exposure
        return answer

    def _reasons_for(self, assessment: Assessment, points: list[float]) -> list[dict[str, Any]]:
        application, pd = assessment.application, assessment.answer["probability_of_default"]
        held_back = pd is not None and self.policy.decide(pd) == "approve"
        doubts = application.warnings if held_back else ()
        return self._reasons.reasons(application.row, points, doubts)

    def _explanation(self, points: list[float], by_output: Floats) -> dict[str, Any]:
        names = self.model.schema.names
        explanation: dict[str, Any] = {
            "base_score": self._base_score,
            "contributions": dict(zip(names, points, strict=True)),
        }
        if self.model.grades:
            explanation["grade_logits"] = {
                grade: {"base": base, "contributions": dict(zip(names, shares, strict=True))}
                for grade, base, shares in zip(
                    self.model.grades, self.model.base.tolist(), by_output.tolist(), strict=True
                )
            }
        return explanation


def _risk_weights(outputs: int) -> list[float]:
    """What makes one risk figure, in log-odds, of a model's outputs.

    For a rating model it is the least-squares slope of the logits from the best grade to the
    worst: w_k = (k - mean k) / sum (k - mean k)^2. Being linear, it keeps contributions exact.
    """
    if outputs == 1:
        return [1.0]
    centred = np.arange(outputs) - (outputs - 1) / 2
    return (centred / np.sum(centred**2)).tolist()


def _softmax(logits: list[float]) -> list[float]:
    top = max(logits)
    odds = [math.exp(logit - top) for logit in logits]
    total = math.fsum(odds)
    return [share / total for share in odds]
