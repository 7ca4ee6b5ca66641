"""Which of a job's models to recommend, and why.

The best of several figures on one set of rows is partly luck. So the choice is made on the
tuning rows, and the validation rows overrule it only with a significant paired test.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

import numpy as np

from riskplane.models.metrics.ranking import AucComparison, compare_auc
from riskplane.models.report import GuaranteeCost, Leaderboard, VersionReport
from riskplane.models.training.candidate import OutOfFoldPredictions
from riskplane.models.training.links import FITTERS
from riskplane.models.wording import listed

_BASELINE = "scorecard"
_SIGNIFICANCE = 0.05
# The best single model owes part of its lead to luck, which a blend averages out.
_CLOSE_CALL = 0.005
_MOST_FIELDS = 5
_HONOURING = "that honour every option"
_GUARANTEED = "whose shapes are guaranteed"


def conclude(
    reports: Sequence[VersionReport],
    out_of_fold: Sequence[bytes],
    recommend: Literal["monotone", "any"] = "monotone",
    *,
    whole_points: bool = False,
) -> Leaderboard:
    by_name = {report.algorithm: report for report in reports}
    stored = zip(by_name, out_of_fold, strict=True)
    predicted = {name: OutOfFoldPredictions.from_bytes(data) for name, data in stored if data}
    versus = {
        name: _compare(predicted[name], predicted[_BASELINE])
        for name in by_name
        if _BASELINE in by_name and name != _BASELINE
    }
    eligible = [name for name, report in by_name.items() if not report.unhonoured_options]
    if not eligible:
        options = sorted({option for report in reports for option in report.unhonoured_options})
        why = f"No algorithm here honours {listed(options)}." if options else "No fit succeeded."
        return Leaderboard(recommended=None, why=why, versus_scorecard=versus)
    if whole_points and _BASELINE not in eligible:
        why = "Only a scorecard has whole points, and the job has none to recommend."
        return Leaderboard(recommended=None, why=why, versus_scorecard=versus)

    guaranteed = [name for name in eligible if by_name[name].keeps_shapes and by_name[name].shapes]
    chosen, why = _choose(eligible, _HONOURING, by_name, predicted)
    cost = None
    if guaranteed and (free := [name for name in by_name if name not in guaranteed]):
        best, why_best = _choose(guaranteed, _GUARANTEED, by_name, predicted)
        rival = max(free, key=lambda name: by_name[name].metrics.quality)
        if FITTERS[by_name[best].metrics.output.link].has_auc:
            gap = _compare(predicted[rival], predicted[best])
            cost = _guarantee_cost(by_name[best], by_name[rival], gap)
        if recommend == "monotone":
            chosen, why = best, why_best
    if whole_points and versus:
        chosen, why = _BASELINE, f"{_BASELINE} is the only one of the models with whole points"
    sentences = [f"{why}.", by_name[chosen].metrics.sentence]
    if whole_points and versus:
        leader, lead = max(versus.items(), key=lambda one: one[1].difference)
        if lead.low > 0:
            sentences.append(f"{leader}, which has none, is {lead.difference:.3f} ahead in AUC.")
    if chosen in versus:
        sentences.append(_against_baseline(versus[chosen]))
    if by_name[chosen].shapes:
        sentences += _limits_of_guarantee(by_name[chosen], bool(guaranteed))
    return Leaderboard(
        recommended=chosen,
        why=" ".join(sentences),
        versus_scorecard=versus,
        guaranteed=tuple(guaranteed),
        guarantee_cost=cost,
    )


def _choose(
    eligible: Sequence[str],
    qualifier: str,
    reports: Mapping[str, VersionReport],
    predicted: Mapping[str, OutOfFoldPredictions],
) -> tuple[str, str]:
    """Return the best eligible model, and why. `qualifier` says what makes a model eligible."""
    if len(eligible) == 1:
        [only] = eligible
        if len(reports) == 1:
            return only, f"{only} is this job's only model, so it was compared with no other"
        return only, f"{only} is the only one of the models {qualifier}"
    losses = {name: predicted[name].tuning_loss for name in eligible}
    chosen = min(eligible, key=lambda name: (losses[name] * _handicap(reports[name]), name))
    among = f" among the models {qualifier}" if len(eligible) < len(reports) else ""
    why = f"{chosen} did about as well as any in cross-validation{among}, and "
    if losses[chosen] == min(losses.values()):
        why = f"{chosen} had the lowest log loss in cross-validation{among}"
    elif _handicap(reports[chosen]) < 1:
        why += "rests on several models"
    else:  # A single model is put ahead of a lower loss only where that is a blend of one.
        why += "the blend combines no two models"
    log_odds = {name: np.concatenate(predicted[name].validation) for name in eligible}
    outcome, weight = predicted[chosen].validation_outcome, predicted[chosen].validation_weight
    output = reports[chosen].metrics.output
    if not (rivals := output.compare_ranking(log_odds, log_odds[chosen], outcome, weight)):
        return chosen, why
    best = max(rivals, key=lambda name: rivals[name].difference)
    gap = rivals[best]
    if gap.difference > 0 and gap.p_value < _SIGNIFICANCE / (len(eligible) - 1):
        return best, (
            f"{best} ranked the validation rows significantly better than {chosen}, "
            f"which was the choice of cross-validation{among}"
        )
    if round(gap.difference, 4) > 0:
        why += f", and the lead of {best}, {gap.difference:.4f} in AUC, is within noise"
    return chosen, why


def _limits_of_guarantee(report: VersionReport, job_has_one: bool) -> list[str]:
    if report.keeps_shapes:
        free = [name for name in report.importance if report.shapes[name].shape == "free"]
        return [f"The guarantee does not cover {listed(free)}, as you asked."] if free else []
    if job_has_one:
        return ["Its shapes are not guaranteed: the job was asked to choose among all its models."]
    return ["No model of this job has guaranteed shapes."]


def _handicap(report: VersionReport) -> float:
    """Return a factor on the loss. A close call goes to a true blend, and never to one of one."""
    if report.blend_weights is None:
        return 1
    return 1 - _CLOSE_CALL if sum(map(bool, report.blend_weights.values())) > 1 else 1 + _CLOSE_CALL


def _compare(first: OutOfFoldPredictions, second: OutOfFoldPredictions) -> AucComparison:
    risk, other = (np.concatenate(one.validation)[:, 0] for one in (first, second))
    return compare_auc(first.validation_outcome, risk, other, first.validation_weight)


def _against_baseline(gap: AucComparison) -> str:
    if gap.low > 0:
        return f"That is {gap.difference:.3f} above the scorecard's, beyond what chance explains."
    if gap.high < 0:
        return f"That is {-gap.difference:.3f} below the scorecard's, so look at both."
    return (
        f"The difference from the scorecard's ({gap.difference:+.3f}) is within noise, "
        "so the simpler scorecard is a fair choice too."
    )


def _guarantee_cost(
    guaranteed: VersionReport, rival: VersionReport, gap: AucComparison
) -> GuaranteeCost:
    """Describe what monotonic constraints cost. `gap` is the rival's AUC less the other's."""
    other = f"{rival.algorithm}, the most accurate version without it"
    interval = f"95% interval {gap.low:.3f} to {gap.high:.3f}"
    fields = {}
    if gap.difference < 0.0005:
        sentence = (
            f"The guarantee of shapes costs nothing here: {guaranteed.algorithm} ranks the "
            f"validation rows as well as {other}, or better."
        )
    elif gap.low <= 0:
        sentence = (
            f"The guarantee of shapes costs nothing beyond noise: {guaranteed.algorithm} is "
            f"{gap.difference:.3f} in AUC ({interval}) behind {other}."
        )
    else:
        fields = _costly_fields(guaranteed, rival)
        sentence = (
            f"The guarantee of shapes costs {gap.difference:.3f} in AUC ({interval}): that is how "
            f"far {guaranteed.algorithm} is behind {other}. {_describe_causes(fields, gap)}"
        )
    return GuaranteeCost(
        guaranteed=guaranteed.algorithm,
        rival=rival.algorithm,
        auc=gap,
        fields=fields,
        sentence=sentence,
    )


def _costly_fields(guaranteed: VersionReport, rival: VersionReport) -> dict[str, AucComparison]:
    """Return the fields that cost most. A shape that the rival keeps too is not a cause."""
    audit = rival.shape_audit
    tried = audit.against | audit.unused if audit else {}
    kept = {name for name, found in tried.items() if not found.share}
    causes = [(name, gain) for name, gain in guaranteed.shape_costs.items() if name not in kept]
    return dict(causes[:_MOST_FIELDS])


def _describe_causes(fields: dict[str, AucComparison], gap: AucComparison) -> str:
    together = "in the way that fields act together, as in pairs, or in the algorithm"
    if not fields:
        return f"No single field wins back a sure part of it, so it seems to lie {together}."
    named = ", ".join(f"{gain.difference:.3f} on {listed([name])}" for name, gain in fields.items())
    sentence = f"A correction that is free of shapes wins back {named}."
    if sum(gain.difference for gain in fields.values()) < gap.difference / 2:
        sentence += f" The rest, over half, seems to lie {together}."
    return f'{sentence} To lift the guarantee from one field, make it "free" under `monotone`.'


def job_warnings(
    table_warnings: Iterable[str], reports: Sequence[VersionReport], recommended: str | None
) -> list[str]:
    """Merge the job's warnings. The shape audits of versions not recommended get one sentence."""
    shared = dict.fromkeys(table_warnings)
    audits = {
        report.algorithm: audit
        for report in reports
        if (audit := report.shape_audit) and audit.broken and report.algorithm != recommended
    }
    summarised = {(algorithm, audit.sentence) for algorithm, audit in audits.items()}
    own = [
        f"{report.algorithm}: {warning}"
        for report in reports
        for warning in report.warnings
        if warning not in shared and (report.algorithm, warning) not in summarised
    ]
    if audits:
        worst = dict.fromkeys(audit.broken[0] for audit in audits.values())
        quantity = reports[0].metrics.output.quantity
        own.append(
            f"{', '.join(audits)}: {quantity} can move against the shapes of fields such as "
            f"{listed(worst)}. Each version's audit says for how many applicants."
        )
    return [*shared, *own]
