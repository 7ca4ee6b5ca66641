"""The fields a model scores, and the matrix that they become.

Every model reads the same *field matrix*: float64, one row an applicant and one column a field.
A number is itself, a category is its position in `Field.categories`, a category that training
never saw is `UNSEEN`, and null is NaN.
"""

from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict

from riskplane.models.arrays import Floats
from riskplane.models.features.flags import spellings_of
from riskplane.models.features.ranges import Range
from riskplane.models.features.spelling import Spelling, category_key
from riskplane.models.features.table import unnamed

UNSEEN = -1.0


class Field(BaseModel):
    """One scored column, as training saw it."""

    model_config = ConfigDict(frozen=True)

    name: str
    kind: Literal["number", "category"]
    spelling: Spelling = Spelling()
    nullable: bool
    example: float | str
    """The median or the commonest category: typical, and no one borrower's record."""
    minimum: float | None = None
    maximum: float | None = None
    """The range of a number, special codes left out."""
    special_codes: tuple[float, ...] = ()
    valid_range: Range = (None, None)
    """The analyst's. Any other number but a special code is doubtful."""
    suspected_codes: tuple[float, ...] = ()
    """Runs of nines beyond the training range. They are doubtful too."""
    categories: tuple[str, ...] = ()
    flag: bool = False
    """Whether it holds only yes and no. Then any spelling of either is accepted."""

    @cached_property
    def category_codes(self) -> dict[str, float]:
        """Each category's matrix value, by its `category_key`."""
        return {
            key: float(code)
            for code, name in enumerate(self.categories)
            for key in (spellings_of(name) if self.flag else [category_key(name)])
        }

    def matrix_column(self, values: pl.Series) -> Floats:
        if self.kind == "number":
            return values.cast(pl.Float64).to_numpy()
        codes = {
            value: self.category_codes.get(category_key(value), UNSEEN)
            for value in values.drop_nulls().unique()
        }
        return values.replace_strict(codes, default=None, return_dtype=pl.Float64).to_numpy()


class InputSchema(BaseModel):
    model_config = ConfigDict(frozen=True)

    fields: tuple[Field, ...]
    unscored: tuple[str, ...] = ()
    """Every other column of the training file. A request may carry them; nothing reads them."""

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(field.name for field in self.fields)

    def matrix(self, frame: pl.DataFrame) -> Floats:
        """The field matrix of a typed frame, whose columns are matched by name."""
        matrix = np.empty((frame.height, len(self.fields)))
        for column, field in enumerate(self.fields):
            matrix[:, column] = field.matrix_column(unnamed(frame.get_column(field.name)))
        return matrix
