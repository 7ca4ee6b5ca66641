"""What `special_codes` and `valid_ranges` say of a table's numbers, held against its rows."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from riskplane.models.fields.ranges import closed, range_text
from riskplane.models.fields.schema import Field
from riskplane.models.parsing.table import unnamed
from riskplane.models.roles.verdict import written
from riskplane.models.sampling.table_options import EVERY_NUMBER, TableOptions

_MOST_EXAMPLES = 3


def stated_value_warnings(
    options: TableOptions, fields: Sequence[Field], frame: pl.DataFrame
) -> Iterator[str]:
    unmet = set(options.special_codes.get(EVERY_NUMBER, ()))
    for field in fields:
        if field.kind != "number" or (not unmet and field.name not in options.valid_ranges):
            continue
        values = field.matrix_column(unnamed(frame.get_column(field.name)))
        unmet = {code for code in unmet if code not in values}
        least, most = closed(field.valid_range)
        amounts = values[~np.isin(values, field.special_codes)]
        outside = amounts[(amounts < least) | (amounts > most)]
        if len(outside):
            rows = "1 row has" if len(outside) == 1 else f"{len(outside):,} rows have"
            yield (
                f"{rows} '{field.name}' outside its valid range, {range_text(field.valid_range)}, "
                f"such as {written(np.unique(outside)[:_MOST_EXAMPLES])}. The model learned from "
                "them as they are. If they are codes, say so under `special_codes`."
            )
    if unmet:
        yield f"No number field has the special code {written(sorted(unmet))}. Is it a typo?"
