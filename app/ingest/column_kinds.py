"""Infer whether an uploaded column holds numbers, dates, categories or text, and read it so."""

import re
from dataclasses import dataclass, field, replace
from datetime import timedelta

import polars as pl

from riskplane.app.ingest.batches import as_written
from riskplane.app.ingest.categories import (
    WordColumn,
    commonest_first,
    count_values,
    word_spelling,
)
from riskplane.app.ingest.dates import (
    EPOCHS,
    FIRST_SHORT_YEAR,
    MONTH_NAME,
    DateCells,
    are_serial_numbers,
    are_timestamps,
    from_serial_numbers,
)
from riskplane.app.ingest.names import looks_like_code, looks_like_day
from riskplane.app.ingest.notices import (
    AmbiguousColumn,
    cells_listed,
    counted,
    listed,
    quoted,
    shortened,
)
from riskplane.app.ingest.numbers import NumberCells, NumberFormats, Numbers
from riskplane.app.ingest.read_options import DateEpoch, DateOrder, ReadOptions
from riskplane.models.errors import InputError
from riskplane.models.parsing.numerals import DecimalMark, is_currency
from riskplane.models.parsing.spelling import LONGEST_VALUE, MISSING_QUANTITY, Spelling
from riskplane.models.parsing.table import INFINITIES, Kind, ReadingNotes

_FEW_VALUES = 20
_FAILED_CALCULATION = r"(?i)^(?:#.*|[-+]?(?:inf(?:inity)?|∞|1\.#[a-z]+0*)|err:\d+)$"
_SPELLINGS_KEPT = 10
# Latin-1 has control codes where cp1252 has € and curly quotes, and ¤ where Latin-9 has €.
# Either shows UTF-8's é as Ã©, and its € as three signs.
_GARBLED = r"[\x80-\x9f¤]|[ÂÃ][\xa0-\xbf]|â[€‚]"
_SAMPLE = 1000
_BAND = r"(?i)^[<>≤≥]=? ?\d|\d ?\+|^\d+ ?(?:-|–|to) ?\d|\d (?:or|and) "
_HOURS_AND_MINUTES = r"^([0-2]\d\.[0-5]\d|\d+\.\d\d\.\d\d)?$"
_MADE_A_TIME = (
    rf"(?i)^(?:\d+[.:]\d\d[.:]\d\d|\d\d?[-. ]+(?:{MONTH_NAME})\.?|(?:{MONTH_NAME})[-. ]+\d\d)$"
)
_DATE_NAME = re.compile(r"(?i)date|month|period|vintage|cohort|(^|_)dt?($|_)")


@dataclass(frozen=True)
class FileConventions:
    """What the rest of the file shows about how its numbers and dates are written."""

    delimiter: str | None
    known: bool = False
    """False until the unambiguous columns have been read."""
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None


@dataclass(frozen=True)
class TypedColumn:
    kind: Kind
    values: pl.Series
    spelling: Spelling = field(default_factory=Spelling)
    notes: ReadingNotes = field(default_factory=ReadingNotes)
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    """These two are set where the column itself shows them."""
    counts: pl.DataFrame | None = None
    """How often each value occurs, in a column of words."""
    unread: pl.Series | None = None
    """As in `Table.unread`."""


def _are_few(strays: int, good: int) -> bool:
    return strays <= (strays + good) / 20 or (strays <= 3 and strays <= good / 2)


