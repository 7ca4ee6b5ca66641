"""Values outside a valid range, or unlike any that the model learned from.

They are not made null, because `coalesce` and `is null` would then let them pass.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import compress, count

import numpy as np

from riskplane.models.arrays import Booleans, Floats
from riskplane.models.credit_model import CreditModel
from riskplane.models.deciding.inputs import Input
from riskplane.models.encoding.encoder import EncodedColumn, Encoder
from riskplane.models.encoding.value_sets import two_valued
from riskplane.models.expressions.steps import Value
from riskplane.models.fields.contract import known_codes, usual_range
from riskplane.models.fields.records import NO_RECORDS, Records
from riskplane.models.fields.schema import Field, Range, closed, range_text, without

_TEXT_CODES: Range = (0, None)
_OPEN: Range = (None, None)


class InvalidValues:
    def __init__(self, columns: Mapping[int, Input], outputs: Sequence[Value]) -> None:
        """`columns` are by their positions in the program, and `outputs` are its results."""
        own = _checked(columns.items())
        self._encoder, self._inputs = _invalid(own), [(one.name, one) for one in own.values()]
        read = [one.name for one in own.values()]
        self._in_records = {}
        for whole in columns.values():
            if inside := _checked(enumerate(whole.inside)):
                self._in_records[whole.name] = _invalid(inside)
                self._inputs += [(f"{whole.name}.{one.name}", one) for one in inside.values()]
                read += [whole.name] * len(inside)
        self._columns = read
        self._read_by = np.array([[name in one.reads for one in outputs] for name in read], bool)

    def void(
        self, columns: Floats, records: Mapping[str, Records], results: Floats
    ) -> Booleans | None:
        """Make null every result that reads an invalid value.

        Return which values are invalid, as (rows, checked columns), or None if all are valid.
        """
        if not self._inputs:
            return None
        found = self._encoder.transform(columns)
        for name, encoder in self._in_records.items():
            found = np.hstack([found, _in_any_record(encoder, records[name])])
        if not found.any():
            return None
        invalid = found.astype(bool)
        results[invalid @ self._read_by] = np.nan
        return invalid

    def columns(self, invalid: Booleans) -> set[str]:
        """Return the applicant's columns that hold one row's invalid values."""
        return set(compress(self._columns, invalid))

    def causes(self, invalid: Booleans) -> Iterator[tuple[str, str]]:
        """Yield the name of each invalid value of one row, and what is wrong with it."""
        for name, one in compress(self._inputs, invalid):
            if one.kind == "number":
                yield name, f"is outside its valid range, {range_text(one.field.valid_range)}"
            elif one.allowed:
                yield name, "is none of its declared categories"
            else:
                yield name, "is much like a category that it is compared with, but not the same"


def _checked(inputs: Iterable[tuple[int, Input]]) -> dict[int, Input]:
    return {at: one for at, one in inputs if _valid_cells(one) != _OPEN}


def _invalid(inputs: Mapping[int, Input]) -> Encoder:
    return Encoder(
        [
            two_valued(
                at, [_valid_cells(one)], 0, 1, 0, dict.fromkeys(one.field.special_codes, 0.0)
            )
            for at, one in inputs.items()
        ]
    )


def _valid_cells(one: Input) -> Range:
    return _TEXT_CODES if one.allowed or one.named else one.field.valid_range


def _in_any_record(indicators: Encoder, records: Records) -> Booleans:
    """Return (applicants, indicators): which of them some record of the applicant's raises."""
    found = np.zeros((len(records.counts), len(indicators.columns)), dtype=bool)
    raising, raised = indicators.transform(records.cells).nonzero()
    found[records.owners[raising], raised] = True
    return found


class OutOfRangeFinder:
    """Finds values unlike any in training, in the matrices of `CreditModel.with_derived`."""

    def __init__(self, model: CreditModel) -> None:
        schema = model.schema
        self._fields, self._scored = (*schema.fields, *schema.sources), len(schema.fields)
        self._reads = np.array(
            [[one.name in field.reads for field in schema.fields] for one in schema.sources]
        )
        self._codes = [known_codes(field, model.shapes) for field in self._fields]
        self._encoder = Encoder([*map(_indicator, count(), self._fields, self._codes)])
        self._lists = {name: field for name, field in model.lists.items() if field.fields}
        self._in_records = {
            name: Encoder([*map(_indicator, count(), field.fields)])
            for name, field in self._lists.items()
        }

    def find(self, matrix: Floats, records: Mapping[str, Records] = NO_RECORDS) -> Booleans:
        """Return (rows, fields): which cells are out of range. A list is, if a record of it is."""
        found = self._encoder.transform(matrix).astype(bool)
        for name, encoder in self._in_records.items():
            column = [field.name for field in self._fields].index(name)
            found[:, column] |= _in_any_record(encoder, records[name]).any(axis=1)
        return found

    def by_field(self, out_of_range: Booleans) -> Booleans:
        """Mark the scored fields that are out of range, or are derived from a source that is."""
        if not len(self._reads):
            return out_of_range
        return out_of_range[:, : self._scored] | out_of_range[:, self._scored :] @ self._reads

    def warnings(
        self, matrix: Floats, records: Mapping[str, Records], out_of_range: Booleans
    ) -> dict[int, list[str]]:
        """Return a sentence for each out-of-range cell, by row."""
        warnings: dict[int, list[str]] = {}
        rows, columns = out_of_range.nonzero()
        cells = zip(rows.tolist(), columns.tolist(), matrix[rows, columns].tolist(), strict=True)
        for row, column, cell in cells:
            if (field := self._fields[column]).kind != "list" or math.isnan(cell):
                cause = _cause(field, cell, is_a_code=self._codes[column] is not None)
                warnings.setdefault(row, []).append(f"'{field.name}' {cause}.")
        for row, text in dict.fromkeys(self._warnings_of_records(records)):
            warnings.setdefault(row, []).append(text)
        return warnings

    def _warnings_of_records(self, records: Mapping[str, Records]) -> Iterator[tuple[int, str]]:
        for name, encoder in self._in_records.items():
            cells, owners = records[name].cells, records[name].owners
            for record, at in np.argwhere(encoder.transform(cells)).tolist():
                field = self._lists[name].fields[at]
                cause = _cause(field, cells[record, at], is_a_code=False)
                yield int(owners[record]), f"In a record, '{name}.{field.name}' {cause}."


def _indicator(column: int, field: Field, codes: list[float] | None = None) -> EncodedColumn:
    exact = dict.fromkeys(field.suspected_codes, 1.0)
    least, most = closed(field.valid_range)
    exact |= {code: 0.0 for code in codes or () if least <= code <= most}
    exact |= dict.fromkeys(field.special_codes, 0.0)
    usual = without(usual_range(field), field.gaps) if codes is None else []
    return two_valued(column, usual, 0, 1, not field.nullable, exact)


def _cause(field: Field, cell: float, *, is_a_code: bool) -> str:
    if math.isnan(cell):
        return "is null, which it never was in training"
    if field.kind == "category":
        return "holds a category that training never saw"
    least, most = closed(field.valid_range)
    if not least <= cell <= most:
        return f"is outside its valid range, {range_text(field.valid_range)}"
    if any(low <= cell <= high for low, high in field.gaps):
        return "lies between two of the card's bins"
    if is_a_code:
        return "holds a code that training never saw"
    if field.minimum is None or field.maximum is None:
        return "is a number, where training saw only special codes"
    where = "looks like a code, and is" if cell in field.suspected_codes else "is far"
    return f"{where} outside the training range, {field.minimum:g} to {field.maximum:g}"
