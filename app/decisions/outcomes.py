"""Recording what became of the loans."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from operator import not_
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel, Field

from riskplane.app import audit, monitoring
from riskplane.app.common.errors import DATABASE_DOWN, Invalid, Unavailable
from riskplane.app.decisions.outcome import Outcome
from riskplane.app.decisions.outcome_matching import Unmatched, match_outcomes

__all__ = ["Outcome", "OutcomesRecorded", "OutcomesRefused", "record_outcomes"]

_SECONDS_TO_RECOUNT = 10  # the worker does the rest


class VersionOutcomes(BaseModel):
    model: str
    version: int
    outcomes: int


class OutcomesRecorded(BaseModel):
    recorded: int
    versions: list[VersionOutcomes] = Field(default=[], description="Whose decisions got them.")
    skipped: Unmatched = Unmatched()
    outdated: int = Field(
        default=0,
        description="Left out, since the loan has a later observation. Absent if none.",
        exclude_if=not_,
    )
    warnings: list[str] = Field(
        default=[], description="How a file was read. Absent if none.", exclude_if=not_
    )


class OutcomesRefused(Invalid):
    def __init__(self, unmatched: Unmatched) -> None:
        causes = [f"outcome {one.outcome}: {one.cause}" for one in unmatched.listed]
        if more := unmatched.count - len(causes):
            causes.append(f"and {more:,} more")
        super().__init__(
            f"Nothing was recorded. Outcomes that cannot be matched or cannot be true: "
            f"{unmatched.count:,}. Set `unmatched` to skip to record the rest, or to list to get "
            f"these as a CSV file. They are {'; '.join(causes)}."
        )
        self.unmatched = unmatched


def record_outcomes(
    engine: sa.Engine,
    outcomes: Sequence[Outcome],
    actor: str,
    model: str | None = None,
    *,
    skip_unmatched: bool = False,
) -> OutcomesRecorded:
    """A later outcome corrects an earlier one, so sending the same ones again is safe.

    `model` is for those that name none.
    """
    matching = match_outcomes(engine, outcomes, model)
    unmatched = matching.unmatched()
    if unmatched.count and not skip_unmatched:
        raise OutcomesRefused(unmatched)
    by_model: dict[str, dict[int, monitoring.Reported]] = defaultdict(dict)
    for seq, match in matching.matches.items():
        by_model[match.model][seq] = match.reported
    uploads = [_Upload(name, by_model[name], actor, unmatched.count) for name in sorted(by_model)]
    try:
        for upload in uploads:
            upload.store(engine)
    except DATABASE_DOWN as error:
        stored = sum(upload.stored.by_version.total() for upload in uploads)
        raise Unavailable(
            f"The database stopped taking outcomes after {stored:,} of {len(matching.matches):,}. "
            "Send them all again: none is counted twice."
        ) from error
    versions = [
        VersionOutcomes(model=upload.model, version=version, outcomes=count)
        for upload in uploads
        for version, count in sorted(upload.stored.by_version.items())
    ]
    recorded = sum(version.outcomes for version in versions)
    outdated = matching.outdated + sum(upload.stored.outdated for upload in uploads)
    return OutcomesRecorded(
        recorded=recorded, versions=versions, skipped=unmatched, outdated=outdated
    )


class _Upload:
    """One model's outcomes, stored in short transactions that leave room for scoring.

    Each brings the audit entry up to date, so that it is true wherever the upload is cut short.
    """

    def __init__(
        self, model: str, reported: Mapping[int, monitoring.Reported], actor: str, skipped: int
    ) -> None:
        self.model = model
        self.stored = monitoring.Stored()
        self._reported = reported
        self._actor = actor
        self._skipped = skipped
        self._entry: int | None = None

    def store(self, engine: sa.Engine) -> None:
        for stored in monitoring.store_outcomes(engine, self._reported, self._audit):
            self.stored = stored
        monitoring.recount(engine, _SECONDS_TO_RECOUNT, self.model)

    def _audit(self, connection: sa.Connection, stored: monitoring.Stored) -> None:
        details: dict[str, Any] = {
            "outcomes": stored.by_version.total(),
            "matched": len(self._reported),
            "defaults": stored.defaults,
            "corrected": stored.corrected,
            "skipped": self._skipped,
            "versions": sorted(stored.by_version),
        }
        if stored.outdated:
            details["outdated"] = stored.outdated
        if self._entry is None:
            self._entry = audit.record(
                connection, self._actor, "record_outcomes", model=self.model, **details
            )
        else:
            audit.amend(connection, self._entry, **details)
