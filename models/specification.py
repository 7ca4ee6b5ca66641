"""What a caller asks of a training job, and the checks that need no fitting."""

from collections.abc import Collection, Mapping
from typing import Annotated, Any, Literal, Self

import polars as pl
from pydantic import BaseModel, ConfigDict, Field, model_validator

from riskplane.models.catalog import BLEND, CATALOG, algorithms_for
from riskplane.models.definition import DefaultDefinition, as_labelled
from riskplane.models.errors import InputError
from riskplane.models.outputs import DEFAULT
from riskplane.models.parsing.table import Kind, ReadingNotes
from riskplane.models.policy import PointsScale
from riskplane.models.sampling.columns import check_columns, check_orders, with_kinds
from riskplane.models.sampling.group_probabilities import read_probabilities
from riskplane.models.sampling.rows import select_rows
from riskplane.models.sampling.table_options import TableOptions
from riskplane.models.wording import listed, suggestion

NOTES = ("purpose", "default_definition", "performance_window")
# PostgreSQL can store no NUL.
_Prose = Annotated[str, Field(max_length=4_000, pattern=r"^[^\x00]*$")]


class Rejects(BaseModel):
    """Applicants who were turned down, and so have no outcome."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    dataset_id: str = Field(max_length=200, pattern=r"^[^\x00]*$")
    odds_multiplier: float = Field(
        ge=1, le=100, description="A reject's odds of default, over those of a like accepted loan."
    )
    rejection_rate: float | None = Field(
        None,
        gt=0,
        le=0.95,
        description="Their share of all applicants. Omitted: by the tables' rows.",
    )


class TrainingSpec(TableOptions):
    """The options of a training job."""

    algorithms: list[str] | None = Field(
        None,
        min_length=1,
        max_length=50,
        description=f"Any of {', '.join(CATALOG)}. By default: {', '.join(DEFAULT.algorithms)}.",
    )
    params: dict[str, dict[str, Any]] = Field(
        {}, description="Per algorithm, hyperparameters to fix. `gbdt` uses LightGBM's names."
    )
    whole_points: bool | PointsScale = Field(
        False,
        description="Round the scorecard's points to whole numbers. Give `true` for the "
        "policy's scale, or give `base_score`, `base_odds` and "
        "`points_to_double_odds`.",
    )
    rejects: Rejects | None = Field(
        None, description="Rejected applicants, from whose assumed outcomes the models also learn."
    )
    recommend: Literal["monotone", "any"] = Field(
        "monotone",
        description="`monotone`, the default, prefers the best version whose shapes are "
        "guaranteed. `any` recommends the most accurate.",
    )
    refit: bool = Field(
        True,
        description="Whether each version is refitted on all rows once it is validated. If not, "
        "it is the very model that the validation rows tested.",
    )
    seed: int = Field(
        0,
        ge=0,
        lt=2**31,
        description="The seed of the folds and every algorithm. The default is 0.",
    )
    time_budget_seconds: float | None = Field(
        None,
        gt=0,
        description="Roughly how long the job may spend on tuning. Each algorithm still "
        "finishes its current step and its refit. The model can then depend on the "
        "machine's speed.",
    )
    definition: DefaultDefinition | None = Field(
        None,
        description="What the target's bad label means. It changes no model. Back-tests use its "
        "window unless the policy sets one.",
    )
    purpose: _Prose | None = Field(None, description="For the report: what the model is for.")
    default_definition: _Prose | None = Field(
        None, description="For the report: what counts as default, such as 90 days past due."
    )
    performance_window: _Prose | None = Field(
        None, description="For the report: how long each loan was watched for its outcome."
    )

    @model_validator(mode="after")
    def _outcome_is_labelled(self) -> Self:
        if not self.is_labelled:
            raise InputError(
                "give `bad_label`, the target value that means default, "
                "or `grades` for a rating model, or `predicts` for a model of the loss rate",
                field="bad_label",
            )
        return self

    @model_validator(mode="after")
    def _rejects_can_be_inferred(self) -> Self:
        if self.rejects and self.population_default_rate is not None:
            raise InputError(
                "`rejects` cannot go with `population_default_rate`. Undo the oversampling with "
                "`weight_column`",
                field="rejects",
            )
        return self

    @model_validator(mode="after")
    def _has_one_window(self) -> Self:
        if len({one.window_months for one in (self.lifetime, self.definition) if one}) > 1:
            raise InputError(
                "`lifetime` and `definition` must have the same `window_months`", field="lifetime"
            )
        return self

    @property
    def whole_points_scale(self) -> PointsScale | None:
        """The scale to round on. Where no policy has given one, `true` means the default."""
        return PointsScale() if self.whole_points is True else self.whole_points or None

    def defined_as(self, labelled: DefaultDefinition) -> Self:
        """Take the definition that labelled the outcomes, and refuse to state another."""
        definition = as_labelled(self.definition, labelled)
        for part, stated in self.definition or ():
            if stated not in (None, getattr(definition, part)):
                raise InputError(
                    "`definition` is not the one that labelled this data set's loans: "
                    f"{labelled} For another, make the data set again.",
                    field=f"definition.{part}",
                )
        return self.model_copy(update={"definition": definition})

    def algorithms_to_fit(self) -> list[str]:
        """Return the algorithms in order, with a blend after its members.

        A blend that is asked for alone gets the default members.
        """
        defaults = self.output.algorithms
        asked = list(dict.fromkeys(self.algorithms or defaults))
        if asked == list(defaults):  # spelled out or not, it is the same job
            return asked
        if asked == [BLEND]:
            return list(defaults[: defaults.index(BLEND) + 1])
        return sorted(asked, key=lambda algorithm: algorithm == BLEND)


def check(
    spec: TrainingSpec,
    kinds: Mapping[str, Kind],
    frame: pl.DataFrame,
    sources: Collection[str] = (),
    notes: Mapping[str, ReadingNotes] | None = None,
) -> list[str]:
    """Return the algorithms to fit, or raise InputError for a job that is bound to fail.

    `kinds` covers the whole table; `frame` needs only `spec.columns_to_check()`. Both hold
    any derived fields already, and `sources` are the columns that those read. `notes` give the
    codes that the file declares as missing.
    """
    check_columns(spec, kinds, sources)
    _check_algorithms(spec)
    for name, own in read_probabilities(spec.group_probabilities, frame).items():
        if not own.known.any():
            raise InputError(
                f"`group_probabilities` of '{name}' has a blank in every row.",
                field="group_probabilities",
            )
    typed = with_kinds(frame, spec.stated_kinds)
    positions = select_rows(spec, frame, notes or {}).positions
    if spec.stated_orders:
        check_orders(spec, typed[positions])
    for key, given in spec.params.items():
        CATALOG[key].check(key, given, rows=len(positions), output=spec.output)
    return spec.algorithms_to_fit()


def check_reject_columns(scored: Collection[str], columns: Collection[str]) -> None:
    if absent := [name for name in scored if name not in columns]:
        advice = "Add it, even if it is blank, or set it aside."
        if alike := [name for name in columns if name.casefold() in map(str.casefold, absent)]:
            advice = f"It has {listed(alike)}: give both tables the same names."
        raise InputError(
            f"The table of `rejects` has no column {listed(absent)}, which the job scores. "
            + advice,
            field="rejects",
        )


def _check_algorithms(spec: TrainingSpec) -> None:
    chosen = spec.algorithms_to_fit()
    if spec.bins and "scorecard" not in chosen:
        raise InputError(
            "`bins` are for the scorecard, which is not among the job's algorithms.", field="bins"
        )
    if spec.whole_points and "scorecard" not in chosen:
        raise InputError(
            "`whole_points` is for the scorecard, which is not among the job's algorithms.",
            field="whole_points",
        )
    for key in (*chosen, *spec.params):
        if key not in CATALOG:
            raise InputError(
                f"Unknown algorithm '{key}'.{suggestion(key, CATALOG)} "
                f"The algorithms are {listed(CATALOG)}."
            )
        if key not in chosen:
            raise InputError(
                f"`params` names '{key}', which is not among the job's algorithms.", field="params"
            )
        if key not in (able := algorithms_for(spec.output)):
            raise InputError(
                f"'{key}' cannot train {spec.output.description}. For that, use {listed(able)}."
            )