@dataclass
class _Column:
    """A column of text while it is being read, with the notes made on it so far."""

    name: str
    cells: pl.Series
    rows: pl.Series
    options: ReadOptions
    conventions: FileConventions
    notes: ReadingNotes = field(default_factory=ReadingNotes)

    @property
    def stated(self) -> Kind | None:
        return self.options.kinds.get(self.name)

    def warn(self, text: str) -> None:
        self.notes.warnings.append(f"Column {quoted(self.name)} {text}")

    def examples(self, positions: pl.Series) -> str:
        return cells_listed(self.cells, self.rows, positions)

    def report_strays(self, positions: pl.Series, kind: Kind) -> None:
        if positions.is_empty():
            return
        cells = self.cells.gather(positions).str.strip_chars()
        spellings = commonest_first(count_values(cells)).head(_SPELLINGS_KEPT)
        self.notes.unread = {shortened(cell): count for cell, count in spellings.iter_rows()}
        self.notes.unread_cells = len(positions)
        if kind == "category":
            advice = f"A category is no spreadsheet error, and at most {LONGEST_VALUE:,} bytes."
        elif kind == "number" and cells.str.contains(_FAILED_CALCULATION).all():
            advice = (
                "If they mean something else than a blank does, mend them, or write a number in "
                "their place and name it in `special_codes`."
            )
        else:
            advice = "If they mean something, as a label does, set `kinds` to category."
        self.warn(
            f"has {counted(len(positions), 'cell')} that cannot be read as a {kind} like the "
            f"rest, left as missing: {self.examples(positions)}. {advice}"
        )

    def as_words(self, kind: Kind | None) -> TypedColumn:
        spelling = word_spelling(self.name, self.cells)
        cells = self.cells if self.conventions.delimiter else as_written(self.cells)
        words = WordColumn.read(cells, spelling)
        kind = kind or ("text" if words.are_free_text else "category")
        if len(garbled := words.counts.filter(pl.col("value").str.contains(_GARBLED))["value"]):
            found = self.examples(words.values.is_in(garbled.implode()).arg_true())
            self.warn(f"has signs that suggest another `encoding`: {found}. Try cp1252 or utf-8.")
        if kind == "category":
            if len(strays := words.strays()):
                self.report_strays(strays, "category")
                words = words.without(strays)
            words, replaced = words.merged()
            if replaced:
                pairs = (f"{quoted(old)} as {quoted(new)}" for old, new in replaced.items())
                read = listed(pairs, len(replaced))
                self.warn(f"spells a category in several ways. Read {read}.")
        if spelling.real_words:
            self.warn("holds place codes, so 'NA' is read as one of them and not as missing.")
        return TypedColumn(kind, words.values, spelling, self.notes, counts=words.counts)


def read_column(
    name: str, cells: pl.Series, rows: pl.Series, options: ReadOptions, conventions: FileConventions
) -> TypedColumn:
    """Read a column as the kind that `options` states, or else as the kind that it holds.

    `rows` holds each cell's row number, for messages. Raise AmbiguousColumn if neither the cells
    nor the `conventions` settle the decimal mark or the order of dates.
    """
    column = _Column(name, cells, rows, options, conventions)
    if column.stated in ("category", "text"):
        return column.as_words(column.stated)
    if column.stated:
        typed = _as_numbers(column) if column.stated == "number" else _as_dates(column)
        if typed is None:
            raise InputError(
                f"`kinds` says that {quoted(column.name)} is a {column.stated}, "
                "but none of its cells is one.",
                field="kinds",
            )
        return typed
    sample = _sample(column)
    if sample.is_empty():
        words = column.as_words(None)
        return (
            words if words.values.count() else TypedColumn("number", words.values.cast(pl.Float64))
        )
    with_digits = sample.filter(sample.str.contains(r"\d"))
    if len(with_digits) < len(sample) / 4 and with_digits.n_unique() <= _FEW_VALUES:
        return column.as_words(None)
    dated = sample.str.contains(
        rf"(?i)\d[-/:年m]\d|\d\.\d+\.\d|{MONTH_NAME}|^(19|20)\d{{4,6}}$"
        r"|^[01]?\d(19|20)\d\d$"
    )
    # Trying every cell of a long column of keys as a number would cost more than all the rest.
    is_long = len(column.cells) > 100 * _SAMPLE and sample.n_unique() > _SAMPLE / 10
    if is_long and not dated.any() and not NumberCells(sample).formats.numerals:
        return column.as_words(None)
    typed = _as_dates(column) if dated.sum() > len(sample) / 2 else None
    return typed or _as_numbers(column) or column.as_words(None)


