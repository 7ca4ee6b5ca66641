"""Drop the rows among and below the data that are not data, and say which they were."""

import re
from collections.abc import Iterator, Sequence

import polars as pl

from riskplane.app.ingest.batches import MAYBE_TOTAL, ODD_WIDTH, ROW, Reading, cell_columns
from riskplane.app.ingest.notices import BLANK_ROWS, row_text
from riskplane.models.parsing.numerals import parse_numeral
from riskplane.models.parsing.spelling import MISSING_QUANTITY

_LONGEST_FOOTER = 100
_TOTAL = (
    r"(?i)^\s*(?:(?:grand |sub-? ?)?totals?|total (?:general|général|geral)|totale|totaal|sum|summe"
    r"|gesamt(?:summe|ergebnis)?|合计|总计|合計|總計|итого|всего)\s*(?:[:(].*)?$"
)
# These close a table too, but `Average` is also a credit grade.
_STATISTIC = re.compile(r"(?i)(average|avg|mean|median|count|min|max|minimum|maximum)\s*:?")
# No id or borrower's name looks like this.
_REMARK = re.compile(r": |^\W.*\s|^\W+$|(\s\S+){4}")


def only_data_rows(
    batches: Iterator[pl.DataFrame], header: Sequence[str], reading: Reading
) -> Iterator[pl.DataFrame]:
    """Yield the batches without blank rows, repeated headers, headings, totals and footnotes.

    Where the caller expects certain columns, as scoring does, the reading is strict: a row that
    could be a loan stays, and is marked so that it fails by itself.
    """
    named = {str(at): name for at, name in enumerate(header) if name}
    # Files that were joined end to end, and paged reports, have the header more than once.
    repeat = {at: rf"^[\s\ufeff]*{pl.escape_regex(name)}\s*$" for at, name in named.items()}
    patterns = {BLANK_ROWS: dict.fromkeys(cell_columns(len(header)), r"^\s*$")}
    if len(named) > 1 and not all(map(parse_numeral, named.values())):
        patterns["Skipped as a repeat of the header"] = repeat

    def tidied(batch: pl.DataFrame) -> pl.DataFrame:
        return _without_subtotals(_without_headings(batch, reading), reading)

    # The last batch is held back, with enough rows in it to tell a footer from data.
    held: pl.DataFrame | None = None
    for given in batches:
        batch = given
        if not (header[0][:1].isalpha() and _all_start_with_digits(given["0"])):
            for lead, by_column in patterns.items():
                found = _matching_rows(batch, by_column)
                reading.notices.add_rows(lead, found)
                batch = _dropped(batch, found)
        if held is None:
            held = batch
        elif batch.height < 2 * _LONGEST_FOOTER:
            held = pl.concat([held, batch])
            if (spare := held.height - 4 * _LONGEST_FOOTER) > 0:
                yield tidied(held.head(spare))
                held = held.slice(spare)
        else:
            yield tidied(held)
            held = batch
    if held is not None:
        yield tidied(_without_footer(held, reading))


def _is_blank(cells: pl.Series) -> pl.Series:
    return ~cells.str.contains(r"\S").fill_null(False)


def _all_start_with_digits(cells: pl.Series) -> bool:
    """A column of ids passes this check, which is far quicker than the patterns it rules out."""
    return not cells.has_nulls() and bool(((cells >= "0") & (cells < ":")).all())


def _dropped(batch: pl.DataFrame, rows: pl.Series) -> pl.DataFrame:
    return batch.filter(~pl.col(ROW).is_in(rows.implode())) if len(rows) else batch


def _matching_rows(batch: pl.DataFrame, patterns: dict[str, str]) -> pl.Series:
    """Return the numbers of the rows in which each of these columns matches its pattern."""
    for column, pattern in patterns.items():
        if not (same := batch[column].fill_null("").str.contains(pattern)).any():
            return batch[ROW].clear()
        batch = batch.filter(same)
    return batch[ROW]


