"""Decide what one column holds, and read all of it that way."""

import re
from dataclasses import dataclass, field
from datetime import timedelta

import polars as pl

from riskplane.app.importing.categories import (
    LONGEST_CATEGORY,
    Words,
    commonest_first,
    count_values,
    word_spelling,
)
from riskplane.app.importing.dates import (
    EPOCHS,
    FIRST_SHORT_YEAR,
    MONTH_NAME,
    DateCells,
    are_serial_numbers,
    are_timestamps,
    from_serial_numbers,
)
from riskplane.app.importing.grid import as_written
from riskplane.app.importing.names import looks_like_code, looks_like_day
from riskplane.app.importing.notices import cells_listed, counted, listed, quoted, shortened
from riskplane.app.importing.numbers import Census, NumberCells, Numbers
from riskplane.app.importing.options import DateEpoch, DateOrder, ReadOptions
from riskplane.models.errors import InputError
from riskplane.models.features.doubts import Doubts
from riskplane.models.features.numerals import DecimalMark, is_currency
from riskplane.models.features.spelling import MISSING_QUANTITY, Spelling
from riskplane.models.features.table import Kind

_SAMPLE = 1000
_FEW_VALUES = 20
_SPELLINGS_KEPT = 10
_DATE_NAME = re.compile(r"(?i)date|month|period|vintage|cohort|(^|_)dt?($|_)")
_FAILED_CALCULATION = r"(?i)^(?:#.*|[-+]?(?:inf(?:inity)?|∞|1\.#[a-z]+0*)|err:\d+)$"
# Latin-1 has control codes where cp1252 has € and curly quotes, and ¤ where Latin-9 has €.
# Either shows UTF-8's é as Ã©, and its € as three signs.
_GARBLED = r"[\x80-\x9f¤]|[ÂÃ][\xa0-\xbf]|â[€‚]"
_BAND = r"(?i)^[<>≤≥]=? ?\d|\d ?\+|^\d+ ?(?:-|–|to) ?\d|\d (?:or|and) "
_HOURS_AND_MINUTES = r"^([0-2]\d\.[0-5]\d|\d+\.\d\d\.\d\d)?$"
_MADE_A_TIME = (
    rf"(?i)^(?:\d+[.:]\d\d[.:]\d\d|\d\d?[-. ]+(?:{MONTH_NAME})\.?|(?:{MONTH_NAME})[-. ]+\d\d)$"
)


class Ambiguous(InputError):
    """The column reads in two ways. The file's other columns may yet settle which."""


@dataclass(frozen=True)
class Habits:
    """What the rest of the file shows."""

    delimiter: str | None
    known: bool = False
    """False until the columns that need no help have been read."""
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None


@dataclass(frozen=True)
class TypedColumn:
    kind: Kind
    values: pl.Series
    spelling: Spelling = field(default_factory=Spelling)
    doubts: Doubts = field(default_factory=Doubts)
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    """These two are set where the column itself shows them."""
    counts: pl.DataFrame | None = None
    """Of a column of words."""


def read_column(
    name: str, cells: pl.Series, rows: pl.Series, options: ReadOptions, habits: Habits
) -> TypedColumn:
    return _ColumnReader(name, cells, rows, options, habits).read()


def _are_few(strays: int, good: int) -> bool:
    return strays <= (strays + good) / 20 or (strays <= 3 and strays <= good / 2)


