"""What the additive parts of a model have in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from riskplane.models.arrays import Floats
from riskplane.models.features.encoder import Encoder


@dataclass(frozen=True, eq=False)
class Term(ABC):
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
    def _add_values(self, encoded: Floats, values: Floats) -> None:
        """Add to a (rows, outputs) array. The caller vouches for the shapes."""

    @abstractmethod
    def _add_contributions(self, encoded: Floats, contributions: Floats) -> None:
        """Add to a (rows, outputs, fields) array. The caller vouches for the shapes."""

    def values(self, matrix: Floats) -> Floats:
        """(rows, fields) -> (rows, outputs)."""
        encoded = self.encoder.transform(matrix)
        values = np.zeros((len(encoded), self.outputs))
        self._add_values(encoded, values)
        return values

    def contributions(self, matrix: Floats) -> Floats:
        """(rows, fields) -> (rows, outputs, fields), which add up to `values` less `base`."""
        encoded = self.encoder.transform(matrix)
        contributions = np.zeros((len(encoded), self.outputs, np.shape(matrix)[1]))
        self._add_contributions(encoded, contributions)
        return contributions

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
