"""What a caller asks of a training job, and the checks that need no fitting."""

import datetime
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import polars as pl
from pydantic import BaseModel, ConfigDict, Field, model_validator

from riskplane.models.catalog import BLEND, CATALOG, DEFAULTS, RATING_DEFAULTS
from riskplane.models.errors import InputError
from riskplane.models.estimators.svm_parameters import check_dead_zone, check_solver_size
from riskplane.models.features.columns import assign_roles, with_kinds
from riskplane.models.features.rows import select_rows
from riskplane.models.features.table import Kind
from riskplane.models.wording import listed, suggestion

Label = str | bool | int | float
Labels = Label | Annotated[list[Label], Field(min_length=1, max_length=100)]


class TrainingSpec(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    target: str = Field(description="The column that holds the outcome.")
    bad_label: Labels | None = Field(
        None, description="The target value, or values, that mean default. Never guessed."
    )
    good_label: Labels | None = Field(
        None, description="If given, rows with neither label are left out and counted."
    )
    indeterminate_label: Labels | None = Field(
        None, description="Target values that are neither good nor bad: left out and counted."
    )
    grades: list[Label] | None = Field(
        None,
        min_length=2,
        max_length=30,
        description="In place of `bad_label`: the target's classes from best to worst.",
    )
    merge_grades: dict[str, Label] = Field(
        {}, description='Rare grades and the grade that each joins, such as {"CC": "CCC"}.'
    )
    algorithms: list[str] | None = Field(
        None,
        min_length=1,
        max_length=50,
        description=f"Any of {', '.join(CATALOG)}. Omitted: {', '.join(DEFAULTS)}.",
    )
    params: dict[str, dict[str, Any]] = Field(
        {}, description="Per algorithm, hyperparameters to fix. `gbdt` uses LightGBM's names."
    )
    exclude: list[str] = Field([], description="Columns not to use.")
    protected: list[str] | None = Field(
        None,
        description="Columns kept out of the model and used only to audit it. "
        "Omitted: well-known names are set aside, with a notice. `[]`: none.",
    )
    kinds: dict[str, Literal["number", "category"]] = Field(
        {}, description="Columns to score as this kind, even if they look like identifiers."
    )
    monotone: dict[str, Literal["increasing", "decreasing"]] = Field(
        {}, description="Per number field, the only way that PD may move as the field rises."
    )
    special_codes: dict[str, Annotated[list[float], Field(max_length=20)]] = Field(
        {}, description="Per number field, values such as -9 that are codes and not amounts."
    )
    date_column: str | None = Field(
        None, description="Judge the models on the latest rows by this column, out of time."
    )
    test_from: datetime.date | None = Field(
        None, description="The first date of the judged rows. Omitted: the latest fifth."
    )
    group_column: str | None = Field(
        None, description="Rows that share a value here, such as a customer, stay in one fold."
    )
    weight_column: str | None = Field(
        None, description="Sample weights. A row with a blank or zero weight is left out."
    )
    population_default_rate: float | None = Field(
        None, gt=0, lt=1, description="The true default rate, if defaults were oversampled."
    )
    seed: int = Field(0, ge=0, lt=2**31, description="Seeds the folds and every algorithm.")
    time_budget_seconds: float | None = Field(
        None,
        gt=0,
        description="Roughly how long the job may spend on tuning. With a budget, the model "
        "can depend on the machine's speed. Omitted: the full search.",
    )

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        if self.grades is None and self.bad_label is None:
            raise ValueError(
                "give bad_label, the target value that means default, or grades for a rating model"
            )
        if self.grades is not None:
            for option in ("bad_label", "good_label", "population_default_rate"):
                if getattr(self, option) is not None:
                    raise ValueError(f"{option} does not apply to a rating model (grades)")
            if self.monotone:
                raise ValueError("monotone does not apply to a rating model (grades)")
        elif self.merge_grades:
            raise ValueError("merge_grades needs grades")
        if self.test_from is not None and self.date_column is None:
            raise ValueError("test_from needs date_column")
        return self

    def columns_to_check(self) -> list[str]:
        """The columns whose values `check` reads. Some may be absent from the table."""
        named = (self.target, self.date_column, self.group_column, self.weight_column, *self.kinds)
        return list(dict.fromkeys(name for name in named if name is not None))

    def algorithms_to_fit(self) -> list[str]:
        """In order, with the blend last. A blend asked for alone gets the default members."""
        defaults = DEFAULTS if self.grades is None else RATING_DEFAULTS
        asked = list(dict.fromkeys(self.algorithms or defaults))
        if asked == [BLEND]:
            return list(defaults)
        return sorted(asked, key=lambda algorithm: algorithm == BLEND)


def check(spec: TrainingSpec, kinds: Mapping[str, Kind], frame: pl.DataFrame) -> list[str]:
    """Return the algorithms to fit, or raise InputError for a job that is bound to fail.

    `kinds` covers the whole table; `frame` needs only `spec.columns_to_check()`.
    """
    _check_columns_exist(spec, kinds)
    _check_algorithms(spec)
    assign_roles(spec, kinds)
    with_kinds(frame, spec.kinds)
    _check_parameters(spec, rows=len(select_rows(spec, frame).positions))
    return spec.algorithms_to_fit()


def _check_columns_exist(spec: TrainingSpec, kinds: Mapping[str, Kind]) -> None:
    single = ("target", "date_column", "group_column", "weight_column")
    several = ("exclude", "protected", "kinds", "monotone", "special_codes")
    named = [(option, getattr(spec, option)) for option in single]
    named += [(option, name) for option in several for name in getattr(spec, option) or ()]
    for option, name in named:
        if name is not None and name not in kinds:
            raise InputError(
                f"{option} names '{name}', which is not a column.{suggestion(name, kinds)} "
                f"The columns are {listed(kinds)}."
            )


def _check_algorithms(spec: TrainingSpec) -> None:
    chosen = spec.algorithms_to_fit()
    for key in (*chosen, *spec.params):
        if key not in CATALOG:
            raise InputError(
                f"Unknown algorithm '{key}'.{suggestion(key, CATALOG)} "
                f"The algorithms are {listed(CATALOG)}."
            )
        if key not in chosen:
            raise InputError(f"params names '{key}', which is not among the job's algorithms.")
        if spec.grades is not None and not CATALOG[key].rates:
            able = [name for name, algorithm in CATALOG.items() if algorithm.rates]
            raise InputError(
                f"'{key}' cannot train a rating model. With grades, use {listed(able)}."
            )


def _check_parameters(spec: TrainingSpec, rows: int) -> None:
    for key, given in spec.params.items():
        algorithm = CATALOG[key]
        fixed = algorithm.parameters.read(key, given)
        try:
            check_solver_size(fixed.get("solver"), rows)  # the last fit is on every row
            if fixed.get("is_unbalance") and fixed.get("scale_pos_weight", 1) != 1:
                raise InputError("Give `is_unbalance` or `scale_pos_weight`, and not both.")
            if fixed.get("pairs") and spec.grades:
                raise InputError("`pairs` is for models of default, and not for ratings.")
            if "t" in algorithm.parameters.types:
                # The search needs only one setting that agrees with the caller's.
                settings = [searched | fixed for searched in algorithm.grid]
                check_dead_zone(min(s["eps"] for s in settings), max(s["t"] for s in settings))
        except InputError as error:
            raise InputError(f"params.{key}: {error}") from None
