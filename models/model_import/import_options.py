"""What a caller says about a model file, and about the data set that goes with it."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from riskplane.models.definition import DefaultDefinition
from riskplane.models.errors import InputError
from riskplane.models.outputs import Output
from riskplane.models.outputs.target import Label, Labels
from riskplane.models.parsing.table import read_infinity
from riskplane.models.policy import PointsScale
from riskplane.models.sampling.table_options import TableOptions

Format = Literal["lightgbm", "xgboost", "scorecard", "pmml", "artifact"]
FORMATS = {
    "scorecard": "a points table",
    "pmml": "a PMML Scorecard",
    "lightgbm": "a LightGBM text model",
    "xgboost": "an XGBoost JSON model",
    "artifact": "a Riskplane artifact",
}
HEADINGS = ("variable_column", "bin_column", "points_column")
Codes = Annotated[list[float | str], Field(max_length=20)]
_ONLY_FOR = {
    **{option: ["scorecard"] for option in ("special_codes", "base_points", *HEADINGS)},
    "all_trees": ["xgboost"],
    "missing": ["lightgbm", "xgboost"],
    "predicts": ["scorecard", "pmml", "lightgbm", "xgboost"],
    "definition": ["scorecard", "pmml", "lightgbm", "xgboost"],
}
_ONLY_BLANKS = {"blanks", "blank", "only blanks", "nan", "none", "null"}
_LABELS = {"bad_label", "good_label", "indeterminate_label", "merge_grades"}
_SAMPLING = {"weight_column", "weights_are", "population_default_rate"}


class ImportSpec(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    format: Format = Field(description="lightgbm, xgboost, scorecard, pmml or artifact.")
    target: str = Field(description="The column that holds the outcome.")
    bad_label: Labels | None = Field(
        None,
        description="The target value, or values, that mean default. They are never guessed. "
        "A rating model takes none.",
    )
    good_label: Labels | None = Field(
        None,
        description="The target values that mean good. Rows with neither label are then left "
        "out and counted. By default, every value with no other label is good.",
    )
    indeterminate_label: Labels | None = Field(
        None,
        description="Target values that are neither good nor bad. Their rows are left out and "
        "counted.",
    )
    merge_grades: dict[str, Label] = Field(
        {}, description='Rare grades and the grade that each joins, such as {"CC": "CCC"}.'
    )
    weight_column: str | None = Field(
        None,
        description="The data set's sample weights. The default is the live version's weight "
        "column, if the data set has it.",
    )
    weights_are: Literal["counts", "relative"] | None = Field(
        None, description=TableOptions.model_fields["weights_are"].description
    )
    population_default_rate: float | None = Field(
        None, gt=0, lt=1, description="The true default rate, if defaults were oversampled."
    )
    definition: DefaultDefinition | None = Field(
        None, description="The model's definition of default. An artifact brings its own."
    )
    reconcile_column: str | None = Field(
        None, description="The data set's column of the incumbent's own scores or PDs."
    )
    base_score: float | None = Field(None, description="The incumbent's score at `base_odds`.")
    base_odds: float | None = Field(None, description="Good loans per default at that score.")
    points_to_double_odds: float | None = Field(
        None, description="The points by which the incumbent's score rises as the odds double."
    )
    special_codes: dict[str, Codes | dict[str, Codes]] = Field(
        {},
        description="The values of each field's Special row in an optbinning table, as in "
        '`{"field": [-9, -8]}`, or `{"field": {"no file": [-9]}}` for named rows. '
        'The key "*" stands for every other number field.',
    )
    base_points: float | None = Field(
        None, description="What every score starts from, if the points table has no row for it."
    )
    variable_column: str | None = Field(None, description="The points table's column of fields.")
    bin_column: str | None = Field(None, description="Its column of ranges and categories.")
    points_column: str | None = Field(None, description="Its column of points.")
    all_trees: bool = Field(False, description="Score XGBoost's trees past its best iteration too.")
    predicts: Literal["default", "good"] = Field(
        "default",
        description="Give `good` if the model gives the chance of repaying, and not that of "
        "`default`.",
    )
    missing: float | Literal["blanks"] | None = Field(
        None,
        description="The number that boosted trees took for missing in training, such as 0 for "
        "a sparse matrix. Give `blanks` if no number was.",
    )

    @field_validator("missing", mode="before")
    @classmethod
    def _read_missing(cls, value: object) -> object:
        if value is not None and str(value).strip().lower() in _ONLY_BLANKS:
            return "blanks"
        return read_infinity(value) or value

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        given = self.model_dump(include=set(PointsScale.model_fields), exclude_none=True)
        if given and len(given) < len(PointsScale.model_fields):
            raise InputError(
                "give all of `base_score`, `base_odds` and `points_to_double_odds`, or none",
                field="base_score",
            )
        PointsScale(**given)
        if self.bad_label is None and self.format != "artifact":
            raise InputError(
                "give `bad_label`, the target value that means default", field="bad_label"
            )
        for option in self.model_dump(include=set(_ONLY_FOR), exclude_defaults=True):
            if self.format not in _ONLY_FOR[option]:
                kinds = " or ".join(FORMATS[format] for format in _ONLY_FOR[option])
                raise InputError(f"`{option}` is only for {kinds}", field=option)
        return self

    @property
    def scale(self) -> PointsScale | None:
        given = self.model_dump(include=set(PointsScale.model_fields), exclude_none=True)
        return PointsScale(**given) if given else None

    def labelling(self, output: Output) -> TableOptions:
        """Return the options that label the rows. A rating model brings its own `grades`."""
        if self.population_default_rate is not None:
            output.require_pd(
                "`population_default_rate` does not apply", field="population_default_rate"
            )
        if self.weights_are and self.weight_column is None:
            raise InputError("`weights_are` needs `weight_column`.", field="weights_are")
        ignored = {"bad_label", "good_label"} & output.unsupported_options.keys()
        wanted = {"target", *_LABELS, *_SAMPLING} - ignored
        options = TableOptions(
            **self.model_dump(include=wanted, exclude_defaults=True), **output.options
        )
        if not options.is_labelled:
            raise InputError(
                "Give `bad_label`, the target value that means default.", field="bad_label"
            )
        return options
