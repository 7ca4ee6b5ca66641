"""A training job in the caller's own process, with no server and no database."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from riskplane.library import model
from riskplane.library.frames import Data, read_data
from riskplane.library.model import Model
from riskplane.library.samples import Sample
from riskplane.models import training
from riskplane.models.errors import InputError
from riskplane.models.report import VersionReport
from riskplane.models.sampling.table_options import OF_ONE_COLUMN, OF_SEVERAL_COLUMNS
from riskplane.models.specification import TrainingSpec
from riskplane.models.training.leaderboard import job_warnings

_FIGURES = {
    *("auc", "auc_low", "auc_high", "ks", "brier", "log_loss", "accuracy", "within_one_notch"),
    *("r2", "r2_low", "r2_high", "mean_loss_rate", "rmse"),
}


@dataclass(frozen=True)
class Job:
    """The result of `train`: a model for each algorithm, and their comparison."""

    models: dict[str, Model]
    """Each algorithm's model, by the algorithm's name."""
    leaderboard: pl.DataFrame
    """Each algorithm's figures on rows that it had not learned from, the best first."""
    why: str
    """The reason for the recommendation."""
    warnings: list[str]
    """What to check before you use a model, such as a suspected leak."""
    _recommended: str | None = field(repr=False)

    @property
    def recommended(self) -> Model:
        """The model to use. It raises `ValueError` if none can be recommended."""
        if self._recommended is None:
            raise InputError(f"No model is recommended. {self.why}")
        return self.models[self._recommended]

    def __str__(self) -> str:
        with pl.Config(tbl_rows=-1, tbl_cols=-1, float_precision=3):
            return "\n".join([str(self.leaderboard), self.why, *self.warnings])

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return model.as_html("Leaderboard", self.leaderboard, [self.why, *self.warnings], 3)


def train(data: "Data | Sample", /, *, target: str | int, **options: Any) -> Job:
    """Train and compare models in this process.

    Args:
        data: A pandas or polars frame, the path of a file, or the result of `sample`.
        target: The column of outcomes, grades or loss rates.
        **options: The options of `POST /train`, such as `bad_label` and `algorithms`. Under
            `rejects`, a frame or path in `data` takes the place of `dataset_id`.

    Returns:
        The models, their leaderboard and the warnings.

    Raises:
        ValueError: The data or an option cannot be used. The message names the cause.
        TypeError: `data` is neither a frame nor a path.
    """
    rejects = None
    if stated := options.get("rejects"):
        if "data" not in stated:
            raise InputError(
                "`rejects` needs `data`: the frame or file of the rejected applicants."
            )
        rest = {key: value for key, value in stated.items() if key != "data"}
        options["rejects"], rejects = rest | {"dataset_id": ""}, read_data(stated["data"]).table
    spec = TrainingSpec(**_with_names_as_text(options | {"target": target}))
    imported = data.profiled if isinstance(data, Sample) else read_data(data, spec.kinds)
    if isinstance(data, Sample) and (own := data.origin.definition_of(spec.target, spec.lifetime)):
        spec = spec.defined_as(own)
    failures: list[str] = []
    candidates, leaderboard = training.train(imported.table, spec, rejects, failures)

    data_hash = hashlib.sha256(imported.table.to_parquet()).hexdigest()
    reports = [candidate.report for candidate in candidates]
    shared = [warning for candidate in candidates for warning in candidate.job_warnings]
    warnings = job_warnings(shared, reports, leaderboard.recommended)
    return Job(
        {one.report.algorithm: Model(one.to_artifact(data_hash)) for one in candidates},
        _ranked(reports, leaderboard.recommended),
        leaderboard.why,
        [*imported.profile.warnings, *warnings, *failures],
        leaderboard.recommended,
    )


def _with_names_as_text(options: dict[str, Any]) -> dict[str, Any]:
    """A pandas frame's columns may be numbered, and are then called "0", "1" and so on."""
    named = dict(options)
    for option, given in options.items():
        if option in OF_ONE_COLUMN and given is not None:
            named[option] = str(given)
        elif option in OF_SEVERAL_COLUMNS and isinstance(given, Mapping):
            named[option] = {str(name): value for name, value in given.items()}
        elif option in OF_SEVERAL_COLUMNS and isinstance(given, list | tuple):
            named[option] = list(map(str, given))
    return named


def _ranked(reports: list[VersionReport], recommended: str | None) -> pl.DataFrame:
    return pl.DataFrame(
        {"algorithm": report.algorithm}
        | report.metrics.model_dump(include=_FIGURES)
        | {"monotone": report.monotone, "recommended": report.algorithm == recommended}
        for report in sorted(reports, key=lambda report: -report.metrics.quality)
    )
