"""Gauss-Legendre rules on [0, 1].

Let each field be known with probability s, and otherwise averaged over. A field's Shapley value
is the integral over s of what knowing it then changes (Owen, 1972). For trees and Gaussian
kernels the integrand is a polynomial, and a rule of n nodes is exact up to degree 2n - 1.
"""

from functools import cache
from math import exp, lgamma, log, perm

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


def steepest_product(nodes: int, factors: int, tolerance: float) -> float:
    """How steep a product of linear factors may be for a rule to integrate it within tolerance.

    Each of the m factors lies in [0, 1], steepness g is the sum of their absolute slopes, and
    m >= 2n, or the rule would be exact. By the rule's remainder and Maclaurin's inequality:

        error <= max |f^(2n)| (n!)^4 / ((2n + 1) ((2n)!)^3)
        |f^(2n)| <= m! / (m - 2n)! (g / m)^(2n)
    """
    order = 2 * nodes
    log_remainder = 4 * lgamma(nodes + 1) - log(order + 1) - 3 * lgamma(order + 1)
    return factors * exp((log(tolerance) - log_remainder - log(perm(factors, order))) / order)
