"""One column while it is being read: its cells, its doubts, and what it becomes."""

from dataclasses import dataclass, field

import polars as pl

from riskplane.app.ingest.categories import (
    Words,
    commonest_first,
    count_values,
    word_spelling,
)
from riskplane.app.ingest.grid import as_written
from riskplane.app.ingest.notices import cells_listed, counted, listed, quoted, shortened
from riskplane.app.ingest.read_options import DateOrder, ReadOptions
from riskplane.models.errors import InputError
from riskplane.models.parsing.numerals import DecimalMark
from riskplane.models.parsing.spelling import LONGEST_VALUE, Spelling
from riskplane.models.parsing.table import Doubts, Kind

FEW_VALUES = 20
FAILED_CALCULATION = r"(?i)^(?:#.*|[-+]?(?:inf(?:inity)?|∞|1\.#[a-z]+0*)|err:\d+)$"
_SPELLINGS_KEPT = 10
# Latin-1 has control codes where cp1252 has € and curly quotes, and ¤ where Latin-9 has €.
# Either shows UTF-8's é as Ã©, and its € as three signs.
_GARBLED = r"[\x80-\x9f¤]|[ÂÃ][\xa0-\xbf]|â[€‚]"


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


def are_few(strays: int, good: int) -> bool:
    return strays <= (strays + good) / 20 or (strays <= 3 and strays <= good / 2)


class ColumnCells:
    def __init__(
        self, name: str, cells: pl.Series, rows: pl.Series, options: ReadOptions, habits: Habits
    ) -> None:
        self.name = name
        self.cells = cells
        self.rows = rows
        self.options = options
        self.habits = habits
        self.stated = options.kinds.get(name)
        self.doubts = Doubts()

    def warn(self, text: str) -> None:
        self.doubts.warnings.append(f"Column {quoted(self.name)} {text}")

    def examples(self, positions: pl.Series) -> str:
        return cells_listed(self.cells, self.rows, positions)

    def report_strays(self, positions: pl.Series, kind: Kind) -> None:
        if positions.is_empty():
            return
        cells = self.cells.gather(positions).str.strip_chars()
        spellings = commonest_first(count_values(cells)).head(_SPELLINGS_KEPT)
        self.doubts.unread = {shortened(cell): count for cell, count in spellings.iter_rows()}
        self.doubts.unread_cells = len(positions)
        if kind == "category":
            advice = f"A category is no spreadsheet error, and at most {LONGEST_VALUE:,} bytes."
        elif kind == "number" and cells.str.contains(FAILED_CALCULATION).all():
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
        cells = self.cells if self.habits.delimiter else as_written(self.cells)
        words = Words.read(cells, spelling)
        kind = kind or ("text" if words.are_free_text else "category")
        self._report_garbled(words)
        if kind == "category":
            if len(strays := words.strays()):
                self.report_strays(strays, "category")
                words = words.without(strays)
            words, replaced = words.merged()
            if replaced:
                pairs = [
                    f"{quoted(old)} as {quoted(new)}" for old, new in list(replaced.items())[:5]
                ]
                self.warn(
                    f"spells a category in several ways. Read {listed(pairs, len(replaced))}."
                )
        if spelling.real_words:
            self.warn("holds place codes, so 'NA' is read as one of them and not as missing.")
        return TypedColumn(kind, words.values, spelling, self.doubts, counts=words.counts)

    def _report_garbled(self, words: Words) -> None:
        garbled = words.counts.filter(pl.col("value").str.contains(_GARBLED))["value"]
        if len(garbled):
            positions = words.values.is_in(garbled.implode()).arg_true()
            self.warn(
                f"has signs that suggest another `encoding`: {self.examples(positions)}. "
                "Try cp1252 or utf-8."
            )
