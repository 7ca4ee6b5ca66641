"""All of a policy's expressions, compiled for one version into one program."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from riskplane.models.arrays import Floats, Integers
from riskplane.models.deciding.borrowed_fields import Signature, Signatures, asked_by_all, clashes
from riskplane.models.deciding.names import BUILT_IN, PolicyNames
from riskplane.models.deciding.out_of_range import InvalidValues
from riskplane.models.errors import InputError
from riskplane.models.expressions.compiler import Compiler
from riskplane.models.expressions.foresight import NULLS
from riskplane.models.expressions.functions import OF_LOANS
from riskplane.models.expressions.machine import Op, text_code
from riskplane.models.expressions.steps import KINDS, Kind, Steps, Value, shared_kind
from riskplane.models.expressions.syntax import ExpressionError
from riskplane.models.fields.contract import is_too_long
from riskplane.models.fields.declared import DeclaredInput
from riskplane.models.fields.schema import InputSchema
from riskplane.models.lifetime.curves import Curves
from riskplane.models.outputs import DEFAULT, NoPD, Output
from riskplane.models.parsing.spelling import category_key, date_of
from riskplane.models.parsing.table import Arithmetic
from riskplane.models.policy import DECISIONS, Policy, SegmentCutoffs
from riskplane.models.wording import listed, suggestion

NO_MATCH = -1.0
MONEY = "profit", "lifetime_loss", "volume"
"""A term or a value with one of these names is added up for each cut-off."""
_FAULTS_NAMED = 10

Shown = float | bool | str | None


class Fault(BaseModel):
    place: list[str | int]
    """The path to the fault in the policy, such as ["rules", 2, "when"]."""
    position: int | None
    """The offset in that expression's text, from 0."""
    cause: str
    subject: str
    """What is at that place, such as "Rule K1"."""

    def __str__(self) -> str:
        path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in self.place)
        within = "" if self.position is None else f", at character {self.position + 1}"
        stop = "" if self.cause.endswith((".", "?")) else "."
        return f"{self.subject} (`{path[1:]}`{within}): {self.cause}{stop}"


class BrokenStrategy(InputError):
    def __init__(self, faults: Sequence[Fault]) -> None:
        more = len(faults) - _FAULTS_NAMED
        message = " ".join(map(str, faults[:_FAULTS_NAMED])) + f" {more} more." * (more > 0)
        super().__init__(message, field=".".join(map(str, faults[0].place)))
        self.faults = list(faults)


class Outputs(NamedTuple):
    """The values of the names in `BUILT_IN`."""

    pd: Floats
    score: Floats
    grade: Integers
    today: Floats | float


