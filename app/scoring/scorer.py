"""A version under a policy: it takes applicants as JSON, and gives answers and log entries."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from datetime import UTC, datetime
from itertools import chain, islice
from typing import Any

import numpy as np
import orjson

from riskplane.app.common.errors import Conflict
from riskplane.app.db import tables
from riskplane.app.decisions.answers import Answer
from riskplane.app.decisions.writing import Entries, Origin, new_ids
from riskplane.app.scoring.logged_applicants import LoggedColumns
from riskplane.models.arrays import Floats
from riskplane.models.credit_model import CreditModel
from riskplane.models.deciding.editions import LATEST_EDITION, Edition
from riskplane.models.deciding.engine import Applicants, DecisionEngine, Decisions, Detail
from riskplane.models.deciding.inputs import contract_under, read_inputs
from riskplane.models.deciding.strategy import BrokenStrategy
from riskplane.models.outputs.base import Columns
from riskplane.models.parsing.spelling import day_number
from riskplane.models.policy import Policy

When = datetime | Sequence[datetime]
"""The moment of the decisions, or of each."""

# A column of the log that is named after a field of the answer or of the origin is filled from it.
_ANSWER_COLUMNS = [name for name in Answer.__annotations__ if name in tables.decisions.c]
_ORIGIN_COLUMNS = [field.name for field in fields(Origin)]


@dataclass(slots=True)
class Accepted:
    """An applicant that the contract has accepted."""

    applicant: Mapping[str, Any]
    row: list[float]
    reference: str | None = None
    exposure: float | None = None
    loss_given_default: float | None = None
    inputs: Sequence[float] = ()
    """Its row of the input matrix."""


class Scorer:
    def __init__(
        self,
        name: str,
        version: int,
        model: CreditModel,
        policy_version: int,
        policy: Policy,
        challenger_version: int | None = None,
        edition: Edition = LATEST_EDITION,
        also_logged: Collection[str] = (),
    ) -> None:
        self.name = name
        self.version = version
        self.model = model
        self.policy_version = policy_version
        self.challenger_version = challenger_version
        try:
            self.engine = DecisionEngine(model, policy, edition)
        except BrokenStrategy as faults:
            misfit = f"Policy {policy_version} of {name!r} does not fit version {version}."
            raise Conflict(f"{misfit} {faults}") from None
        self.contract = contract_under(model.schema, policy, edition.strict_inputs)
        self.logged = LoggedColumns(self.contract, also_logged)

    def under_edition(self, edition: Edition) -> "Scorer":
        """Return the scorer that replays a decision which was logged under that edition."""
        if edition is self.engine.edition:
            return self
        policy = self.engine.policy
        return Scorer(
            self.name, self.version, self.model, self.policy_version, policy, None, edition
        )

    def accept(
        self,
        applicant: Mapping[str, Any],
        reference: str | None = None,
        exposure: float | None = None,
        loss_given_default: float | None = None,
        most_faults: int | None = None,
    ) -> Accepted:
        """Read an applicant, and raise InputError if it breaks the contract."""
        row = self.contract.read(applicant, most_faults)
        wanted = self.engine.inputs
        inputs = read_inputs(wanted, self.contract.flat(applicant)) if wanted else ()
        if self.engine.edition.strict_inputs:
            self.logged.check(applicant)
            reference = reference or self.logged.reference_in(applicant)
        return Accepted(applicant, row, reference, exposure, loss_given_default, inputs)

    def trial(
        self, accepted: Sequence[Accepted], detail: Detail = Detail.REASONS, at: When | None = None
    ) -> list[Answer]:
        """Return answers that are not for the log, and so have no id. `at` defaults to now."""
        decisions = self.decide(accepted, detail, at or tables.now())
        return self.answers(decisions, [one.reference for one in accepted])

    def entries(
        self,
        accepted: Sequence[Accepted],
        origins: Iterable[Origin],
        positions: Iterable[int],
        at: datetime,
        detail: Detail = Detail.REASONS,
    ) -> Entries:
        """Decide, and return the decisions ready to be logged."""
        decisions = self.decide(accepted, detail, at)
        answers = self.answers(decisions, [one.reference for one in accepted])
        as_sent = [self.logged.as_json(one.applicant) for one in accepted]
        return self.as_entries(decisions, answers, as_sent, origins, positions, at)

    def answers(self, decisions: Decisions, references: Iterable[str | None]) -> list[Answer]:
        reasons, warnings, grades = decisions.reasons, decisions.warnings, self.engine.grades
        scores, positions = decisions.score.tolist(), decisions.grade.tolist()
        columns = zip(references, scores, positions, decisions.decision_names(), strict=False)
        answers: list[Answer] = [
            {
                "decision_id": None,
                "model": self.name,
                "version": self.version,
                "policy_version": self.policy_version,
                "reference": reference,
                "probability_of_default": None,
                "score": score,
                "grade": grades[grade],
                "decision": outcome,
                "reasons": reasons.get(row, []),
                "warnings": warnings.get(row, []),
                "rules": [],
                "segment": None,
                "terms": {},
            }
            for row, (reference, score, grade, outcome) in enumerate(columns)
        ]
        _add_columns(answers, self.model.output.answer_fields(decisions.predicted))
        _add_rule_results(answers, decisions)
        _add_expected_losses(answers, decisions)
        if decisions.contributions is not None:
            self._add_contributions(answers, decisions.contributions)
        return answers

    def as_entries(
        self,
        decisions: Decisions,
        answers: Sequence[Answer],
        as_sent: list[str],
        origins: Iterable[Origin],
        positions: Iterable[int],
        at: datetime,
    ) -> Entries:
        """Give each answer its `decision_id`, and return the log's columns.

        `origins` and `positions` may repeat for ever.
        """
        count = len(answers)
        ids, senders = new_ids(count), list(islice(origins, count))
        for answer, decision_id in zip(answers, ids, strict=True):
            answer["decision_id"] = decision_id
        return {
            **{name: [answer.get(name) for answer in answers] for name in _ANSWER_COLUMNS},
            **{name: [getattr(origin, name) for origin in senders] for name in _ORIGIN_COLUMNS},
            "id": ids,
            "created_at": [at] * count,
            "position": list(islice(positions, count)),
            "log_odds": _bytes_by_row(decisions.log_odds),
            "inputs": _bytes_by_row(decisions.applicants.matrix),
            "applicant": as_sent,
            "answer": [orjson.dumps(answer).decode() for answer in answers],
            "challenger_version": [self.challenger_version] * count,
            "reasons_edition": [self.engine.edition.number] * count,
        }

    def decide(self, accepted: Sequence[Accepted], detail: Detail, at: When) -> Decisions:
        return self.engine.decide(self.applicants(accepted, at), detail)

    def applicants(self, accepted: Sequence[Accepted], at: When) -> Applicants:
        matrix = _stacked([one.row for one in accepted], len(self.contract.schema.fields))
        applicants = Applicants(matrix)
        if any(one.exposure is not None for one in accepted):
            losses = [(one.exposure, one.loss_given_default) for one in accepted]
            applicants = Applicants(matrix, *np.array(losses, np.float64).T)
        if self.engine.strategy:
            inputs = _stacked([one.inputs for one in accepted], len(self.engine.inputs))
            today = day_of(at) if isinstance(at, datetime) else np.array([*map(day_of, at)])
            applicants = replace(applicants, inputs=inputs, today=today)
        return applicants

    def derived_values(self, accepted: Accepted) -> dict[str, float | str | None]:
        """Return the derived fields that the version computes from this applicant's columns."""
        [row] = self.model.field_matrix(np.array([accepted.row])).tolist()
        return {
            field.name: field.value_of(cell)
            for field, cell in zip(self.model.schema.fields, row, strict=True)
            if field.expression
        }

    def _add_contributions(self, answers: Sequence[Answer], contributions: Floats) -> None:
        names = self.model.schema.names
        for answer, points in zip(answers, self.engine.points(contributions).tolist(), strict=True):
            answer["base_score"] = self.engine.base_score
            answer["contributions"] = dict(zip(names, points, strict=True))
        further = self.model.output.explanation_fields(self.model.base, contributions, names)
        _add_columns(answers, further)


