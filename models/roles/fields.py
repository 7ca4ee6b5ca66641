"""A scored column as a field of the model."""

import numpy as np
import polars as pl

from riskplane.models.fields.schema import Field, Range
from riskplane.models.parsing.spelling import Spelling, category_key, is_flag
from riskplane.models.parsing.table import INFINITIES, unnamed
from riskplane.models.roles.special_codes import nines_beyond


def describe_field(
    column: pl.Series,
    spelling: Spelling,
    codes: tuple[float, ...],
    valid_range: Range = (None, None),
) -> Field:
    name, known, nullable = column.name, unnamed(column).drop_nulls(), column.has_nulls()
    if column.dtype == pl.Date:
        middle = known.sort()[len(known) // 2].replace(day=1)  # so that it is no borrower's own
        return Field(name=name, kind="date", nullable=nullable, example=middle.isoformat())
    if column.dtype == pl.String:
        counts = known.value_counts()
        counts = counts.sort("count", "value", descending=[True, False])
        # Spellings of one category are named after the commonest of them.
        names: dict[str, str] = {}
        for value in counts.get_column("value"):
            names.setdefault(category_key(value), value)
        return Field(
            name=name,
            kind="category",
            spelling=spelling,
            nullable=nullable,
            example=counts.item(0, "value"),
            categories=tuple(names[key] for key in sorted(names)),
            flag=is_flag(names),
        )
    values = known.cast(pl.Float64).to_numpy()
    if infinite := [code for code in INFINITIES if code in values]:
        codes = tuple(sorted({*codes, *infinite}))
    amounts = values[~np.isin(values, codes)]
    amounts = amounts if len(amounts) else values
    # Where the analyst has stated an end, their word says which numbers are real.
    nines = [
        code
        for code in nines_beyond(amounts.min(), amounts.max())
        if code not in codes and valid_range[code > 0] is None
    ]
    return Field(
        name=name,
        kind="number",
        spelling=spelling,
        nullable=nullable,
        example=float(np.quantile(amounts, 0.5, method="lower")),
        minimum=amounts.min(),
        maximum=amounts.max(),
        counts_back=amounts.min() < 0 and amounts.max() <= 0,
        special_codes=codes,
        valid_range=valid_range,
        suspected_codes=tuple(nines),
        flag=is_flag(np.unique(amounts)[:3].tolist()),
    )
