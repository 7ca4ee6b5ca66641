"""The log's applicants, each decided again as of the day of their decision."""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl
import sqlalchemy as sa

from riskplane.app.common.errors import Invalid
from riskplane.app.db.paging import first_rows
from riskplane.app.db.tables import Row, decisions
from riskplane.app.decisions.applicants import APPLICANT_COLUMNS, ApplicantReader
from riskplane.app.decisions.channels import REAL_TRAFFIC
from riskplane.app.decisions.offers import REQUEST_DEFAULTED, TOOK_COUNTEROFFER
from riskplane.app.decisions.reading import DecisionFilter
from riskplane.app.ingest.categories import WordColumn
from riskplane.app.registry.versions import Version
from riskplane.app.scoring.scorer import Accepted, Scorer
from riskplane.app.simulation.past import Batch, Past
from riskplane.app.simulation.schemas import SimulationOptions, WhichRows
from riskplane.models.errors import InputError
from riskplane.models.evaluation.groups import Groups, groups_of
from riskplane.models.fields.contract import brief, read_cell
from riskplane.models.fields.declared import declared
from riskplane.models.parsing.spelling import Spelling
from riskplane.models.sampling.group_probabilities import GroupProbabilities
from riskplane.models.sampling.weights import population_factors, population_sentence
from riskplane.models.wording import listed

_ROWS_A_BATCH = 2_000
_AMOUNT = declared("number").field("exposure")
_AMBIGUOUS = re.compile(r"(?<![\d.,])[1-9]\d{0,2}[.,]\d{3}(?![\d.,])")


def in_the_log(name: str, options: WhichRows) -> list[sa.ColumnElement[bool]]:
    days = DecisionFilter(model=name, since=options.since, until=options.until)
    return [*days.conditions(), REAL_TRAFFIC]


