"""Recording what became of the loans."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import BaseModel, Field

from riskplane.app import audit, monitoring
from riskplane.app.common.errors import DATABASE_DOWN, Invalid, Unavailable
from riskplane.app.db.tables import decisions
from riskplane.app.decisions.outcome_matching import Outcome, Unmatched, match_outcomes

__all__ = ["Outcome", "OutcomesRecorded", "OutcomesRefused", "WhenUnmatched", "record_outcomes"]

WhenUnmatched = Literal["refuse", "skip", "list"]


class VersionOutcomes(BaseModel):
    model: str
    version: int
    outcomes: int


class OutcomesRecorded(BaseModel):
    recorded: int
    versions: list[VersionOutcomes] = Field(default=[], description="Whose decisions got them.")
    skipped: Unmatched = Unmatched()


class OutcomesRefused(Invalid):
    def __init__(self, unmatched: Unmatched) -> None:
        causes = [f"outcome {one.outcome}: {one.cause}" for one in unmatched.listed]
        if more := unmatched.count - len(causes):
            causes.append(f"and {more:,} more")
        super().__init__(
            f"Nothing was recorded. Outcomes that cannot be matched: {unmatched.count:,}. Set "
            "`unmatched` to skip to record the rest, or to list to get these as a CSV file. "
            f"They are {'; '.join(causes)}."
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
    by_model: dict[str, dict[int, bool]] = defaultdict(dict)
    for seq, match in matching.matches.items():
        by_model[match.model][seq] = match.defaulted
    uploads = [_Upload(name, by_model[name], actor, unmatched.count) for name in sorted(by_model)]
    try:
        for upload in uploads:
            upload.store(engine)
    except DATABASE_DOWN as error:
        stored = sum(upload.by_version.total() for upload in uploads)
        raise Unavailable(
            f"The database stopped taking outcomes after {stored:,} of {len(matching.matches):,}. "
            "Send them all again: none is counted twice."
        ) from error
    versions = [
        VersionOutcomes(model=upload.model, version=version, outcomes=count)
        for upload in uploads
        for version, count in sorted(upload.by_version.items())
    ]
    recorded = sum(version.outcomes for version in versions)
    return OutcomesRecorded(recorded=recorded, versions=versions, skipped=unmatched)


class _Upload:
    """One model's outcomes, stored in short transactions that leave room for scoring.

    Each brings the audit entry up to date, so that it is true wherever the upload is cut short.
    """

    def __init__(self, model: str, defaulted: Mapping[int, bool], actor: str, skipped: int) -> None:
        self.model = model
        self.by_version = Counter[int]()
        self._defaulted = defaulted
        self._actor = actor
        self._skipped = skipped
        self._defaults = self._corrected = 0
        self._entry: int | None = None

    def store(self, engine: sa.Engine) -> None:
        for batch in monitoring.paced_batches(engine, list(self._defaulted)):
            with engine.begin() as connection:
                by_version = self.by_version + self._update(connection, batch)
                self._audit(connection, by_version)
            self.by_version = by_version

    def _update(self, connection: sa.Connection, batch: Sequence[int]) -> Counter[int]:
        theirs, bad = decisions.c.seq.in_(batch), [seq for seq in batch if self._defaulted[seq]]
        monitoring.withdraw(connection, theirs)
        query = sa.select(*decisions.c["seq", "version", "defaulted"]).where(theirs)
        rows = connection.execute(query).all()
        connection.execute(
            decisions.update().where(theirs).values(defaulted=decisions.c.seq.in_(bad))
        )
        self._defaults += sum(self._defaulted[row.seq] for row in rows)
        self._corrected += sum(r.defaulted not in (None, self._defaulted[r.seq]) for r in rows)
        return Counter(row.version for row in rows)

    def _audit(self, connection: sa.Connection, by_version: Counter[int]) -> None:
        details: dict[str, Any] = {
            "outcomes": by_version.total(),
            "matched": len(self._defaulted),
            "defaults": self._defaults,
            "corrected": self._corrected,
            "skipped": self._skipped,
            "versions": sorted(by_version),
        }
        if self._entry is None:
            self._entry = audit.record(
                connection, self._actor, "record_outcomes", model=self.model, **details
            )
        else:
            audit.amend(connection, self._entry, **details)
