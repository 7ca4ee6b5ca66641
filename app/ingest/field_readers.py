"""Read a file's column as a model's field or a policy's input.

The file may come from another program than the training file did, and may be one row long. An
ambiguous cell, such as `1.234`, takes its decimal mark from the first of these that gives one: the
`decimal` option, the column's other cells, the file's other fields, and the training file's
spelling. A mark from the last two is refused if it puts the values out of scale with training's.
"""

import math
import re
from collections.abc import Iterable
from statistics import median

import polars as pl

from riskplane.app.ingest.batches import declared_missing
from riskplane.app.ingest.categories import WordColumn
from riskplane.app.ingest.dates import NO_DATE, DateCells, from_serial_numbers
from riskplane.app.ingest.notices import Notices, quoted
from riskplane.app.ingest.numbers import NumberCells, NumberFormats
from riskplane.app.ingest.read_options import ReadOptions
from riskplane.app.ingest.text_table import TextTable
from riskplane.models.errors import InputError
from riskplane.models.fields.schema import Field
from riskplane.models.parsing.numerals import DecimalMark, is_currency, parse_numeral
from riskplane.models.parsing.spelling import (
    LONGEST_VALUE,
    UNREAL_DAY,
    Spelling,
    category_key,
    read_flag,
)
from riskplane.models.parsing.table import ReadingNotes, Table, are_unreal, record_columns, unnamed

_SAMPLE = 200
_USUAL_PERCENTAGE = 20

Parsed = tuple[pl.Series, dict[int, str]]
"""A column's values, and for each cell that could not be read, its position and the cause."""


def read_categories(field: Field, file: TextTable, column: str, batch: pl.DataFrame) -> Parsed:
    """Replace codes by their value labels, unless the model was trained on the codes."""
    cells, labels = file.as_written(batch[column]), file.labels.get(column, {})

    def known(words: Iterable[str]) -> int:
        return sum(category_key(word) in field.category_codes for word in words)

    if labels and known(labels.values()) >= known(labels):
        cells = cells.replace(labels)
    words = WordColumn.read(cells, field.spelling)
    cause = f"it is a spreadsheet's error, or longer than {LONGEST_VALUE:,} bytes"
    return words.values, dict.fromkeys(words.strays(known=field.categories), cause)


class DateReader:
    """Reads any part of a column of dates in the order and epoch that suit the whole column."""

    def __init__(self, name: str, column: pl.Series, options: ReadOptions, notices: Notices):
        self._cells = cells = column.drop_nulls().unique().sort()
        days = cells.cast(pl.Float64, strict=False)
        serial = options.date_epoch and from_serial_numbers(days, options.date_epoch)
        if serial is not None:
            unclear_year = are_unreal(serial).arg_true()
            self._dates = serial.scatter(unclear_year, None)
        else:
            typed = DateCells(cells, named_as_date=True)
            order = options.date_order or typed.order
            typed.require_order(name, order)
            if warning := typed.short_year_warning:
                notices.add(f"Column {quoted(name)} {warning}")
            self._dates, _, unclear_year = typed.read(order or "dmy")
        self._unclear_year = frozenset(cells.gather(unclear_year))

    def read(self, cells: pl.Series) -> Parsed:
        dates = cells.replace_strict(self._cells, self._dates, default=None, return_dtype=pl.Date)
        filled = ~cells.str.strip_chars().str.to_lowercase().is_in(NO_DATE).fill_null(True)
        strays = (dates.is_null() & filled).arg_true()
        return dates.cast(pl.Date), {at: self._cause(cells[at]) for at in strays}

    def _cause(self, cell: str) -> str:
        if cell not in self._unclear_year:
            hint = ". If it counts days, set `date_epoch`" if cell.strip().isdigit() else ""
            return f"it is not a date{hint}"
        if re.search(r"\d{4}", cell):
            return UNREAL_DAY
        return "its year could be in either of two centuries. Write all four digits"


class NumberSurvey:
    """What a whole column shows, so that a cell reads the same in whichever chunk it falls."""

    def __init__(self) -> None:
        self.formats = NumberFormats()
        self.is_plain = True
        """Whether every cell is empty or a plain, unambiguous number."""
        self.sample: list[str] = []
        self.ambiguous_sample: list[str] = []

    def add(self, cells: pl.Series) -> None:
        typed = NumberCells(cells)
        self.formats = NumberFormats(self.formats.shapes + typed.formats.shapes)
        self.is_plain &= typed.others.is_empty()
        if len(self.sample) < _SAMPLE:
            self.sample += cells.filter(cells.str.contains("[1-9]")).head(_SAMPLE).to_list()
        if len(self.ambiguous_sample) < _SAMPLE and typed.formats.ambiguous_signs:
            self.ambiguous_sample += cells.gather(typed.ambiguous().head(_SAMPLE)).to_list()

    def amount_field(self, name: str) -> Field:
        """Return a field for a column such as an exposure, in the unit that the column shows."""
        units = (u for u, _ in self.formats.units.most_common() if u == "%" or is_currency(u))
        spelling = Spelling(unit=next(units, ""))
        return Field(name=name, kind="number", spelling=spelling, nullable=True, example=0)


