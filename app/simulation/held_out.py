"""A version's validation rows, put through the engine under a policy's strategy."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import polars as pl
import sqlalchemy as sa

from riskplane.app.common.errors import Conflict
from riskplane.app.datasets.store import find_dataset, load_table
from riskplane.app.db.tables import now
from riskplane.app.ingest.field_readers import as_read_by
from riskplane.app.registry.strategies import strategy_mismatch
from riskplane.app.registry.versions import Version, get_version, load_model, load_validation_set
from riskplane.app.scoring.scorer import day_of
from riskplane.app.simulation.past import UNDATED, application_days
from riskplane.models.arrays import Floats
from riskplane.models.deciding.engine import Applicants, DecisionEngine, Detail
from riskplane.models.deciding.inputs import FieldInput
from riskplane.models.deciding.strategy import MONEY, Strategy
from riskplane.models.deciding.typed_rows import read_rows
from riskplane.models.errors import InputError
from riskplane.models.evaluation.cutoffs import with_settings
from riskplane.models.evaluation.validation_set import (
    PassedCandidates,
    StrategyResults,
    ValidationSet,
)
from riskplane.models.expressions.steps import Value
from riskplane.models.fields.records import lists_in, read_typed
from riskplane.models.policy import APPROVE, Policy
from riskplane.models.wording import listed

_ROWS_AT_A_TIME = 20_000
_BEFORE_THE_REFIT = (
    "These figures use the predictions from before this version's refit, which may be far from "
    "its own. Simulate it, or train it again."
)


def under_strategy(
    connection: sa.Connection, name: str, number: int, policy: Policy, *, for_cutoffs: bool = False
) -> tuple[ValidationSet, list[str]]:
    """Return the validation set under one arm's strategy, and warnings about what is left out.

    A part of the strategy is left out if the data set lacks a column that it needs.

    An audit asks whom the stored model approves, so each row is decided on its own PD. A table of
    cut-offs also asks how many of them default, so it takes the rows `as_served`, with their money.
    """
    version = get_version(connection, name, number)
    stored, validation = load_validation_set(connection, name, number), version.report.validation
    rows = stored.as_served() if for_cutoffs else stored
    rows, notes = _decided(connection, version, rows, policy, with_money=for_cutoffs)
    has_moved = validation.method == "out_of_time" and validation.refitted
    if has_moved and stored.refitted_log_odds is None:
        notes.append(_BEFORE_THE_REFIT)
    return rows, notes


def _decided(
    connection: sa.Connection,
    version: Version,
    rows: ValidationSet,
    policy: Policy,
    with_money: bool,
) -> tuple[ValidationSet, list[str]]:
    # A null profit or loss refers, so the money bears on the decisions even if it is not summed.
    has_money = any(value.name in MONEY for value in policy.values)
    deciding = policy.models, policy.rules, policy.segments, policy.terms, policy.counteroffers
    if not (has_money or any(deciding)):
        return rows, []
    if cause := strategy_mismatch(connection, version, policy):
        return rows, [f"These figures leave out the strategy, since {cause}"]
    try:
        model = load_model(connection, version.model, version.version)
        borrowed = {one: load_model(connection, one.model, one.version) for one in policy.borrowed}
    except Conflict as damage:
        return rows, [f"These figures leave out the strategy. {damage}"]
    whole = DecisionEngine(model, policy, borrowed=borrowed)
    needs = _Needs(whole, with_money)
    frame, why = pl.DataFrame(), "the fields of this version's validation rows are not kept"
    kept, notes = rows.without_erased(), []
    days = None
    is_usable = kept.positions is not None and set(kept.outcome) == set(rows.outcome)
    if is_usable and (dataset := find_dataset(connection, version.dataset_id)):
        assert kept.positions is not None
        if erased := len(rows.outcome) - len(kept.outcome):
            notes.append(
                f"These figures leave out {erased:,} of the {len(rows.outcome):,} validation rows, "
                "since their applicants were erased."
            )
        rows = kept
        frame, why = _columns(connection, dataset.id, whole, needs.all)
        frame = frame[kept.positions] if frame.width else frame
        if (days := application_days(connection, dataset, version)) is not None:
            days = days[kept.positions]
    usable, summed, left_out = needs.met_by(frame.columns)
    engine = DecisionEngine(model, _without_cutoffs(usable), borrowed=borrowed)
    if engine.strategy:
        if days is None:
            days = np.full(len(rows.pd), day_of(now()))
            notes += [UNDATED] if engine.strategy.names.reads_today else []
        ruled = _decide(engine, rows.stored_log_odds, frame, days, summed)
        for figure, cells in ruled.money.items():
            if unknown := int((np.isnan(cells) & (ruled.by_rules == APPROVE)).sum()):
                notes.append(
                    f"{listed([figure])} is null for {unknown:,} rows, which add nothing to it."
                )
        rows = replace(rows, strategy_results=ruled)
    warning = f"These figures leave out {', '.join(left_out)}, since {why}."
    return rows, notes + [warning] * bool(left_out)


class _Needs:
    """The columns of a data set that each part of a strategy needs."""

    def __init__(self, engine: DecisionEngine, with_money: bool) -> None:
        assert engine.strategy is not None
        self._strategy: Strategy = (strategy := engine.strategy)
        self._sources = {one.name: one.reads for one in engine.model.schema.derived}
        self._own = {*engine.model.schema.known, *strategy.policy.inputs}
        self._models = {a: set(one.schema.asked.names) for a, one in strategy.borrowed.items()}
        self._money = strategy.money if with_money else strategy.loan_figures
        # A candidate is scored again, which takes all of the model's fields.
        self._offers = [
            self._of(offer.values()).union(offer, engine.model.schema.asked.names)
            for offer in strategy.offers
        ]
        values = [*(value for _, value in strategy.parts()), *self._money.values()]
        self.all = self._of(values).union(*self._models.values(), *self._offers)

    def met_by(self, columns: Iterable[str]) -> tuple[Policy, list[str], list[str]]:
        """Return the policy and the money that these columns support, and the rest in words."""
        strategy, policy, there = self._strategy, self._strategy.policy, set(columns)
        models = {
            alias: one for alias, one in policy.models.items() if self._models[alias] <= there
        }
        # A field that only a borrowed model brings has no name without that model.
        there &= self._own.union(*(self._models[alias] for alias in models))

        def are_met(values: Iterable[Value]) -> list[bool]:
            return [self._of([value]) <= there for value in values]

        rules = tuple(compress(policy.rules, are_met(strategy.rules)))
        has_offer = [needed <= there for needed in self._offers]
        usable: dict[str, Any] = {
            "models": models,
            "values": tuple(compress(policy.values, are_met(strategy.names.values.values()))),
            "rules": rules,
            "counteroffers": tuple(compress(policy.counteroffers, has_offer)),
        }
        lost = {
            "borrowed model": [alias for alias in policy.models if alias not in models],
            "rule": [rule.code for rule in policy.rules if rule not in rules],
        }
        left_out = [
            f"the {n}{'s' * (len(own) > 1)} {listed(own)}" for n, own in lost.items() if own
        ]
        left_out += [f"counter-offer {at}" for at, has in enumerate(has_offer, 1) if not has]
        for part, values in (("segments", strategy.segments), ("terms", strategy.terms.values())):
            if not all(are_met(values)):
                usable[part] = ()
                left_out.append(f"the {part}")
        summed = list(compress(self._money, are_met(self._money.values())))
        summed = [name for name in summed if "terms" not in usable or name not in strategy.terms]
        left_out += [listed([name]) for name in self._money if name not in summed]
        return with_settings(policy, **usable), summed, left_out

    def _of(self, values: Iterable[Value]) -> set[str]:
        needed: set[str] = set()
        for value in values:
            needed.update(*(self._sources.get(name, [name]) for name in value.reads))
            aliases = {output.partition(".")[0] for output in value.outputs if "." in output}
            needed.update(*(own for a, own in self._models.items() if a.lower() in aliases))
        return needed


def _columns(
    connection: sa.Connection, dataset_id: str, engine: DecisionEngine, wanted: set[str]
) -> tuple[pl.DataFrame, str]:
    """Return these columns of the data set as the engine reads them, and why any is not there."""
    table = load_table(connection, dataset_id, only=wanted)
    absent = sorted(wanted.difference(table.frame.columns))
    causes = [f"the data set has no column {listed(absent)}"] * bool(absent)
    readers = {one.name: one for one in (*map(FieldInput, engine.asked.fields), *engine.inputs)}
    only_borrowed = set(engine.asked.names).difference(engine.model.schema.known)
    columns = {}
    for name in sorted(wanted.intersection(table.frame.columns, readers)):
        one = readers[name]
        try:
            column = as_read_by(one.field, table, name)
        except InputError:
            causes.append(f"the data set has {listed([name])} in another unit than the input's")
            continue
        may_misfit = one.kind == "list" or name in only_borrowed
        if may_misfit and read_typed(one.field, column, one.read)[2]:
            what = "records" if one.kind == "list" else "values"
            causes.append(f"the data set's {what} of {listed([name])} do not fit the input")
        else:
            columns[name] = column
    return pl.DataFrame(columns), ", and ".join(causes)


def _without_cutoffs(policy: Policy) -> Policy:
    """Return a policy that stops nobody for their PD, so that any cut-off can be tried later."""
    unset = {"approve_max_pd": None, "decline_above_pd": None}
    segments = tuple(one.model_copy(update=unset) for one in policy.segments)
    return with_settings(policy, approve_max_pd=None, decline_above_pd=1, segments=segments)


def _decide(
    engine: DecisionEngine, log_odds: Floats, frame: pl.DataFrame, days: Floats, summed: list[str]
) -> StrategyResults:
    parts, passed = [], [PassedCandidates(np.empty(0, np.int64), np.empty(0), np.empty(0))]
    for start in range(0, len(days), _ROWS_AT_A_TIME):
        some = slice(start, start + _ROWS_AT_A_TIME)
        own = frame[some] if frame.width else pl.DataFrame(height=len(days[some]))
        read, everyone = read_rows(own, engine.asked.fields, engine.inputs), np.ones(len(own), bool)
        lists = lists_in(own, engine.lists, everyone)
        applicants = Applicants(read.matrix, inputs=read.inputs, today=days[some], lists=lists)
        decided = engine.decide_as_sent(applicants, Detail.OUTCOME, log_odds[some])
        results = decided.rule_results
        assert results is not None
        parts.append((results.by_rules, results.segment.copy(), *map(results.numbers, summed)))
        # Some cut-off declines every row, so each has its candidates tried.
        if tried := engine.try_counteroffers(applicants, decided, everyone, held_out=True):
            columns = (
                tried.candidates.rows + start,
                tried.probability_of_default,
                tried.rule_results.segment,
            )
            passed.append(PassedCandidates(*(one[tried.decision == APPROVE] for one in columns)))
    by_rules, segment, *sums = map(np.concatenate, zip(*parts, strict=True))
    candidates = PassedCandidates(*map(np.concatenate, zip(*passed, strict=True)))
    money = dict(zip(summed, sums, strict=True))
    return StrategyResults(
        by_rules, segment, money, candidates if engine.policy.counteroffers else None
    )
