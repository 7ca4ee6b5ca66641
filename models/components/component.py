"""The interface of a model's additive components, and the quadrature for their Shapley values.

Let each field be known with probability s, and otherwise averaged over. A field's Shapley value
is the integral over s of what knowing it then changes (Owen, 1972). For trees and Gaussian
kernels the integrand is a polynomial, and a Gauss-Legendre rule of n nodes is exact up to
degree 2n - 1.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from functools import cache
from math import exp, lgamma, log, perm
from typing import Any, ClassVar, Self

import numpy as np
from numpy.polynomial.legendre import leggauss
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
        """The component's value for the average applicant, of shape (outputs,)."""

    @property
    @abstractmethod
    def outputs(self) -> int: ...

    @abstractmethod
    def scaled(self, factor: float) -> Self: ...

    @abstractmethod
    def _add_values(self, encoded: Floats, values: Floats) -> None: ...

    @abstractmethod
    def _add_contributions(self, encoded: Floats, contributions: Floats) -> None: ...

    def add_values(self, matrix: Floats, values: Floats) -> None:
        """Add this component's values to a (rows, outputs) array."""
        if values.shape != (len(matrix), self.outputs):
            raise ValueError(f"the values do not fit an array of shape {values.shape}")
        self._add_values(self.encoder.transform(matrix), values)

    def add_contributions(self, matrix: Floats, contributions: Floats) -> None:
        """Add each field's part of the value less `base` to a (rows, outputs, fields) array."""
        if contributions.shape != (len(matrix), self.outputs, matrix.shape[1]):
            raise ValueError(f"contributions do not fit an array of shape {contributions.shape}")
        self._add_contributions(self.encoder.transform(matrix), contributions)

    def breakpoints(self, field: int) -> Floats:
        """Return the values of a field where the component bends, and both sides of each jump."""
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
                f"the {self.kind} component's {name} must be {np.dtype(dtype)} of shape {shape} "
                f"in C order, not {array.dtype} of shape {array.shape}"
            )

    def _require_finite(self, name: str, *shape: int | None) -> None:
        self._require(name, np.float64, *shape)
        if not np.isfinite(getattr(self, name)).all():
            raise ValueError(f"the {self.kind} component's {name} must be finite")

    def _require_finite_encoder(self) -> None:
        for column in self.encoder.columns:
            if not np.isfinite([column.missing, *column.values, *column.exact.values()]).all():
                raise ValueError(
                    f"a {self.kind} component needs an encoder that gives finite numbers"
                )

    def _require_between(self, name: str, low: Any, high: Any) -> None:
        array = getattr(self, name)
        if not ((low <= array) & (array <= high)).all():
            raise ValueError(f"the {self.kind} component's {name} holds a value out of range")


@cache
def quadrature_rules(step: int, count: int) -> Floats:
    """Return the Gauss-Legendre rules of step, 2 step, ... count * step nodes, end to end.

    They are cut into groups of `step` nodes, so the shape is (groups, 2, step), with nodes before
    weights. The rule of k groups starts at group k (k - 1) / 2.
    """
    nodes, weights = np.hstack([leggauss(step * groups) for groups in range(1, count + 1)])
    return np.stack([(nodes.reshape(-1, step) + 1) / 2, weights.reshape(-1, step) / 2], axis=1)


def steepest_product(nodes: int, factors: int, tolerance: float) -> float:
    """Return how steep a product of linear factors may be for a rule to stay within tolerance.

    Each of the m factors lies in [0, 1], steepness g is the sum of their absolute slopes, and
    m >= 2n, or the rule would be exact. By the rule's remainder and Maclaurin's inequality:

        error <= max |f^(2n)| (n!)^4 / ((2n + 1) ((2n)!)^3)
        |f^(2n)| <= m! / (m - 2n)! (g / m)^(2n)
    """
    order = 2 * nodes
    log_remainder = 4 * lgamma(nodes + 1) - log(order + 1) - 3 * lgamma(order + 1)
    return factors * exp((log(tolerance) - log_remainder - log(perm(factors, order))) / order)
