"""The orders that an analyst gives under `monotone`, held against the values of their columns."""

from collections import Counter

import polars as pl

from riskplane.models.errors import InputError
from riskplane.models.parsing.spelling import category_key
from riskplane.models.sampling.table_options import TableOptions
from riskplane.models.wording import listed


def check_orders(options: TableOptions, rows: pl.DataFrame) -> None:
    """An order names each value of the training rows once, special codes apart."""
    for name, order in options.stated_orders.items():
        column = rows.get_column(name)
        values = column.drop_nulls().unique().sort().to_list()
        if column.dtype.is_numeric():
            codes = options.stated_codes(name) or ()
            values = [int(one) if one % 1 == 0 else one for one in values if one not in codes]
        held = {category_key(value): value for value in values}
        given = Counter(map(category_key, order))
        faults = {
            "names {} twice": [label for label in order if given[category_key(label)] > 1][:1],
            "names {}, which no training row has as an ordinary value": [
                label for label in order if category_key(label) not in held
            ],
            "must place every value, and lacks {}": [held[key] for key in held if key not in given],
        }
        for fault, labels in faults.items():
            if labels:
                cause = fault.format(listed(labels))
                raise InputError(f"The order of '{name}' under `monotone` {cause}.")
