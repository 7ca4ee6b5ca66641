"""What becomes of an applicant's other terms when a reviewer replaces some.

A term that is just a named value, as in `"apr": "price"`, gives that value the reviewer's number,
and the engine works the row out again. Any other expression does not say what a new number would
change: a limit of `least(amount, 6000)` may or may not be what is lent. A term that rests on such
an expression has no right value any more.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from sqlglot import exp

from riskplane.models.deciding.rules import RuleResults
from riskplane.models.deciding.strategy import Shown, shown
from riskplane.models.expressions.parser import parse
from riskplane.models.expressions.syntax import meant_name
from riskplane.models.parsing.column_names import names_a_loans_part, names_what_is_lent
from riskplane.models.policy import NamedValue, Policy, Rule, TermsRow

Terms = dict[str, Shown]

_OF_AMOUNT_AND_RATE = frozenset(["payment", "expected_loss", "expected_profit"])


class BrokenRule(NamedTuple):
    rule: Rule
    is_certain: bool
    """False if the rule cannot be worked out for the reviewer's terms."""


class Reworked(NamedTuple):
    terms: Terms
    """What the row gives for each term, under the reviewer's other terms."""
    stale: list[str]
    """The terms that rest on a replaced one, and cannot be worked out from it."""
    broken_rules: list[BrokenRule]


class RowOfTerms:
    """The row of the table of terms that an applicant matched, and what it gave them.

    `work_out` returns the same applicant's results under another policy.
    """

    def __init__(self, results: RuleResults, work_out: Callable[[Policy], RuleResults]) -> None:
        strategy, row = results.strategy, int(results.terms_row[0])
        self._policy, self._results, self._work_out = strategy.policy, results, work_out
        self.terms = _matched_terms(results)
        self._cells, self._texts = strategy.cells[row], strategy.policy.terms[row].set
        self.figures = [
            name
            for name, cell in self._cells.items()
            if cell.calls & _OF_AMOUNT_AND_RATE and not names_a_loans_part(name)
        ]
        """The terms that follow from the loan and are nobody's choice, such as its instalment."""

    def reworked(self, given: Mapping[str, Shown]) -> Reworked:
        own = self._value_of
        values = {own[name]: value for name, value in given.items() if name in own}

        def without(value: str) -> Terms:
            others = {name: one for name, one in values.items() if name != value}
            return _matched_terms(self._with_values(others))

        results = self._with_values(values)
        worked_out = _matched_terms(results)
        terms = worked_out | {name: without(own[name])[name] for name in given if name in own}
        final = worked_out | dict(given)
        changed = [
            name for name in final if not final[name] == worked_out[name] == self.terms[name]
        ]
        parts = self._parts(values)

        def is_stale(name: str, other: str) -> bool:
            is_figure, tree = name in self.figures, _tree(self._texts[other])
            # Two equal constants need not be one thing, unless one is an argument of the loan.
            is_constant = not tree.find(exp.Column)
            if _key(tree) in parts[name] and (is_figure or not is_constant):
                return final[other] != worked_out[other]
            if is_figure:
                return names_a_loans_part(other)
            cell = self._cells[name]
            is_of_the_amount = cell.kind == "number" and any(map(names_what_is_lent, cell.reads))
            return is_of_the_amount and names_what_is_lent(other)

        # The amount, the rate and the months are the loan itself, and so they always stand.
        followers = [name for name in terms if not names_a_loans_part(name)]
        stale = [n for n in followers if any(is_stale(n, one) for one in changed if one != n)]
        return Reworked(terms, stale, list(self._broken_rules(given, results)))

    def _broken_rules(
        self, given: Mapping[str, Shown], results: RuleResults
    ) -> Iterator[BrokenRule]:
        """Yield each decline rule that the reviewer's terms make fire, or put beyond checking."""
        worked_out = _matched_terms(results)
        # An amount, a rate or a length that is no named value does not reach the rules.
        unseen = [n for n in given if names_a_loans_part(n) and given[n] != worked_out[n]]
        only_lends_less = all(_lends_less(name, given[name], worked_out[name]) for name in unseen)
        cells = self._results.rule_cells[0].tolist(), results.rule_cells[0].tolist()
        rules = zip(self._policy.rules, self._results.strategy.rules, *cells, strict=True)
        for rule, when, was, now in rules:
            if rule.decision != "decline" or was == 1:
                continue
            is_stale = bool(unseen and when.calls & _OF_AMOUNT_AND_RATE)
            # Lending less is cautious, except that it can turn a profit into a loss.
            may_fire = is_stale and (not only_lends_less or "expected_profit" in when.calls)
            if now == 1 or (was == 0 and (math.isnan(now) or may_fire)):
                yield BrokenRule(rule, is_certain=now == 1 and not is_stale)

    @cached_property
    def _value_of(self) -> dict[str, str]:
        """The named value of each term that is just that value, and that a reviewer may set."""
        values, found = [one.name for one in self._policy.values], {}
        for name, text in self._texts.items():
            tree, can_be_set = _tree(text), self._cells[name].kind in ("number", "condition")
            if isinstance(tree, exp.Column) and can_be_set and name not in self.figures:
                written = ".".join(part.name for part in tree.parts)
                found[name] = meant_name(written, values, quoted='"' in text)
        return {name: value for name, value in found.items() if value in values}

    def _with_values(self, values: Mapping[str, Shown]) -> RuleResults:
        if not values:
            return self._results
        named = tuple(
            NamedValue(name=one.name, expression=str(values.get(one.name, one.expression)))
            for one in self._policy.values
        )
        only_the_row = {"values": named, "terms": (TermsRow(set=self._texts),)}
        only_the_row |= dict.fromkeys(("segments", "counteroffers"), ())
        return self._work_out(self._policy.model_copy(update=only_the_row))

    def _parts(self, replaced: Mapping[str, Shown]) -> dict[str, set[str]]:
        """Return each term's sub-expressions, with those of the named values that it uses."""
        of_values: dict[str, set[str]] = {}

        def parts_of(text: str) -> set[str]:
            own = set(map(_key, parse(text).walk()))
            return own.union(*(of_values.get(part, ()) for part in own))

        for one in self._policy.values:
            if one.name not in replaced:
                of_values[one.name.lower()] = parts_of(one.expression)
        return {name: parts_of(text) for name, text in self._texts.items()}


def _lends_less(term: str, given: Shown, usual: Shown) -> bool:
    if isinstance(given, int | float) and isinstance(usual, int | float):
        return names_what_is_lent(term) and given < usual
    return False


def _matched_terms(results: RuleResults) -> Terms:
    """Return the terms of the row that one applicant matched, whatever the decision."""
    numbers = dict(zip(results.strategy.terms, results.term_cells[0].tolist(), strict=True))
    cells = results.strategy.cells[int(results.terms_row[0])]
    return {name: shown(cell, numbers[name]) for name, cell in cells.items()}


def _tree(text: str) -> exp.Expr:
    return parse(text).unnest()


def _key(node: exp.Expr) -> str:
    """Return an expression as text, without the case and the quotes in which it was written."""
    return node.sql().replace('"', "").lower()