class Strategy:
    """Compiling raises BrokenStrategy with every fault. A `spare` column is an input if used.

    `rules.RuleResults` runs the program, and reads its results in the order that is set here.
    """

    def __init__(
        self,
        schema: InputSchema,
        policy: Policy,
        *,
        output: Output = DEFAULT,
        curves: Curves | None = None,
        borrowed: Signatures | None = None,
        spare: Mapping[str, DeclaredInput] | None = None,
        arithmetic: Arithmetic = "decimal",
        strict_inputs: bool = True,
    ) -> None:
        self.policy, self.curves = policy, curves
        self._steps = steps = Steps(arithmetic, curves)
        self._faults: list[Fault] = []
        self.borrowed = self._find_borrowed(schema, borrowed or {})
        self.names = PolicyNames(steps, schema, policy, spare or {}, strict_inputs, self.borrowed)
        self._compiler = Compiler(steps, self.names)
        try:
            output.require_pd("it makes no decision and takes no strategy")
        except NoPD as refusal:
            self._refuse(str(refusal).removesuffix("."), "rules")
        self._check_names(schema)
        for at, named in enumerate(policy.values):
            self.names.values[named.name] = self._compile(
                named.expression, None, "values", at, "expression"
            )
        self.rules, self.segments, self.terms_rows = map(
            self._conditions, ("rules", "segments", "terms")
        )
        self.cells = [self._cells(at) for at in range(len(policy.terms))]
        """Each row's terms, by name."""
        self.terms = {name: self._term(name) for row in self.cells for name in row}
        self.offers = [
            {name: self._change(at, name, text) for name, text in offer.set.items()}
            for at, offer in enumerate(policy.counteroffers)
        ]
        """Each counter-offer's new values, by the applicant's column."""
        if self._faults:
            raise BrokenStrategy(self._faults)
        self.loan_figures = {
            name: value
            for name, value in self.money.items()
            if name not in self.terms and value.calls & OF_LOANS
        }
        """The values among `money` that a loan function gives. An approval needs them all."""
        self.inputs = tuple(map(self.names.input, self.names.input_names))
        chosen = [
            self._first_match(own, list(map(steps.constant, range(len(own)))), NO_MATCH)
            for own in (self.segments, self.terms_rows)
        ]
        known = self._first_match(self.terms_rows, [self._all_known(row) for row in self.cells], 0)
        results = [*chosen, known, *self.rules, *self.terms.values(), *self.names.values.values()]
        results += [*self.changes, *steps.loan_terms.values()]
        self.rate_columns, self.senseless_fractions = steps.rate_columns, steps.senseless_fractions
        self.program, self.aggregates = steps.program(results), steps.aggregates()
        self.lists = {one.name: one for one in self.inputs if one.kind == "list"}
        checked = sorted({*self.names.input_names, *self.reads}) if strict_inputs else ()
        self.invalid = InvalidValues(
            {self.names.position(name): self.names.input(name) for name in checked}, results
        )
        self.grade_codes = np.array([text_code(grade.name) for grade in policy.grades])
        self.cutoffs = SegmentCutoffs(policy)
        self.rule_decisions = np.array([DECISIONS.index(r.decision) for r in policy.rules], np.int8)

    def parts(self) -> Iterator[tuple[str, Value]]:
        """Yield each expression that bears on a decision, with the name of its rule or row."""
        for part, own in (("rules", self.rules), ("segments", self.segments)):
            for at, when in enumerate(own):
                yield subject_at(self.policy, part, at), when
        for at, (when, cells) in enumerate(zip(self.terms_rows, self.cells, strict=True)):
            for value in (when, *cells.values()):
                yield subject_at(self.policy, "terms", at), value
        for name, value in self.loan_figures.items():
            yield f"Value {name!r}", value

    def stopped_by(self, column: str, code: float) -> Iterator[str]:
        """Yield the name of each rule, row or value that a column's special code can make null."""
        known = self._steps.foreseen(self.names.position(column), code)
        tables = {"rules": self.rules, "segments": self.segments, "terms": self.terms_rows}
        for part, whens in tables.items():
            for at, when in enumerate(whens):
                cells = self.cells[at].values() if part == "terms" and known[when.step] else ()
                if any(column in one.reads and known[one.step] in NULLS for one in (when, *cells)):
                    yield subject_at(self.policy, part, at)
                if part != "rules" and known[when.step] == 1:
                    break  # The first row that matches wins.
        for name, value in self.loan_figures.items():
            if column in value.reads and known[value.step] in NULLS:
                yield f"Value {name!r}"

    @property
    def reads(self) -> frozenset[str]:
        """The applicant's columns that a decision depends on, besides through the model."""
        return frozenset().union(*(value.reads for _, value in self.parts()))

    @property
    def changes(self) -> list[Value]:
        return [value for offer in self.offers for value in offer.values()]

    @property
    def money(self) -> dict[str, Value]:
        named = self.names.values | self.terms
        return {
            name: named[name] for name in MONEY if name in named and named[name].kind == "number"
        }

    def _find_borrowed(self, schema: InputSchema, known: Signatures) -> dict[str, Signature]:
        """Return this policy's borrowed versions by alias. A fault in one ends the compiling."""
        found, taken = {}, {"model"}
        fields = asked_by_all(schema, known.values()).known | schema.known
        for alias, version in self.policy.models.items():
            if alias.lower() in taken or alias.lower() in map(str.lower, fields):
                self._refuse(f"{alias!r} already names something else", "models", alias)
            taken.add(alias.lower())
            if version not in known:
                cause = f"There is no version {version.version} of a model {version.model!r}"
                self._refuse(cause, "models", alias)
                continue
            found[alias] = known[version]
            for cause in clashes(found[alias].schema, [fields, self.policy.input_fields]):
                self._refuse(cause, "models", alias)
        if self._faults:
            raise BrokenStrategy(self._faults)
        return found

    def _check_names(self, schema: InputSchema) -> None:
        kinds = {name: field.kind for name, field in schema.known.items()}
        sent = {name for one in self.borrowed.values() for name in one.schema.asked.names}
        sent |= {*kinds, *self.policy.inputs}
        for alias, borrowed in self.borrowed.items():
            own = {f"{alias}.{name}".lower() for name in borrowed.names}
            for name in sorted(name for name in sent if name.lower() in own):
                self._refuse(f"{name!r} is already a column of the applicant", "models", alias)
        for name, field in self.policy.input_fields.items():
            if name.lower() in BUILT_IN:
                self._refuse(f"{name!r} already names something else", "inputs", name)
            if kinds.get(name, field.kind) != field.kind:
                self._refuse(f"This version reads it, as a {kinds[name]}", "inputs", name)
            for inner, one in field.record_fields.items() if name in kinds else ():
                if (kind := schema.known[name].record_fields.get(inner, one).kind) != one.kind:
                    self._refuse(f"This version has it as a {kind}", "inputs", f"{name}.{inner}")
        for at, named in enumerate(self.policy.values):
            if named.name in sent or named.name.lower() in self.names.outputs:
                self._refuse(f"{named.name!r} already names something else", "values", at, "name")

    def _compile(self, text: str, kind: Kind | None, *place: str | int) -> Value:
        try:
            return self._compiler.compile(text, kind)
        except ExpressionError as error:
            self._refuse(error.cause, *place, position=error.position)
            return self._steps.null

    def _refuse(self, cause: str, *place: str | int, position: int | None = None) -> None:
        subject = subject_at(self.policy, *place[:2])
        self._faults.append(
            Fault(place=list(place), position=position, cause=cause, subject=subject)
        )

    def _conditions(self, part: str) -> list[Value]:
        rows = enumerate(getattr(self.policy, part))
        return [self._compile(row.when, "condition", part, at, "when") for at, row in rows]

    def _cells(self, row: int) -> dict[str, Value]:
        cells = self.policy.terms[row].set.items()
        return {name: self._compile(text, None, "terms", row, "set", name) for name, text in cells}

    def _term(self, name: str) -> Value:
        cells = [row.get(name, self._steps.null) for row in self.cells]
        kind = shared_kind(cells)
        for row, cell in enumerate(cells):
            if cell.kind not in (kind, "null"):
                self._refuse(f"An earlier row makes it a {kind}", "terms", row, "set", name)
            elif cell.kind == "text" and cell.words is None:
                self._refuse(
                    "A term's text cannot be the applicant's own", "terms", row, "set", name
                )
        return self._first_match(self.terms_rows, cells, np.nan, kind)

    def _change(self, offer: int, name: str, text: str) -> Value:
        """Compile a counter-offer's new value for one of the applicant's columns."""
        place = "counteroffers", offer, "set", name
        field = self.names.fields.get(name)
        if field is None or field.expression:
            sent = [one.name for one in self.names.fields.values() if not one.expression]
            hint = " Set what it is worked out from" if field else suggestion(name, sent)
            self._refuse(f"An applicant does not send {listed([name])}.{hint}", *place)
            return self._steps.null
        faults, value = len(self._faults), self._compile(text, None, *place)
        is_a_flag = field.flag and field.kind == "number" and value.kind == "condition"
        if field.kind == "list":
            self._refuse("A counter-offer cannot change a list", *place)
        elif value.kind != KINDS[field.kind] and not is_a_flag and len(self._faults) == faults:
            self._refuse(f"It gives a {value.kind}, and {listed([name])} is a {field.kind}", *place)
        elif value.words is None:
            self._refuse("A counter-offer's text cannot be the applicant's own", *place)
        for word in value.words or () if field.kind == "category" else ():
            is_unseen = field.categories and category_key(word) not in field.category_codes
            if is_unseen or is_too_long(word) or field.spelling.read_category(word) is None:
                self._refuse(f"{listed([word])} is not a category of {listed([name])}", *place)
        return value

    def _first_match(
        self,
        whens: Sequence[Value],
        thens: Sequence[Value],
        otherwise: float,
        kind: Kind = "number",
    ) -> Value:
        """Compile the first match. It is null if an earlier condition is, which might have won."""
        result = self._steps.null if np.isnan(otherwise) else self._steps.constant(otherwise)
        for when, then in zip(whens[::-1], thens[::-1], strict=True):
            result = self._steps.apply(Op.IF_KNOWN, kind, when, then, result)
        return result

    def _all_known(self, cells: dict[str, Value]) -> Value:
        known = self._steps.constant(1)
        for cell in cells.values():  # x = x is null where x is
            itself = self._steps.apply(Op.EQUAL, "condition", cell, cell)
            known = self._steps.apply(Op.AND, "condition", known, itself)
        return known


def subject_at(policy: Policy, part: str | int, at: str | int | None = None) -> str:
    match part, at:
        case "models", str():
            return f"Borrowed model {at!r}"
        case "counteroffers", int():
            return f"Counter-offer {at + 1}"
        case "inputs", str():
            return f"Input {at!r}"
        case "values", int():
            return f"Value {policy.values[at].name!r}"
        case "rules", int():
            return f"Rule {policy.rules[at].code}"
        case "segments", int():
            return f"Segment {policy.segments[at].name!r}"
        case "terms", int():
            return f"Row {at + 1} of the terms"
    return "The strategy"


def shown(value: Value, number: float, own_words: Sequence[str] = ()) -> Shown:
    """Decode a result for JSON. A text's hash is looked up in its words or the applicant's."""
    if math.isnan(number):
        return None
    if value.kind == "condition":
        return number == 1
    if value.kind == "date":
        return None if (day := date_of(number)) is None else day.isoformat()
    if value.kind == "text":
        return next((word for word in value.words or own_words if text_code(word) == number), None)
    return number
