"""The log's applicants, weighted to a default rate if the caller states one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import sqlalchemy as sa

from riskplane.app.common.errors import Invalid
from riskplane.app.db.tables import decisions
from riskplane.app.registry.versions import Version
from riskplane.app.scoring.scorer import Scorer
from riskplane.app.simulation.options import SimulationOptions
from riskplane.app.simulation.past import Batch
from riskplane.app.simulation.past_log import PastLog, in_the_log
from riskplane.models.features.weights import population_factors, population_sentence


class WeightedLog(PastLog):
    def __init__(
        self,
        engine: sa.Engine,
        options: SimulationOptions,
        sides: Sequence[Scorer],
        version: Version,
    ) -> None:
        super().__init__(engine, options, sides, version)
        self.population_default_rate = rate = options.population_default_rate
        self.weighting = None if rate is None else population_sentence(rate)
        self._factors = np.ones(2)
        if rate is not None:
            own = sa.select(sa.func.avg(sa.cast(decisions.c.defaulted, sa.Integer)))
            with engine.connect() as connection:
                own_rate = connection.scalar(own.where(*in_the_log(version.model, options)))
            if not 0 < (own_rate or 0) < 1:
                raise Invalid("`population_default_rate` needs both defaults and good loans.")
            self._factors = population_factors(float(own_rate or 0), rate)

    def batches(self) -> Iterator[Batch]:
        for batch in super().batches():
            outcomes = [batch.defaulted == 0, batch.defaulted == 1]
            yield replace(batch, weight=np.select(outcomes, list(self._factors), 1.0))
