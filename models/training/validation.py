"""The rows that a job's models are validated on, and what a version says of them."""

from dataclasses import dataclass
from typing import Literal

import polars as pl

from riskplane.models.arrays import Integers
from riskplane.models.parsing.table import unnamed
from riskplane.models.report import Periods
from riskplane.models.sampling.labels import as_text
from riskplane.models.sampling.rows import Rows, early_rows
from riskplane.models.sampling.sample import Sample

Method = Literal["nested_cross_validation", "hold_out", "out_of_time"]


@dataclass(frozen=True)
class ValidationRows:
    """In the order of the outer folds' predictions."""

    sample: Sample
    positions: Integers
    """In the table, from 0."""
    protected: tuple[pl.Series, ...]
    method: Method
    periods: Periods | None

    def sentence(self, *, is_blend: bool, refitted: bool) -> str:
        learned = "tuning, calibration and blend weights" if is_blend else "tuning and calibration"
        rows, unseen = f"{len(self.sample):,}", f"that its encoders, {learned} never saw"
        how = {
            "nested_cross_validation": f"by nested cross-validation on all {rows} rows, "
            f"each with encoders, {learned} that never saw it",
            "hold_out": f"on {rows} held-out rows {unseen}",
            "out_of_time": f"out of time, on {rows} late rows {unseen}",
        }[self.method]
        if refitted:
            return f"Validated {how}. The version was then refitted on all rows."
        return f"Validated {how}. It was not refitted: the stored version is the one they tested."


def periods_of(dates: pl.Series, rows: Rows) -> Periods | None:
    """`dates` has an entry for each of `rows`."""
    if rows.late is None:
        return None
    early = unnamed(dates).filter(early_rows(rows.late, rows.groups)).sort()
    late = unnamed(dates).filter(rows.late).sort()
    ends = as_text(pl.concat([early[[0, -1]], late[[0, -1]]]))
    return Periods(**dict(zip(Periods.model_fields, ends, strict=True)))
