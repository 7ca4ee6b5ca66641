"""Past applicants, from a data set or from the log, as each side's engine takes them."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import polars as pl

from riskplane.models.arrays import Floats
from riskplane.models.deciding.engine import Applicants


@dataclass(frozen=True)
class Batch:
    """Of the rows that every side can score."""

    sides: Sequence[Applicants]
    defaulted: Floats
    at_stake: Floats
    """Exposure x loss given default. It and `defaulted` are NaN where they are not known."""
    failed: int
    causes: Collection[str]
    weight: Floats


class Past(Protocol):
    total: int
    warnings: list[str]
    weighting: str | None
    """How the rows are weighted, in words. None if each counts once."""
    population_default_rate: float | None
    """The rate that they were weighted to, if any."""

    def batches(self) -> Iterator[Batch]: ...

    def protected(self) -> list[pl.Series]:
        """Of the rows that the batches held. Ask for it after the last."""
