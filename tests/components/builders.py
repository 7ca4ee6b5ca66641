"""Small models of each family, and Shapley values by their definition."""

from itertools import combinations
from math import comb

import lightgbm
import numpy as np

from riskplane.models.components.kernel import KernelComponent
from riskplane.models.components.linear import LinearComponent
from riskplane.models.components.trees import TreeComponent
from riskplane.models.credit_model import CreditModel
from riskplane.models.encoding.encoder import EncodedColumn, Encoder
from riskplane.models.encoding.pairs import RATIO, with_pairs
from riskplane.models.fields.schema import UNSEEN, Field, InputSchema
from riskplane.models.outputs import output_for

NONE = np.empty(0)


def plain_encoder(fields, missing=np.nan):
    return Encoder([EncodedColumn(field, "identity", NONE, NONE, missing) for field in fields])


def model_of(component, fields, intercept=0.0):
    schema = InputSchema(
        fields=[
            Field(name=f"年龄[{j}]", kind="number", nullable=True, example=0.0)
            for j in range(fields)
        ]
    )
    grades = tuple("ABCDE"[: component.outputs]) if component.outputs > 1 else None
    return CreditModel(
        schema, [component], np.full(component.outputs, intercept), output_for({"grades": grades})
    )


def applicants(rows, seed=0):
    """Five fields: an amount with nulls, an amount, a category, a count, and noise."""
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(rows, 5))
    matrix[rng.random(rows) < 0.2, 0] = np.nan
    matrix[:, 2] = rng.integers(0, 4, rows)
    matrix[:, 3] = rng.poisson(1, rows)
    return matrix


def mixed_encoder():
    """Two columns for field 0, apart from each other, and none for field 4."""
    codes = {UNSEEN: 0.0, 0.0: -1.0, 1.0: 0.3, 2.0: 1.2, 3.0: -0.4}
    return Encoder(
        [
            EncodedColumn(0, "linear", np.array([-2.0, 0, 2]), np.array([-1.0, 0.2, 1]), 0.0),
            EncodedColumn(3, "steps", np.array([1.0, 3]), np.array([-0.5, 0.4, 1]), 0.1),
            EncodedColumn(1, "identity", NONE, NONE, 0.0),
            EncodedColumn(0, "steps", NONE, np.zeros(1), 1.0),
            EncodedColumn(2, "steps", NONE, np.zeros(1), 0.0, codes),
        ]
    )


def boost(columns, target, rounds=20, categorical=(), **parameters):
    parameters = {"verbose": -1, "num_threads": 1, "min_data_in_leaf": 3, **parameters}
    data = lightgbm.Dataset(columns, target, categorical_feature=list(categorical))
    return lightgbm.train(parameters, data, rounds)


def family_models(outputs=1):
    """A linear, a kernel and a tree model of `applicants`, and their blend."""
    rng, matrix, encoder = np.random.default_rng(1), applicants(400), mixed_encoder()
    columns = encoder.transform(matrix)
    signal = columns[:, 0] * columns[:, 2] + np.sin(2 * matrix[:, 2]) + rng.normal(size=400) / 3
    target = np.digitize(signal, np.linspace(-1, 1, max(outputs, 2) + 1)[1:-1])
    objective = "binary" if outputs == 1 else "multiclass"
    pairs = np.array([[0, 1, RATIO]])
    booster = boost(
        with_pairs(matrix, pairs),
        target,
        5,
        [2],
        objective=objective,
        num_class=outputs,
        num_leaves=8,
    )
    components = [
        LinearComponent.build(encoder, rng.normal(size=(5, outputs)), matrix),
        KernelComponent.build(encoder, columns[:13], 0.4, rng.normal(size=(13, outputs)), matrix),
        TreeComponent.build(plain_encoder(range(5)), booster, pairs, np.ones((1, 2))),
    ]
    models = {component.kind: model_of(component, 5, intercept=-1.25) for component in components}
    return models | {"blend": CreditModel.blend(list(models.values()), [0.2, 0.5, 0.3], 0.1)}


def shapley_values(worth, players):
    """Each player's mean gain on joining a coalition, where worth(coalition) is a number."""
    coalitions = [
        frozenset(chosen)
        for size in range(players + 1)
        for chosen in combinations(range(players), size)
    ]
    worths = {coalition: worth(coalition) for coalition in coalitions}
    return [
        sum(
            (worths[known | {player}] - worths[known]) / (players * comb(players - 1, len(known)))
            for known in coalitions
            if player not in known
        )
        for player in range(players)
    ]
