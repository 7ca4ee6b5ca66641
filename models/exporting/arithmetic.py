"""All that a model computes, described once for SQL and PMML to write out.

log-odds = constant + sum of weight * column + sum of trees + sum of kernel expansions
"""

import math
from itertools import pairwise

import numpy as np

from riskplane.models.components.kernel import KernelComponent
from riskplane.models.components.linear import LinearComponent
from riskplane.models.components.trees import TreeComponent
from riskplane.models.credit_model import CreditModel
from riskplane.models.encoding.encoder import EncodedColumn
from riskplane.models.errors import InputError
from riskplane.models.exporting.derived_fields import define_fields
from riskplane.models.exporting.formulas import (
    Definitions,
    Formula,
    Variable,
    call,
    case,
    lookup,
    piecewise,
)
from riskplane.models.exporting.trees import tree_formulas
from riskplane.models.policy import PointsScale

MOST_NUMBERS = 500_000
_WIDEST_LOG_ODDS = 30.0  # as in `pd_of`


class Arithmetic:
    """A model's formulas. Their inputs are the matrix of `schema.asked`: codes and days."""

    def __init__(self, model: CreditModel) -> None:
        require_default_model(model)
        _require_size(model)
        self.schema = model.schema
        self.definitions = Definitions(len(model.schema.asked.fields))
        self.fields = define_fields(model.schema, self.definitions)
        self.constant = float(model.intercept[0])
        self.weights: dict[Variable, float] = {}
        self.trees: list[Formula] = []
        self.expansions: list[tuple[KernelComponent, list[Variable]]] = []
        for component in model.components:
            columns = [
                self.definitions.name(_encoded(self.fields[column.field], column))
                for column in component.encoder.columns
            ]
            match component:
                case LinearComponent():
                    weights = component.weights[:, 0].tolist()
                    for column, weight in zip(columns, weights, strict=True):
                        if weight:
                            self.weights[column] = self.weights.get(column, 0.0) + weight
                case TreeComponent():
                    self.constant += float(component.constant[0])
                    self.trees += tree_formulas(component, columns, self.definitions)
                case KernelComponent():
                    self.expansions.append((component, columns))
                case _:
                    raise NotImplementedError(component.kind)
        self.prefix = "rp_"
        """The start of every name that an export makes up. No training column starts so."""
        taken = [name.lower() for name in (*model.schema.known, *model.schema.unscored)]
        while any(name.startswith(self.prefix) for name in taken):
            self.prefix += "x_"


def outputs(log_odds: Formula, scale: PointsScale) -> dict[str, Formula]:
    """Return PD = 1 / (1 + exp(-log-odds)), and score = offset - factor * log-odds."""
    clipped = case(
        (call("<", log_odds, -_WIDEST_LOG_ODDS), -_WIDEST_LOG_ODDS),
        (call(">", log_odds, _WIDEST_LOG_ODDS), _WIDEST_LOG_ODDS),
        otherwise=log_odds,
    )
    return {
        "probability_of_default": call(
            "/", 1.0, call("+", 1.0, call("exp", call("-", 0.0, clipped)))
        ),
        "score": call("-", scale.offset, call("*", scale.factor, log_odds)),
    }


def require_default_model(model: CreditModel) -> None:
    model.output.require_pd("it can be exported only as an artifact")


def _require_size(model: CreditModel) -> None:
    count = 0
    for component in model.components:
        count += len(component.encoder.arrays()["numbers"])
        if isinstance(component, TreeComponent):
            count += len(component.thresholds) + len(component.leaf_values)
        elif isinstance(component, KernelComponent):
            count += component.landmarks.size
    if count > MOST_NUMBERS:
        raise InputError(
            f"This version has {count:,} numbers in its trees, landmarks and curves, and the limit "
            f"for SQL and PMML is {MOST_NUMBERS:,}. Export its artifact, or train a smaller one."
        )


def _encoded(x: Variable, column: EncodedColumn) -> Formula:
    entries = {float(key): _or_null(entry) for key, entry in column.exact.items()}
    known = lookup(x, entries, _ordinary(x, column))
    if known == x and math.isnan(column.missing):
        return x
    return case((call("is null", x), _or_null(column.missing)), otherwise=known)


def _ordinary(x: Variable, column: EncodedColumn) -> Formula:
    if column.mode == "identity":
        return x
    knots, values = (np.asarray(part, float).tolist() for part in (column.knots, column.values))
    if column.mode == "steps":
        cuts = list(filter(math.isfinite, knots))
        reached = values[knots.count(-math.inf) :][: len(cuts) + 1]
        return piecewise(x, cuts, list(map(_or_null, reached)))
    # y = y0 + (y1 - y0) * ((x - x0) / (x1 - x0)), in the encoder's own order
    lines = [
        call("+", y0, call("*", y1 - y0, call("/", call("-", x, x0), x1 - x0)))
        if y0 != y1 and x0 != x1
        else y0
        for (x0, y0), (x1, y1) in pairwise(zip(knots, values, strict=True))
    ]
    return piecewise(x, knots, [values[0], *lines, values[-1]])


def _or_null(number: float) -> float | None:
    return None if math.isnan(number) else float(number)
