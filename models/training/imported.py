"""An imported model's metrics and report. Nothing is fitted, so its PDs stay as they are."""

import time
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy.special import logit

from riskplane.models.arrays import Floats
from riskplane.models.credit_model import CreditModel
from riskplane.models.deciding.out_of_range import OutOfRangeFinder
from riskplane.models.evaluation.groups import groups_of
from riskplane.models.evaluation.validation_set import ValidationSet
from riskplane.models.fields.records import Records
from riskplane.models.fields.schema import UNSEEN
from riskplane.models.metrics.results import weights_or_ones
from riskplane.models.metrics.stability import Reference
from riskplane.models.model_import.matching import Matched
from riskplane.models.report import DataSummary, Import, SuspectedLeak, Validation
from riskplane.models.roles.leaks import sign_of_leak
from riskplane.models.roles.protected import signs_of_protected
from riskplane.models.sampling.rows import read_outcomes
from riskplane.models.sampling.sample import Sample
from riskplane.models.sampling.weights import at_population_rate, population_sentence
from riskplane.models.training.candidate import Candidate
from riskplane.models.training.card_report import describe_imported_card
from riskplane.models.training.evaluating import build_report
from riskplane.models.training.links import FITTERS
from riskplane.models.training.shape_audit import audit_shapes
from riskplane.models.wording import listed

_SEED = 0
_ABSURD_ODDS_RATIO = 100


def evaluate_import(matched: Matched, file_sha256: str) -> Candidate:
    started, incumbent, rows = time.process_time(), matched.incumbent, matched.rows
    model, schema = incumbent.model, incumbent.model.schema
    records = model.records(matched.lists)
    whole = model.with_derived(matched.sent, records)
    matrix = whole[:, : len(schema.fields)]
    log_odds, rate = model.log_odds(matrix), matched.population_rate
    sample = Sample(
        fields=schema.fields,
        directions=(0,) * len(schema.fields),
        classes=len(rows.classes),
        output=model.output,
        matrix=matrix[rows.positions],
        outcome=rows.outcome,
        weight=weights_or_ones(rows.weight, len(rows.outcome)),
        population_default_rate=rate,
    )
    named = _with_unseen_as_null(sample)
    shapes = model.shapes
    if not shapes:
        shapes = FITTERS[model.output.link].shapes(named)
        if matched.spec.format != "artifact":  # whose bytes are kept
            model = model.with_shapes(shapes)

    suspected = signs_of_protected(matched.table.frame, ())
    reserved = {matched.spec.target: "the target"}
    if column := matched.spec.reconcile_column:
        reserved[column] = "the incumbent's own answers"
    if matched.spec.weight_column:
        reserved[matched.spec.weight_column] = "the weight column"
    protected = [name for name in suspected if name not in (*schema.asked.names, *reserved)]
    groups = {
        n: groups_of(matched.table.frame.get_column(n).gather(rows.positions)) for n in protected
    }
    weighting = [one for one in (rows.weighting, rate and population_sentence(rate)) if one]
    weight = sample.population.weight if weighting else None
    validation_set = ValidationSet(
        model.output, log_odds[rows.positions], rows.outcome, weight, groups, rows.positions
    )
    audit = audit_shapes(model, shapes, sample.matrix, weight, _SEED) if shapes else None
    keeps_shapes = incumbent.keeps_shapes and not (audit and audit.broken)
    leaks = [
        SuspectedLeak(fields=(field.name,), why=f"{sign[0].upper()}{sign[1:]}.")
        for at, field in enumerate(named.fields)
        if (sign := sign_of_leak(named, at, rows.classes))
    ]
    reconciliation, is_scorecard = matched.reconciliation, incumbent.algorithm == "scorecard"

    levels = model.output.miscalibration(validation_set)
    of_level = [_miscalibration_warning(*levels, matched, bool(weighting))] if levels else []
    # The warning that a scale was assumed always comes first.
    assumed_scale = incumbent.warnings[:1] if incumbent.scale_is_assumed else []
    warnings = [
        *([reconciliation.sentence] if reconciliation and reconciliation.differing else ()),
        *matched.warnings,
        *of_level,
        *(f"{listed(leak.fields)} may give the outcome away. {leak.why}" for leak in leaks),
        *_out_of_range_warnings(model, whole, records),
        *(
            f"The model scores {listed([name])}, which may be protected: {sign}."
            for name, sign in suspected.items()
            if name in schema.asked.names
        ),
    ]
    unread = [name for name in matched.table.kinds if name not in schema.names]
    set_aside = dict.fromkeys(unread, "not a field of the model") | dict.fromkeys(
        protected, "protected"
    )
    sentence = (
        f"Measured on the {len(sample):,} rows of the data set that it was imported with. "
        "It may have learned from them, and then the figures flatter it."
    )
    report = build_report(
        model,
        sample,
        validation_set,
        _SEED,
        started,
        warnings=warnings,
        notes=[],
        of_figures=[*assumed_scale, *of_level],
        algorithm=incumbent.algorithm,
        validation=Validation(
            method="import",
            sentence=" ".join([sentence, *weighting]),
            rows=len(sample),
            refitted=False,
        ),
        parameters=incumbent.parameters,
        data=DataSummary.of(rows, model.output, set_aside | reserved, protected),
        shapes=shapes,
        keeps_shapes=keeps_shapes,
        monotone=keeps_shapes and all(one.shape != "free" for one in shapes.values()),
        shape_audit=audit,
        suspected_leaks=leaks,
        scorecard=describe_imported_card(model, sample) if is_scorecard else None,
        imported=Import(
            format=matched.spec.format,
            file_sha256=file_sha256,
            scale=incumbent.scale or matched.spec.scale,
            scale_is_assumed=incumbent.scale_is_assumed,
            scale_is_doubtful=levels is not None and _blames_the_scale(*levels, matched),
            reconciliation=reconciliation,
        ),
        reference=_reference(matched, matrix, log_odds),
        **{"definition": matched.spec.definition} | incumbent.provenance,
    )
    return Candidate(model, report, validation_set, list(report.warnings))


