"""The default rate at which to read a table, when the caller does not say.

Oversampled defaults look just like a worse book of riskier applicants, and to weigh that book down
would hide its losses. So only the table that a rate was stated for is read at that rate. If another
looks oversampled alike, the caller must say which it is.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from riskplane.app.datasets.store import Dataset
from riskplane.app.simulation.fitted_rows import Fit
from riskplane.models.arrays import Floats
from riskplane.models.errors import InputError
from riskplane.models.parsing.table import SampleCounts
from riskplane.models.sampling.weights import population_factors

# Two rates differ if their odds do by a quarter, and beyond chance.
_MATERIAL_ODDS_RATIO, _SURE_Z = 1.25, 3
# A table is natural if its applicants make that this many times likelier.
_DECISIVE_LIKELIHOOD_RATIO = 20


class PopulationRate(NamedTuple):
    rate: float | None = None
    """It is None if the table is to be read as it is."""
    warning: str | None = None


def find_population_rate(
    fits: Sequence[Fit],
    dataset: Dataset,
    counts: SampleCounts | None,
    defaulted: Floats,
    weight: Floats | None,
    predict: Callable[[], Floats],
) -> PopulationRate:
    """Return the default rate at which to read the table.

    `counts` are given if a loan history made the outcomes. `defaulted` is NaN where the outcome is
    not known. `predict` gives the version's PD for each row, and NaN for one that it cannot score.
    """
    for fit in fits:
        if fit.was_on(dataset) and (fit.rows.population_default_rate or fit.rows.natural_sample):
            return PopulationRate(fit.rows.population_default_rate)
    known = ~np.isnan(defaulted)
    if dataset.is_of_the_log or not 0 < defaulted[known].sum() < known.sum():
        return PopulationRate()
    rows, counted = int(known.sum()), float(defaulted[known].mean())
    own = float(np.average(defaulted[known], weights=None if weight is None else weight[known]))
    if counts:  # A sample has every bad loan, but lacks the indeterminates, which count as good.
        return PopulationRate(counts.with_indeterminates(own))
    for fit in fits:
        metrics, stated = fit.version.metrics, fit.rows.population_default_rate
        # A table's own weights already say what the version's weights said of its first table.
        if not (stated or weight is None) or not (rates := metrics.reweighting(stated)):
            continue
        rate, sampled = rates
        if not (_rates_differ(sampled, rate, metrics.rows) and _rates_differ(own, rate, rows)):
            continue
        if (own > rate) != (sampled > rate):
            continue
        both = 1 / (1 / rows + 1 / metrics.rows)
        origin = (
            f"Version {fit.version.version} was made with a table in which {sampled:.1%} "
            f"defaulted, for a true rate of {rate:.1%}. In this one {own:.1%} defaulted"
        )
        if _rates_differ(counted, sampled, both) or _looks_natural(predict()[known], own, rate):
            return PopulationRate(
                warning=f"{origin}, which is taken as its true rate. If its defaults were "
                "oversampled too, give `population_default_rate`."
            )
        raise InputError(
            f"{origin}. If its defaults were oversampled too, give `population_default_rate`. "
            "If the book really did so, set `natural_sample`.",
            field="population_default_rate",
        )
    return PopulationRate()


def _rates_differ(first: float, second: float, rows: float) -> bool:
    is_sure = abs(first - second) > _SURE_Z * math.sqrt(second * (1 - second) / rows)
    return is_sure and abs(logit(first) - logit(second)) > math.log(_MATERIAL_ODDS_RATIO)


def _looks_natural(pd: Floats, own: float, rate: float) -> bool:
    """Oversampling defaults also oversamples risky applicants, so usual applicants rule it out.

    ln L(natural) - ln L(oversampled) = -sum ln((1 - PD) (1 - own) / (1 - rate) + PD own / rate)
    """
    good, bad = population_factors(rate, own)
    return bool(-np.nansum(np.log((1 - pd) * good + pd * bad)) > np.log(_DECISIVE_LIKELIHOOD_RATIO))
