"""Grades as monitoring tells them apart: a name means another grade once its PD band has moved."""

import json
from collections.abc import Collection
from typing import NamedTuple

import sqlalchemy as sa

from riskplane.app.db.tables import Row
from riskplane.app.registry.policies import get_policy
from riskplane.app.registry.versions import Version, get_model
from riskplane.models.outputs.rating import RatingMetrics
from riskplane.models.policy import Policy


class GradeBand(NamedTuple):
    """A rating model's grades have no PDs."""

    grade: str
    min_pd: float | None = None
    max_pd: float | None = None

    @property
    def label(self) -> str:
        if self.min_pd is None or self.max_pd is None:
            return self.grade
        return f"{self.grade} (PD {100 * self.min_pd:g}% to {100 * self.max_pd:g}%)"

    @property
    def key(self) -> str:
        """Return the text under which a cohort counts its loans."""
        return json.dumps(self)

    @classmethod
    def from_key(cls, key: str) -> "GradeBand":
        return cls(*json.loads(key))


class GivenGrades:
    """Finds what logged decisions' grades meant under the policies that gave them."""

    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection
        self._bands: dict[tuple[str, int], dict[str, GradeBand]] = {}

    def of(self, row: Row) -> GradeBand:
        if row.probability_of_default is None:
            return GradeBand(row.grade)
        if (key := (row.model, row.policy_version)) not in self._bands:
            policy = get_policy(self._connection, *key).policy
            self._bands[key] = {band.grade: band for band in bands_of(policy)}
        return self._bands[key].get(row.grade) or GradeBand(row.grade)


def bands_of(policy: Policy) -> list[GradeBand]:
    floors = [0.0, *(grade.max_pd for grade in policy.grades[:-1])]
    return [
        GradeBand(grade.name, floor, grade.max_pd)
        for grade, floor in zip(policy.grades, floors, strict=True)
    ]


def best_first(version: Version, bands: Collection[GradeBand]) -> list[GradeBand]:
    if isinstance(metrics := version.report.metrics, RatingMetrics):
        return [band for band in map(GradeBand, metrics.grades) if band in bands]
    return sorted(bands, key=lambda band: (band.max_pd or 0, -(band.min_pd or 0), band.grade))


def common_scale(
    connection: sa.Connection, version: Version, bands: Collection[GradeBand]
) -> list[GradeBand] | None:
    """The newest grade scale that has all these grades. None if they come from several."""
    if isinstance(metrics := version.report.metrics, RatingMetrics):
        return list(map(GradeBand, metrics.grades))
    for number in range(get_model(connection, version.model).policy_version, 0, -1):
        scale = bands_of(get_policy(connection, version.model, number).policy)
        if all(band in scale for band in bands):
            return scale
    return None