def _reference(matched: Matched, matrix: Floats, log_odds: Floats) -> Reference:
    """Build the drift reference. Rows without an outcome also show what applicants look like."""
    table = matched.table
    everyone = read_outcomes(matched.labelling, table.frame, table.notes, keep_unknown=True)
    rows, weight = everyone.positions, everyone.weight
    if rate := matched.population_rate:
        weight = at_population_rate(everyone.outcome_or_nan, weight, rate)
    model = matched.incumbent.model
    return model.output.drift_reference(model.schema, matrix[rows], log_odds[rows], weight)


def _with_unseen_as_null(sample: Sample) -> Sample:
    """Turn unseen categories into null, since a shape orders only those that have names."""
    is_category = np.array([field.kind == "category" for field in sample.fields])
    unseen = is_category & (sample.matrix == UNSEEN)
    matrix = np.where(unseen, np.nan, sample.matrix) if unseen.any() else sample.matrix
    return replace(sample, matrix=matrix)


def _out_of_range_warnings(
    model: CreditModel, whole: Floats, records: Mapping[str, Records]
) -> list[str]:
    out_of_range = OutOfRangeFinder(model).find(whole, records)
    if not (count := int(out_of_range.any(axis=1).sum())):
        return []
    fields = (*model.schema.fields, *model.schema.sources)
    names = [fields[at].name for at in np.flatnonzero(out_of_range.any(axis=0))]
    return [
        f"{count:,} of {len(whole):,} rows have a value of {listed(names)} that the model does not "
        "know, such as a null or a category with no bin. Such an applicant is scored with a "
        "warning, and never approved."
    ]


def _blames_the_scale(pd: float, rate: float, matched: Matched) -> bool:
    """Return whether the points scale is the likely cause of a wrong level of PDs.

    A stated scale is trusted, unless its PDs are further off than any drift explains.
    """
    if matched.incumbent.scale is None:
        return False
    gap = abs(logit(pd) - logit(rate))
    return matched.incumbent.scale_is_assumed or gap > np.log(_ABSURD_ODDS_RATIO)


def _miscalibration_warning(pd: float, rate: float, matched: Matched, is_weighted: bool) -> str:
    advice = "Recalibrate the version to move its PDs, which were kept as they are."
    if _blames_the_scale(pd, rate, matched):
        kind = "assumed" if matched.incumbent.scale_is_assumed else "stated"
        advice = f"The {kind} points scale is probably wrong, or the card lacks its `base_points`."
    if pd < rate and not is_weighted:
        advice = (
            "If its defaults were oversampled, import it again with `weight_column` or "
            f"`population_default_rate`. Otherwise {advice[0].lower()}{advice[1:]}"
        )
    return f"Its mean PD is {pd:.1%}, and {rate:.1%} of the data set defaulted. {advice}"