class NumberReader:
    """Reads any part of a column of numbers in the spelling that suits the whole column."""

    def __init__(
        self,
        field: Field,
        survey: NumberSurvey,
        file: TextTable,
        stated_mark: DecimalMark | None,
        file_mark: DecimalMark | None,
    ) -> None:
        """`file_mark` is the decimal mark on which the file's scored fields agree."""
        mark, self._is_settled = stated_mark, True
        if mark is None:
            mark, self._is_settled = _decimal_mark(field, survey, file_mark, file.delimiter)
        sizes = _sizes(survey.sample, mark)
        unit = field.spelling.unit or _new_unit(field, survey.formats, sizes, file.notices)
        if field.spelling.unit == "%" and not survey.formats.units["%"]:
            _refuse_fractions(field, sizes, are_typed=file.delimiter is None)
        self._field, self._is_plain = field, survey.is_plain
        self._spelling = survey.formats.spelling(mark, unit)

    def read(self, column: str, batch: pl.DataFrame) -> Parsed:
        values, causes = self._parse(_flags_as_digits(batch[column], self._field))
        if declared_missing(column) in batch.columns:
            # A user-missing value stays null unless it is one of the field's special codes.
            codes = batch[declared_missing(column)].cast(pl.Float64, strict=False)
            values = codes.zip_with(codes.is_in(self._field.special_codes).fill_null(False), values)
        return values, causes

    def _parse(self, cells: pl.Series) -> Parsed:
        if self._is_plain:
            return cells.cast(pl.Float64, strict=False), {}
        typed = NumberCells(cells)
        values, strays = typed.read(self._spelling, self._field.special_codes)
        causes = {at: self._cause(cells[at]) for at in strays}
        if not self._is_settled:
            cause = "its separator could mark decimals or thousands; set `decimal` to '.' or ','"
            causes |= dict.fromkeys(ambiguous := typed.ambiguous(), cause)
            values.scatter(ambiguous, None)
        return values, causes

    def _cause(self, cell: str) -> str:
        try:
            self._spelling.read_number(cell)
        except ValueError as error:
            return str(error)
        return "it is not a number"


def as_read_by(field: Field, table: Table, column: str) -> pl.Series:
    """Return a data set's column as the field would read it in a file to be scored.

    Raise InputError if its unit is another than the field's.
    """
    values = unnamed(table.frame.get_column(column))
    if values.dtype == pl.List:
        units = {one.name: one.spelling.unit for one in table.spellings[column].fields}
        records = record_columns(values)
        for one in field.fields:
            if one.kind == "number" and one.name in units and records[one.name].dtype == pl.Float64:
                _require_unit(one, f"{column}.{one.name}", units[one.name], records[one.name])
    if field.kind != "number" or values.dtype != pl.Float64:
        return values
    _require_unit(field, column, table.spellings.get(column, Spelling()).unit, values)
    declared = table.notes.get(column, ReadingNotes()).special_codes
    unknown = [code for code in declared if code not in field.special_codes]
    return values.replace(unknown, None) if unknown else values


def _require_unit(field: Field, column: str, unit: str, values: pl.Series) -> None:
    if not _takes_unit(field, unit, values.drop_nulls().head(_SAMPLE).abs().to_list()):
        wanted = f"in '{field.spelling.unit}'" if field.spelling.unit else "with no unit"
        raise InputError(f"The data set has {quoted(column)} in '{unit}', but it is read {wanted}.")


def _flags_as_digits(cells: pl.Series, field: Field) -> pl.Series:
    """A field that was 0 and 1 in training may be Y and N here."""
    truths = {cell: read_flag(cell) for cell in cells.drop_nulls().unique()} if field.flag else {}
    digits = {cell: str(int(truth)) for cell, truth in truths.items() if truth is not None}
    return cells.replace(digits) if digits else cells


