"""Newton's method for  u'Mu/2 + sum loss_i(z_i . u),  with convex piecewise quadratic losses.

While every row stays on its piece the objective is one quadratic, so the method ends at the exact
minimum after finitely many steps (Keerthi and DeCoste 2005). That quadratic is carried from step
to step and corrected for just the rows that moved, so a late step costs little more than Z @ u.
"""

from dataclasses import dataclass, replace
from functools import cache
from typing import Protocol, Self

import numpy as np
from scipy.optimize import brentq

from riskplane.models.arrays import Floats
from riskplane.models.numerics.design import Design
from riskplane.models.numerics.solving import solve_positive

# Scores are of order one. A row that sits on a knot can change sides for ever by less than this.
NEGLIGIBLE_SCORE = 1e-10


class PiecewiseQuadratic(Protocol):
    def derivative(self, scores: Floats) -> Floats: ...

    def pieces(self, scores: Floats) -> tuple[Floats, Floats]:
        """Return (a, b), constant along each row's piece, such that derivative = a f + b."""


@dataclass(frozen=True, eq=False)
class Iterate:
    """A point u and the last quadratic built. Any loss on the same design can start from it."""

    design: Design
    plane: Floats  # u
    scores: Floats  # Z u
    curvature: Floats  # a
    offset: Floats  # b
    gram: Floats  # Z' diag(a) Z
    moment: Floats  # Z' b
    optimal: bool = False

    @classmethod
    def at(cls, design: Design, plane: Floats) -> Self:
        per_row, per_feature = np.zeros(len(design)), np.zeros(design.width)
        gram = np.zeros((design.width, design.width))
        return cls(design, plane, design.times(plane), per_row, per_row, gram, per_feature)

    def step(self, penalty: Floats, loss: PiecewiseQuadratic) -> Self:
        """Return the next iterate, whose objective is no higher. `penalty` is M."""
        here = self._on_pieces(*loss.pieces(self.scores))
        # The quadratic's minimum:  (M + Z' diag(a) Z) u = -Z' b
        direction = solve_positive(penalty + here.gram, -here.moment) - self.plane
        change = self.design.times(direction)

        curvature, offset = loss.pieces(self.scores + change)
        optimal = np.array_equal(curvature, here.curvature) and np.array_equal(offset, here.offset)
        length = 1.0 if optimal else self._step_length(penalty, loss, direction, change)
        return replace(
            here,
            plane=self.plane + length * direction,
            scores=self.scores + length * change,
            optimal=bool(optimal or length == 0 or np.abs(change).max() < NEGLIGIBLE_SCORE),
        )

    def _on_pieces(self, curvature: Floats, offset: Floats) -> Self:
        moved = curvature - self.curvature
        if np.count_nonzero(moved) < np.count_nonzero(curvature):
            gram = self.gram + self.design.gram(moved)
        else:
            gram = self.design.gram(curvature)
        moment = self.moment + self.design.row_sum(offset - self.offset)
        return replace(self, curvature=curvature, offset=offset, gram=gram, moment=moment)

    def _step_length(
        self, penalty: Floats, loss: PiecewiseQuadratic, direction: Floats, change: Floats
    ) -> float:
        """Search [0, 1] exactly. The scores are linear in the length, so Z is not touched."""
        pull = penalty @ direction
        at_start, growth = self.plane @ pull, direction @ pull

        @cache  # brentq asks again for both ends
        def slope(length: float) -> float:
            of_loss = loss.derivative(self.scores + length * change) @ change
            return float(at_start + length * growth + of_loss)

        if slope(0.0) >= 0:  # only by rounding, at the minimum
            return 0.0
        if slope(1.0) <= 0:
            return 1.0
        return float(brentq(slope, 0.0, 1.0, xtol=1e-300, rtol=1e-6, disp=False))
