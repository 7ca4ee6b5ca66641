"""Proving a logged decision, by making it again."""

import json

import sqlalchemy as sa
from pydantic import BaseModel

from riskplane.app.decisions.answers import Answer
from riskplane.app.decisions.reading import find_entry
from riskplane.app.scoring.scorer_cache import ScorerCache
from riskplane.models.deciding.editions import EDITIONS
from riskplane.models.deciding.engine import Detail
from riskplane.models.deciding.reasons import AVERAGE_RISK, Reason

_FIRST_EDITION_WITH_KINDS = 3


class Replay(BaseModel):
    identical: bool
    differences: list[str]
    original: Answer
    replayed: Answer


def replay(
    connection: sa.Connection, scorers: ScorerCache, decision_id: str, caller: str | None = None
) -> Replay:
    """Score the logged applicant again, with the version, policy and rules of that day."""
    row = find_entry(connection, decision_id, caller)
    original = json.loads(row.answer)
    scorer = scorers.exact(row.model, row.version, row.policy_version).under_edition(
        EDITIONS[row.reasons_edition]
    )
    accepted = scorer.accept(
        scorer.contract.own_fields(json.loads(row.applicant)),
        row.reference,
        original.get("exposure"),
        original.get("loss_given_default"),
    )
    detail = Detail.CONTRIBUTIONS if "contributions" in original else Detail.REASONS
    [replayed] = scorer.trial([accepted], detail, row.created_at)
    replayed["decision_id"] = decision_id
    if (
        row.reasons_edition == 1
        and replayed["reasons"] == [AVERAGE_RISK]
        and not original["reasons"]
    ):
        replayed["reasons"] = []  # older logs gave such an applicant no reason
    if row.reasons_edition < _FIRST_EDITION_WITH_KINDS:
        replayed["reasons"] = list(map(_without_kind, replayed["reasons"]))
    differences = [name for name, value in original.items() if replayed.get(name) != value]
    return Replay(
        identical=not differences, differences=differences, original=original, replayed=replayed
    )


def _without_kind(reason: Reason) -> Reason:
    return Reason(
        code=reason["code"], field=reason["field"], text=reason["text"], points=reason["points"]
    )