def day_of(moment: datetime) -> float:
    """Return what an expression sees as `today`, which is the date in UTC."""
    return day_number(moment.astimezone(UTC).date())


def _stacked(rows: Sequence[Sequence[float]], width: int) -> Floats:
    return np.fromiter(chain.from_iterable(rows), np.float64).reshape(len(rows), width)


def _add_rule_results(answers: Sequence[Answer], decisions: Decisions) -> None:
    results, decision = decisions.rule_results, decisions.decision
    if results is not None and decision is not None:
        for row, codes in results.codes().items():
            answers[row]["rules"] = codes
        _add_columns(answers, {"segment": results.segments(), "terms": results.terms(decision)})


def _add_columns(answers: Sequence[Any], columns: Columns) -> None:
    for name, values in columns.items():
        for answer, value in zip(answers, values, strict=True):
            answer[name] = value


def _add_expected_losses(answers: Sequence[Answer], decisions: Decisions) -> None:
    if decisions.expected_loss is None:
        return
    applicants = decisions.applicants
    terms = np.array([applicants.exposure, applicants.loss_given_default, decisions.expected_loss])
    for answer, (exposure, share, loss) in zip(answers, terms.T.tolist(), strict=True):
        if not math.isnan(loss):
            answer["exposure"] = exposure
            answer["loss_given_default"] = share
            answer["expected_loss"] = loss


def _bytes_by_row(array: Floats) -> list[bytearray]:
    """The sqlite3 module binds a bytearray directly, but looks for an adapter for bytes."""
    content, size = bytearray(array.tobytes()), array.shape[1] * array.itemsize
    return [content[start : start + size] for start in range(0, len(content), size)]
