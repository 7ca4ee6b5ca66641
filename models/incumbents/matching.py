"""A model file matched with a data set. Whatever can be known to fail, fails here."""

from dataclasses import dataclass

from riskplane.models.arrays import Floats
from riskplane.models.errors import InputError
from riskplane.models.features.options import TableOptions
from riskplane.models.features.rows import Rows, select_rows
from riskplane.models.features.table import Table
from riskplane.models.incumbents.card import card_incumbent
from riskplane.models.incumbents.columns import Columns
from riskplane.models.incumbents.incumbent import Incumbent
from riskplane.models.incumbents.lightgbm_text import read_lightgbm
from riskplane.models.incumbents.options import ImportSpec
from riskplane.models.incumbents.own_artifact import read_artifact
from riskplane.models.incumbents.pmml import read_pmml
from riskplane.models.incumbents.points_table import PointsTable, read_card
from riskplane.models.incumbents.reconciliation import own_answers
from riskplane.models.incumbents.xgboost_json import read_xgboost
from riskplane.models.policy import PointsScale
from riskplane.models.wording import listed, suggestion


@dataclass(frozen=True)
class Matched:
    incumbent: Incumbent
    table: Table
    spec: ImportSpec
    labelling: TableOptions
    rows: Rows
    """Those with an outcome."""
    sent: Floats
    """Every row's matrix of `InputSchema.asked`."""
    own_answers: Floats | None
    scale: PointsScale
    """That of the incumbent's scores."""
    warnings: list[str]


def match(
    file: bytes | PointsTable, table: Table, spec: ImportSpec, of_the_policy: PointsScale
) -> Matched:
    named = {"target": spec.target, "reconcile_column": spec.reconcile_column}
    for option, name in named.items():
        if name is not None and name not in table.kinds:
            raise InputError(
                f"`{option}` names {listed([name])}, which is not a column."
                f"{suggestion(name, table.kinds)} The columns are {listed(table.kinds)}."
            )
    columns = Columns(table, reserved=[name for name in named.values() if name])
    incumbent = _read(file, spec, columns, of_the_policy)
    labelling, column = spec.labelling(incumbent.model.grades), spec.reconcile_column
    rows = select_rows(labelling, table.frame, table.doubts)
    if len(rows.classes) != len(incumbent.model.grades or rows.classes):
        raise InputError("`merge_grades` may not merge away a grade that the model gives.")
    return Matched(
        incumbent,
        table,
        spec,
        labelling,
        rows,
        sent=columns.matrix(incumbent.model.schema),
        own_answers=None if column is None else own_answers(table, column, incumbent),
        scale=incumbent.scale or spec.scale or of_the_policy,
        warnings=[*incumbent.warnings, *columns.warnings, *rows.notices],
    )


def _read(
    file: bytes | PointsTable, spec: ImportSpec, columns: Columns, of_the_policy: PointsScale
) -> Incumbent:
    if isinstance(file, PointsTable):
        card = read_card(file, columns, spec.special_codes)
    elif spec.format == "pmml":
        card = read_pmml(file, columns)
    elif spec.format == "lightgbm":
        return read_lightgbm(file, columns)
    elif spec.format == "xgboost":
        return read_xgboost(file, columns, all_trees=spec.all_trees)
    else:
        return read_artifact(file)
    return card_incumbent(card, columns, spec.scale, of_the_policy)
