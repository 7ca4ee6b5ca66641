"""A stored data set's columns against an outcome."""

from typing import Annotated, Literal

import sqlalchemy as sa
from pydantic import BaseModel, Field

from riskplane.app.common.errors import Invalid, Unavailable
from riskplane.app.common.request_values import Label
from riskplane.app.datasets.store import get_dataset, load_table
from riskplane.app.settings import Settings
from riskplane.app.tasks.calls import call_in_child
from riskplane.models.analysis.columns import Analysis, analyse
from riskplane.models.sampling.table_options import EVERY_NUMBER, TableOptions
from riskplane.models.wording import listed

_Values = Annotated[list[Label], Field(max_length=100)]


class AnalysisOptions(BaseModel, extra="forbid", allow_inf_nan=False):
    target: Label
    bad_label: _Values = Field(min_length=1, description="Repeat it for several values.")
    good_label: _Values = []
    indeterminate_label: _Values = []
    date_column: Label | None = Field(
        None, description="For stability. Omitted: the table's column of dates, if it has just one."
    )
    weight_column: Label | None = None
    weights_are: Literal["counts", "relative"] | None = None
    population_default_rate: float | None = Field(
        None, gt=0, lt=1, description="The true default rate, if defaults were oversampled."
    )
    special_codes: list[float] = Field(
        [], max_length=20, description="Of every number. Omitted: the suspected ones."
    )

    def table_options(self) -> TableOptions:
        given = self.model_dump(exclude_defaults=True, exclude={"date_column", "special_codes"})
        codes = {EVERY_NUMBER: self.special_codes} if self.special_codes else {}
        return TableOptions(**given, special_codes=codes)


def analyse_dataset(
    engine: sa.Engine, settings: Settings, dataset_id: str, options: AnalysisOptions
) -> Analysis:
    with engine.connect() as connection:
        dataset = get_dataset(connection, dataset_id)
    if dataset.is_small:
        return _analyse(engine, dataset_id, options)
    failure, limits = Unavailable("The columns could not be analysed"), settings.file_allowances
    return call_in_child(_analyse, engine, dataset_id, options, failure=failure, **limits)


def _analyse(engine: sa.Engine, dataset_id: str, options: AnalysisOptions) -> Analysis:
    with engine.connect() as connection:
        table = load_table(connection, dataset_id)
    dates = [name for name, kind in table.kinds.items() if kind == "date"]
    date_column = options.date_column or (dates[0] if len(dates) == 1 else None)
    if date_column is not None and date_column not in table.kinds:
        raise Invalid(
            f"`date_column` names {listed([date_column])}, which is not a column.",
            field="date_column",
        )
    if date_column == options.target:
        raise Invalid("`date_column` cannot be the target.", field="date_column")
    return analyse(table, options.table_options(), date_column)