class PastLog(Past):
    def __init__(
        self,
        engine: sa.Engine,
        options: SimulationOptions,
        sides: Sequence[Scorer],
        version: Version,
    ) -> None:
        super().__init__(options, sides, version)
        self._engine, self._wanted = engine, in_the_log(version.model, options)
        ends = ("from", options.since), ("to", options.until)
        self.source = "the decision log" + "".join(f" {word} {day}" for word, day in ends if day)
        observed_rate = sa.func.avg(sa.cast(REQUEST_DEFAULTED, sa.Integer))
        of_offers = sa.func.count(decisions.c.defaulted).filter(TOOK_COUNTEROFFER)
        extent = sa.select(sa.func.count(), sa.func.max(decisions.c.seq), of_offers)
        self.population_default_rate = rate = options.population_default_rate
        self.weighting, self._factors = None, [1.0, 1.0]
        with engine.connect() as connection:
            self.total, self._last, unused = connection.execute(extent.where(*self._wanted)).one()
            if unused:
                self.warnings.append(
                    "The outcome of a loan on a counter-offer says nothing of the request, so "
                    f"these figures take it as unknown: {unused:,} of {self.total:,} rows."
                )
            if rate is not None:
                observed = connection.scalar(sa.select(observed_rate).where(*self._wanted)) or 0
                if not 0 < observed < 1:
                    raise Invalid(
                        "`population_default_rate` needs both defaults and good loans.",
                        field="population_default_rate",
                    )
                self.weighting = population_sentence(rate)
                self._factors = list(population_factors(float(observed), rate))
        kinds = {one.name: one.kind for side in sides for one in side.engine.inputs}
        kinds |= {one.name: one.kind for side in sides for one in side.contract.schema.fields}
        self._numbers = {name for name, kind in kinds.items() if kind == "number"}
        self._numbers |= {options.exposure_column} if options.exposure_column else set()
        self._sent: set[str] = set()
        self._labels: dict[str, list[str | None]] = {name: [] for name in self._protected}
        self._stated: dict[str, list[object]] = {name: [] for name in self._probability_columns}

    def _read(self) -> Iterator[Batch]:
        columns = *decisions.c["seq", "created_at", "answer", "channel"], REQUEST_DEFAULTED
        query = (
            sa.select(*columns, *APPLICANT_COLUMNS).where(*self._wanted).order_by(decisions.c.seq)
        )
        after, more = 0, bool(self.total)
        while more:
            with self._engine.connect() as connection:
                rest = query.where(decisions.c.seq.between(after + 1, self._last))
                rows, more = first_rows(connection, rest, _ROWS_A_BATCH)
                applicants = list(map(ApplicantReader(connection, rows).read, rows))
            if rows:
                after = rows[-1].seq
                yield self._batch(rows, applicants)
        lack, options = "No applicant of those days was logged with", self._options
        self._require_borrowed_fields(self._sent.__contains__, lack)
        asked = {*filter(None, [options.exposure_column]), *(options.protected or ())}
        if absent := sorted(asked - self._sent):
            raise Invalid(f"No applicant of those days was sent with {listed(absent)}.")

    def groups(self) -> dict[str, Groups]:
        sent = {name: _commonest_spellings(own) for name, own in self._labels.items()}
        return {n: groups_of(_typed(words).alias(n)) for n, words in sent.items() if words.count()}

    def probabilities(self) -> dict[str, GroupProbabilities]:
        return {
            name: GroupProbabilities.of_sent(own, [self._stated[one] for one in own.values()])
            for name, own in self._probable.items()
            if self._sent & {*own.values()}
        }

    def _batch(self, rows: Sequence[Row], applicants: Sequence[dict[str, Any]]) -> Batch:
        kept, stakes, causes = [], [], []
        accepted: list[list[Accepted]] = []
        for row, applicant in zip(rows, applicants, strict=True):
            sent = self._sides[-1].contract.flat(applicant)
            self._sent.update(sent)
            try:
                if row.channel == "file":
                    self._refuse_ambiguous(sent)
                own = [s.accept(s.contract.own_fields(sent), most_faults=3) for s in self._sides]
            except InputError as cause:
                causes.append(str(cause))
                continue
            kept.append(row)
            accepted.append(own)
            stakes.append(self._loss_at_default(sent, row))
            for name, values in self._labels.items():
                values.append(None if sent.get(name) is None else str(sent[name]))
            for name, stated in self._stated.items():
                stated.append(sent.get(name))
        moments = [row.created_at for row in kept]
        defaulted = np.array([row.defaulted for row in kept], dtype=np.float64)
        return Batch(
            [
                s.dated(s.gather([own[at] for own in accepted]), moments)
                for at, s in enumerate(self._sides)
            ],
            defaulted,
            np.array(stakes),
            failed=len(causes),
            causes=causes,
            weight=np.select([defaulted == 0, defaulted == 1], self._factors, 1.0),
        )

    def _refuse_ambiguous(self, sent: Mapping[str, Any]) -> None:
        """Refuse a number that was logged as a file's text, if its decimal mark is ambiguous."""
        for name in self._numbers:
            if isinstance(text := sent.get(name), str) and _AMBIGUOUS.search(text):
                raise InputError(
                    f"{name!r} was logged as a file's text, in which {brief(text)} could have "
                    "either decimal mark. Upload that file, and use it as a data set."
                )

    def _loss_at_default(self, sent: Mapping[str, Any], row: Row) -> float:
        name, share = self._options.exposure_column, self._options.loss_given_default
        if name is None or share is None:
            answer = json.loads(row.answer)
            return answer.get("exposure", math.nan) * answer.get("loss_given_default", math.nan)
        with suppress(ValueError):
            if (exposure := read_cell(_AMOUNT, sent.get(name))) >= 0:
                return exposure * share
        return math.nan


def _commonest_spellings(labels: Sequence[str | None]) -> pl.Series:
    """Give each group one spelling, as an upload does, since callers spell them differently."""
    merged, _ = WordColumn.read(pl.Series(labels, dtype=pl.String), Spelling()).merged()
    return merged.values


def _typed(words: pl.Series) -> pl.Series:
    """Read the labels as numbers or dates if they all are, so that ages are banded."""
    numbers, dates = words.cast(pl.Float64, strict=False), words.str.to_date("%F", strict=False)
    return next((typed for typed in (numbers, dates) if typed.count() == words.count()), words)
