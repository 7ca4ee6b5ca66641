"""Grades as monitoring tells them apart: a name means another grade once its PD band has moved."""

from collections.abc import Collection
from typing import NamedTuple

import sqlalchemy as sa

from riskplane.app.registry.policies import get_policy
from riskplane.app.registry.versions import Version, get_model
from riskplane.models.evaluation.rating import RatingMetrics
from riskplane.models.policy import Policy


class GradeBand(NamedTuple):
    """A rating model's grades have no PDs."""

    grade: str
    min_pd: float | None = None
    max_pd: float | None = None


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
