"""Every algorithm's export, run by other people's software."""

import numpy as np
import polars as pl
import pytest

from riskplane.models import training
from riskplane.models.catalog import BLEND, CATALOG
from riskplane.models.exporting.examples import edges_of, made_up_applicants
from riskplane.models.specification import TrainingSpec
from tests.exporting.engines import DuckDB, PostgreSQL, Pypmml, Sqlite, assert_agrees
from tests.support.loans import table_of

TABLES = {
    "hmeq": {"target": "BAD", "bad_label": 1},
    "heloc": {
        "target": "RiskPerformance",
        "bad_label": "Bad",
        "special_codes": {"*": [-9, -8, -7]},
    },
    "german": {"target": "class", "bad_label": "bad"},
}


def small(algorithm):
    """One setting and few landmarks, since the size of a model is not what is tested."""
    own = CATALOG[algorithm]
    setting = own.grid[-1 if algorithm == "gbdt" else 0]
    if own.estimator:
        return setting | {"n_landmarks": 20}
    return setting | {"num_iterations": 25} if "gbdt" in algorithm else setting


def on_and_beside_edges(model, rows):
    """Real rows, each with one field on a split's edge, or on the next float either side."""
    random, changed = np.random.default_rng(0), []
    for name, edges in edges_of(model).items():
        if rows.schema.get(name) == pl.Float64 and edges:
            edge = random.choice(edges, 2)
            values = [*edge, *np.nextafter(edge, np.inf), *np.nextafter(edge, -np.inf)]
            values = [value for value in values if value == 0 or abs(value) > 1e-300]
            changed.append(rows.sample(len(values), seed=0).with_columns(pl.Series(name, values)))
    return changed


@pytest.mark.parametrize("name", TABLES)
def test_every_algorithm_gives_our_pds(name, data_dir, postgres, mariadb, jpmml):
    whole = pl.read_csv(data_dir / "credit" / f"{name}.csv", infer_schema_length=None)
    whole = whole.sample(fraction=1, shuffle=True, seed=0)
    params = {algorithm: small(algorithm) for algorithm in CATALOG if algorithm != BLEND}
    spec = TrainingSpec(**TABLES[name], algorithms=list(CATALOG), params=params)
    candidates, _ = training.train(table_of(whole.head(400).write_csv().encode()), spec)
    programs = Sqlite(), DuckDB(), PostgreSQL(postgres), mariadb, Pypmml(), jpmml

    assert {candidate.report.algorithm for candidate in candidates} == set(CATALOG)
    for model in (candidate.model for candidate in candidates):
        made_up = made_up_applicants(model)
        assert all(column.has_nulls() for column in made_up)
        real = whole.tail(100).select(made_up.columns).cast(dict(made_up.schema))
        real = real.filter(~pl.all_horizontal(pl.all().is_null()))
        rows = pl.concat([real, made_up, *on_and_beside_edges(model, real)])
        for software in programs:
            assert_agrees(software, model, rows)
