"""Losses of one row, as functions of its score or its residual."""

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
