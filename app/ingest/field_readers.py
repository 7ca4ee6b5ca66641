"""Work out how a file to be scored spells a model's field or a policy's input.

The file may come from another program than the training file did, and may be one row long. What
the file shows comes first. The model settles the rest, unless that gives an implausible size.
An input has no size from training, so only the file can speak for it.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import median

import polars as pl

from riskplane.app.ingest.categories import WordColumn
from riskplane.app.ingest.notices import Notices, quoted
from riskplane.app.ingest.numbers import NumberCells, NumberFormats
from riskplane.models.errors import InputError
from riskplane.models.fields.schema import Field
from riskplane.models.parsing.numerals import DecimalMark, is_currency, parse_numeral
from riskplane.models.parsing.spelling import LONGEST_VALUE, Spelling, category_key, read_flag
from riskplane.models.parsing.table import ReadingNotes, Table, unnamed

_SAMPLE = 200
_USUAL_PERCENTAGE = 20


@dataclass
class Survey:
    """What a pass over the whole column found."""

    formats: NumberFormats = field(default_factory=NumberFormats)
    sample: list[str] = field(default_factory=list)
    plain: bool = True
    """Whether every cell is empty or a number beyond doubt."""

    def add(self, cells: pl.Series) -> None:
        typed = NumberCells(cells)
        self.formats = NumberFormats(self.formats.shapes + typed.formats.shapes)
        self.plain &= typed.others.is_empty()
        if len(self.sample) < _SAMPLE:
            self.sample += cells.filter(cells.str.contains("[1-9]")).head(_SAMPLE).to_list()

    def ambiguous(self) -> "Survey":
        """Of the sampled cells such as `1.234`."""
        return Survey(sample=[c for c in self.sample if (n := parse_numeral(c)) and n.ambiguous])

    def sizes(self, mark: DecimalMark) -> list[float]:
        numerals = filter(None, map(parse_numeral, self.sample))
        return [abs(found.value(mark)) for found in numerals if mark in found.marks]


@dataclass(frozen=True)
class NumberField:
    name: str
    spelling: Spelling
    undecided: bool
    """Whether cells such as `1.234` have to be refused."""
    plain: bool
    """Whether the survey found nothing that needs a second look."""
    special_codes: tuple[float, ...] = ()

    def read(self, cells: pl.Series) -> tuple[pl.Series, dict[int, str]]:
        """The values, and why any cell could not be read."""
        if self.plain:
            return cells.cast(pl.Float64, strict=False), {}
        typed = NumberCells(cells)
        numbers = typed.read(self.spelling, self.special_codes)
        causes = {at: self._cause(cells[at]) for at in numbers.strays}
        if self.undecided:
            ambiguous = typed.ambiguous()
            cause = "its separator could mark decimals or thousands; set `decimal` to '.' or ','"
            causes |= dict.fromkeys(ambiguous, cause)
            numbers.values.scatter(ambiguous, None)
        return numbers.values, {
            at: f"{quoted(self.name)} is {quoted(cells[at].strip())}: {cause}."
            for at, cause in causes.items()
        }

    def _cause(self, cell: str) -> str:
        try:
            self.spelling.read_number(cell)
        except ValueError as error:
            return str(error)
        return "it is not a number"


def read_categories(
    model: Field, cells: pl.Series, labels: dict[str, str]
) -> tuple[pl.Series, dict[int, str]]:
    """The values, and why any cell could not be read.

    Codes give way to their value `labels`, unless the model was trained on the codes.
    """

    def known(words: Iterable[str]) -> int:
        return sum(category_key(word) in model.category_codes for word in words)

    if labels and known(labels.values()) >= known(labels):
        cells = cells.replace(labels)
    words = WordColumn.read(cells, model.spelling)
    cause = f"it is a spreadsheet's error, or longer than {LONGEST_VALUE:,} bytes"
    return words.values, {
        at: f"{quoted(model.name)} is {quoted(words.values[at])}: {cause}."
        for at in words.strays(known=model.categories)
    }


def flags_as_digits(cells: pl.Series) -> pl.Series:
    """For a field that was 0 and 1 in training, and may be Y and N here."""
    truths = {cell: read_flag(cell) for cell in cells.drop_nulls().unique()}
    digits = {cell: str(int(truth)) for cell, truth in truths.items() if truth is not None}
    return cells.replace(digits) if digits else cells


def with_known_codes(model: Field, numbers: pl.Series, declared_missing: pl.Series) -> pl.Series:
    """Put back the user-missing values that are the field's special codes. The rest stay null."""
    codes = declared_missing.cast(pl.Float64, strict=False)
    return codes.zip_with(codes.is_in(model.special_codes).fill_null(False), numbers)


