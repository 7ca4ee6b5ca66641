"""Recording what became of the loans, and telling the lender what came of it."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from operator import not_
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel, Field

from riskplane.app import audit
from riskplane.app.common.errors import DATABASE_DOWN, Invalid, Unavailable
from riskplane.app.db.locks import Writes, give_way
from riskplane.app.decisions.changes import LOG_LOCK
from riskplane.app.ingest.notices import names_listed
from riskplane.app.loans.book import recount
from riskplane.app.loans.matching import Match, Unmatched, match_outcomes
from riskplane.app.loans.outcomes import Outcome
from riskplane.app.loans.storing import ROWS_A_TRANSACTION, Matches, plan_reports
from riskplane.app.registry.policies import performance_window

_SECONDS_TO_RECOUNT = 10  # the worker does the rest

# Each is followed by the loans that it is about.
_WARNINGS = {
    "kept": "Defaults that stay, although these outcomes show none (to clear one, use `correct` "
    "with an outcome that is undated or no older than the default)",
    "overruled": "Outcomes that an earlier correction overrules (to insist, use `correct`)",
    "restored": "Loans that had been corrected to good, and are in default again",
    "other_dates": "Loans that keep other dates or another status (to replace them, use `correct`)",
    "default_undated": "Loans that are in no vintage until their default has a `defaulted_on`",
    "declined": "Outcomes that were recorded for applicants who were declined",
}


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
        description="Older than another report of the same loan. Absent if none.",
        exclude_if=not_,
    )
    kept: int = Field(
        default=0,
        description="Defaults that stay, although the outcome shows none. Absent if none.",
        exclude_if=not_,
    )
    cleared: int = Field(
        default=0, description="Defaults that `correct` cleared. Absent if none.", exclude_if=not_
    )
    warnings: list[str] = Field(
        default=[],
        description="How a file was read, and which loans need a look. Absent if none.",
        exclude_if=not_,
    )


class OutcomesRefused(Invalid):
    def __init__(self, unmatched: Unmatched) -> None:
        causes = [f"outcome {one.outcome}: {one.cause}" for one in unmatched.listed]
        if more := unmatched.count - len(causes):
            causes.append(f"and {more:,} more")
        super().__init__(
            f"Nothing was recorded. Outcomes that cannot be matched or cannot be true: "
            f"{unmatched.count:,}. Set `unmatched` to skip to record the rest, or to list to get "
            f"these as a CSV file. They are {'; '.join(causes)}.",
            code="unmatched_outcomes",
            field="unmatched",
        )
        self.unmatched = unmatched


def record_outcomes(
    engine: sa.Engine,
    outcomes: Sequence[Outcome],
    actor: str,
    model: str | None = None,
    *,
    confined_to: str | None = None,
    skip_unmatched: bool = False,
    correct: bool = False,
) -> OutcomesRecorded:
    """Add outcomes to their loans' histories. It is safe to send the same ones again.

    `model` is for those that name none. With `confined_to`, only that caller's decisions match.
    """
    matching = match_outcomes(engine, outcomes, model, confined_to)
    skipped, warnings = matching.unmatched(), []
    if skipped.count and not skip_unmatched:
        if not matching.may_be_erased:
            raise OutcomesRefused(skipped)
        warnings.append(
            "Outcomes that match no decision, and were skipped because their loans may have been "
            f"erased: {skipped.count:,}. Check that they were, since no record of which is kept."
        )
    by_model: dict[str, dict[int, Match]] = defaultdict(dict)
    for seq, match in matching.matches.items():
        by_model[match.model][seq] = match
    uploads = [_Upload(name, by_model[name], actor, skipped.count) for name in sorted(by_model)]
    try:
        for upload in uploads:
            upload.store(engine, correct)
    except DATABASE_DOWN as error:
        stored = sum(upload.committed for upload in uploads)
        raise Unavailable(
            f"The database stopped taking outcomes after {stored:,} of {len(matching.matches):,}. "
            "Send them all again: none is counted twice."
        ) from error
    versions = [
        VersionOutcomes(model=upload.model, version=version, outcomes=count)
        for upload in uploads
        for version, count in sorted(upload.by_version.items())
    ]
    findings = sum((upload.findings for upload in uploads), Counter[str]())
    return OutcomesRecorded(
        recorded=sum(version.outcomes for version in versions),
        versions=versions,
        skipped=skipped,
        outdated=findings["outdated"],
        kept=findings["kept"],
        cleared=findings["cleared"],
        warnings=warnings + [warning for upload in uploads for warning in upload.warnings()],
    )


class _Upload:
    """One model's outcomes, stored in short transactions that leave room for scoring.

    Each brings the audit entry up to date, so that it is true wherever the upload is cut short.
    """

    def __init__(self, model: str, matches: Matches, actor: str, skipped: int) -> None:
        self.model = model
        self.committed = 0
        self.by_version: Counter[int] = Counter()
        self.findings: Counter[str] = Counter()
        self._named: defaultdict[str, list[str]] = defaultdict(list)
        self._matches, self._actor, self._skipped = matches, actor, skipped
        self._lacks_window = False
        self._entry: int | None = None

    def store(self, engine: sa.Engine, correct: bool) -> None:
        seqs, done, size = sorted(self._matches), 0, ROWS_A_TRANSACTION

        def plan(connection: sa.Connection, writes: Writes) -> int:
            wanted = seqs[done : done + size]
            taken, findings = plan_reports(connection, writes, self._matches, wanted, correct)
            writes.call(partial(self._audit, findings))
            return taken

        while done < len(seqs):
            started = time.monotonic()
            taken = LOG_LOCK.run(engine, plan)
            self.committed = self.by_version.total()
            done, size = done + taken, min(2 * taken, ROWS_A_TRANSACTION)
            if done < len(seqs):
                give_way(started)
        recount(engine, _SECONDS_TO_RECOUNT, self.model)
        if any(report.booked_on for match in self._matches.values() for report in match.reports):
            with engine.connect() as connection:
                self._lacks_window = performance_window(connection, self.model) is None

    def warnings(self) -> Iterator[str]:
        if self._lacks_window:
            yield (
                f"No dated loan of {self.model!r} is in a back-test until its policy has "
                "`performance_window_months`. Set it to the horizon of the model's PD, such as 12."
            )
        for finding, lead in _WARNINGS.items():
            if names := self._named[finding]:
                yield f"{lead}: {names_listed(names)}."

    def _audit(self, new: Sequence[tuple[str, Match]], connection: sa.Connection) -> None:
        """Count a transaction's findings as it is written, since a plan may be made twice."""
        by_version, findings = self.by_version, self.findings
        for finding, match in new:
            findings[finding] += 1
            if finding == "recorded":
                by_version[match.version] += 1
            elif finding in _WARNINGS:
                self._named[finding].append(match.name)
        details: dict[str, Any] = {
            "outcomes": by_version.total(),
            "matched": len(self._matches),
            "defaults": findings["defaults"],
            "corrected": findings["corrected"],
            "skipped": self._skipped,
            "versions": sorted(by_version),
            **{name: findings[name] for name in ("outdated", "kept", "cleared") if findings[name]},
        }
        if self._entry is None:
            self._entry = audit.record(
                connection, self._actor, "record_outcomes", model=self.model, **details
            )
        else:
            audit.amend(connection, self._entry, **details)
