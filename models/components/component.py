"""What the additive parts of a model have in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from riskplane.models.arrays import Floats
from riskplane.models.encoding.encoder import Encoder


@dataclass(frozen=True, eq=False)
class Component(ABC):
    """A function of the field matrix that splits exactly into a base and a part for each field.

    A subclass's dataclass fields are the arrays that an artifact stores, under the same names.
    Compiled code checks no bounds, so its `__post_init__` must refuse arrays that do not fit
    together. Each row is computed on its own, in a fixed order, so that its answer has the same
    bits in any batch.
    """

    kind: ClassVar[str]
    encoder: Encoder

    @property
    @abstractmethod
    def base(self) -> Floats:
        """(outputs,): the term's value for the average applicant."""

    @property
    @abstractmethod
    def outputs(self) -> int: ...

    @abstractmethod
    def scaled(self, factor: float) -> Self: ...

    @abstractmethod
    def _add_values(self, encoded: Floats, values: Floats) -> None: ...

    @abstractmethod
    def _add_contributions(self, encoded: Floats, contributions: Floats) -> None: ...

    def values(self, matrix: Floats) -> Floats:
        """(rows, fields) -> (rows, outputs)."""
        values = np.zeros((len(matrix), self.outputs))
        self.add_values(matrix, values)
        return values

    def add_values(self, matrix: Floats, values: Floats) -> None:
        """Add this term's values to a (rows, outputs) array."""
        if values.shape != (len(matrix), self.outputs):
            raise ValueError(f"the values do not fit an array of shape {values.shape}")
        self._add_values(self.encoder.transform(matrix), values)

    def add_contributions(self, matrix: Floats, contributions: Floats) -> None:
        """Add each field's part of `values` less `base` to a (rows, outputs, fields) array."""
        if contributions.shape != (len(matrix), self.outputs, matrix.shape[1]):
            raise ValueError(f"contributions do not fit an array of shape {contributions.shape}")
        self._add_contributions(self.encoder.transform(matrix), contributions)

    def breakpoints(self, field: int) -> Floats:
        """Return the amounts of a field at which the term bends, and both sides of each jump."""
        found = [np.empty(0)]
        for column in self.encoder.columns:
            if column.field == field:
                found += [column.knots, np.array(list(column.exact))]
                if column.mode == "steps":
                    found.append(np.nextafter(column.knots, -np.inf))
        return np.concatenate(found)

    def arrays(self) -> dict[str, NDArray[Any]]:
        names = [field.name for field in fields(self) if field.name != "encoder"]
        return {name: getattr(self, name) for name in names}

    def _require(self, name: str, dtype: type, *shape: int | None) -> None:
        """Refuse an array of another type or shape. None stands for any length."""
        array = getattr(self, name)
        fits = array.ndim == len(shape) and all(
            wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
        )
        if array.dtype != dtype or not fits or not array.flags.c_contiguous:
            raise ValueError(
                f"the {self.kind} term's {name} must be {np.dtype(dtype)} of shape {shape} "
                f"in C order, not {array.dtype} of shape {array.shape}"
            )

    def _require_finite(self, name: str, *shape: int | None) -> None:
        self._require(name, np.float64, *shape)
        if not np.isfinite(getattr(self, name)).all():
            raise ValueError(f"the {self.kind} term's {name} must be finite")

    def _require_between(self, name: str, low: Any, high: Any) -> None:
        array = getattr(self, name)
        if not ((low <= array) & (array <= high)).all():
            raise ValueError(f"the {self.kind} term's {name} holds a value out of range")

    def _require_finite_encoder(self) -> None:
        if not self.encoder.is_finite:
            raise ValueError(f"a {self.kind} term needs an encoder that gives finite numbers")
