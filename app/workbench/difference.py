"""How a version differs from the one that it was made from."""

import numpy as np
import sqlalchemy as sa
from pydantic import BaseModel, Field

from riskplane.app.common.errors import Conflict
from riskplane.app.registry.versions import (
    Version,
    as_first_learned,
    get_version,
    load_validation_set,
)
from riskplane.models.metrics.ranking import AucComparison
from riskplane.models.report import ScorecardBin


class BinChange(BaseModel):
    label: str
    before: ScorecardBin | None
    after: ScorecardBin | None


class FieldChange(BaseModel):
    name: str
    has_other_bins: bool = Field(description="Otherwise only its points may have moved.")
    information_value_before: float | None = Field(description="Null if it was not on the card.")
    information_value_after: float | None
    bins: list[BinChange]


class Difference(BaseModel):
    version: int
    parent: int
    auc: float | None
    parent_auc: float | None
    auc_change: AucComparison | None = Field(
        description="Null unless both were validated alike, on the same rows."
    )
    fields: list[FieldChange] = Field(description="Only for scorecards. Changed bins come first.")


def difference(connection: sa.Connection, version: Version) -> Difference:
    if version.parent is None:
        raise Conflict(f"Version {version.version} was not made from another, so it has no parent.")
    parent = get_version(connection, version.model, version.parent)
    new, old = version.metrics.default_auc, parent.metrics.default_auc
    change: AucComparison | None
    if version.kind == "recalibration":
        # It ranks as its parent does, so on its own rows the two have one AUC.
        old, change = new, AucComparison(difference=0, low=0, high=0, p_value=1)
    else:
        change = _paired_auc_change(connection, version, parent)
    return Difference(
        version=version.version,
        parent=parent.version,
        auc=new,
        parent_auc=old,
        auc_change=change,
        fields=sorted(_field_changes(parent, version), key=lambda field: not field.has_other_bins),
    )


def _paired_auc_change(
    connection: sa.Connection, version: Version, parent: Version
) -> AucComparison | None:
    new, old = (
        load_validation_set(connection, one.model, one.version) for one in (version, parent)
    )
    if version.data_hash != parent.data_hash or new.positions is None or old.positions is None:
        return None
    if new.output != old.output or any(
        _is_flattered_edit(connection, one) for one in (version, parent)
    ):
        return None
    ours, theirs = (np.argsort(rows, kind="stable") for rows in (new.positions, old.positions))
    pairs = (new.positions, old.positions), (new.outcome, old.outcome)
    if not all(np.array_equal(first[ours], second[theirs]) for first, second in pairs):
        return None
    models, rows = {"new": new.log_odds[ours]}, (new.outcome[ours], new.row_weights[ours])
    return new.output.compare_ranking(models, old.log_odds[theirs], *rows).get("new")


def _is_flattered_edit(connection: sa.Connection, version: Version) -> bool:
    """Earlier releases validated an edit with bins that had seen the validation rows."""
    card = version.report.scorecard
    if card is None or card.is_an_edit is not None or not version.report.validation.refitted:
        return False
    return as_first_learned(connection, version).version != version.version


def _field_changes(parent: Version, version: Version) -> list[FieldChange]:
    old, new = parent.report.scorecard, version.report.scorecard
    if old is None or new is None:
        return []
    changes = []
    for name in old.fields | new.fields:
        before, after = (
            {one.label: one for one in card.fields.get(name, ())} for card in (old, new)
        )
        values = [
            own.information_value if (own := card.statistics.get(name)) else None
            for card in (old, new)
        ]
        labels = sorted(before | after, key=lambda label: _sort_key((after | before)[label]))
        bins = [
            BinChange(label=one, before=before.get(one), after=after.get(one)) for one in labels
        ]
        changes.append(
            FieldChange(
                name=name,
                has_other_bins=before.keys() != after.keys(),
                information_value_before=values[0],
                information_value_after=values[1],
                bins=bins,
            )
        )
    return changes


def _sort_key(one: ScorecardBin) -> float:
    """Order ranges by their start. The sort is stable, so other bins follow in their order."""
    return np.inf if one.low is one.high is None else -np.inf if one.low is None else one.low
