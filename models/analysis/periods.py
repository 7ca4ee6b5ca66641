"""A table's rows by month, quarter or year, and how a column's bins hold up over them."""

import numpy as np
import polars as pl
from pydantic import Field

from riskplane.models.arrays import Floats, Integers
from riskplane.models.binning.field_bins import weights_of_evidence
from riskplane.models.errors import InputError
from riskplane.models.metrics.results import Result, ratio
from riskplane.models.metrics.stability import psi_terms
from riskplane.models.parsing.table import unnamed
from riskplane.models.sampling.sample import Sample, Tally, totals
from riskplane.models.wording import listed, number_text

_MOST_PERIODS = 12
_ROWS_A_PERIOD = 200
_PATTERNS = {"1mo": "%Y-%m", "1q": "%Y Q%q", "1y": "%Y"}


class PeriodTotals(Result):
    label: str
    rows: float
    default_rate: float | None


class Period(Result):
    psi: float = Field(description="The PSI of the period's bins against those of all the rows.")
    information_value: float | None = Field(description="Null if it lacks one outcome.")


class Periods:
    """A table's periods. Small ones are merged, since their PSI would show only chance."""

    def __init__(self, dates: pl.Series, sample: Sample) -> None:
        if dates.dtype != pl.Date and not dates.dtype.is_numeric():
            raise InputError(
                f"`date_column` {listed([dates.name])} does not hold dates.", field="date_column"
            )
        self._dated = dates.is_not_null().to_numpy()
        self._weight, self._risk = sample.weight[self._dated], sample.risk[self._dated]
        keys, names = _calendar(unnamed(dates).drop_nulls())
        _, firsts, of_row, rows = np.unique(keys, True, True, True)
        share = 1 / _MOST_PERIODS if len(rows) > _MOST_PERIODS else 0.5 / _MOST_PERIODS
        least = max(_ROWS_A_PERIOD, share * len(keys))
        joined, filled = np.zeros(len(rows), dtype=np.int64), 0
        for at, left in enumerate(np.cumsum(rows[::-1])[::-1]):
            starts_anew = filled >= least and left >= least
            joined[at:] += starts_anew
            filled = rows[at] + (0 if starts_anew else filled)
        self._of_row, self._count = joined[of_row], joined.max(initial=-1) + 1
        weight, risk = self._sums(self._of_row, self._count)
        self.totals = []
        for at in range(self._count):
            ends = dict.fromkeys(names[int(row)] for row in firsts[joined == at][[0, -1]])
            rate = ratio(risk[at], weight[at])
            label = " to ".join(end if isinstance(end, str) else number_text(end) for end in ends)
            self.totals.append(PeriodTotals(label=label, rows=weight[at], default_rate=rate))

    def of(self, bin_of_row: Integers, bins: int) -> list[Period]:
        cells = self._of_row * bins + bin_of_row[self._dated]
        weights, risks = (sums.reshape(-1, bins) for sums in self._sums(cells, self._count * bins))
        whole, periods = weights.sum(axis=0), []
        for weight, risk in zip(weights, risks, strict=True):
            psi = psi_terms(whole / whole.sum(), weight / weight.sum(), whole.sum(), weight.sum())
            _, information = weights_of_evidence(Tally(np.arange(bins, dtype=float), weight, risk))
            has_both = 0 < risk.sum() < weight.sum()
            periods.append(
                Period(psi=psi.sum(), information_value=information if has_both else None)
            )
        return periods

    def _sums(self, cells: Integers, count: int) -> tuple[Floats, Floats]:
        return totals(cells, self._weight, count), totals(cells, self._weight * self._risk, count)


def _calendar(dates: pl.Series) -> tuple[Floats, pl.Series]:
    """Return each row's month, quarter or year, and its name. A number is its own period."""
    if dates.dtype != pl.Date:
        return dates.to_numpy(), dates
    few = (unit for unit in _PATTERNS if dates.dt.truncate(unit).n_unique() <= _MOST_PERIODS)
    starts = dates.dt.truncate(unit := next(few, "1y"))
    return starts.to_physical().to_numpy(), starts.dt.strftime(_PATTERNS[unit])
