"""count, sum, avg, min and max over lists of records.

To a program, an aggregate is one more column. Its cells come from a second program, which the same
machine runs for each record, and whose results are then reduced to one for each applicant.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto

import numpy as np

from riskplane.models.arrays import Floats, Integers
from riskplane.models.compiling import compiled
from riskplane.models.expressions import decimals
from riskplane.models.expressions.machine import Program
from riskplane.models.fields.records import Records


class Reduction(IntEnum):
    COUNT = auto()
    SUM = auto()
    AVG = auto()
    MIN = auto()
    MAX = auto()


REDUCTIONS = {one.name.lower(): one for one in Reduction}


@dataclass(frozen=True, eq=False)
class Aggregate:
    reduction: Reduction
    list_name: str
    term: Program
    """Gives what is reduced, and null for a record that is left out."""
    reads: tuple[int | str, ...]
    """The term's columns: the position of one of the applicant's, or a record's field."""

    def of(self, columns: Floats, records: Records) -> Floats:
        cells, owners = np.empty((len(records.cells), len(self.reads))), records.owners
        for at, source in enumerate(self.reads):
            if isinstance(source, str):
                cells[:, at] = records.cells[:, records.names.index(source)]
            else:
                cells[:, at] = columns[owners, source]
        terms, remainders = self.term.run_with_remainders(cells)
        return _reduce(int(self.reduction), terms.ravel(), remainders.ravel(), records.counts)


def with_aggregates(
    program: Program,
    aggregates: Sequence[Aggregate],
    columns: Floats,
    records: Mapping[str, Records],
) -> Floats:
    """Return the applicants' columns with the aggregates after them, as the program reads them."""
    if not aggregates:
        return columns
    own = program.width - len(aggregates)
    cells = np.empty((len(columns), program.width))
    cells[:, :own] = columns[:, :own]
    for at, aggregate in enumerate(aggregates, own):  # One may read those before it.
        cells[:, at] = aggregate.of(cells, records[aggregate.list_name])
    return cells


@compiled(error_model="numpy")
def _reduce(reduction: int, terms: Floats, remainders: Floats, counts: Integers) -> Floats:
    """Pass over null terms, as SQL does. A null list, whose count is -1, gives null."""
    results, start = np.full(len(counts), math.nan), 0
    for row in range(len(counts)):
        count = counts[row]
        if count < 0:
            continue
        known, total, rest, least, most = 0.0, 0.0, 0.0, math.inf, -math.inf
        for at in range(start, start + count):
            term = terms[at]
            if not math.isnan(term):
                known += 1
                total, rest = decimals.add(total, rest, term, remainders[at])
                least, most = min(least, term), max(most, term)
        start += count
        if reduction == Reduction.COUNT:
            results[row] = known
        elif reduction == Reduction.SUM:
            results[row] = total
        elif known and reduction == Reduction.AVG:
            results[row] = decimals.divide(total, rest, known, 0.0)[0]
        elif known:
            results[row] = least if reduction == Reduction.MIN else most
    return results
