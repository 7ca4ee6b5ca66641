"""Losses of one row, as functions of its score f."""

from dataclasses import dataclass

import numpy as np

from riskplane.models.arrays import Floats


def excess(residuals: Floats, threshold: float) -> Floats:
    """Return d_s(r) = sign(r) max(|r| - s, 0). Its square is the paper's I_s(r)."""
    return residuals - residuals.clip(-threshold, threshold)


def huber_loss(residuals: Floats, eps: float, t: float) -> Floats:
    """Return I_eps(r) - I_t(r), which is zero up to eps, quadratic up to t, and then linear."""
    return excess(residuals, eps) ** 2 - excess(residuals, t) ** 2


def ramp_loss(residuals: Floats, eps: float, t: float) -> Floats:
    """Return min(I_eps(r), (t - eps)^2): zero up to eps, quadratic up to t, and then flat."""
    return excess(residuals.clip(-t, t), eps) ** 2


def hinge_loss(scores: Floats, signs: Floats) -> Floats:
    return np.maximum(1 - signs * scores, 0.0)


def rescaled_hinge_loss(hinge: Floats, eta: float) -> Floats:
    """Return (1 - exp(-eta h)) / (1 - exp(-eta)), which tends to h as eta tends to zero."""
    return np.expm1(-eta * hinge) / np.expm1(-eta) if eta else hinge


def forgiven_share(loss: Floats, unbounded_loss: Floats) -> Floats:
    """Return 1 - loss / unbounded loss. It nears 1 slowly, so gross outliers keep their order."""
    charged = np.divide(loss, unbounded_loss, out=np.ones_like(loss), where=unbounded_loss > 0)
    return (1 - charged).clip(0.0, 1.0)


@dataclass(frozen=True, eq=False)
class DeadZoneHuber:
    """weight/2 * huber_loss(f - target), in the form that Newton's method takes."""

    targets: Floats
    weight: Floats
    eps: float
    t: float

    def derivative(self, scores: Floats) -> Floats:
        return self.weight * excess((scores - self.targets).clip(-self.t, self.t), self.eps)

    def pieces(self, scores: Floats) -> tuple[Floats, Floats]:
        residuals = scores - self.targets
        size = np.abs(residuals)
        quadratic = (size >= self.eps) & (size <= self.t)
        at_zero = np.where(
            quadratic,
            -self.weight * (self.targets + np.sign(residuals) * self.eps),
            self.derivative(scores),
        )
        return self.weight * quadratic, at_zero


@dataclass(frozen=True, eq=False)
class AugmentedHinge:
    """The hinge's augmented Lagrangian: a hinge whose corner is rounded over 1/sharpness.

    max over a in [0, 1] of  cost * (a (1 - y f) - (a - anchor)^2 / (2 sharpness))
    """

    signs: Floats
    cost: Floats
    anchor: Floats
    sharpness: float

    def multipliers(self, scores: Floats) -> Floats:
        """Return the a that attains the maximum."""
        return (self.anchor + self.sharpness * (1 - self.signs * scores)).clip(0.0, 1.0)

    def derivative(self, scores: Floats) -> Floats:
        return -self.cost * self.signs * self.multipliers(scores)

    def pieces(self, scores: Floats) -> tuple[Floats, Floats]:
        multipliers = self.multipliers(scores)
        corner = (multipliers > 0) & (multipliers < 1)
        at_zero = np.where(corner, self.anchor + self.sharpness, multipliers)
        return self.cost * self.sharpness * corner, -self.cost * self.signs * at_zero
