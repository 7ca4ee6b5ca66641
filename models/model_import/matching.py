"""A model file matched with a data set. Every check that needs no job is made here."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
from pydantic import BaseModel, ConfigDict, JsonValue, ValidationError

from riskplane.models import artifact
from riskplane.models.arrays import Floats
from riskplane.models.catalog import CATALOG
from riskplane.models.components.trees import TreeComponent
from riskplane.models.definition import DefaultDefinition
from riskplane.models.errors import InputError
from riskplane.models.fields.records import Lists
from riskplane.models.model_import.boosted import check_trees
from riskplane.models.model_import.card import card_incumbent
from riskplane.models.model_import.columns import Columns
from riskplane.models.model_import.import_options import ImportSpec
from riskplane.models.model_import.incumbent import IMPORTED_FROM, Incumbent, check_limit
from riskplane.models.model_import.lightgbm_text import read_lightgbm
from riskplane.models.model_import.missing_values import require_stated_missing
from riskplane.models.model_import.pmml import read_pmml
from riskplane.models.model_import.points_table import PointsTable, read_card
from riskplane.models.model_import.reconciliation import reconcile
from riskplane.models.model_import.xgboost_json import read_xgboost
from riskplane.models.outputs import DEFAULT
from riskplane.models.parsing.table import Table
from riskplane.models.policy import PointsScale
from riskplane.models.report import Reconciliation
from riskplane.models.sampling.rows import Rows, select_rows
from riskplane.models.sampling.table_options import TableOptions
from riskplane.models.sampling.weights import at_population_rate
from riskplane.models.wording import listed, suggestion


class _Parameters(BaseModel):
    """The parameters that pages read, which must have the types that training writes."""

    model_config = ConfigDict(extra="allow")

    compared: list[str] = []
    averaged: list[JsonValue] = []


class _Provenance(BaseModel):
    algorithm: str
    parameters: _Parameters = _Parameters()
    seed: int = 0
    library_versions: dict[str, str] = {}
    definition: DefaultDefinition | None = None


class _Manifest(BaseModel):
    provenance: _Provenance


def read_artifact(content: bytes) -> Incumbent:
    try:
        model = artifact.load(content, artifact.checksum(content))
    except artifact.CorruptArtifact as error:
        raise InputError(f"The file cannot be imported: {str(error)[:500]}.") from None
    check_limit(len(model.schema.known), "features")
    for component in model.components:
        if isinstance(component, TreeComponent):
            check_trees(component)
    with _refusing_damage("artifact"), zipfile.ZipFile(io.BytesIO(content)) as archive:
        made = _Manifest.model_validate_json(archive.read(artifact.MANIFEST)).provenance
    if made.algorithm not in CATALOG:
        raise InputError(f"This release knows no algorithm {listed([made.algorithm])}.")
    parameters = made.parameters.model_dump(exclude_unset=True)
    is_ours = IMPORTED_FROM not in parameters
    return Incumbent(
        model,
        made.algorithm,
        parameters,
        keeps_shapes=is_ours and bool(model.shapes) and CATALOG[made.algorithm].keeps_shapes,
        provenance=made.model_dump(include={"seed", "library_versions", "definition"}),
    )


@dataclass(frozen=True)
class Matched:
    incumbent: Incumbent
    table: Table
    spec: ImportSpec
    labelling: TableOptions
    rows: Rows
    """The rows that have an outcome."""
    sent: Floats
    """Every row's matrix of `InputSchema.asked`."""
    lists: Lists
    reconciliation: Reconciliation | None
    scale: PointsScale
    """The scale of the incumbent's scores."""
    warnings: list[str]

    @property
    def population_rate(self) -> float | None:
        """The true default rate, if it is stated or a sample leaves indeterminate loans out."""
        stated, counts = self.spec.population_default_rate, self.table.counts_of(self.spec.target)
        if stated is None and counts and self.rows.classes == DEFAULT.classes:
            own = np.average(self.rows.outcome, weights=self.rows.weight)
            return counts.with_indeterminates(float(own))
        return stated


