"""A training table's column as numbers, if that is what it holds."""

import polars as pl

from riskplane.app.ingest.column_cells import (
    FAILED_CALCULATION,
    FEW_VALUES,
    Ambiguous,
    ColumnCells,
    TypedColumn,
    are_few,
)
from riskplane.app.ingest.date_columns import as_serial_dates
from riskplane.app.ingest.dates import MONTH_NAME, are_serial_numbers, are_timestamps
from riskplane.app.ingest.names import looks_like_code, looks_like_day
from riskplane.app.ingest.notices import counted, quoted
from riskplane.app.ingest.numbers import Census, NumberCells, Numbers
from riskplane.models.parsing.numerals import DecimalMark, is_currency
from riskplane.models.parsing.table import INFINITIES

_BAND = r"(?i)^[<>≤≥]=? ?\d|\d ?\+|^\d+ ?(?:-|–|to) ?\d|\d (?:or|and) "
_HOURS_AND_MINUTES = r"^([0-2]\d\.[0-5]\d|\d+\.\d\d\.\d\d)?$"
_MADE_A_TIME = (
    rf"(?i)^(?:\d+[.:]\d\d[.:]\d\d|\d\d?[-. ]+(?:{MONTH_NAME})\.?|(?:{MONTH_NAME})[-. ]+\d\d)$"
)


def as_numbers(column: ColumnCells) -> TypedColumn | None:
    cells = NumberCells(column.cells)
    census = cells.census
    if not census.numerals:
        return column.as_words("text") if _report_mangled(column, cells) > 1 else None
    mark = column.options.decimal or census.mark
    unit = _main_unit(census)
    numbers = cells.read(census.spelling(mark or ".", unit), INFINITIES)
    mangled = _report_mangled(column, cells)
    if not column.stated:
        # The cells that still look like numbers have been changed too: 16.6 to 16.06.
        if mangled > max(1, len(column.cells) / 1000):
            return column.as_words("text")
        if not _are_mostly_numbers(column, numbers) or _are_codes(column, cells, numbers):
            return None
    if mark is None and census.doubtful_signs:
        mark = _settle_mark(column, cells, unit)
        numbers = cells.read(census.spelling(mark, unit), INFINITIES) if mark == "," else numbers
    if looks_like_day(column.name) and not column.stated and are_serial_numbers(numbers.values):
        if column.options.date_epoch:
            return as_serial_dates(column)
        column.warn(
            "is read as numbers, but may be serial dates. If it is, set `date_epoch` to sas "
            "or spreadsheet, or `kinds` to date."
        )
    if looks_like_day(column.name) and not column.stated and are_timestamps(numbers.values):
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
    _report_doubts(column, cells, mark or ".", unit)
    spelling = census.spelling(mark or ".", unit)
    return TypedColumn("number", numbers.values, spelling, column.doubts, decimal=census.mark)


def _report_mangled(column: ColumnCells, cells: NumberCells) -> int:
    """How many numbers a spreadsheet took for times or dates: 12.5 as 12.05.00 or 12 May."""
    mangled = cells.others.filter(pl.col("text").str.contains(_MADE_A_TIME))["position"]
    clock_times = cells.others["text"].str.contains(":").any() and not cells.census.numerals
    if mangled.is_empty() or clock_times:
        return 0
    column.warn(
        "seems to hold numbers that a spreadsheet turned into times or dates: "
        f"{column.examples(mangled)}. They cannot be recovered; export the column again."
    )
    return len(mangled)


