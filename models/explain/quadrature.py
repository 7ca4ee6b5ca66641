"""Gauss-Legendre rules on [0, 1].

Let each field be known with probability s, and otherwise averaged over. A field's Shapley value
is the integral over s of what knowing it then changes (Owen, 1972). For trees and Gaussian
kernels the integrand is a polynomial, and a rule of n nodes is exact up to degree 2n - 1.
"""

from functools import cache
from math import lgamma, log

import numpy as np
from numpy.polynomial.legendre import leggauss

from riskplane.models.arrays import Floats


@cache
def rules(step: int, count: int) -> Floats:
    """The rules of step, 2 step, ... count * step nodes, end to end, in groups of `step`.

    The shape is (groups, 2, step), nodes before weights. The rule of k groups starts at group
    k (k - 1) / 2.
    """
    nodes, weights = np.hstack([leggauss(step * groups) for groups in range(1, count + 1)])
    return np.stack([(nodes.reshape(-1, step) + 1) / 2, weights.reshape(-1, step) / 2], axis=1)


def largest_growth(nodes: int, tolerance: float) -> float:
    """The largest g for which the rule is within tolerance, if |f^(2n)| <= g^(2n) on [0, 1].

    error <= max |f^(2n)| (n!)^4 / ((2n + 1) ((2n)!)^3)
    """
    log_constant = 4 * lgamma(nodes + 1) - log(2 * nodes + 1) - 3 * lgamma(2 * nodes + 1)
    return float(np.exp((log(tolerance) - log_constant) / (2 * nodes)))
