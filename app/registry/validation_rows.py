"""The rows behind a version's metrics, from which a validator can compute them again."""

import polars as pl
import sqlalchemy as sa
from scipy.special import softmax

from riskplane.app.common.errors import Conflict
from riskplane.app.registry.versions import get_version, load_validation_set
from riskplane.models.evaluation.validation_set import ERASED


def validation_rows(connection: sa.Connection, name: str, number: int) -> pl.DataFrame:
    """In the data set's order. A row that counts several loans comes once for each."""
    rows = load_validation_set(connection, name, number)
    version = get_version(connection, name, number)
    if recalibration := version.report.recalibration:
        raise Conflict(
            f"Version {number} of {name!r} is a recalibration. Its metrics are of all the outcomes "
            f"of {recalibration.source}."
        )
    if rows.positions is None:
        raise Conflict(
            f"Version {number} of {name!r} was trained by a release that did not keep its "
            "validation rows' numbers. Train it again."
        )
    if grades := version.metrics.grades:
        outcome = {"grade": pl.Series(grades).gather(rows.outcome)}
        chances = softmax(rows.log_odds, axis=1).T
        predicted = {f"probability_of_{grade}": p for grade, p in zip(grades, chances, strict=True)}
    else:
        outcome = {"defaulted": pl.Series(rows.outcome)}
        predicted = {"probability_of_default": rows.pd}
    numbers = pl.Series(rows.positions).replace(ERASED, None) + 1
    columns = {"row": numbers, **outcome, "weight": rows.row_weights, **predicted}
    return pl.DataFrame(columns).sort("row", nulls_last=True, maintain_order=True)
