"""Recording what became of the loans, and telling the lender what came of it."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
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
from riskplane.app.loans.outcomes import Outcome, Sent
from riskplane.app.loans.storing import ROWS_A_TRANSACTION, Finding, plan_reports
from riskplane.app.registry.policies import definition_in_force

_SECONDS_TO_RECOUNT = 10  # the worker does the rest

# Each is followed by the loans that it is about.
_WARNINGS = {
    "kept": "Defaults that stay, although these outcomes show none (to clear one, use `correct` "
    "with an outcome that is undated or no older than the default)",
    "overruled": "Outcomes that an earlier correction overrules (to insist, use `correct`)",
    "restored": "Loans that had been corrected to good, and are in default again",
    "other_dates": "Loans that keep other dates or another status (to replace them, use `correct`)",
    "other_figures": "Loans that keep the higher days past due or balance that was reported for "
    "the same day (to replace it, use `correct`)",
    "bad_by_definition": "Loans that stay in default by their days past due or their write-off (to "
    "clear one, `correct` the months that show it)",
    "no_booking": "Loans with no `booked_on`, which are taken as booked in the month of their "
    "first report until one gives it",
    "default_undated": "Loans that are in no vintage until their default has a `defaulted_on`",
    "declined": "Outcomes that were recorded for applicants who were declined",
    "counteroffer": "Loans that are taken as made on their counter-offer, since the request was "
    "declined (if one was not, `correct` its `offer` to request)",
    "other_offer": "Loans that keep another `offer` (to replace it, use `correct`)",
    "booked_offer": "Loans that keep the `offer` of their booking (to replace it, correct the "
    "booking)",
}


class VersionOutcomes(BaseModel):
    model: str
    version: int
    outcomes: int


class OutcomesRecorded(BaseModel):
    recorded: int
    versions: list[VersionOutcomes] = Field(default=[], description="Whose decisions got them.")
    skipped: Unmatched = Unmatched()
    not_scored: int = Field(
        default=0,
        description="Those of `recorded` that are for loans of the back book. Absent if none.",
        exclude_if=not_,
    )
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
            f"these as a CSV file. Loans that were never scored need `back_book`. "
            f"They are {'; '.join(causes)}.",
            code="unmatched_outcomes",
            field="unmatched",
        )
        self.unmatched = unmatched


def record_outcomes(
    engine: sa.Engine,
    outcomes: Sequence[Outcome] | Sequence[Sent],
    actor: str,
    model: str | None = None,
    *,
    confined_to: str | None = None,
    skip_unmatched: bool = False,
    correct: bool = False,
    back_book: bool = False,
) -> OutcomesRecorded:
    """Add outcomes to their loans' histories. It is safe to send the same ones again.

    `model` is for those that name none. With `confined_to`, only that caller's decisions match.
    """
    sent = [one if isinstance(one, Sent) else one.as_sent() for one in outcomes]
    matching = match_outcomes(engine, sent, model, confined_to, back_book)
    skipped, warnings = matching.unmatched(), []
    if skipped.count and not skip_unmatched:
        if not matching.may_be_erased:
            raise OutcomesRefused(skipped)
        warnings.append(
            "Outcomes that match no decision, and were skipped because their loans may have been "
            f"erased: {skipped.count:,}. Check that they were, since no record of which is kept."
        )
    by_model: dict[str, list[Match]] = defaultdict(list)
    for match in matching.matches:
        by_model[match.model].append(match)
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
        if version
    ]
    findings = sum((upload.findings for upload in uploads), Counter[str]())
    return OutcomesRecorded(
        recorded=findings["recorded"],
        not_scored=sum(upload.by_version[0] for upload in uploads),
        versions=versions,
        skipped=skipped,
        outdated=findings["outdated"],
        kept=findings["kept"],
        cleared=findings["cleared"],
        warnings=warnings + [warning for upload in uploads for warning in upload.warnings()],
    )


def _place(match: Match) -> tuple[date, int | str]:
    return (date.min, match.key) if match.version else (match.reports[0].booked_on or date.max, 0)


class _Upload:
    """One model's outcomes, stored in short transactions that leave room for scoring.

    Each brings the audit entry up to date, so that it is true wherever the upload is cut short.
    """

    def __init__(self, model: str, matches: list[Match], actor: str, skipped: int) -> None:
        self.model = model
        self.committed = 0
        self.by_version: Counter[int] = Counter()
        self.findings: Counter[str] = Counter()
        self._named: defaultdict[str, list[str]] = defaultdict(list)
        self._matches, self._actor, self._skipped = matches, actor, skipped
        self._lacks_window = self._lacks_days = False
        self._entry: int | None = None

    def store(self, engine: sa.Engine, correct: bool) -> None:
        # In the order of their decisions or bookings, a transaction's loans are of few cohorts.
        matches = sorted(self._matches, key=_place)
        done, size = 0, ROWS_A_TRANSACTION

        def plan(connection: sa.Connection, writes: Writes) -> int:
            taken, findings = plan_reports(connection, writes, matches[done : done + size], correct)
            writes.call(partial(self._audit, findings))
            return taken

        while done < len(matches):
            started = time.monotonic()
            taken = LOG_LOCK.run(engine, plan)
            self.committed = self.by_version.total()
            done, size = done + taken, min(taken + taken // 8 + 1, ROWS_A_TRANSACTION)
            if done < len(matches):
                give_way(started)
        recount(engine, _SECONDS_TO_RECOUNT, self.model)
        with engine.connect() as connection:
            window, bad_days = definition_in_force(connection, self.model)
        reports = [report for match in matches for report in match.reports]
        self._lacks_window = not window and any(report.known_until for report in reports)
        self._lacks_days = not bad_days and any(report.days_past_due for report in reports)

    def warnings(self) -> Iterator[str]:
        if self._lacks_window:
            yield (
                f"No dated loan of {self.model!r} is in a back-test until its policy has "
                "`performance_window_months`. Set it to the horizon of the model's PD, such as 12."
            )
        if self._lacks_days:
            yield (
                f"No days past due put a loan of {self.model!r} in default until its policy has "
                "`bad_days`. Set it to the days that the model's PD is of, such as 90."
            )
        for finding, lead in _WARNINGS.items():
            if names := self._named[finding]:
                yield f"{lead}: {names_listed(names)}."

    def _audit(self, new: Sequence[Finding], connection: sa.Connection) -> None:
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
            "versions": sorted(filter(None, by_version)),
            **({"not_scored": by_version[0]} if by_version[0] else {}),
            **{name: findings[name] for name in ("outdated", "kept", "cleared") if findings[name]},
        }
        if self._entry is None:
            self._entry = audit.record(
                connection, self._actor, "record_outcomes", model=self.model, **details
            )
        else:
            audit.amend(connection, self._entry, **details)
