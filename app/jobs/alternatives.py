"""Submitting a search for a less discriminatory alternative to a version."""

import numpy as np
import sqlalchemy as sa
from pydantic import BaseModel, Field

from riskplane.app.auth.roles import Caller
from riskplane.app.common.errors import Conflict
from riskplane.app.common.request_values import Note
from riskplane.app.datasets.store import Dataset, find_dataset, load_table
from riskplane.app.db.tables import jobs
from riskplane.app.jobs.records import Job
from riskplane.app.jobs.submission import enqueue
from riskplane.app.registry.policies import get_policy
from riskplane.app.registry.versions import Version, as_trained, get_version, load_validation_set
from riskplane.models.catalog import ALTERNATIVE
from riskplane.models.evaluation.memberships import NamedGroup, columns_to_read, named_memberships
from riskplane.models.roles.derived import with_derived
from riskplane.models.sampling.rows import select_rows
from riskplane.models.specification import TrainingSpec

# Nearer to none or to all, too few applicants stand at the cut-off to learn from.
_LEAST_RATE, _MOST_RATE = 0.05, 0.95
_USUAL_RATE = 0.8


class AlternativeOptions(BaseModel, extra="forbid", allow_inf_nan=False):
    groups: list[NamedGroup] = Field(min_length=1, max_length=10)
    approval_rate: float | None = Field(
        None,
        ge=_LEAST_RATE,
        le=_MOST_RATE,
        description="Where the gap is to be narrowed. Omitted: the share that the policy's "
        "cut-off approves, or 0.8 if that is nearly all or none.",
    )
    max_auc_loss: float = Field(0.005, ge=0, le=0.1, description="Against this version.")
    reason: Note | None = Field(None, description="Why you do this. The audit trail keeps it.")


def submit_search(
    engine: sa.Engine, name: str, number: int, options: AlternativeOptions, caller: Caller
) -> Job:
    """Queue a search, or refuse one that is bound to fail."""
    with engine.connect() as connection:
        version = get_version(connection, name, number)
        dataset = _searchable_dataset(connection, version)
        _check_groups(connection, version, options)
        rate = options.approval_rate or approval_rate_in_force(connection, name, number)
        made_by = jobs.c["model", "dataset_id", "file_sha256", "spec", "options"]
        parents = connection.execute(sa.select(*made_by).filter_by(id=version.job_id)).one()
    asked = options.model_dump(mode="json", exclude_none=True, exclude={"reason"})
    return enqueue(
        engine,
        "alternative",
        [ALTERNATIVE],
        caller,
        {"reason": options.reason, "version": number},
        **parents._asdict(),
        data_hash=dataset.data_hash,
        parent=number,
        kind_options=asked | {"approval_rate": rate},
        promote=False,
    )


def approval_rate_in_force(connection: sa.Connection, name: str, number: int) -> float:
    rows = load_validation_set(connection, name, number)
    approved = rows.approved(get_policy(connection, name).policy)
    rate = round(float(np.average(approved, weights=rows.row_weights)), 2)
    return rate if _LEAST_RATE <= rate <= _MOST_RATE else _USUAL_RATE


def _searchable_dataset(connection: sa.Connection, version: Version) -> Dataset:
    version.require_pd("it approves nobody, and has no gap in approvals to narrow")
    trained, subject = as_trained(connection, version), f"Version {version.version}"
    if trained.kind == "import":
        raise Conflict(
            f"{subject} was imported, and a search must fit its model again on folds of the data. "
            "Train a version on the data set, and search from that."
        )
    if trained.kind == "alternative":
        raise Conflict(
            f"{subject} came of a search already. Search from version {trained.parent} again, "
            "and name all the groups at once."
        )
    if (dataset := find_dataset(connection, version.dataset_id)) is None:
        raise Conflict(f"{subject} learned from a data set that has been erased.")
    rejects = version.spec.get("rejects")
    if rejects and find_dataset(connection, rejects["dataset_id"]) is None:
        raise Conflict(f"{subject} learned from rejected applicants who have been erased.")
    return dataset


def _check_groups(connection: sa.Connection, version: Version, options: AlternativeOptions) -> None:
    spec = TrainingSpec(**version.spec)
    probabilities = spec.group_probabilities
    columns = columns_to_read(options.groups, version.report.data.protected, probabilities)
    # It takes every column to tell whether weights are counts.
    wanted = [*columns, *spec.columns_to_check()]
    only = None if spec.weight_column or spec.derived else wanted
    table = with_derived(load_table(connection, version.dataset_id, only), spec)
    rows = select_rows(spec, table.frame, table.notes).positions
    named_memberships(options.groups, table.frame.select(columns)[rows], probabilities)
