"""A non-negative blend of the job's other models, in log-odds, so that reasons stay exact."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from riskplane.models.arrays import Floats
from riskplane.models.catalog import BLEND
from riskplane.models.credit_model import CreditModel
from riskplane.models.errors import InputError
from riskplane.models.training.candidate import Candidate, Fitted, OutOfFoldPredictions
from riskplane.models.training.links import FITTERS, TuningOutcomes
from riskplane.models.training.problem import TrainingProblem

_RIDGE = 50.0
_LOSS_SCALE = 0.05
# A member costs as much to explain at any weight.
_LEAST_WEIGHT = 0.03


def blend(problem: TrainingProblem, candidates: Sequence[Candidate]) -> Fitted:
    asked = problem.spec.algorithms_to_fit()
    later = asked[asked.index(BLEND) :] if BLEND in asked else []
    candidates = [one for one in candidates if one.report.algorithm not in later]
    if not candidates:
        raise InputError("The blend has no members, because no other algorithm succeeded.")
    members = [one for one in candidates if not one.report.unhonoured_options] or list(candidates)
    members.sort(key=lambda member: member.report.algorithm)
    if any(f not in problem.schema.fields for one in members for f in one.model.schema.fields):
        raise InputError(
            "The blend's members were fitted on other fields than it finds now, as happens when "
            "Riskplane is upgraded during a job. Train again."
        )
    out_of_fold = [OutOfFoldPredictions.from_bytes(member.out_of_fold) for member in members]
    tuning, validation = [], []
    for index, fold in enumerate(problem.folds.outer_folds):
        own = [one.tuning[index] for one in out_of_fold]
        weights, shift = _fit_weights(own, fold.outcomes)
        tuning.append(np.stack(own, axis=2) @ weights + shift)
        held_out = [one.validation[index] for one in out_of_fold]
        validation.append(np.stack(held_out, axis=2) @ weights + shift)

    # The last outer fold's weights are those of the model that ships.
    models = [member.model.on_fields(problem.schema) for member in members]
    blended = CreditModel.blend(models, weights, shift - problem.population_shift * weights.sum())
    names = [member.report.algorithm for member in members]
    return Fitted(
        list(blended.components),
        blended.intercept,
        {"members": names},
        tuning=tuning,
        validation=validation,
        keeps_shapes=all(_keeps_the_jobs_shapes(member, problem) for member in members),
        blend_weights=dict(zip(names, weights.tolist(), strict=True)),
        unhonoured_options=members[0].report.unhonoured_options,
    )


def _keeps_the_jobs_shapes(member: Candidate, problem: TrainingProblem) -> bool:
    """Compare the shapes, since a scorecard may have its own for bands and for stated bins."""
    own = member.report.shapes.items()
    return member.report.keeps_shapes and all(problem.shapes[name] == one for name, one in own)


def _fit_weights(members: list[Floats], rows: TuningOutcomes) -> tuple[Floats, Floats]:
    weights, shift = _shrunken_mixture(members, rows)
    kept = np.flatnonzero(weights >= min(_LEAST_WEIGHT, weights.max()))
    if len(kept) < len(members):
        weights = np.zeros(len(members))
        weights[kept], shift = _shrunken_mixture([members[index] for index in kept], rows)
    return weights, shift


def _shrunken_mixture(members: list[Floats], rows: TuningOutcomes) -> tuple[Floats, Floats]:
    """Fit the weights. On few rows they shrink toward an average of the best members.

    prior_m is proportional to exp(-(loss_m / best loss - 1) / scale).
    """
    losses = np.array([rows.log_loss(member) for member in members])
    prior = softmax(-losses / (losses.min() * _LOSS_SCALE))
    return FITTERS[rows.output.link].mixture(members, rows, prior, _RIDGE)
