"""`riskplane compile`: Numba compiles a loop on its first use, so this uses each of them once."""

import numpy as np

from riskplane.app.cli.terminal import notices
from riskplane.app.common.scratch import scratch_folder
from riskplane.app.datasets.store import load_table
from riskplane.app.db.engine import open_database
from riskplane.app.db.migrate import migrate
from riskplane.app.demo.datasets import store_datasets
from riskplane.app.settings import Settings
from riskplane.models import artifact, training
from riskplane.models.credit_model import CreditModel
from riskplane.models.deciding.engine import Applicants, DecisionEngine
from riskplane.models.lifetime.forecast import OpenLoans, forecast_losses
from riskplane.models.policy import Policy
from riskplane.models.specification import TrainingSpec

# A program with curves and one without compile apart, and so does an aggregate.
_EXPRESSIONS = "lifetime_pd(12)", "count(trades)"


def compile_loops() -> None:
    with scratch_folder() as folder:
        migrate(engine := open_database(f"sqlite:///{folder / 'demo.db'}"))
        sample = store_datasets(engine, Settings())
        with engine.connect() as connection:
            table = load_table(connection, sample.id)
        engine.dispose()
    assert sample.sample is not None
    options = sample.sample.outcome_options
    candidates, _ = training.train(table, TrainingSpec.model_validate(options))
    for candidate in candidates:
        stored = artifact.dump(candidate.model, {})
        model = artifact.load(stored, artifact.checksum(stored))
        model.warm_up()
    _decide_and_forecast(model)
    notices.print("The loops are compiled.")


def _decide_and_forecast(model: CreditModel) -> None:
    matrix = np.zeros((1, len(model.schema.fields)))
    for expression in _EXPRESSIONS:
        values = [{"name": "tried", "expression": expression}]
        policy = Policy.model_validate({"inputs": {"trades": "list"}, "values": values})
        applicant = Applicants(matrix, inputs=np.zeros((1, 1)), today=0, lists={"trades": [[]]})
        DecisionEngine(model, policy).decide(applicant)
    assert model.curves is not None
    model.curves.of(0.1, 12)
    tenth, months = np.full(1, 0.1), np.full(1, 12)
    loans = OpenLoans(tenth, months, months // 2, tenth, tenth, tenth, tenth)
    forecast_losses(model.curves.tables, loans, tenth, tenth)
