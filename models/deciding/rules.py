"""Applying a strategy to the PDs. The worst outcome wins, and a null never approves."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from riskplane.models.arrays import Booleans, Floats, Integers
from riskplane.models.deciding.borrowed_models import BorrowedScores
from riskplane.models.deciding.loan_term import unseen_term_warning
from riskplane.models.deciding.names import BUILT_IN
from riskplane.models.deciding.reasons import Reason, ReasonKind
from riskplane.models.deciding.strategy import NO_MATCH, Outputs, Shown, Strategy, shown
from riskplane.models.expressions.aggregates import with_aggregates
from riskplane.models.expressions.functions import OF_LOANS
from riskplane.models.expressions.loans import NONSENSE
from riskplane.models.expressions.steps import Value
from riskplane.models.fields.records import NO_LISTS, Lists
from riskplane.models.policy import APPROVE, DECLINE, REFER, UNCHECKED
from riskplane.models.wording import number_text

_ALL = slice(None)


class RuleResults:
    """A strategy's results for some applicants. NaN is null, or what cannot be evaluated."""

    def __init__(
        self,
        strategy: Strategy,
        outputs: Outputs,
        matrix: Floats,
        inputs: Floats,
        lists: Lists = NO_LISTS,
        borrowed: Sequence[BorrowedScores] = (),
    ) -> None:
        first_field, self.borrowed = len(strategy.names.outputs), borrowed
        columns = np.empty((len(matrix), first_field + matrix.shape[1] + inputs.shape[1]))
        columns[:, 0], columns[:, 1], grade, columns[:, 3] = outputs
        columns[:, 2] = strategy.grade_codes[grade]
        for at, column in enumerate((c for one in borrowed for c in one.columns), len(BUILT_IN)):
            columns[:, at] = column
        np.concatenate([matrix, inputs], axis=1, out=columns[:, first_field:])
        records = {name: one.records(lists) for name, one in strategy.lists.items()}
        program = strategy.program
        results = program.run(with_aggregates(program, strategy.aggregates, columns, records))
        self.strategy, self._columns = strategy, columns
        self._invalid = strategy.invalid.void(columns, records, results)

        terms = 3 + len(strategy.rules)
        values = terms + len(strategy.terms)
        self.segment, self.terms_row = results[:, 0], results[:, 1]
        """Positions in the policy's segments and in its table of terms, or `NO_MATCH`."""
        self._terms_known = results[:, 2] == 1
        self.rule_cells = results[:, 3:terms]
        """(rows, rules): 1 where a rule fires."""
        offers = values + len(strategy.names.values)
        loans = offers + sum(map(len, strategy.offers))
        self.term_cells, self.value_cells = results[:, terms:values], results[:, values:offers]
        self.offer_cells, self._loan_terms = results[:, offers:loans], results[:, loans:]
        self.fired = self.rule_cells == 1
        self.cutoffs, self.by_cutoffs = strategy.cutoffs.decide(outputs.pd, self.segment)
        """Each row's two cut-offs, and the position in `DECISIONS` that its PD alone gives."""

        self.has_unevaluated = np.isnan(self.segment) | np.isnan(self.rule_cells).any(axis=1)
        """Whether a rule, the segment, the terms or the money are null, or a value is invalid."""
        self._unknown_money = {name: np.isnan(self.numbers(name)) for name in strategy.loan_figures}
        for is_unknown in self._unknown_money.values():
            self.has_unevaluated |= is_unknown
        if strategy.terms_rows:
            self.has_unevaluated |= ~self._terms_known
        if self._invalid is not None:
            self.has_unevaluated |= self._invalid.any(axis=1)
        for one in borrowed:
            self.has_unevaluated |= one.has_unusable_value
        worst = (self.fired * strategy.rule_decisions).max(axis=1, initial=APPROVE)
        self.by_rules: Integers = np.maximum(worst, self.has_unevaluated * REFER)

    def codes(self) -> dict[int, list[str]]:
        """Return the codes of the rules that fired, for the rows that have any."""
        codes: dict[int, list[str]] = {}
        rules = self.strategy.policy.rules
        for row, rule in zip(*(axis.tolist() for axis in self.fired.nonzero()), strict=True):
            codes.setdefault(row, []).append(rules[rule].code)
        return codes

    def sole_hits(self, by_model: Integers) -> Booleans:
        """Return (rows, rules): where the applicant would do better without that one rule."""
        outcomes = self.fired * self.strategy.rule_decisions
        otherwise = np.maximum(by_model, self.has_unevaluated * REFER)
        decisive = (outcomes == self.by_rules[:, None]) & (outcomes > otherwise[:, None])
        return decisive & (decisive.sum(axis=1) == 1)[:, None]

    def segments(self) -> list[str | None]:
        names = {at: one.name for at, one in enumerate(self.strategy.policy.segments)}
        return list(map(names.get, self.segment.tolist()))

    def offered(self, decision: Integers) -> Floats:
        """Return the offered terms as (rows, terms), with NaN for applicants who have none."""
        return np.where(self._have_terms(decision)[:, None], self.term_cells, np.nan)

    def terms(self, decision: Integers, of: Integers | slice = _ALL) -> list[dict[str, Shown]]:
        cells, columns = self.strategy.cells, {n: at for at, n in enumerate(self.strategy.terms)}
        parts = self._have_terms(decision), self.terms_row, self.term_cells
        rows = (part[of].tolist() for part in parts)
        return [
            {name: shown(cell, numbers[columns[name]]) for name, cell in cells[int(row)].items()}
            if has_terms
            else {}
            for has_terms, row, numbers in zip(*rows, strict=True)
        ]

    def values(self, row: int, own_words: Sequence[str] = ()) -> dict[str, Shown]:
        """Return one applicant's named values. `own_words` are the texts in their request."""
        named = zip(self.strategy.names.values.items(), self.value_cells[row].tolist(), strict=True)
        return {name: shown(value, number, own_words) for (name, value), number in named}

    def numbers(self, name: str) -> Floats:
        """Return every applicant's term of this name, or else their value."""
        if name in self.strategy.terms:
            return self.term_cells[:, list(self.strategy.terms).index(name)].copy()
        return self.value_cells[:, list(self.strategy.names.values).index(name)].copy()

    def reasons(self, decision: Integers) -> Iterator[tuple[int, list[Reason], list[list[Reason]]]]:
        """Yield a row, its rules' own reasons, and those of each model that a rule defers to.

        Only the rules that decided count. A referral's own end with what could not be evaluated.
        """
        rules = self.strategy.policy.rules
        decided = self.fired & (self.strategy.rule_decisions == decision[:, None])
        of_models: dict[int, dict[str | None, list[Reason]]] = {}
        for one in self.borrowed:
            deferring = [at for at, rule in enumerate(rules) if rule.reasons_from == one.alias]
            if deferring and len(rows := decided[:, deferring].any(axis=1).nonzero()[0]):
                for row, reasons in zip(rows.tolist(), one.reasons(rows), strict=True):
                    of_models.setdefault(row, {})[one.alias] = reasons
        own: dict[int, list[Reason]] = {row: [] for row in of_models}
        for row, at in zip(*(axis.tolist() for axis in decided.nonzero()), strict=True):
            if not of_models.get(row, {}).get((rule := rules[at]).reasons_from):
                reason = Reason(code=rule.code, field=None, text=rule.text, points=0.0, kind="rule")
                own.setdefault(row, []).append(reason)
        for row in (self.has_unevaluated & (decision == REFER)).nonzero()[0].tolist():
            own.setdefault(row, []).append(next(self.unevaluated(row, REFER)))
        for row, reasons in own.items():
            yield row, reasons, list(of_models.get(row, {}).values())

    def unevaluated(self, row: int, outcome: int) -> Iterator[Reason]:
        """Yield each invalid value, and then whatever else could not be worked out."""
        for one in self.borrowed:
            for field, text in one.unusable_values(row) if one.has_unusable_value[row] else ():
                yield _unchecked(text, field, "doubtful")
        found = self._invalid
        invalid = {} if found is None else dict(self.strategy.invalid.causes(found[row]))
        for name, cause in invalid.items():
            yield _unchecked(f"The strategy cannot use {name!r}, which {cause}", name, "doubtful")
        columns = set() if found is None else self.strategy.invalid.columns(found[row])
        for what, values in self._unknown_parts(row, outcome):
            if not values:
                yield _unchecked(what)
            elif all(value.reads.isdisjoint(columns) for value in values):
                yield self._explain_null(row, what, values)

    def unseen_terms(self) -> Iterator[tuple[int, str]]:
        """Yield a row and a warning wherever the curves were read for a term that they lack."""
        if self._loan_terms.size and (curves := self.strategy.curves):
            for row, terms in enumerate(self._loan_terms.tolist()):
                for term in dict.fromkeys(terms):
                    if term not in curves.terms and not math.isnan(term):
                        yield row, unseen_term_warning(curves, int(term))

    def _unknown_parts(self, row: int, outcome: int) -> Iterator[tuple[str, Sequence[Value]]]:
        strategy = self.strategy
        for at in np.isnan(self.rule_cells[row]).nonzero()[0].tolist():
            yield f"Rule {strategy.policy.rules[at].code}", [strategy.rules[at]]
        if math.isnan(self.segment[row]):
            yield "The segment", strategy.segments
        if outcome == DECLINE:
            return
        if not strategy.terms_rows or self._terms_known[row]:
            for name, is_unknown in self._unknown_money.items():
                if is_unknown[row]:
                    yield f"The value {name!r}", [strategy.loan_figures[name]]
        elif (match := self.terms_row[row]) == NO_MATCH:
            yield "No row of the table of terms matches", ()
        else:
            used = strategy.terms_rows if math.isnan(match) else strategy.cells[int(match)].values()
            yield "The terms", list(used)

    def _have_terms(self, decision: Integers) -> Booleans:
        """A decline has none, and neither has an applicant whose terms are not all known."""
        return self._terms_known & (decision != DECLINE)

    def _explain_null(self, row: int, what: str, values: Sequence[Value]) -> Reason:
        names = sorted(frozenset().union(*(value.reads for value in values)))
        cells, position = self._columns[row], self.strategy.names.position
        needed = sorted(frozenset().union(*(value.needs for value in values)))
        if nulls := [name for name in needed if math.isnan(cells[position(name)])]:
            cause = f"{', '.join(map(repr, nulls))} {'is' if len(nulls) == 1 else 'are'} null"
            return _unchecked(f"{what} cannot be worked out, since {cause}", nulls[0], "missing")
        for name in needed if self.strategy.names.strict else ():
            if (cell := cells[position(name)]) in self.strategy.names.fields[name].special_codes:
                cause = f"{name!r} is {number_text(cell)}, a special code"
                return _unchecked(f"{what} cannot be worked out, since {cause}", name, "doubtful")
        source = f" from {', '.join(map(repr, names))}" if names else ""
        has_list = not self.strategy.lists.keys().isdisjoint(needed)
        example = "no record has a value for an avg, min or max" if has_list else "dividing by zero"
        if any(value.calls & OF_LOANS for value in values):
            example = NONSENSE
        return _unchecked(f"{what} cannot be worked out{source}, as when {example}")


def _unchecked(text: str, field: str | None = None, kind: ReasonKind = "unchecked") -> Reason:
    return Reason(code=UNCHECKED, field=field, text=text, points=0.0, kind=kind)
