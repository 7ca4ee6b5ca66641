"""CPU time to score and explain one applicant, beside LightGBM's `pred_contrib`.

    python -m benchmarks.tree_reasons DATA_FOLDER

The Taiwan table's three code columns are categorical and a tenth of its cells are blanked, so
the trees hold categorical splits and routes for missing values. Each call takes one row, rounds
are interleaved, and each figure is the median round. Riskplane's time covers encoding, the
log-odds and the contributions; LightGBM's covers the contributions.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import lightgbm
import numpy as np

from benchmarks.taiwan import TARGET, read_taiwan
from riskplane.models.arrays import Floats
from riskplane.models.components.kernel import KernelComponent
from riskplane.models.components.trees import TreeComponent
from riskplane.models.credit_model import CreditModel
from riskplane.models.encoding.encoder import EncodedColumn, Encoder
from riskplane.models.fields.schema import Field, InputSchema

CATEGORIES = ("SEX", "EDUCATION", "MARRIAGE")
FORESTS = ((300, 15), (300, 31), (1_500, 63))
LANDMARKS = 300
ROUND_SECONDS = 0.2
TOLERANCE = 1e-9
NONE = np.empty(0)


def tree_component(
    matrix: Floats, outcome: Floats, categories: list[int], trees: int, leaves: int
) -> tuple[TreeComponent, lightgbm.Booster]:
    parameters = {"objective": "binary", "learning_rate": 0.03, "num_threads": 1, "verbose": -1}
    data = lightgbm.Dataset(matrix, outcome, categorical_feature=categories)
    booster = lightgbm.train(parameters | {"num_leaves": leaves}, data, trees)
    columns = [
        EncodedColumn(field, "identity", NONE, NONE, np.nan) for field in range(matrix.shape[1])
    ]
    return TreeComponent.build(Encoder(columns), booster), booster


def kernel_component(matrix: Floats) -> KernelComponent:
    """Ranks and a null flag for each field. The weights do not affect the time."""
    rng, columns = np.random.default_rng(0), []
    for field, values in enumerate(matrix.T):
        knots = np.unique(np.nanquantile(values, np.linspace(0, 1, 64)))
        columns.append(
            EncodedColumn(field, "linear", knots, np.linspace(-1.7, 1.7, len(knots)), 0.0)
        )
        columns.append(EncodedColumn(field, "steps", NONE, np.zeros(1), 1.0))
    encoder = Encoder(columns)
    encoded = encoder.transform(matrix)
    landmarks, weights = rng.choice(encoded, LANDMARKS), rng.normal(size=(LANDMARKS, 1))
    return KernelComponent.build(encoder, landmarks, 1 / encoded.var(axis=0).sum(), weights, matrix)


def score_and_explain(model: CreditModel, row: Floats) -> None:
    model.log_odds(row)
    model.contributions(row)


def microseconds(calls: list[Callable[[Floats], object]], rows: Floats, rounds: int) -> list[float]:
    def one_round(call: Callable[[Floats], object]) -> float:
        start, done = time.process_time(), 0
        while (spent := time.process_time() - start) < ROUND_SECONDS:
            for row in rows[done % len(rows) :][:10]:
                call(row[None])
            done += 10
        return spent / done * 1e6

    timings = [[one_round(call) for call in calls] for _ in range(rounds)]
    return [median(column) for column in zip(*timings, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data_folder", type=Path)
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()

    table = read_taiwan(options.data_folder)
    outcome, names = table[TARGET].to_numpy(), table.drop(TARGET).columns
    matrix = np.array(table.select(names), dtype=np.float64, order="C")
    matrix[np.random.default_rng(0).random(matrix.shape) < 0.1] = np.nan
    categories = [names.index(name) for name in CATEGORIES]
    fields = (Field(name=name, kind="number", nullable=True, example=0.0) for name in names)
    model_of = partial(CreditModel, InputSchema(fields=tuple(fields)), intercept=np.zeros(1))

    calls, differences = [], []
    for trees, leaves in FORESTS:
        component, booster = tree_component(matrix, outcome, categories, trees, leaves)
        model, theirs = (
            model_of([component]),
            partial(booster.predict, pred_contrib=True, num_threads=1),
        )
        model.warm_up()
        gaps = model.contributions(matrix[:100])[:, 0] - theirs(matrix[:100])[:, :-1]
        differences.append(abs(gaps).max())
        if not differences[-1] <= TOLERANCE:
            raise SystemExit(f"contributions differ from LightGBM's by {differences[-1]}")
        calls += [partial(score_and_explain, model), theirs]
    kernel = model_of([kernel_component(matrix)])
    kernel.warm_up()
    calls.append(partial(score_and_explain, kernel))
    *timings, kernel_time = microseconds(calls, matrix, options.rounds)

    print("| Model | Riskplane, µs | `pred_contrib`, µs | Faster by | Largest difference |")
    print("|---|--:|--:|--:|--:|")
    for (trees, leaves), ours, peer, difference in zip(
        FORESTS, timings[::2], timings[1::2], differences, strict=True
    ):
        figures = f"{ours:,.0f} | {peer:,.0f} | {peer / ours:.0f}x | {difference:.0e}"
        print(f"| {trees:,} trees of {leaves} leaves | {figures} |")
    print(f"| Gaussian kernel, {LANDMARKS} landmarks | {kernel_time:,.0f} | | | |")


if __name__ == "__main__":
    main()
