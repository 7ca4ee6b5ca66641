"""What a weight column means: counts of loans, or only how much rows matter beside one another.

A row that counts loans is repeated. Folds, bins, leaves and intervals then all see the loans
themselves, as they would in the table that was never grouped.
"""

from bisect import bisect_right
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from riskplane.models.arrays import Booleans, Floats, Integers
from riskplane.models.errors import InputError
from riskplane.models.parsing.table import unnamed
from riskplane.models.sampling.table_options import TableOptions

_MOST_REPEATED_ROWS = 200_000
_MOST_REPEATED_CELLS = 20_000_000
_LARGEST_COUNT = 1e12
_LARGEST_MEAN_UNSCALED = 10
# Fewer distinct values than this are not taken for an identifier, and would be scored.
_LEAST_NUMBERED_ROWS = 30


@dataclass(frozen=True)
class WeightedRows:
    positions: Integers
    """Each row's position in the table. A row that counts several loans is repeated."""
    weight: Floats | None = None
    """Each position's weight, on the scale of rows that penalties assume. None means all 1."""
    weighting: str | None = None
    """A sentence on how the column was used, to stand beside the figures."""
    notices: tuple[str, ...] = ()
    is_relative: bool = False
    """Whether the weights were scaled to a mean of 1."""


def weigh(
    options: TableOptions, frame: pl.DataFrame, positions: Integers, weight: Floats, known: Booleans
) -> WeightedRows:
    """Decide what the weights mean. `weight` holds the column at `positions`, and is above 0.

    Only the rows whose outcome is `known` can show that the table is grouped.
    """
    name = f"'{options.weight_column}'"
    countable = (weight == np.floor(weight)) & (weight <= _LARGEST_COUNT)
    if options.weights_are == "counts":
        if not countable.all():
            row = countable.argmin()
            raise InputError(
                f"`weights_are` says that {name} counts loans, "
                f"but row {positions[row] + 1} holds {weight[row]:g}.",
                field="weights_are",
            )
        return _counted(name, positions, weight, frame.width)
    # Rates differ from loan to loan, so they cannot show that a table is grouped.
    if options.weights_are == "relative" or not (countable.all() and options.output.has_classes):
        return _relative(name, positions, weight)

    # An excluded column may be part of the profile, or a sum that differs in every row.
    rows = frame[positions[known]]
    without_excluded = rows.drop({*options.exclude} & {*rows.columns} - {options.target})
    if _is_grouped(options, rows) or _is_grouped(options, without_excluded):
        notice = (
            f"{name} is taken to count loans, since the table has one row for each profile and "
            "outcome. If it does not, say so under `weights_are`."
        )
        return replace(_counted(name, positions, weight, frame.width), notices=(notice,))
    if weight.min() == 1 and weight.mean() <= _LARGEST_MEAN_UNSCALED:
        return WeightedRows(positions, weight, f"Rates and metrics are weighted by {name}.")
    notice = (
        f"{name} is taken to weigh rows against one another, as an exposure does. "
        "If it counts loans, say so under `weights_are`."
    )
    return replace(_relative(name, positions, weight), notices=(notice,))


def population_factors(own_rate: float, population_rate: float) -> Floats:
    """Return what to multiply the weights of good loans and of defaults by. The total is kept."""
    return np.array([(1 - population_rate) / (1 - own_rate), population_rate / own_rate])


def at_population_rate(defaulted: Floats, weight: Floats | None, rate: float) -> Floats:
    """Return weights under which the default rate is `rate`. A NaN outcome keeps its weight."""
    weight, known = np.ones(len(defaulted)) if weight is None else weight, ~np.isnan(defaulted)
    if not 0 < defaulted[known].sum() < known.sum():
        raise InputError(
            "`population_default_rate` needs both defaults and good loans.",
            field="population_default_rate",
        )
    good, bad = population_factors(np.average(defaulted[known], weights=weight[known]), rate)
    return weight * np.where(known, np.where(defaulted == 1, bad, good), 1)


def population_sentence(rate: float) -> str:
    return f"Defaults and good loans are weighted to a true default rate of {100 * rate:.3g}%."


def _is_grouped(options: TableOptions, frame: pl.DataFrame) -> bool:
    """Say whether profiles come with several outcomes, and hardly ever twice with the same one.

    In a table of single loans, profiles that are coarse enough to do the first also repeat.
    """
    profile = [
        column
        for column in frame.get_columns()
        if column.name not in (options.target, options.weight_column)
        and not _numbers_the_rows(column)
    ]
    if not profile or frame.is_empty():
        return False
    by_position = pl.DataFrame([column.alias(str(n)) for n, column in enumerate(profile)])
    cells = pl.DataFrame(
        {"profile": by_position.hash_rows(), "outcome": unnamed(frame.get_column(options.target))}
    )
    if cells.n_unique() < 0.9 * cells.height:
        return False
    cells = cells.with_columns(twinned=pl.col("outcome").n_unique().over("profile") > 1)
    # Most profiles of a sparse table have no default, so go by the outcome that has most twins.
    by_outcome = cells.group_by("outcome").agg(pl.col("twinned").mean())
    return bool((by_outcome["twinned"] > 0.5).any())


def _numbers_the_rows(column: pl.Series) -> bool:
    values = unnamed(column)
    if values.n_unique() < len(values):
        return False
    serial = not values.dtype.is_numeric() or np.ptp(values.to_numpy()) < 2 * len(values)
    return bool(serial and len(values) >= _LEAST_NUMBERED_ROWS)


def _counted(name: str, positions: Integers, counts: Floats, columns: int) -> WeightedRows:
    """Repeat each row. Past the limit, the largest counts carry their remainder as weight."""
    limit = min(_MOST_REPEATED_ROWS, _MOST_REPEATED_CELLS // columns)
    most = bisect_right(range(1, limit + 1), limit, key=lambda cap: np.minimum(counts, cap).sum())
    repeats = np.minimum(counts, max(most, 1)).astype(np.int64)
    repeated = np.repeat(positions, repeats)
    sentence = f"By {name}, the table's {len(counts):,} rows stand for {counts.sum():,.0f} loans"
    if (repeats == counts).all():
        return WeightedRows(repeated, None, f"{sentence}, and each loan counts as a row here.")
    sentence += f", held here as {len(repeated):,} weighted rows. Rates and metrics are the loans'."
    return WeightedRows(repeated, np.repeat(counts / repeats, repeats), sentence)


def _relative(name: str, positions: Integers, weight: Floats) -> WeightedRows:
    weight = weight / weight.max()
    weight = np.maximum(weight / weight.mean(), 1e-9)
    sentence = f"Rates and metrics are weighted by {name}, scaled to a mean of 1."
    return WeightedRows(positions, weight, sentence, is_relative=True)