class _ColumnReader:
    def __init__(
        self, name: str, cells: pl.Series, rows: pl.Series, options: ReadOptions, habits: Habits
    ) -> None:
        self._name = name
        self._cells = cells
        self._rows = rows
        self._options = options
        self._habits = habits
        self._stated = options.kinds.get(name)
        self._doubts = Doubts()

    def read(self) -> TypedColumn:
        if self._stated in ("category", "text"):
            return self._words(self._stated)
        if self._stated:
            column = self._numbers() if self._stated == "number" else self._dates()
            if column is None:
                raise InputError(
                    f"`kinds` says that {quoted(self._name)} is a {self._stated}, "
                    "but none of its cells is one."
                )
            return column
        sample = self._sample()
        if sample.is_empty():
            words = self._words(None)
            return (
                words
                if words.values.count()
                else TypedColumn("number", words.values.cast(pl.Float64))
            )
        with_digits = sample.filter(sample.str.contains(r"\d"))
        if len(with_digits) < len(sample) / 4 and with_digits.n_unique() <= _FEW_VALUES:
            return self._words(None)
        dated = sample.str.contains(
            rf"(?i)\d[-/:年m]\d|\d\.\d+\.\d|{MONTH_NAME}|^(19|20)\d{{4,6}}$"
            r"|^[01]?\d(19|20)\d\d$"
        )
        column = self._dates() if dated.sum() > len(sample) / 2 else None
        return column or self._numbers() or self._words(None)

    def _sample(self) -> pl.Series:
        """Some cells that are not missing, from all along the column."""
        for step in (len(self._cells) // _SAMPLE + 1, 1):
            cells = self._cells.gather_every(step).drop_nulls().str.strip_chars()
            cells = cells.filter(~cells.str.to_lowercase().is_in(MISSING_QUANTITY))
            if len(cells) >= _FEW_VALUES:
                break
        return cells

    def _warn(self, text: str) -> None:
        self._doubts.warnings.append(f"Column {quoted(self._name)} {text}")

    def _examples(self, positions: pl.Series) -> str:
        return cells_listed(self._cells, self._rows, positions)

    def _words(self, kind: Kind | None) -> TypedColumn:
        spelling = word_spelling(self._name, self._cells)
        cells = self._cells if self._habits.delimiter else as_written(self._cells)
        words = Words.read(cells, spelling)
        kind = kind or ("text" if words.are_free_text else "category")
        self._report_garbled(words)
        if kind == "category":
            if len(strays := words.strays()):
                self._report_strays(strays, "category")
                words = words.without(strays)
            words, replaced = words.merged()
            if replaced:
                pairs = [
                    f"{quoted(old)} as {quoted(new)}" for old, new in list(replaced.items())[:5]
                ]
                self._warn(
                    f"spells a category in several ways. Read {listed(pairs, len(replaced))}."
                )
        if spelling.real_words:
            self._warn("holds place codes, so 'NA' is read as one of them and not as missing.")
        return TypedColumn(kind, words.values, spelling, self._doubts, counts=words.counts)

    def _report_garbled(self, words: Words) -> None:
        garbled = words.counts.filter(pl.col("value").str.contains(_GARBLED))["value"]
        if len(garbled):
            positions = words.values.is_in(garbled.implode()).arg_true()
            self._warn(
                f"has signs that suggest another `encoding`: {self._examples(positions)}. "
                "Try cp1252 or utf-8."
            )

    def _dates(self) -> TypedColumn | None:
        named = bool(self._stated or _DATE_NAME.search(self._name))
        cells = DateCells(self._cells, named_as_date=named)
        order = self._options.date_order or cells.order or self._habits.date_order
        dates = cells.read(order or "dmy")
        good, strays = dates.values.count(), len(dates.strays)
        if not good:
            return self._serial_dates() if self._stated else None
        if not self._stated:
            if strays and self._cells.cast(pl.Int64, strict=False).count() > good:
                return None  # Numbers, some of which happen to look like 20190301.
            if not _are_few(strays, good):
                if good > strays:
                    self._warn(
                        f"is not read as dates, because of {self._examples(dates.strays)}. "
                        "Mend them, or set `date_order` or `kinds`."
                    )
                return None
        if example := cells.doubtful_example:
            if order is None:
                raise Ambiguous(
                    f"Column {quoted(self._name)} has dates such as {quoted(example)}, which could "
                    "have the day or the month first. Set `date_order` to dmy or mdy."
                )
            if not (self._options.date_order or cells.order):
                self._warn(f"is read in the order {order}, like the file's other dates.")
        if example := cells.short_year_example:
            self._warn(
                f"has two-digit years, such as {quoted(example)}. They are read as "
                f"{FIRST_SHORT_YEAR} to {FIRST_SHORT_YEAR + 99}."
            )
        self._report_strays(dates.strays, "date")
        return TypedColumn("date", dates.values, doubts=self._doubts, date_order=cells.order)

    def _serial_dates(self) -> TypedColumn | None:
        numbers = NumberCells(self._cells).read(Spelling(decimal=self._options.decimal or "."))
        epoch = self._options.date_epoch or self._only_epoch(numbers.values)
        if epoch is None or (dates := from_serial_numbers(numbers.values, epoch)) is None:
            return None
        first = dates.is_not_null().arg_true().head(1)
        self._warn(
            f"is read as serial dates, with `date_epoch` {epoch}: days since {EPOCHS[epoch]}, so "
            f"that {self._examples(first)} is {dates[first[0]]}."
        )
        self._report_strays(numbers.strays, "date")
        return TypedColumn("date", dates, doubts=self._doubts)

    def _only_epoch(self, days: pl.Series) -> DateEpoch | None:
        """A spreadsheet's, if SAS's would put a date past 2040. Otherwise the caller must say."""
        as_sas = from_serial_numbers(days, "sas")
        if as_sas is None or (as_sas.dt.year() >= FIRST_SHORT_YEAR + 100).any():
            return "spreadsheet" if are_serial_numbers(days) else None
        first = days.is_not_null().arg_true().head(1)
        day = timedelta(days[first[0]])
        raise InputError(
            f"Column {quoted(self._name)} counts days, and {self._examples(first)} is "
            f"{EPOCHS['sas'] + day} in SAS or Stata but {EPOCHS['spreadsheet'] + day} in a "
            "spreadsheet. Set `date_epoch` to sas or spreadsheet."
        )

    def _numbers(self) -> TypedColumn | None:
        cells = NumberCells(self._cells)
        census = cells.census
        if not census.numerals:
            return self._words("text") if self._report_mangled(cells) > 1 else None
        mark = self._options.decimal or census.mark
        unit = _main_unit(census)
        numbers = cells.read(census.spelling(mark or ".", unit))
        mangled = self._report_mangled(cells)
        if not self._stated:
            # The cells that still look like numbers have been changed too: 16.6 to 16.06.
            if mangled > max(1, len(self._cells) / 1000):
                return self._words("text")
            if not self._are_mostly_numbers(numbers) or self._are_codes(cells, numbers):
                return None
        if mark is None and census.doubtful_signs:
            mark = self._settle_mark(cells, unit)
            numbers = cells.read(census.spelling(mark, unit)) if mark == "," else numbers
        if looks_like_day(self._name) and not self._stated and are_serial_numbers(numbers.values):
            if self._options.date_epoch:
                return self._serial_dates()
            self._warn(
                "is read as numbers, but may be serial dates. If it is, set `date_epoch` to sas "
                "or spreadsheet, or `kinds` to date."
            )
        if looks_like_day(self._name) and not self._stated and are_timestamps(numbers.values):
            self._warn(
                "is read as numbers, but may be timestamps, which should not be scored. If it is, "
                "set it aside, or export it as dates."
            )
        self._report_strays(numbers.strays, "number")
        self._report_doubts(cells, mark or ".", unit)
        spelling = census.spelling(mark or ".", unit)
        return TypedColumn("number", numbers.values, spelling, self._doubts, decimal=census.mark)

    def _report_mangled(self, cells: NumberCells) -> int:
        """How many numbers a spreadsheet took for times or dates: 12.5 as 12.05.00 or 12 May."""
        mangled = cells.others.filter(pl.col("text").str.contains(_MADE_A_TIME))["position"]
        clock_times = cells.others["text"].str.contains(":").any() and not cells.census.numerals
        if mangled.is_empty() or clock_times:
            return 0
        self._warn(
            "seems to hold numbers that a spreadsheet turned into times or dates: "
            f"{self._examples(mangled)}. They cannot be recovered; export the column again."
        )
        return len(mangled)

    def _are_mostly_numbers(self, numbers: Numbers) -> bool:
        strays = self._cells.gather(numbers.strays).str.strip_chars()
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
            self._warn(
                f"mixes numbers with {self._examples(numbers.strays)}, so it is not read as "
                "numbers. If it should be, mend those cells or set `decimal` or `kinds`."
            )
        return False

    def _are_codes(self, cells: NumberCells, numbers: Numbers) -> bool:
        """Whether the digits are labels, which would lose something as numbers."""
        digits = {found.digits: count for found, count in cells.census.numerals.items()}
        if any(
            found.negative or found.unit or not found.digits.isdigit()
            for found in cells.census.numerals
        ):
            return False
        longest = max(map(len, digits))
        if (
            longest >= 16
            and sum(n for d, n in digits.items() if len(d) >= 16) > sum(digits.values()) / 2
        ):
            return True
        padded = cells.others.filter(pl.col("shape").str.contains("^01+$"))["position"]
        if padded.is_empty():
            return False
        # Fixed-width exports pad amounts too. Those take many values and are nearly all padded,
        # and either reach zero or have more room than a code needs.
        values = numbers.values
        amounts = (
            not looks_like_code(self._name)
            and values.n_unique() > _FEW_VALUES
            and len(padded) + (values == 0).sum() >= 0.8 * values.count()
            and (values.min() == 0 or longest >= 7)
        )
        self._warn(
            f"has leading zeros, such as {self._examples(padded.head(1))}, and is read as "
            f"{'numbers' if amounts else 'codes'}. The `kinds` option can say otherwise."
        )
        return not amounts

    def _settle_mark(self, cells: NumberCells, unit: str) -> DecimalMark:
        """The decimal mark of a column that only has cells such as `1.234` to go by."""
        signs, habits = cells.census.doubtful_signs, self._habits
        example = self._examples(cells.doubtful().head(1))
        mark = habits.decimal
        usual = habits.delimiter == "," or unit in ("$", "£")
        if mark is None and habits.known and usual and len(signs) == 1:
            mark = "."
        # No program writes 850 beside 12.500 unless the point separates thousands.
        round_thousands = cells.others["text"].str.contains(r"\.\d\d0\D*$").any()
        if mark == "." and round_thousands and self._cells.str.contains(r"^\D*\d{3}\D*$").any():
            mark = None
        if mark is None or cells.census.contradicts(mark):
            raise Ambiguous(
                f"Column {quoted(self._name)} has numbers such as {example}, whose separator could "
                "mark decimals or thousands. Set `decimal` to '.' or ','."
            )
        if signs != {mark} and (habits.decimal is None or habits.delimiter == ";"):
            self._warn(f"has {example}, read as thousands. The `decimal` option can say otherwise.")
        elif signs == {mark} and (
            is_currency(unit) or habits.delimiter == ";" or _look_round(cells)
        ):
            self._warn(f"has {example}, read as decimals. The `decimal` option can say otherwise.")
        return mark

    def _report_strays(self, positions: pl.Series, kind: Kind) -> None:
        if positions.is_empty():
            return
        cells = self._cells.gather(positions).str.strip_chars()
        spellings = commonest_first(count_values(cells)).head(_SPELLINGS_KEPT)
        self._doubts.unread = {shortened(cell): count for cell, count in spellings.iter_rows()}
        self._doubts.unread_cells = len(positions)
        if kind == "category":
            advice = f"A category is no spreadsheet error, and at most {LONGEST_CATEGORY:,} bytes."
        elif kind == "number" and cells.str.contains(_FAILED_CALCULATION).all():
            advice = (
                "If they mean something else than a blank does, mend them, or write a number in "
                "their place and name it in `special_codes`."
            )
        else:
            advice = "If they mean something, as a label does, set `kinds` to category."
        self._warn(
            f"has {counted(len(positions), 'cell')} that cannot be read as a {kind} like the "
            f"rest, left as missing: {self._examples(positions)}. {advice}"
        )

    def _report_doubts(self, cells: NumberCells, mark: DecimalMark, unit: str) -> None:
        census = cells.census
        if mark == "," and census.votes["."] and census.votes[","]:
            self._warn("has both decimal commas and decimal points. Check its range.")
        if unit and not is_currency(unit) and (bare := census.units[""]):
            self._warn(f"has {counted(bare, 'number')} without its '{unit}', read as if with it.")
        if "01.11" in census.shapes and self._cells.str.contains(_HOURS_AND_MINUTES).all():
            self._warn("looks like times of day, such as 01.00, which a spreadsheet may have made.")
        # These may mean zero to the person who typed them.
        zeros = cells.others.filter(pl.col("text").str.contains(r"(?i)^(?:none|nil|[-–—])$"))
        if zeros.height:
            self._warn(f"has {self._examples(zeros['position'])}, read as missing and not as 0.")


def _look_round(cells: NumberCells) -> bool:
    """Whether most are like `12.500`, which is how amounts in thousands tend to end."""
    round_ones = cells.others["text"].str.contains(r"[1-9]\d*[.,]\d00\D*$").sum()
    return round_ones > sum(cells.census.shapes.values()) / 2


def _main_unit(census: Census) -> str:
    """The column's unit. A currency counts even if most cells leave it out."""
    units = {unit: count for unit, count in sorted(census.units.items()) if unit}
    unit = max(units, key=units.__getitem__, default="")
    return unit if is_currency(unit) or census.units[unit] >= census.units[""] else ""
