"""The values at which a field is as good as it can be. They are not held against anyone."""

from pydantic import BaseModel, ConfigDict

from riskplane.models.encoding.encoder import EncodedColumn
from riskplane.models.encoding.value_sets import two_valued
from riskplane.models.fields.ranges import Range
from riskplane.models.fields.schema import Field


class SafestValues(BaseModel):
    """All are values of the field matrix."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    best: float | None
    """One that stands for them all. None is null."""
    ranges: tuple[Range, ...] = ()
    """Of amounts, ascending."""
    values: tuple[float, ...] = ()
    """Categories and codes, special ones included."""
    null: bool = False

    def indicator(self, position: int, field: Field) -> EncodedColumn:
        """1 at these values of the field, and 0 at any other."""
        exact = dict.fromkeys(field.special_codes, 0.0) | dict.fromkeys(self.values, 1.0)
        return two_valued(position, self.ranges, 1, 0, self.null, exact)
