"""The roles that a job would give a data set's columns, before it is started."""

import sqlalchemy as sa
from pydantic import BaseModel, Field

from riskplane.app.common.errors import Unavailable
from riskplane.app.datasets.store import get_dataset, load_table
from riskplane.app.tasks.calls import call_in_child
from riskplane.models.binning.field_bins import check_bins
from riskplane.models.fields.schema import InputSchema
from riskplane.models.parsing.table import Table
from riskplane.models.roles.decision import decide_roles
from riskplane.models.roles.sampling import schema_and_sample
from riskplane.models.roles.verdict import ColumnRole
from riskplane.models.sampling.table_options import TableOptions


class Preview(BaseModel):
    columns: list[ColumnRole] = Field(description="The table's, and then the derived fields.")
    asked: list[str] = Field(description="The columns that an applicant would have to send.")
    warnings: list[str] = Field(description="What the job will say about rows and columns.")


def preview_roles(engine: sa.Engine, dataset_id: str, options: TableOptions) -> Preview:
    with engine.connect() as connection:
        dataset = get_dataset(connection, dataset_id)
    if dataset.is_small:
        return _preview(engine, dataset_id, options)
    failure = Unavailable("The columns could not be examined")
    return call_in_child(_preview, engine, dataset_id, options, failure=failure)


def preview_of(table: Table, options: TableOptions) -> Preview:
    roles = decide_roles(table, options)
    if options.bins and options.is_labelled:
        check_bins(schema_and_sample(roles, options)[1])
    asked = InputSchema(fields=roles.fields, sources=roles.sources).asked.names
    return Preview(columns=list(roles.columns), asked=list(asked), warnings=list(roles.warnings))


def _preview(engine: sa.Engine, dataset_id: str, options: TableOptions) -> Preview:
    with engine.connect() as connection:
        table = load_table(connection, dataset_id)
    return preview_of(table, options)