def match(
    file: bytes | PointsTable, table: Table, spec: ImportSpec, policy_scale: PointsScale
) -> Matched:
    named = {"target": spec.target, "reconcile_column": spec.reconcile_column}
    named["weight_column"] = spec.weight_column
    for option, name in named.items():
        if name is not None and name not in table.kinds:
            raise InputError(
                f"`{option}` names {listed([name])}, which is not a column."
                f"{suggestion(name, table.kinds)} The columns are {listed(table.kinds)}.",
                field=option,
            )
    columns = Columns(table, reserved=[name for name in named.values() if name])
    incumbent = _read(file, spec, columns, policy_scale)
    as_written = incumbent.model
    if spec.predicts == "good":
        incumbent = replace(incumbent, model=as_written.rescaled(-1.0, 0.0), predicts_good=True)
    labelling, column = spec.labelling(incumbent.model.output), spec.reconcile_column
    rows = select_rows(labelling, table.frame, table.notes)
    if len(rows.classes) != len(incumbent.model.output.classes):
        raise InputError(
            "`merge_grades` may not merge away a grade that the model gives.", field="merge_grades"
        )
    model, scale = incumbent.model, incumbent.scale or spec.scale or policy_scale
    sent, lists = columns.matrix(model.schema), columns.lists(model.lists)
    log_odds = model.log_odds(model.field_matrix(sent, lists))
    _refuse_backwards(incumbent, log_odds[rows.positions], rows, spec)
    reconciliation = None
    if column is not None:
        reconciliation = reconcile(table, column, log_odds[:, 0], incumbent, scale)
    is_proven = reconciliation is not None and not reconciliation.differing
    if spec.format == "xgboost" and spec.missing is None and not is_proven:
        require_stated_missing(as_written, sent)
    return Matched(
        incumbent,
        table,
        spec,
        labelling,
        rows,
        sent,
        lists,
        reconciliation,
        scale,
        warnings=[*incumbent.warnings, *columns.warnings, *rows.notices],
    )


def _refuse_backwards(incumbent: Incumbent, log_odds: Floats, rows: Rows, spec: ImportSpec) -> None:
    """Refuse a model that ranks the outcomes backwards. No file says which class it predicts."""
    weight = rows.weight
    if rate := spec.population_default_rate:
        weight = at_population_rate(rows.outcome.astype(float), weight, rate)
    # The level of a scorecard's PDs rests on its points scale, and so proves nothing.
    output, is_card = incumbent.model.output, bool(incumbent.scale)
    auc = output.metrics(log_odds, rows.outcome, weight).backward_auc(trust_level=not is_card)
    if auc is None:
        return
    if spec.predicts == "good":
        advice = "Set `predicts` to default, or check"
    elif spec.format == "artifact":
        advice = "Check"
    else:
        sign = "gives more points to riskier applicants" if is_card else "predicts good loans"
        advice = f"If it {sign}, set `predicts` to good. Otherwise check"
    raise InputError(
        f"The model ranks the data set backwards, with an AUC of {auc:.3f}: the loans that "
        f"defaulted get the lower PDs. {advice} `bad_label`.",
        field="bad_label",
    )


def _read(
    file: bytes | PointsTable, spec: ImportSpec, columns: Columns, policy_scale: PointsScale
) -> Incumbent:
    missing = None if spec.missing == "blanks" else spec.missing
    if isinstance(file, PointsTable):
        card = read_card(file, columns, spec)
    elif spec.format == "pmml":
        with _refusing_damage("PMML Scorecard"):
            card = read_pmml(file, columns, policy_scale)
    elif spec.format == "lightgbm":
        with _refusing_damage("LightGBM text model"):
            return read_lightgbm(file, columns, missing)
    elif spec.format == "xgboost":
        with _refusing_damage("XGBoost JSON model"):
            return read_xgboost(file, columns, missing, all_trees=spec.all_trees)
    else:
        return read_artifact(file)
    return card_incumbent(card, columns, spec.scale, policy_scale)


@contextmanager
def _refusing_damage(what: str) -> Iterator[None]:
    """Turn whatever error a truncated or edited file causes in its reader into an InputError."""
    try:
        yield
    except InputError:
        raise
    except ValidationError as error:
        first = error.errors()[0]
        cause = ": ".join(filter(None, [".".join(map(str, first["loc"]))[:200], first["msg"]]))
        raise InputError(f"The file is not a sound {what}: {cause}.") from None
    except KeyError as error:
        raise InputError(f"The file is not a sound {what}: it lacks {error}.") from None
    except (ValueError, IndexError, TypeError, OverflowError) as error:
        raise InputError(f"The file is not a sound {what}: {str(error)[:200]}.") from None
