"""The outcomes and weights of a data set that a version is tried on."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import polars as pl
import sqlalchemy as sa

from riskplane.app.common.errors import Invalid
from riskplane.app.datasets.store import Dataset, load_table
from riskplane.app.registry.versions import Version
from riskplane.app.simulation.fitted_rows import Fit, fits_of
from riskplane.app.simulation.oversampling import find_population_rate
from riskplane.app.simulation.past import find_columns
from riskplane.app.simulation.schemas import WhichRows
from riskplane.models.arrays import Floats
from riskplane.models.errors import InputError
from riskplane.models.metrics.results import weights_or_ones
from riskplane.models.outputs.target import (
    Label,
    Labels,
    LifetimeOptions,
    TargetOptions,
    find_labels,
    matching,
)
from riskplane.models.parsing.spelling import category_key
from riskplane.models.sampling.labels import as_text, read_labels
from riskplane.models.sampling.lifetimes import check_months
from riskplane.models.sampling.rows import read_outcomes
from riskplane.models.sampling.table_options import TableOptions
from riskplane.models.sampling.weights import at_population_rate, population_sentence
from riskplane.models.wording import listed

_LABELS = ("bad_label", "good_label", "indeterminate_label")
_LABELLING = tuple(TargetOptions.model_fields)


def target_options(rows: WhichRows, spec: Mapping[str, Any], target: pl.Series) -> TableOptions:
    """Return the labels as stated. For the version's own outcome, its job supplies the rest."""
    stated = rows.model_dump(include=set(_LABELLING), exclude_none=True)
    values = target.drop_nulls().unique().to_list()
    if len(values) == 1:
        raise InputError(f"Every outcome is {values[0]!r}, so there is nothing to tell apart.")
    own = {key: spec[key] for key in _LABELLING if spec.get(key) is not None}
    same_bad = _keys(rows.bad_label) == _keys(own.get("bad_label"))
    if rows.target and not (same_bad and rows.target == own.get("target")):
        return TableOptions.model_validate(stated)
    # Newer loans need not show every status that the job named: all may have matured.
    for key in own.keys() & _LABELS:
        if there := [label for label in _each(own[key]) if matching(label, values)]:
            own[key] = there
        elif key == "indeterminate_label":
            del own[key]
    if lifetime := own.get("lifetime"):
        lifetime = LifetimeOptions.model_validate(lifetime)
        if there := [label for label in _each(lifetime.repaid_label) if matching(label, values)]:
            own["lifetime"] = lifetime.model_copy(update={"repaid_label": there})
    stated.pop("bad_label", None)
    if rows.lifetime:
        own.pop("good_label", None)
    return TableOptions.model_validate(own | stated)


def _spec_for(
    dataset: Dataset, rows: WhichRows, spec: Mapping[str, Any], fits: Sequence[Fit]
) -> Mapping[str, Any]:
    """Return the job's options, with the labels of a recalibration whose columns are there.

    Its `lifetime` names values of its own target, so it says nothing of the one trained on.
    """
    for stated in (fit.rows for fit in fits):
        target = stated.target or spec.get("target", "")
        if stated.lifetime and rows.target in (None, target):
            needed = {target, (rows.lifetime or stated.lifetime).months_column}
            if find_columns(dataset, [], [*needed]).keys() == needed:
                replaced = _LABELLING if stated.target else ("lifetime", "good_label")
                return {**spec, **dict.fromkeys(replaced), **stated.model_dump(include={*replaced})}
    return spec


def _recalibrated_window(fits: Sequence[Fit]) -> int | None:
    return next((fit.rows.lifetime.window_months for fit in fits if fit.rows.lifetime), None)


def _lifetime_in(
    dataset: Dataset, rows: WhichRows, spec: Mapping[str, Any]
) -> LifetimeOptions | None:
    """Return the options as stated, or else the version's, unless the target is of another kind."""
    if not (latest := rows.lifetime or spec.get("lifetime")):
        return None
    lifetime = LifetimeOptions.model_validate(latest)
    present = {column.name for column in dataset.columns}
    if not rows.lifetime and lifetime.entry_column not in present:
        lifetime = lifetime.model_copy(update={"entry_column": None})
    has_ages = lifetime.months_column in present
    return lifetime if rows.lifetime or has_ages or not rows.target else None


def _each(labels: Labels | None) -> list[Label]:
    return [] if labels is None else labels if isinstance(labels, list) else [labels]


def _keys(labels: Labels | None) -> set[str]:
    return set(map(category_key, _each(labels)))