def _are_mostly_numbers(column: ColumnCells, numbers: Numbers) -> bool:
    strays = column.cells.gather(numbers.strays).str.strip_chars()
    words = strays.filter(~strays.str.contains(FAILED_CALCULATION))
    good = numbers.values.count()
    if words.is_empty():
        return good > 0
    if numbers.values.n_unique() > FEW_VALUES:
        # However often `refused` stands among a hundred incomes, they are still incomes.
        reasons = words.n_unique() <= 5 and not words.str.contains(r"\d").any()
        if are_few(len(words), good) or reasons:
            return True
    elif numbers.values.drop_nulls().n_unique() <= 2:
        pass  # A word beside 0 and 1 is one more label, and often the outcome's.
    elif are_few(len(words), good) and not words.str.contains(_BAND).any():
        return True
    if good >= len(words) or numbers.values.n_unique() > FEW_VALUES:
        column.warn(
            f"mixes numbers with {column.examples(numbers.strays)}, so it is not read as "
            "numbers. If it should be, mend those cells or set `decimal` or `kinds`."
        )
    return False


def _are_codes(column: ColumnCells, cells: NumberCells, numbers: Numbers) -> bool:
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
        not looks_like_code(column.name)
        and values.n_unique() > FEW_VALUES
        and len(padded) + (values == 0).sum() >= 0.8 * values.count()
        and (values.min() == 0 or longest >= 7)
    )
    column.warn(
        f"has leading zeros, such as {column.examples(padded.head(1))}, and is read as "
        f"{'numbers' if amounts else 'codes'}. The `kinds` option can say otherwise."
    )
    return not amounts


def _settle_mark(column: ColumnCells, cells: NumberCells, unit: str) -> DecimalMark:
    """The decimal mark of a column that only has cells such as `1.234` to go by."""
    signs, habits = cells.census.doubtful_signs, column.habits
    example = column.examples(cells.doubtful().head(1))
    mark = habits.decimal
    usual = habits.delimiter == "," or unit in ("$", "£")
    if mark is None and habits.known and usual and len(signs) == 1:
        mark = "."
    # No program writes 850 beside 12.500 unless the point separates thousands.
    round_thousands = cells.others["text"].str.contains(r"\.\d\d0\D*$").any()
    if mark == "." and round_thousands and column.cells.str.contains(r"^\D*\d{3}\D*$").any():
        mark = None
    if mark is None or cells.census.contradicts(mark):
        raise Ambiguous(
            f"Column {quoted(column.name)} has numbers such as {example}, whose separator could "
            "mark decimals or thousands. Set `decimal` to '.' or ','."
        )
    if signs != {mark} and (habits.decimal is None or habits.delimiter == ";"):
        column.warn(f"has {example}, read as thousands. The `decimal` option can say otherwise.")
    elif signs == {mark} and (is_currency(unit) or habits.delimiter == ";" or _look_round(cells)):
        column.warn(f"has {example}, read as decimals. The `decimal` option can say otherwise.")
    return mark


def _report_doubts(column: ColumnCells, cells: NumberCells, mark: DecimalMark, unit: str) -> None:
    census = cells.census
    if mark == "," and census.votes["."] and census.votes[","]:
        column.warn("has both decimal commas and decimal points. Check its range.")
    if unit and not is_currency(unit) and (bare := census.units[""]):
        column.warn(f"has {counted(bare, 'number')} without its '{unit}', read as if with it.")
    if "01.11" in census.shapes and column.cells.str.contains(_HOURS_AND_MINUTES).all():
        column.warn("looks like times of day, such as 01.00, which a spreadsheet may have made.")
    # These may mean zero to the person who typed them.
    zeros = cells.others.filter(pl.col("text").str.contains(r"(?i)^(?:none|nil|[-–—])$"))
    if zeros.height:
        column.warn(f"has {column.examples(zeros['position'])}, read as missing and not as 0.")


def _look_round(cells: NumberCells) -> bool:
    """Whether most are like `12.500`, which is how amounts in thousands tend to end."""
    round_ones = cells.others["text"].str.contains(r"[1-9]\d*[.,]\d00\D*$").sum()
    return round_ones > sum(cells.census.shapes.values()) / 2


def _main_unit(census: Census) -> str:
    """The column's unit. A currency counts even if most cells leave it out."""
    units = {unit: count for unit, count in sorted(census.units.items()) if unit}
    unit = max(units, key=units.__getitem__, default="")
    return unit if is_currency(unit) or census.units[unit] >= census.units[""] else ""
