"""Arithmetic on doubles, in the few forms that SQL and PMML both have.

None is null, which any sum or product passes on. The two languages disagree about a comparison
with null, so a formula first tests for it. Only a tree may leave that out, as both then take the
comparison for false.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

_LONGEST_CHAIN = 16

Function = Literal[
    "+", "-", "*", "/", "abs", "floor", "ln", "exp", "min", "pow",
    "<", "<=", ">", "=", "in", "not in", "is null", "is not null", "or",
]  # fmt: skip


@dataclass(frozen=True, slots=True)
class Variable:
    number: int


@dataclass(frozen=True, slots=True)
class Call:
    function: Function
    arguments: tuple["Formula", ...]


@dataclass(frozen=True, slots=True)
class Case:
    """The value beside the first test that holds."""

    branches: tuple[tuple[Call, "Formula"], ...]
    otherwise: "Formula"


Formula = Variable | Call | Case | float | None


def call(function: Function, *arguments: Formula) -> Call:
    return Call(function, arguments)


def case(*branches: tuple[Call, Formula], otherwise: Formula) -> Formula:
    if isinstance(otherwise, Case):
        return Case(branches + otherwise.branches, otherwise.otherwise)
    return Case(branches, otherwise) if branches else otherwise


def quotient(a: Formula, b: Formula) -> Formula:
    return call("floor", call("/", a, b))


def total(parts: Sequence[Formula]) -> Formula:
    """Add in bracketed groups, since databases refuse an expression deeper than 1,000."""
    if len(parts) <= 1:
        return parts[0] if parts else 0.0
    if len(parts) <= _LONGEST_CHAIN:
        return call("+", *parts)
    starts = range(0, len(parts), _LONGEST_CHAIN)
    return total([total(parts[start : start + _LONGEST_CHAIN]) for start in starts])


def piecewise(x: Formula, cuts: Sequence[float], pieces: Sequence[Formula]) -> Formula:
    """Choose pieces[k], where k ascending cuts are at most x. Many cuts become a search tree."""
    if len(pieces) > _LONGEST_CHAIN:
        size = -(-len(pieces) // _LONGEST_CHAIN)
        pieces = [
            piecewise(x, cuts[start : start + size - 1], pieces[start : start + size])
            for start in range(0, len(pieces), size)
        ]
        cuts = cuts[size - 1 :: size]
    below = [(call("<", x, cut), piece) for cut, piece in zip(cuts, pieces[:-1], strict=True)]
    return Case(tuple(below), pieces[-1]) if below else pieces[0]


def lookup(x: Formula, entries: dict[float, float | None], otherwise: Formula) -> Formula:
    keys_of: dict[float | None, list[float]] = {}
    for key, entry in entries.items():
        if entry != otherwise:
            keys_of.setdefault(entry, []).append(key)
    if len(keys_of) <= _LONGEST_CHAIN:
        branches = [(call("in", x, *keys), entry) for entry, keys in keys_of.items()]
        return case(*branches, otherwise=otherwise)
    keys = sorted(entries)
    found = piecewise(x, keys[1:], [entries[key] for key in keys])
    return case((call("in", x, *keys), found), otherwise=otherwise)


def variables_in(formula: Formula) -> Iterator[Variable]:
    waiting = [formula]
    while waiting:
        match part := waiting.pop():
            case Variable():
                yield part
            case Call():
                waiting += part.arguments
            case Case():
                waiting += [part.otherwise, *(one for branch in part.branches for one in branch)]


class Definitions:
    """Formulas that are computed once and then read by name. The first names are the inputs."""

    def __init__(self, inputs: int) -> None:
        self.inputs = [Variable(number) for number in range(inputs)]
        self.formulas: dict[Variable, Formula] = {}
        """Each reads only those before it."""
        self._variables: dict[Formula, Variable] = {}

    def name(self, formula: Formula) -> Variable:
        if isinstance(formula, Variable):
            return formula
        fresh = Variable(len(self.inputs) + len(self.formulas))
        variable = self._variables.setdefault(formula, fresh)
        self.formulas[variable] = formula
        return variable

    def needed_for(self, results: Iterable[Variable]) -> list[Variable]:
        """Return the results and every variable that they read, in order."""
        needed = set(results)
        for variable in reversed(self.formulas):
            if variable in needed:
                needed.update(variables_in(self.formulas[variable]))
        return sorted(needed, key=lambda variable: variable.number)