class PastOutcomes:
    """A data set's outcomes and weights, read as in training unless the caller says otherwise."""

    def __init__(
        self,
        connection: sa.Connection,
        dataset: Dataset,
        rows: WhichRows,
        version: Version,
        *,
        needs_outcomes: bool = False,
    ) -> None:
        self._dataset, self._rows, self._fits = dataset, rows, fits_of(connection, version)
        self.warnings: list[str] = []
        spec = _spec_for(dataset, rows, version.spec, self._fits)
        if rows.population_default_rate and not rows.target:
            version.output.require_pd(
                "`population_default_rate` does not apply to its own target",
                field="population_default_rate",
            )
        target = rows.target or spec.get("target", "")
        found = find_columns(dataset, [target] if rows.target else [], [target]).get(target)
        weights = self._weight_options(spec)
        # It takes every column to tell whether weights are counts.
        needs_all = weights and not weights["weights_are"]
        lifetime = _lifetime_in(dataset, rows, spec)
        present = {column.name for column in dataset.columns}
        months = [name for name in lifetime.columns if name in present] if lifetime else []
        wanted = [name for name in (found, *months, weights.get("weight_column")) if name]
        spec = {**spec, "lifetime": lifetime}
        table = load_table(
            connection, dataset.id, None if needs_all else wanted or [dataset.columns[0].name]
        )
        frame = table.frame
        if weights and not rows.weight_column and not frame.get_column(wanted[-1]).count():
            weights = {}  # A natural sample may keep the column, and leave it blank.
        labels = self._labels(spec, frame, found, needs_outcomes or bool(rows.target))
        options = labels.model_copy(update={"exclude": spec.get("exclude", [])} | weights)
        if options.lifetime:
            check_months(months, table.spellings)
        elif options.target and not rows.target and (window := _recalibrated_window(self._fits)):
            self.warnings.append(
                f"Bad rates count every default in {listed([options.target])}, as in training. "
                f"This version's PDs are of default within {window} months."
            )
        outcomes = read_outcomes(options, frame, table.notes, keep_unknown=True)
        if not len(outcomes.outcome):
            raise Invalid(f"No row has a weight above 0 in {options.weight_column!r}.")
        self.warnings += outcomes.notices
        self.positions = outcomes.positions
        """These rows have a weight. One that stands for several loans is repeated."""
        self.defaulted = outcomes.outcome_or_nan
        watched, lifetime = outcomes.watched, options.lifetime
        self.lifetimes = (lifetime, watched.lifetimes) if watched and lifetime else None
        """Each position's age and ending, if the target says how loans ended."""
        weight = weights_or_ones(outcomes.weight, len(self.positions))
        loans = outcomes.watched.lifetimes.weight if outcomes.watched else weight
        self.unshown_factor = weight / loans
        """See `Batch.unshown_factor`."""
        self._weighted, self._counts = outcomes, table.counts_of(options.target)

    def weigh(self, predict: Callable[[], Floats]) -> tuple[Floats, str | None, float | None]:
        """Return the rows' weights, a sentence on them, and the default rate that they give.

        The rate is None if none was imposed. `predict` gives the version's PD for each position.
        """
        weight, sentences = self._weighted.weight, [self._weighted.weighting]
        rate = self._rows.population_default_rate
        if rate is None and not self._rows.natural_sample:
            rate, warning = find_population_rate(
                self._fits, self._dataset, self._counts, self.defaulted, weight, predict
            )
            self.warnings += [warning] if warning else []
        if rate is not None:
            weight = at_population_rate(self.defaulted, weight, rate)
            sentences.append(population_sentence(rate))
        sentence = " ".join(filter(None, sentences)) or None
        return weights_or_ones(weight, len(self.positions)), sentence, rate

    def _weight_options(self, spec: Mapping[str, Any]) -> dict[str, Any]:
        rows = self._rows
        if rows.natural_sample:
            return {}
        known = [(fit.rows.weight_column, fit.rows.weights_are) for fit in self._fits]
        known.append((spec.get("weight_column"), spec.get("weights_are")))
        if rows.weight_column:
            find_columns(self._dataset, [rows.weight_column])
            known = [(rows.weight_column, dict(known).get(rows.weight_column))]
        for name, meaning in known:
            if name and (found := find_columns(self._dataset, [], [name])):
                return {"weight_column": found[name], "weights_are": rows.weights_are or meaning}
        if rows.weights_are:
            raise Invalid("`weights_are` needs `weight_column`.", field="weights_are")
        return {}

    def _labels(
        self, spec: Mapping[str, Any], frame: pl.DataFrame, column: str | None, is_needed: bool
    ) -> TableOptions:
        """Return options whose target is `column`, or no column if it gives no outcomes."""
        if column is not None:
            values = as_text(frame.get_column(column))
            try:
                options = target_options(self._rows, spec, values)
                known = read_labels(options, values).outcomes
                if options.lifetime:
                    find_labels("repaid_label", options.lifetime.repaid_label, column, [*known])
                if absent := [
                    n
                    for _, n in options.named_columns()
                    if n not in (*frame.columns, options.target)
                ]:
                    raise InputError(
                        f"`lifetime` needs a column that the data set lacks: {listed(absent)}.",
                        field="lifetime",
                    )
                return options.model_copy(update={"target": column})
            except InputError as cause:
                if is_needed:
                    raise
                self.warnings.append(f"There are no bad rates. {cause}")
        return TableOptions(target="")
