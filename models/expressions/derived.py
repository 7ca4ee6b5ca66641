"""Fields that are computed from an applicant's own columns, alike in training and in service."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from riskplane.models.arrays import Floats
from riskplane.models.errors import InputError
from riskplane.models.expressions.aggregates import with_aggregates
from riskplane.models.expressions.machine import text_code
from riskplane.models.expressions.steps import KINDS, Steps, Value
from riskplane.models.expressions.syntax import ExpressionError, meant_name, record_field
from riskplane.models.fields.records import NO_RECORDS, Lists, Records
from riskplane.models.fields.schema import UNSEEN, Field, InputSchema
from riskplane.models.parsing.spelling import category_key
from riskplane.models.parsing.table import Arithmetic
from riskplane.models.wording import listed, suggestion

_NO_TEXT = -1.0  # This code of a category that training never saw equals no written text.


class _Texts:
    """Turns categories from their positions into their `text_code`s."""

    def __init__(self, fields: Sequence[Field]) -> None:
        self._codes = {
            at: np.array([*map(text_code, field.categories), _NO_TEXT])  # so `UNSEEN` is the last
            for at, field in enumerate(fields)
            if field.kind == "category"
        }

    def coded(self, matrix: Floats) -> Floats:
        cells = matrix.copy()
        for at, codes in self._codes.items():
            known = ~np.isnan(cells[:, at])
            cells[known, at] = codes[cells[known, at].astype(int)]
        return cells


class Formulas:
    """The compiled expressions of derived fields. An InputError names the faulty field."""

    def __init__(
        self,
        expressions: Mapping[str, str],
        columns: Sequence[Field],
        arithmetic: Arithmetic = "decimal",
    ) -> None:
        self._steps, self._derived = Steps(arithmetic), expressions
        # The releases that worked in binary also took a special code for an amount.
        self._codes_are_null = arithmetic != "binary"
        self._columns = {column.name: column for column in columns}
        self.sources: list[Field] = []
        """The columns that they read."""
        self.strange_words: list[tuple[str, str]] = []
        """Each category that was written beside a column which does not have it."""
        self._read_in: dict[str, set[str]] = {}
        self.values = {name: self._compile(name, text) for name, text in expressions.items()}
        self.program = self._steps.program(list(self.values.values()))
        self._aggregates = self._steps.aggregates()
        self.lists = {name: self._columns[name].reading(own) for name, own in self._read_in.items()}
        """The sources that are lists, each with the fields that are read of its records."""
        self._texts = _Texts(self.sources)
        self._texts_in = {name: _Texts(field.fields) for name, field in self.lists.items()}

    def records(self, lists: Lists) -> dict[str, Records]:
        return {name: Records.read(field, lists) for name, field in self.lists.items()}

    def run(self, sources: Floats, records: Mapping[str, Records] = NO_RECORDS) -> Floats:
        """Map the (rows, `sources`) matrix to (rows, `values`), where a text is its `text_code`."""
        coded = {
            name: replace(records[name], cells=texts.coded(records[name].cells))
            for name, texts in self._texts_in.items()
        }
        cells = with_aggregates(self.program, self._aggregates, self._texts.coded(sources), coded)
        return self.program.run(cells)

    def find(self, name: str, *, quoted: bool) -> Value:
        name = meant_name(name, self._columns, quoted=quoted)
        if name in self._derived:
            raise ValueError(f"{listed([name])} is derived too. Write out its expression")
        if (column := self._columns.get(name)) is None:
            if found := record_field(name, self._columns, quoted=quoted):
                return self._in_records(*found)
            hint = suggestion(name, self._columns)
            raise ValueError(f"No column is called {listed([name])}.{hint}".rstrip("."))
        step = self._steps.column(self._position(column))
        if column.kind == "list":
            return self._steps.count(name)
        value = Value(step, KINDS[column.kind], frozenset([name]), None, column)
        return self._steps.without_codes(value, column) if self._codes_are_null else value

    def spelling(self, word: str, compared_with: Value) -> str:
        if (column := compared_with.field) is None:
            return word
        if category_key(word) not in column.category_codes:
            inside = f"{compared_with.in_list}." if compared_with.in_list else ""
            self.strange_words.append((inside + column.name, word))
        return str(column.known_spelling(word))

    def pd_for_curves(self) -> Value:
        raise ValueError("starts from the model's PD, so only a policy can use it")

    def _position(self, column: Field) -> int:
        if column not in self.sources:
            self.sources.append(column)
            if column.kind == "list":
                self._read_in[column.name] = set()
        return self.sources.index(column)

    def _in_records(self, list_name: str, field: Field) -> Value:
        self._position(self._columns[list_name])
        self._read_in[list_name].add(field.name)
        step = self._steps.record_column(field.name)
        value = Value(step, KINDS[field.kind], frozenset([list_name]), None, field)
        return replace(self._steps.without_codes(value, field), in_list=list_name)

    def _compile(self, name: str, text: str) -> Value:
        # Imported here, so that a process with nothing to derive does not wait for the parser.
        from riskplane.models.expressions.compiler import Compiler

        subject = f"{listed([name])} under `derived`"
        try:
            value = Compiler(self._steps, self).compile(text)
        except ExpressionError as error:
            raise InputError(f"{subject}: {error}.") from None
        if not value.reads:
            raise InputError(f"{subject} reads no column.")
        if value.kind == "date":
            raise InputError(f"{subject} is a date, which is never scored. Try months_between.")
        if value.kind == "text" and value.words is None:
            raise InputError(f"{subject} may give only texts that are written in it.")
        return value


class Derivation:
    """The step that adds a schema's derived fields to the columns that an applicant sends."""

    def __init__(self, schema: InputSchema) -> None:
        asked, self._derived = schema.asked.names, schema.derived
        expressions = {field.name: field.expression or "" for field in self._derived}
        self.formulas = Formulas(expressions, schema.asked.fields, schema.arithmetic)
        self._read = [asked.index(source.name) for source in self.formulas.sources]
        made = [*asked, *expressions]
        self._order = [made.index(field.name) for field in (*schema.fields, *schema.sources)]

    def __call__(self, sent: Floats, records: Mapping[str, Records] = NO_RECORDS) -> Floats:
        """Map the matrix of `schema.asked` to the field matrix, followed by the source columns."""
        results = self.formulas.run(sent[:, self._read], records)
        for cells, field in zip(results.T, self._derived, strict=True):
            if field.kind == "category":
                positions = np.where(np.isnan(cells), np.nan, UNSEEN)
                for position, name in enumerate(field.categories):
                    positions[cells == text_code(name)] = position
                cells[:] = positions
        return np.hstack([sent, results])[:, self._order]
