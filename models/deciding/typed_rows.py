"""A typed table's rows as the engine's applicants, each value read as a request's would be."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from riskplane.models.arrays import Booleans, Floats
from riskplane.models.deciding.inputs import Input
from riskplane.models.fields.contract import ALL_NULL, read_cell, unreadable
from riskplane.models.fields.schema import Field
from riskplane.models.parsing.table import INFINITIES, are_unreal, unnamed


class TypedRows(NamedTuple):
    matrix: Floats
    inputs: Floats
    failed: Booleans
    causes: list[str]
    """There is one cause for each column that failed a row."""


def read_rows(frame: pl.DataFrame, fields: Sequence[Field], inputs: Sequence[Input]) -> TypedRows:
    """Read a frame into the field and input matrices. A column that it lacks is null."""
    readers: list[tuple[Field | Input, Callable[[Any], float]]]
    readers = [(field, partial(read_cell, field)) for field in fields]
    readers += [(one, one.read) for one in inputs]
    cells = np.full((len(fields) + len(inputs), frame.height), np.nan)
    failed, causes = np.zeros(frame.height, dtype=bool), []
    for at, (one, read) in enumerate(readers):
        if one.name not in frame.columns:
            continue
        values = unnamed(frame.get_column(one.name))
        if one.kind == "number" and values.dtype == pl.Float64:
            codes = one.special_codes if isinstance(one, Field) else ()
            if not any((values == x).any() for x in INFINITIES if x not in codes):
                cells[at] = values.to_numpy()
                continue
            values = values.replace(INFINITIES, (-np.inf, np.inf))  # Its rows fail.
        if values.dtype == pl.Date:
            if one.kind == "date" and not are_unreal(values).any():
                cells[at] = values.to_physical().cast(pl.Float64).to_numpy()
                continue
            values = values.cast(pl.String)
        meanings, faults = {}, {}
        for value in values.drop_nulls().unique().sort().to_list():
            try:
                meanings[value] = read(value)
            except ValueError as error:
                faults[value] = str(error)
        cells[at] = values.replace_strict(meanings, default=None, return_dtype=pl.Float64)
        if faults:
            failed |= values.is_in(list(faults)).fill_null(False).to_numpy()
            value, cause = next(iter(faults.items()))
            causes.append(unreadable(one.name, value, cause) + ".")
    matrix, rest = (np.ascontiguousarray(part.T) for part in np.split(cells, [len(fields)]))
    if (empty := np.isnan(matrix).all(axis=1) & ~failed).any():
        causes.append(ALL_NULL)
    return TypedRows(matrix, rest, failed | empty, causes)