def _without_headings(batch: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    """Drop comment lines, and a lone phrase that follows a blank line."""
    if not batch[ODD_WIDTH].count():
        return batch
    first = pl.col("0")
    heading = (pl.col(ROW).diff() > 1) & first.str.contains(r"\p{L} +\S")
    found = batch.filter(pl.col(ODD_WIDTH) == 1, heading | first.str.starts_with("#"))
    batch, skipped = _set_aside(batch, found, reading)
    reading.notices.add_rows("Skipped as a heading or comment", skipped[ROW])
    return batch


def _without_subtotals(batch: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    if _all_start_with_digits(batch["0"]):
        return batch
    labelled = batch["0"].str.contains(_TOTAL).fill_null(False)
    if not 0 < labelled.sum() < batch.height / 2:
        return batch
    # `Total` can be a category, but then its rows are as full as the others.
    totals, others = batch.filter(labelled), batch.filter(~labelled)
    if others["0"].cast(pl.Float64, strict=False).has_nulls():
        full = [name for name in cell_columns(batch.width - 2) if not _is_blank(others[name]).any()]
        gaps = pl.any_horizontal(False, *(_is_blank(totals[name]) for name in full))
        if not totals.select(gaps.all()).item():
            return batch
    batch, skipped = _set_aside(batch, totals, reading)
    reading.notices.add_rows("Skipped as a total", skipped[ROW])
    return batch


def _without_footer(batch: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    end = batch.height
    while end > max(1, batch.height - _LONGEST_FOOTER) and _is_footer(batch.head(end)):
        end -= 1
    batch, skipped = _set_aside(batch, batch.slice(end), reading)
    for *cells, number, _ in skipped.iter_rows():
        reading.notices.add(
            f"Skipped row {number}, a total or note below the data: {row_text(cells)}."
        )
    return batch


def _set_aside(
    batch: pl.DataFrame, suspects: pl.DataFrame, reading: Reading
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the kept rows and the dropped ones. A strict reading keeps possible loans."""
    if reading.expected and suspects.height:
        may_be_loans = pl.Series([_may_be_loan(cells) for *cells, _, _ in suspects.iter_rows()])
        stays = pl.col(ROW).is_in(suspects.filter(may_be_loans)[ROW].implode())
        batch = batch.with_columns(pl.col(ODD_WIDTH).fill_null(pl.when(stays).then(MAYBE_TOTAL)))
        suspects = suspects.filter(~may_be_loans)
    return _dropped(batch, suspects[ROW]), suspects


def _may_be_loan(cells: Sequence[str | None]) -> bool:
    """Return False only for an unmistakable row of totals, or a remark in a lone cell."""
    label, *rest = (cell.strip() for cell in cells if cell and cell.strip())
    if re.match(_TOTAL, label):
        has_gaps = len(rest) < len(cells) - 1
        return not (has_gaps and all(parse_numeral(cell) or cell == "-" for cell in rest))
    return bool(rest) or not _REMARK.search(label)


def _is_footer(rows: pl.DataFrame) -> bool:
    """Say whether the last of `rows` is a total or a note."""
    *cells, _, found = rows.row(-1)
    filled = {at: cell.strip() for at, cell in enumerate(cells) if cell and cell.strip()}
    column, label = next(iter(filled.items()))
    if parse_numeral(label) or label.lower() in MISSING_QUANTITY - {"--", "---"}:
        return False
    # Only full rows show what the column is like: the others may be more of the footer.
    above = rows.head(-1).tail(1000).filter(pl.col(ODD_WIDTH).is_null())
    values = [cell.strip() for cell in above[str(column)].drop_nulls() if cell.strip()]
    if _shape(label) in map(_shape, values) and not _mostly_numbers(values):
        return False
    if _STATISTIC.fullmatch(label) or re.match(_TOTAL, label):
        figures = all(parse_numeral(cell) or cell == "-" for cell in list(filled.values())[1:])
        certain = re.match(_TOTAL, label) or len(values) >= 20 or _mostly_numbers(values)
        if figures and certain:
            return True
    sentence = re.search(r":|\s\S+\s|^\W", label) is not None
    if found is not None:
        return found < len(cells) and len(filled) <= (
            len(cells) if sentence and _mostly_numbers(values) else max(2, len(cells) / 3)
        )
    sparse = len(filled) <= 2 and len(filled) < len(cells) / 2
    set_apart = rows[ROW].tail(_LONGEST_FOOTER).diff().max() != 1
    return sparse and (sentence or set_apart or _mostly_numbers(values))


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "1", cell.casefold())


def _mostly_numbers(values: Sequence[str]) -> bool:
    return sum(parse_numeral(value) is not None for value in values) > len(values) / 2
