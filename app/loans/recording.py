"""Recording what became of the loans, and telling the lender what came of it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from operator import not_
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel, Field

from riskplane.app import audit
from riskplane.app.common.errors import DATABASE_DOWN, Invalid, Unavailable
from riskplane.app.db.locks import Writes
from riskplane.app.ingest.notices import names_listed
from riskplane.app.loans.book import recount
from riskplane.app.loans.history import UNDATED
from riskplane.app.loans.matching import Match, Unmatched, match_outcomes
from riskplane.app.loans.outcomes import Outcome
from riskplane.app.loans.storing import StoredLoan, store_reports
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
        stored = sum(upload.tally.by_version.total() for upload in uploads)
        raise Unavailable(
            f"The database stopped taking outcomes after {stored:,} of {len(matching.matches):,}. "
            "Send them all again: none is counted twice."
        ) from error
    versions = [
        VersionOutcomes(model=upload.model, version=version, outcomes=count)
        for upload in uploads
        for version, count in sorted(upload.tally.by_version.items())
    ]
    findings = sum((upload.tally.findings for upload in uploads), Counter[str]())
    return OutcomesRecorded(
        recorded=sum(version.outcomes for version in versions),
        versions=versions,
        skipped=skipped,
        outdated=findings["outdated"],
        kept=findings["kept"],
        cleared=findings["cleared"],
        warnings=warnings + [warning for upload in uploads for warning in upload.warnings()],
    )


def _findings(loan: StoredLoan, match: Match) -> Iterator[str]:
    """Name each count of the answer and of the audit entry that the loan belongs in."""
    report, before, after = loan.report, loan.before, loan.after
    is_older = before == after and UNDATED < report.observed_on < (after.observed_on or UNDATED)
    yield "outdated" if is_older else "recorded"
    yield from ["outdated"] * (len(match.reports) - 1)
    if match.is_declined:
        yield "declined"
    if after.has_defaulted and not is_older:
        yield "defaults"
    if after.has_defaulted and after.booked_on and not after.defaulted_on:
        yield "default_undated"

    if after.has_defaulted and not report.has_defaulted:
        yield "kept"
    elif after.corrected_to(report) != after and (loan.is_overruled or not is_older):
        yield "overruled" if loan.is_overruled else "other_dates"

    if before and before.has_defaulted != after.has_defaulted:
        # A default since the last observation is news, and reverses nothing.
        if (after.defaulted_on or date.min) <= (before.observed_on or date.max):
            yield "corrected"
        if before.has_defaulted:
            yield "cleared"
        elif loan.was_corrected:
            yield "restored"


@dataclass
class _Tally:
    """What came of some loans' outcomes."""

    by_version: Counter[int] = field(default_factory=Counter)
    findings: Counter[str] = field(default_factory=Counter)
    named: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def count(self, loan: StoredLoan, match: Match) -> None:
        for finding in _findings(loan, match):
            self.findings[finding] += 1
            if finding == "recorded":
                self.by_version[loan.version] += 1
            elif finding in _WARNINGS:
                self.named[finding].append(match.name)

    def add(self, other: "_Tally") -> None:
        self.by_version += other.by_version
        self.findings += other.findings
        for finding, names in other.named.items():
            self.named[finding] += names


class _Upload:
    """One model's outcomes, stored in short transactions that leave room for scoring.

    Each brings the audit entry up to date, so that it is true wherever the upload is cut short.
    """

    def __init__(self, model: str, matches: Mapping[int, Match], actor: str, skipped: int) -> None:
        self.model = model
        self.tally = _Tally()
        self._matches, self._actor, self._skipped = matches, actor, skipped
        self._lacks_window = False
        self._entry: int | None = None

    def store(self, engine: sa.Engine, correct: bool) -> None:
        reports = {seq: match.reports for seq, match in self._matches.items()}
        for tally in store_reports(engine, reports, self._plan_audit, correct=correct):
            self.tally.add(tally)
        recount(engine, _SECONDS_TO_RECOUNT, self.model)
        if any(report.booked_on for own in reports.values() for report in own):
            with engine.connect() as connection:
                self._lacks_window = performance_window(connection, self.model) is None

    def warnings(self) -> Iterator[str]:
        if self._lacks_window:
            yield (
                f"No dated loan of {self.model!r} is in a back-test until its policy has "
                "`performance_window_months`. Set it to the horizon of the model's PD, such as 12."
            )
        for finding, lead in _WARNINGS.items():
            if names := self.tally.named[finding]:
                yield f"{lead}: {names_listed(names)}."

    def _plan_audit(self, writes: Writes, stored: Sequence[StoredLoan]) -> _Tally:
        tally = _Tally()
        for loan in stored:
            tally.count(loan, self._matches[loan.decision_seq])
        by_version = self.tally.by_version + tally.by_version
        findings = self.tally.findings + tally.findings
        details = {
            "outcomes": by_version.total(),
            "matched": len(self._matches),
            "defaults": findings["defaults"],
            "corrected": findings["corrected"],
            "skipped": self._skipped,
            "versions": sorted(by_version),
            **{name: findings[name] for name in ("outdated", "kept", "cleared") if findings[name]},
        }
        writes.call(partial(self._audit, details=details))
        return tally

    def _audit(self, connection: sa.Connection, details: dict[str, Any]) -> None:
        if self._entry is None:
            self._entry = audit.record(
                connection, self._actor, "record_outcomes", model=self.model, **details
            )
        else:
            audit.amend(connection, self._entry, **details)
