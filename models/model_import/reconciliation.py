"""An import's answers against the incumbent's own, row by row."""

import numpy as np

from riskplane.models.arrays import Floats
from riskplane.models.errors import InputError
from riskplane.models.model_import.incumbent import Incumbent, rounding_of
from riskplane.models.outputs.default import pd_of
from riskplane.models.parsing.table import Table, unnamed
from riskplane.models.policy import PointsScale
from riskplane.models.report import DifferingRow, Reconciliation
from riskplane.models.wording import listed

MOST_ROWS_LISTED = 1_000
# XGBoost adds up its trees in 32 bits.
_PD_ERROR, _SCORE_ERROR = 2e-6, 1e-3


def reconcile(
    table: Table, column: str, log_odds: Floats, incumbent: Incumbent, scale: PointsScale
) -> Reconciliation:
    """Compare each row, allowing for the rounding of the column and of the points."""
    values = unnamed(table.frame.get_column(column))
    if table.kinds[column] != "number" or not values.count():
        raise InputError(
            f"`reconcile_column` {listed([column])} must hold scores or PDs.",
            field="reconcile_column",
        )
    if set(values.drop_nulls().unique().head(3)) <= {0, 1}:
        raise InputError(
            f"`reconcile_column` {listed([column])} holds only 0 and 1, and no PDs.",
            field="reconcile_column",
        )
    incumbent.model.output.require_pd("`reconcile_column` does not apply", field="reconcile_column")
    in_percent = column in table.spellings and table.spellings[column].unit == "%"
    theirs = values.to_numpy() / (100 if in_percent else 1)

    rows = np.flatnonzero(~np.isnan(theirs))
    blanks, theirs, log_odds = len(theirs) - len(rows), theirs[rows], log_odds[rows]
    holds_pds, rounding = bool(0 <= theirs.min() <= theirs.max() <= 1), rounding_of(theirs)
    of_points = incumbent.points_rounding * (len(incumbent.model.schema.fields) + 1)
    # A model of good loans gave its own probabilities and scores, unless they were turned round.
    if incumbent.predicts_good and ((theirs - theirs.mean()) @ log_odds < 0) == holds_pds:
        log_odds = -log_odds
    if holds_pds:
        ours = pd_of(log_odds)
        # d PD = PD (1 - PD) d score / factor
        allowed = rounding + _PD_ERROR + ours * (1 - ours) * of_points / scale.factor
    else:
        ours = scale.offset - scale.factor * log_odds
        # Scores that are no finer than the points are sums of those very points.
        is_finer = rounding < incumbent.points_rounding
        allowed = np.full(len(rows), rounding + _SCORE_ERROR + of_points * is_finer)
    errors = np.abs(ours - theirs)
    differing = np.flatnonzero(errors > allowed)
    largest_first = differing[np.argsort(-errors[differing], kind="stable")][:MOST_ROWS_LISTED]

    what, name = "PDs" if holds_pds else "scores", listed([column])
    sentence = f"All {len(rows):,} rows agree with the {what} in {name}, to within rounding."
    if len(differing):
        sentence = (
            f"It is not reconciled: {len(differing):,} of {len(rows):,} rows differ from the "
            f"{what} in {name}, by up to {errors[differing].max():.4g}. The largest differences "
            f"are in rows {', '.join(str(row + 1) for row in rows[largest_first[:5]])}."
        )
    if blanks:
        sentence += f" {blanks:,} more have none there, and were not compared."
    return Reconciliation(
        column=column,
        holds="probability_of_default" if holds_pds else "score",
        rows=len(rows),
        differing=len(differing),
        tolerance=allowed.max(),
        largest_difference=errors.max(),
        differences=[
            DifferingRow(row=rows[at] + 1, theirs=theirs[at], ours=ours[at]) for at in largest_first
        ],
        sentence=sentence,
    )
