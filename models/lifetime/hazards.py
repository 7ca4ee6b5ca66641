"""Monthly hazards of default and of prepayment that pass through a model's own PD.

With z = ln(-ln(1 - PD)), a window of W months, and the tables b and p by term and age:

    default hazard, ages 1 to W:   1 - exp(-b m)         m makes the curve reach the PD at W
    default hazard, later ages:    1 - exp(-b exp(s z))
    prepayment hazard:             p

Default hazards rise with the PD and prepayment does not move, so lifetime PD keeps the shapes.
"""

import math

import numpy as np

from riskplane.models.arrays import Floats, Integers
from riskplane.models.compiling import compiled
from riskplane.models.lifetime.tables import LONGEST_TERM, Tables

_LEAST_PD = 1e-15


@compiled()
def is_a_term(months: float) -> bool:
    return 1 <= months <= LONGEST_TERM and months == math.floor(months)


@compiled()
def fill_hazards(tables: Tables, pd: float, term: int, default: Floats, prepayment: Floats) -> None:
    """Write a loan's hazards for ages 1 to `term` at the start of `default` and `prepayment`."""
    group, window = tables.group_of_term[term], min(tables.window, term)
    base, pd = tables.default[group], min(max(pd, _LEAST_PD), 1 - _LEAST_PD)
    for month in range(term):  # To pay the last instalment is not to prepay.
        prepayment[month] = tables.prepayment[group, month] if month < term - 1 else 0.0
    inside = _multiplier(pd, base[:window], prepayment)
    later = (-math.log1p(-pd)) ** tables.slope
    for month in range(term):
        default[month] = -math.expm1(-base[month] * (inside if month < window else later))
        prepayment[month] = min(prepayment[month], 1 - default[month])


@compiled(error_model="numpy")
def _multiplier(pd: float, base: Floats, prepayment: Floats) -> float:
    """Solve for m by Newton's method, and bisect where a step would pass the known bounds."""
    multiplier, low, high = -math.log1p(-pd) / base.sum(), 0.0, math.inf
    for _ in range(200):
        # Each rate below is the derivative, by m, of the figure that it is named after.
        alive, alive_rate, reached, reached_rate = 1.0, 0.0, 0.0, 0.0
        for month in range(len(base)):
            hazard = -math.expm1(-base[month] * multiplier)
            hazard_rate = base[month] * (1 - hazard)
            reached += alive * hazard
            reached_rate += alive_rate * hazard + alive * hazard_rate
            stays = 1 - hazard - prepayment[month]
            if stays <= 0:
                break
            alive, alive_rate = alive * stays, alive_rate * stays - alive * hazard_rate
        if abs(pd - reached) <= 1e-14 * pd:
            break
        if reached < pd:
            low = multiplier
        else:
            high = multiplier
        multiplier += (pd - reached) / reached_rate
        if not low < multiplier < high:
            multiplier = min((low + high) / 2, 10 * low) if low else high / 2
    return multiplier


@compiled()
def mean_steps(tables: Tables, pd: Floats, term: Integers, share: Floats) -> Floats:
    steps = np.zeros((2, term.max()))
    default, prepayment = np.empty(LONGEST_TERM), np.empty(LONGEST_TERM)
    for loan in range(len(pd)):
        fill_hazards(tables, pd[loan], term[loan], default, prepayment)
        alive = share[loan]
        for month in range(term[loan]):
            steps[0, month] += alive * default[month]
            steps[1, month] += alive * prepayment[month]
            alive *= 1 - default[month] - prepayment[month]
    return steps