def _sample(column: _Column) -> pl.Series:
    """Return some cells that are not missing, from all along the column."""
    for step in (len(column.cells) // _SAMPLE + 1, 1):
        cells = column.cells.gather_every(step).drop_nulls().str.strip_chars()
        cells = cells.filter(~cells.str.to_lowercase().is_in(MISSING_QUANTITY))
        if len(cells) >= _FEW_VALUES:
            break
    return cells


def _as_numbers(column: _Column) -> TypedColumn | None:
    cells = NumberCells(column.cells)
    formats = cells.formats
    if not formats.numerals:
        return column.as_words("text") if _report_mangled(column, cells) > 1 else None
    mark = column.options.decimal or formats.mark
    unit = _main_unit(formats)
    numbers = cells.read(formats.spelling(mark or ".", unit), INFINITIES)
    mangled = _report_mangled(column, cells)
    if not column.stated:
        # The cells that still look like numbers have been changed too: 16.6 to 16.06.
        if mangled > max(1, len(column.cells) / 1000):
            return column.as_words("text")
        if not _are_mostly_numbers(column, numbers) or _are_codes(column, cells, numbers):
            return None
    if mark is None and formats.ambiguous_signs:
        mark = _settle_mark(column, cells, unit)
        numbers = cells.read(formats.spelling(mark, unit), INFINITIES) if mark == "," else numbers
    may_be_days = looks_like_day(column.name) and not column.stated
    if may_be_days and are_serial_numbers(numbers.values):
        if column.options.date_epoch:
            return _as_serial_dates(column)
        column.warn(
            "is read as numbers, but may be serial dates. If it is, set `date_epoch` to sas "
            "or spreadsheet, or `kinds` to date."
        )
    if may_be_days and are_timestamps(numbers.values):
        column.warn(
            "is read as numbers, but may be timestamps, which should not be scored. If it is, "
            "set it aside, or export it as dates."
        )
    column.report_strays(numbers.strays, "number")
    if len(infinite := numbers.values.is_in(INFINITIES).arg_true()):
        column.warn(
            f"is infinite in {counted(len(infinite), 'cell')}: {column.examples(infinite)}. "
            "Infinity is kept apart from a blank, as a special code."
        )
    _warn_of_oddities(column, cells, mark or ".", unit)
    spelling = formats.spelling(mark or ".", unit)
    typed = TypedColumn("number", numbers.values, spelling, column.notes, decimal=formats.mark)
    if numbers.strays.is_empty():
        return typed
    is_stray = pl.int_range(pl.len()).is_in(numbers.strays.implode())
    words = pl.when(is_stray).then(pl.col("cell").str.strip_chars())
    return replace(typed, unread=column.cells.to_frame("cell").select(words).to_series())


def _report_mangled(column: _Column, cells: NumberCells) -> int:
    """Count and report the numbers that a spreadsheet turned into 12.05.00 or 12 May."""
    mangled = cells.others.filter(pl.col("text").str.contains(_MADE_A_TIME))["position"]
    clock_times = cells.others["text"].str.contains(":").any() and not cells.formats.numerals
    if mangled.is_empty() or clock_times:
        return 0
    column.warn(
        "seems to hold numbers that a spreadsheet turned into times or dates: "
        f"{column.examples(mangled)}. They cannot be recovered; export the column again."
    )
    return len(mangled)


def _are_mostly_numbers(column: _Column, numbers: Numbers) -> bool:
    strays = column.cells.gather(numbers.strays).str.strip_chars()
    words = strays.filter(~strays.str.contains(_FAILED_CALCULATION))
    good = numbers.values.count()
    if words.is_empty():
        return good > 0
    if numbers.values.n_unique() > _FEW_VALUES:
        # However often `refused` stands among a hundred incomes, they are still incomes.
        reasons = words.n_unique() <= 5 and not words.str.contains(r"\d").any()
        if _are_few(len(words), good) or reasons:
            return True
    elif numbers.values.drop_nulls().n_unique() <= 2:
        pass  # A word beside 0 and 1 is one more label, and often the outcome's.
    elif _are_few(len(words), good) and not words.str.contains(_BAND).any():
        return True
    if good >= len(words) or numbers.values.n_unique() > _FEW_VALUES:
        column.warn(
            f"mixes numbers with {column.examples(numbers.strays)}, so it is not read as "
            "numbers. If it should be, mend those cells or set `decimal` or `kinds`."
        )
    return False


def _are_codes(column: _Column, cells: NumberCells, numbers: Numbers) -> bool:
    """Say whether the digits are labels, which would lose something as numbers."""
    numerals = cells.formats.numerals
    if any(one.negative or one.unit or not one.digits.isdigit() for one in numerals):
        return False
    if sum(n for one, n in numerals.items() if len(one.digits) >= 16) > numerals.total() / 2:
        return True
    padded = cells.others.filter(pl.col("shape").str.contains("^01+$"))["position"]
    if padded.is_empty():
        return False
    # Fixed-width exports pad amounts too. Those take many values and are nearly all padded,
    # and either reach zero or have more room than a code needs.
    values = numbers.values
    amounts = (
        not looks_like_code(column.name)
        and values.n_unique() > _FEW_VALUES
        and len(padded) + (values == 0).sum() >= 0.8 * values.count()
        and (values.min() == 0 or any(len(one.digits) >= 7 for one in numerals))
    )
    column.warn(
        f"has leading zeros, such as {column.examples(padded.head(1))}, and is read as "
        f"{'numbers' if amounts else 'codes'}. The `kinds` option can say otherwise."
    )
    return not amounts


def _settle_mark(column: _Column, cells: NumberCells, unit: str) -> DecimalMark:
    """Return the decimal mark of a column that has only ambiguous cells, such as `1.234`."""
    signs, conventions = cells.formats.ambiguous_signs, column.conventions
    example = column.examples(cells.ambiguous().head(1))
    mark = conventions.decimal
    usual = conventions.delimiter == "," or unit in ("$", "£")
    if mark is None and conventions.known and usual and len(signs) == 1:
        mark = "."
    # No program writes 850 beside 12.500 unless the point separates thousands.
    round_thousands = cells.others["text"].str.contains(r"\.\d\d0\D*$").any()
    if mark == "." and round_thousands and column.cells.str.contains(r"^\D*\d{3}\D*$").any():
        mark = None
    if mark is None or cells.formats.contradicts(mark):
        raise AmbiguousColumn(
            f"Column {quoted(column.name)} has numbers such as {example}, whose separator could "
            "mark decimals or thousands. Set `decimal` to '.' or ','.",
            code="ambiguous",
            field="decimal",
        )
    # Amounts in thousands tend to be like 12.500.
    round_ones = cells.others["text"].str.contains(r"[1-9]\d*[.,]\d00\D*$").sum()
    look_round = round_ones > cells.formats.shapes.total() / 2
    if signs != {mark} and (conventions.decimal is None or conventions.delimiter == ";"):
        column.warn(f"has {example}, read as thousands. The `decimal` option can say otherwise.")
    elif signs == {mark} and (is_currency(unit) or conventions.delimiter == ";" or look_round):
        column.warn(f"has {example}, read as decimals. The `decimal` option can say otherwise.")
    return mark


def _warn_of_oddities(column: _Column, cells: NumberCells, mark: DecimalMark, unit: str) -> None:
    formats = cells.formats
    if mark == "," and formats.votes["."] and formats.votes[","]:
        column.warn("has both decimal commas and decimal points. Check its range.")
    if unit and not is_currency(unit) and (bare := formats.units[""]):
        column.warn(f"has {counted(bare, 'number')} without its '{unit}', read as if with it.")
    if "01.11" in formats.shapes and column.cells.str.contains(_HOURS_AND_MINUTES).all():
        column.warn("looks like times of day, such as 01.00, which a spreadsheet may have made.")
    # These may mean zero to the person who typed them.
    zeros = cells.others.filter(pl.col("text").str.contains(r"(?i)^(?:none|nil|[-–—])$"))
    if zeros.height:
        column.warn(f"has {column.examples(zeros['position'])}, read as missing and not as 0.")


def _main_unit(formats: NumberFormats) -> str:
    """Return the column's unit. A currency counts even if most cells leave it out."""
    units = {unit: count for unit, count in sorted(formats.units.items()) if unit}
    unit = max(units, key=units.__getitem__, default="")
    return unit if is_currency(unit) or formats.units[unit] >= formats.units[""] else ""


def _as_dates(column: _Column) -> TypedColumn | None:
    named = bool(column.stated or _DATE_NAME.search(column.name))
    cells = DateCells(column.cells, named_as_date=named)
    order = column.options.date_order or cells.order or column.conventions.date_order
    dates = cells.read(order or "dmy", is_upload=True)
    good, strays = dates.values.count() + len(dates.unclear_year), len(dates.strays)
    if not good:
        return _as_serial_dates(column) if column.stated else None
    if not column.stated:
        if strays and column.cells.cast(pl.Int64, strict=False).count() > good:
            return None  # Numbers, some of which happen to look like 20190301.
        if not _are_few(strays, good):
            if good > strays:
                column.warn(
                    f"is not read as dates, because of {column.examples(dates.strays)}. "
                    "Mend them, or set `date_order` or `kinds`."
                )
            return None
    cells.require_order(column.name, order)
    if cells.ambiguous_example and not (column.options.date_order or cells.order):
        column.warn(f"is read in the order {order}, like the file's other dates.")
    if warning := cells.short_year_warning:
        column.warn(warning)
    if len(dates.unclear_year):
        column.warn(
            f"has dates whose year is unclear: {column.examples(dates.unclear_year)}. Write a "
            "year with four digits, and leave the cell empty where there is no date."
        )
    column.report_strays(pl.concat([dates.strays, dates.unclear_year]).sort(), "date")
    return TypedColumn("date", dates.values, notes=column.notes, date_order=cells.order)


def _as_serial_dates(column: _Column) -> TypedColumn | None:
    numbers = NumberCells(column.cells).read(Spelling(decimal=column.options.decimal or "."))
    epoch = column.options.date_epoch or _only_epoch(column, numbers.values)
    if epoch is None or (dates := from_serial_numbers(numbers.values, epoch)) is None:
        return None
    first = dates.is_not_null().arg_true().head(1)
    column.warn(
        f"is read as serial dates, with `date_epoch` {epoch}: days since {EPOCHS[epoch]}, so "
        f"that {column.examples(first)} is {dates[first[0]]}."
    )
    column.report_strays(numbers.strays, "date")
    return TypedColumn("date", dates, notes=column.notes)


def _only_epoch(column: _Column, days: pl.Series) -> DateEpoch | None:
    """Return a spreadsheet's epoch if SAS's would put a date past 2040. Otherwise refuse."""
    as_sas = from_serial_numbers(days, "sas")
    if as_sas is None or (as_sas.dt.year() >= FIRST_SHORT_YEAR + 100).any():
        return "spreadsheet" if are_serial_numbers(days) else None
    first = days.is_not_null().arg_true().head(1)
    day = timedelta(days[first[0]])
    raise InputError(
        f"Column {quoted(column.name)} counts days, and {column.examples(first)} is "
        f"{EPOCHS['sas'] + day} in SAS or Stata but {EPOCHS['spreadsheet'] + day} in a "
        "spreadsheet. Set `date_epoch` to sas or spreadsheet.",
        code="ambiguous",
        field="date_epoch",
    )