def plan_field(
    model: Field,
    survey: Survey,
    *,
    stated: DecimalMark | None,
    elsewhere: DecimalMark | None,
    delimiter: str | None,
    notices: Notices,
) -> NumberField:
    """`stated` is the caller's decimal mark, and `elsewhere` that of the file's other fields."""
    formats = survey.formats
    if _has_size(model):
        mark, undecided = _mark_by_size(model, survey, stated, elsewhere, delimiter)
    else:
        mark, undecided = _mark_by_file(formats, stated, elsewhere, delimiter)
    unit = _unit(model, survey, mark, notices)
    if model.spelling.unit == "%" and not formats.units["%"]:
        _refuse_fractions(model, survey.sizes(mark), typed=delimiter is None)
    spelling = formats.spelling(mark, unit)
    return NumberField(model.name, spelling, undecided, survey.plain, model.special_codes)


def plan_amount(
    name: str,
    survey: Survey,
    *,
    stated: DecimalMark | None,
    elsewhere: DecimalMark | None,
    delimiter: str | None,
) -> NumberField:
    """For a column such as an exposure, where only the file can say how it is spelled."""
    formats = survey.formats
    mark, undecided = _mark_by_file(formats, stated, elsewhere, delimiter)
    units = (unit for unit, _ in formats.units.most_common() if unit == "%" or is_currency(unit))
    return NumberField(name, formats.spelling(mark, next(units, "")), undecided, survey.plain)


def _mark_by_size(
    model: Field,
    survey: Survey,
    stated: DecimalMark | None,
    elsewhere: DecimalMark | None,
    delimiter: str | None,
) -> tuple[DecimalMark, bool]:
    """Return the decimal mark, and whether cells such as `1.234` are still ambiguous."""
    formats = survey.formats
    mark = stated or formats.mark or elsewhere
    undecided = len(formats.votes) > 1 and not stated
    if mark is None and formats.ambiguous_signs:
        mark = _likely_mark(model, survey, delimiter)
        undecided = mark is None
    elif mark and not (stated or formats.mark) and delimiter not in (",", None):
        undecided |= _other_mark_fits_better(model, survey, mark)  # columns need not agree
    return mark or ".", undecided or (not stated and formats.contradicts(mark))


def _mark_by_file(
    formats: NumberFormats,
    stated: DecimalMark | None,
    elsewhere: DecimalMark | None,
    delimiter: str | None,
) -> tuple[DecimalMark, bool]:
    """Return the same for a column whose usual size no model knows."""
    if delimiter == ";" and elsewhere == ".":
        elsewhere = None  # Such files often mix the two.
    mark = stated or formats.mark or elsewhere or ("." if delimiter == "," else None)
    undecided = not stated and (mark is None or len(formats.votes) > 1 or formats.contradicts(mark))
    return mark or ".", undecided


def _has_size(model: Field) -> bool:
    return model.minimum is not None or bool(model.example)


def _typical(model: Field) -> float:
    """The size of an ordinary value in training, zeros apart."""
    reach = max(abs(model.minimum or 0), abs(model.maximum or 0))
    return abs(float(model.example)) or reach / 10 or 1


def _distance(model: Field, sizes: list[float]) -> float:
    """By what factor the file's values differ from training's, as a logarithm."""
    sizes = [size for size in sizes if 0 < size < math.inf]
    return abs(math.log(median(sizes)) - math.log(_typical(model))) if sizes else 0


