"""Fitting the curves' tables and slope to loans, each of which has a PD."""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import minimize_scalar

from riskplane.models.arrays import Booleans, Floats, Integers
from riskplane.models.lifetime.curves import Curves
from riskplane.models.lifetime.observed import DEFAULTED, Lifetimes, ScoredLoans
from riskplane.models.lifetime.tables import TermGroup

_DEFAULTS_A_GROUP = 100
_EVENTS_A_BLOCK = 10
_MONTHS_HELD = 6
_HIGHEST_HAZARD, _LEAST_SHARE = 0.99, 1e-9
_USUAL_SLOPE, _SLOPE_SPREAD, _STEEPEST = 0.8, 0.5, 1.5


def fit_curves(scored: ScoredLoans, window: int, term_column: str) -> Curves:
    """The PDs should come from models that did not learn from these loans."""
    pd, loans = scored
    z = np.log(-np.log1p(-pd.clip(1e-9, 1 - 1e-9)))
    members = [np.isin(loans.term, terms) for terms in _term_groups(loans)]
    groups = [(loans[own], z[own]) for own in members]
    slope = _fit_slope(groups, window)
    return Curves(
        window_months=window,
        term_column=term_column,
        slope=slope,
        groups=tuple(_fit_group(own, risk, window, slope) for own, risk in groups),
    )


def _term_groups(loans: Lifetimes) -> list[Integers]:
    """Join neighbouring terms until each group has enough defaults for tables of its own."""
    terms, position = np.unique(loans.term, return_inverse=True)
    defaults = np.bincount(position, loans.ending == DEFAULTED)
    return [terms[block] for block in _blocks(defaults, _DEFAULTS_A_GROUP)]


def _blocks(events: Floats | Integers, least: int) -> Iterator[slice]:
    """Cut into runs that each hold `least` events. A short remainder joins the last run."""
    start, so_far = 0, np.cumsum(events)
    for end in range(1, len(events)):
        if min(events[start:end].sum(), so_far[-1] - so_far[end - 1]) >= least:
            yield slice(start, end)
            start = end
    yield slice(start, len(events))


def _fit_slope(groups: list[tuple[Lifetimes, Floats]], window: int) -> float:
    """Maximise Cox's partial likelihood of the defaults after the window, under a weak prior.

    sum over those defaults of  s z - ln(sum over the loans at risk of exp(s z))
    """

    def loss(slope: float) -> float:
        total = (slope - _USUAL_SLOPE) ** 2 / (2 * _SLOPE_SPREAD**2)
        for loans, z in groups:
            late = loans.weight * ((loans.ending == DEFAULTED) & (loans.last_month > window))
            at_risk = loans.at_risk(loans.weight * np.exp(slope * z)).clip(1e-300)
            total -= slope * late @ z - loans.by_month(late) @ np.log(at_risk)
        return float(total)

    return float(minimize_scalar(loss, bounds=(0, _STEEPEST), method="bounded").x)


def _fit_group(loans: Lifetimes, z: Floats, window: int, slope: float) -> TermGroup:
    seen, weight = max(loans.seen_months(), 1), loans.weight
    ages = max(int(loans.term.max()), window) + 1
    # Defaults after the term are counted in the last month, so a tail must not go by that.
    ordinary = seen - (seen == loans.term.max() > 1)

    def table(ended: Booleans, risk: Floats, first: int, last: Integers | None = None) -> Floats:
        """Return the hazards by age, of which those from position `first` on are meant."""
        counts, events = loans.by_month(ended.astype(np.float64)), loans.by_month(weight * ended)
        at_risk, exposure = loans.at_risk(weight, last), loans.at_risk(weight * risk, last)

        def hazard(months: slice) -> float:
            # b = events / sum of exp(s z), after Breslow. The logarithm makes it a whole month's.
            if not (running := at_risk[months].sum()):
                return 0.0
            rate = min(events[months].sum() / running, _HIGHEST_HAZARD)
            return float(-np.log1p(-rate) * running / exposure[months].sum())

        hazards = np.full(ages, hazard(_last_months(counts[:ordinary])))
        # Loans cannot end so in their very first months, as when default takes 90 days.
        start = max(first, int((counts > 0).argmax()))
        hazards[: min(start, seen)] = 0
        for block in _blocks(counts[start:seen], _EVENTS_A_BLOCK) if start < seen else ():
            months = slice(start + block.start, start + block.stop)
            hazards[months] = hazard(months)
        return hazards

    has_defaulted = loans.ending == DEFAULTED
    inside = table(has_defaulted, np.exp(z), 0)[:window]
    later = table(has_defaulted, np.exp(slope * z), window)[window:]
    # With some hazard in every month, the curve can reach any PD over any term.
    inside = inside.clip(_LEAST_SHARE * inside.max() or 1.0)
    can_prepay = np.minimum(loans.age, loans.term - 1)
    prepayment = -np.expm1(-table(loans.has_prepaid, np.ones(len(z)), 0, can_prepay))
    return TermGroup(
        terms=np.unique(loans.term).tolist(),
        seen_months=seen,
        default=np.append(inside, later).tolist(),
        prepayment=prepayment.tolist(),
    )


def _last_months(counts: Floats) -> slice:
    """Return the last half year, or as much more as it takes to hold enough events."""
    enough = int((counts[::-1].cumsum() < _EVENTS_A_BLOCK).sum()) + 1
    return slice(max(len(counts) - max(enough, _MONTHS_HELD), 0), len(counts))