def _decimal_mark(
    field: Field, survey: NumberSurvey, file_mark: DecimalMark | None, delimiter: str | None
) -> tuple[DecimalMark, bool]:
    """Return the column's decimal mark, and whether it may be applied to ambiguous cells."""
    formats = survey.formats
    if formats.mark:
        return formats.mark, formats.shows_only(formats.mark)
    if not _has_scale(field):
        # Files with semicolons often mix the two marks, and no scale would show the mistake.
        mark = None if (delimiter, file_mark) == (";", ".") else file_mark
        return mark or ".", bool(mark or delimiter == ",") and formats.shows_only(mark or ".")
    if file_mark:
        is_safe = delimiter in (",", None) or _is_in_scale(field, survey, file_mark)
        return file_mark, is_safe and formats.shows_only(file_mark)
    mark = _trained_mark(field, survey, delimiter)
    return mark or ".", mark is not None and not formats.contradicts(mark)


def _trained_mark(field: Field, survey: NumberSurvey, delimiter: str | None) -> DecimalMark | None:
    """Return the training file's mark, or the point of a plain CSV, if the values bear it out."""
    signs, trained = survey.formats.ambiguous_signs, field.spelling
    if len(signs) != 1:
        return None
    is_plain_csv = delimiter == "," and signs == {"."}
    if trained.decimal == "," and (trained.grouped or signs == {","}):
        return "," if _is_in_scale(field, survey, ",") else "." if is_plain_csv else None
    smallest = min(_sizes(survey.ambiguous_sample, "."), default=0)
    if is_plain_csv and smallest >= (field.minimum or 0):
        return "."
    is_known = signs == {"."} or trained.grouped or delimiter == ","
    return "." if is_known and _is_in_scale(field, survey, ".") else None


def _is_in_scale(field: Field, survey: NumberSurvey, mark: DecimalMark) -> bool:
    """Return False if the other mark, a factor of 1,000 away, is nearer to training's values."""
    own = _sizes(survey.ambiguous_sample, mark)
    other = _sizes(survey.ambiguous_sample, "," if mark == "." else ".")
    return _scale_gap(field, own) <= _scale_gap(field, other)


def _sizes(cells: list[str], mark: DecimalMark) -> list[float]:
    numerals = filter(None, map(parse_numeral, cells))
    return [abs(numeral.value(mark)) for numeral in numerals if mark in numeral.marks]


def _has_scale(field: Field) -> bool:
    """A policy's input has no training values to compare with."""
    return field.minimum is not None or bool(field.example)


def _typical_size(field: Field) -> float:
    reach = max(abs(field.minimum or 0), abs(field.maximum or 0))
    return abs(float(field.example)) or reach / 10 or 1


def _scale_gap(field: Field, sizes: list[float]) -> float:
    """Return the logarithm of the factor between these sizes and training's, ignoring zeros."""
    sizes = [size for size in sizes if 0 < size < math.inf]
    return abs(math.log(median(sizes)) - math.log(_typical_size(field))) if sizes else 0


def _takes_unit(field: Field, unit: str, sizes: list[float]) -> bool:
    """Say whether numbers of these sizes, written with this unit, mean what the field's do."""
    if unit in ("", field.spelling.unit):
        return True
    if field.spelling.unit:
        return False
    if is_currency(unit):
        return True
    if not _has_scale(field) or (unit == "%" and _typical_size(field) <= 1):
        return False
    return _scale_gap(field, sizes) < math.log(10 if unit == "%" else 3)


def _new_unit(field: Field, formats: NumberFormats, sizes: list[float], notices: Notices) -> str:
    """Accept a unit that training never saw only if it leaves the numbers the same size."""
    units = set(formats.units) - {""}
    if len(units) != 1:
        return ""
    unit = units.pop()
    is_usual = is_currency(unit) or formats.units[unit] >= formats.units[""]
    if not (is_usual and _takes_unit(field, unit, sizes)):
        return ""
    whose = "the training file's had" if _has_scale(field) else "the policy's input has"
    notices.add(
        f"Column {quoted(field.name)} is in '{unit}' and {whose} no unit. "
        "The numbers are read as they stand."
    )
    return unit


def _refuse_fractions(field: Field, sizes: list[float], *, are_typed: bool) -> None:
    """A spreadsheet stores 83.7% as 0.837, where the model learnt 83.7."""
    enough = are_typed or len(sizes) >= 5 or max(sizes, default=0) < (field.minimum or 0)
    typical = _typical_size(field) if _has_scale(field) else _USUAL_PERCENTAGE
    if sizes and enough and typical > 2 and median(sizes) < min(1, typical / 20):
        wanted = f"model was trained on percentages, such as {typical:g}%"
        raise InputError(
            f"Column {quoted(field.name)} seems to hold fractions, such as {sizes[0]:g}, and the "
            f"{wanted if _has_scale(field) else 'policy takes it in percent'}. Write them with a % "
            "sign, as saving the sheet as CSV does."
        )