def _other_mark_fits_better(model: Field, survey: Survey, mark: DecimalMark) -> bool:
    ambiguous = survey.ambiguous()
    other: DecimalMark = "," if mark == "." else "."
    return _distance(model, ambiguous.sizes(other)) < _distance(model, ambiguous.sizes(mark))


def _likely_mark(model: Field, survey: Survey, delimiter: str | None) -> DecimalMark | None:
    """The training file's mark, or that of a plain CSV, if the other does not fit better."""
    signs, trained = survey.formats.ambiguous_signs, model.spelling
    if len(signs) > 1:
        return None
    ambiguous = survey.ambiguous()
    closer: DecimalMark = min((".", ","), key=lambda mark: _distance(model, ambiguous.sizes(mark)))
    if trained.decimal == "," and (trained.grouped or signs == {","}):
        return "," if closer == "," else "." if delimiter == "," and signs == {"."} else None
    if delimiter == "," and signs == {"."}:
        smallest = model.minimum or 0
        return "." if closer == "." or min(ambiguous.sizes("."), default=0) >= smallest else None
    known = signs == {"."} or trained.grouped or delimiter == ","
    return "." if known and closer == "." else None


def as_read_by(model: Field, table: Table, column: str) -> pl.Series:
    """Return a data set's column as the field would read it in a file to be scored.

    Raise InputError if its unit is another than the field's.
    """
    values = unnamed(table.frame.get_column(column))
    if model.kind != "number" or values.dtype != pl.Float64:
        return values
    unit = table.spellings.get(column, Spelling()).unit
    if not _takes_unit(model, unit, values.drop_nulls().head(_SAMPLE).abs().to_list()):
        wanted = f"in '{model.spelling.unit}'" if model.spelling.unit else "with no unit"
        raise InputError(f"The data set has {quoted(column)} in '{unit}', but it is read {wanted}.")
    declared = table.notes.get(column, ReadingNotes()).special_codes
    unknown = [code for code in declared if code not in model.special_codes]
    return values.replace(unknown, None) if unknown else values


def _takes_unit(model: Field, unit: str, sizes: list[float]) -> bool:
    """Say whether numbers of these sizes, written with this unit, mean what the field's do."""
    if unit in ("", model.spelling.unit):
        return True
    if model.spelling.unit:
        return False
    if is_currency(unit):
        return True
    if not _has_size(model) or (unit == "%" and _typical(model) <= 1):
        return False
    return _distance(model, sizes) < math.log(10 if unit == "%" else 3)


def _unit(model: Field, survey: Survey, mark: DecimalMark, notices: Notices) -> str:
    """A unit that training never saw is accepted only if it leaves the numbers the same size."""
    units = set(survey.formats.units) - {""}
    if model.spelling.unit or len(units) != 1:
        return model.spelling.unit
    unit = units.pop()
    is_constant = survey.formats.units[unit] >= survey.formats.units[""]
    if not is_currency(unit) and not (is_constant and _takes_unit(model, unit, survey.sizes(mark))):
        return ""
    whose = "the training file's had" if _has_size(model) else "the policy's input has"
    notices.add(
        f"Column {quoted(model.name)} is in '{unit}' and {whose} no unit. "
        "The numbers are read as they stand."
    )
    return unit


def _refuse_fractions(model: Field, sizes: list[float], *, typed: bool) -> None:
    """A spreadsheet stores 83.7% as 0.837, where the model learnt 83.7."""
    enough = typed or len(sizes) >= 5 or max(sizes, default=0) < (model.minimum or 0)
    typical = _typical(model) if _has_size(model) else _USUAL_PERCENTAGE
    if sizes and enough and typical > 2 and median(sizes) < min(1, typical / 20):
        wanted = f"model was trained on percentages, such as {typical:g}%"
        raise InputError(
            f"Column {quoted(model.name)} seems to hold fractions, such as {sizes[0]:g}, and the "
            f"{wanted if _has_size(model) else 'policy takes it in percent'}. Write them with a % "
            "sign, as saving the sheet as CSV does."
        )
