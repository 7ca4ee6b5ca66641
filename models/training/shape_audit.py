"""How far a model goes against a set of shapes, found by trying it. It need not be one of ours.

Each sampled applicant is moved along one field, with the rest held still. Along a run on which PD
may never fall, the applicant's move against the shape is the deepest fall from any earlier step:

    max over i <= j of  log_odds_i - log_odds_j
"""

from collections.abc import Mapping

import numpy as np

from riskplane.models.arrays import Floats
from riskplane.models.components.kernel import KernelComponent
from riskplane.models.credit_model import CreditModel
from riskplane.models.fields.schema import Field
from riskplane.models.fields.shapes import Shape
from riskplane.models.policy import PointsScale
from riskplane.models.report import FieldAudit, ShapeAudit
from riskplane.models.wording import listed

# In log-odds. Less than this is lost when a score is rounded.
_HALF_A_POINT = 0.5 / PointsScale().factor
_ARITHMETIC_ERROR = 1e-9
_QUANTILES = np.array([0, 1, 5, 12, 22, 35, 50, 65, 78, 88, 95, 99, 100]) / 100
_MOST_FIELDS = 100
_FEWEST_APPLICANTS, _MOST_APPLICANTS = 25, 200
_MOST_TRIALS = 50_000
_MOST_CELLS_READ = 1e9
_NAMED_FIELDS = 3


def audit_shapes(
    model: CreditModel,
    shapes: Mapping[str, Shape],
    matrix: Floats,
    weight: Floats | None = None,
    seed: int = 0,
) -> ShapeAudit:
    """`matrix` is the field matrix of the rows that give the applicants and the values to try."""
    fields = model.schema.fields
    drawn = np.random.default_rng(seed).permutation(len(matrix))[:_MOST_APPLICANTS]
    shaped = [
        column
        for column, field in enumerate(fields)
        if field.name in shapes and shapes[field.name].shape != "free"
    ]
    columns = _most_influential(model, matrix[drawn[:_FEWEST_APPLICANTS]], shaped)
    runs = {
        column: shapes[fields[column].name].monotonic_runs(
            fields[column], _steps(fields[column], matrix[:, column])
        )
        for column in columns
    }
    steps = sum(len(np.unique(np.concatenate(own))) for own in runs.values())
    drawn = drawn[: _affordable_applicants(model, steps)]

    found = {}
    for column, own in runs.items():
        falls = _deepest_falls(model, matrix[drawn], column, own)
        found[fields[column].name] = FieldAudit(
            share=np.average(
                falls > _HALF_A_POINT, weights=None if weight is None else weight[drawn]
            ),
            largest_log_odds=falls.max() if falls.max() > _ARITHMETIC_ERROR else 0,
        )
    ranked = sorted(found, key=lambda name: (-found[name].share, -found[name].largest_log_odds))
    against = {name: found[name] for name in ranked if shapes[name].shape != "unused"}
    unused = {name: found[name] for name in ranked if name not in against}
    sentence = _sentence(against, unused, len(drawn), model.output.quantity)
    if len(columns) < len(shaped):
        sentence += f" Only the {len(columns)} most influential of {len(shaped):,} were tried."
    return ShapeAudit(applicants=len(drawn), against=against, unused=unused, sentence=sentence)


def _most_influential(model: CreditModel, applicants: Floats, columns: list[int]) -> list[int]:
    if len(columns) <= _MOST_FIELDS:
        return columns
    influence = np.abs(model.contributions(applicants)).sum(axis=(0, 1))
    return sorted(columns, key=lambda column: -influence[column])[:_MOST_FIELDS]


def _steps(field: Field, column: Floats) -> Floats:
    """Ordinary values that real rows have: all of them, or the commonest, or some quantiles."""
    ordinary = column[~np.isnan(column) & ~np.isin(column, field.special_codes)]
    if field.kind == "category":
        ordinary = ordinary[ordinary >= 0]
    values, rows = np.unique(ordinary, return_counts=True)
    if field.kind == "category" or len(values) <= len(_QUANTILES):
        return values[np.argsort(-rows, kind="stable")[: len(_QUANTILES)]]
    return values[np.searchsorted(rows.cumsum(), _QUANTILES * len(ordinary))]


def _affordable_applicants(model: CreditModel, steps: int) -> int:
    """A trial reads each of its fields several times, and every cell of a kernel's landmarks."""
    cells = 50 * len(model.schema.fields)
    cells += sum(
        component.landmarks.size
        for component in model.components
        if isinstance(component, KernelComponent)
    )
    trials = min(_MOST_TRIALS, _MOST_CELLS_READ / cells)
    return max(_FEWEST_APPLICANTS, int(trials / max(steps, 1)))


def _deepest_falls(
    model: CreditModel, applicants: Floats, column: int, runs: list[Floats]
) -> Floats:
    """Each applicant's, in log-odds, over all the runs."""
    values = np.unique(np.concatenate(runs))
    tried = applicants.repeat(len(values), axis=0)
    tried[:, column] = np.tile(values, len(applicants))
    log_odds = model.log_odds(tried).reshape(len(applicants), len(values))
    paths = [log_odds[:, np.searchsorted(values, run)] for run in runs]
    falls = [np.maximum.accumulate(path, axis=1) - path for path in paths]
    return np.hstack(falls).max(axis=1, initial=0)


def _sentence(
    against: Mapping[str, FieldAudit],
    unused: Mapping[str, FieldAudit],
    applicants: int,
    quantity: str,
) -> str:
    broken = [name for name, found in against.items() if found.share]
    tried = f"{applicants} sampled applicants"
    if broken:
        named = [
            f"{listed([name])} for {max(against[name].share, 0.01):.0%}"
            for name in broken[:_NAMED_FIELDS]
        ]
        most = ", most often" if len(broken) > _NAMED_FIELDS else ":"
        fields = "1 field" if len(broken) == 1 else f"{len(broken)} fields"
        sentence = (
            f"{quantity} can move against the shape of {fields}{most} "
            f"{', '.join(named)} of {tried}."
        )
    else:
        slightly = any(found.largest_log_odds for found in against.values())
        by = " by more than half a point" if slightly else ""
        sentence = f"None of {tried} had a score that moved against a field's shape{by}."
    if affecting_pd := sum(bool(found.share) for found in unused.values()):
        fields = "1 field that has" if affecting_pd == 1 else f"{affecting_pd} fields that have"
        sentence += f" Scores move with {fields} no real trend."
    return sentence
