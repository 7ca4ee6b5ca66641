"""Write CSV that is safe to open in a spreadsheet."""

import polars as pl

from riskplane.app.ingest.batches import cell_columns

_FORMULA = r"^(?:[\t\r]|\s*[=+\-@＝＋－＠])"
# A signed number, or a sign alone, gives a spreadsheet nothing to run.
_HARMLESS = r"^ *[-+](?:\p{Sc}?[0-9.,][0-9.,' \u00a0\u202f]*(?:[eE][-+]?[0-9]+)? ?[%\p{Sc}]?)? *$"


def write_csv(frame: pl.DataFrame, *, header: bool) -> bytes:
    """Return UTF-8 CSV with an apostrophe before any text that would run as a formula."""
    positions = cell_columns(frame.width)
    parts = [pl.DataFrame([frame.columns], schema=positions, orient="row")] if header else []
    parts.append(pl.DataFrame(dict(zip(positions, frame.get_columns(), strict=True))))
    return "".join(_defused(part).write_csv(include_header=False) for part in parts).encode()


def _defused(frame: pl.DataFrame) -> pl.DataFrame:
    text = pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String)
    runs = frame.select(text.str.contains(_FORMULA) & ~text.str.contains(_HARMLESS))
    # Few columns hold any, and the others are spared a copy.
    for marks in filter(pl.Series.any, runs.get_columns()):
        cells = frame[marks.name].cast(pl.String)
        frame = frame.with_columns(("'" + cells).zip_with(marks, cells).alias(marks.name))
    return frame
