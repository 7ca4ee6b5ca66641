"""Which of a job's models to recommend, and why.

The best of several figures on one set of rows is partly luck. So the choice is made on the
tuning rows, and the validation rows overrule it only with a significant paired test.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from riskplane.models.evaluation.metrics import AucComparison, BinaryMetrics, compare_auc
from riskplane.models.report import Leaderboard, VersionReport
from riskplane.models.training.out_of_fold import OutOfFoldPredictions
from riskplane.models.wording import listed

_BASELINE = "scorecard"
_SIGNIFICANCE = 0.05
# The best single model owes part of its lead to luck, which a blend averages out.
_CLOSE_CALL = 0.005


def conclude(reports: Sequence[VersionReport], out_of_fold: Sequence[bytes]) -> Leaderboard:
    by_name = {report.algorithm: report for report in reports}
    predicted = dict(zip(by_name, map(OutOfFoldPredictions.from_bytes, out_of_fold), strict=True))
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

    chosen = min(eligible, key=lambda name: (_standing(by_name[name], predicted[name]), name))
    why = _why_first(chosen, eligible, by_name, predicted)
    if len(eligible) > 1 and isinstance(by_name[chosen].metrics, BinaryMetrics):
        rivals = {name: _compare(predicted[name], predicted[chosen]) for name in eligible}
        best = max(rivals, key=lambda name: rivals[name].difference)
        gap = rivals[best]
        if gap.difference > 0 and gap.p_value < _SIGNIFICANCE / (len(eligible) - 1):
            why = (
                f"{best} ranked the validation rows significantly better than {chosen}, "
                "which was the choice of cross-validation"
            )
            chosen = best
        elif round(gap.difference, 4) > 0:
            why += f", and {best}'s lead of {gap.difference:.4f} in AUC is within noise"
    sentences = [f"{why}.", _figures(by_name[chosen])]
    if chosen in versus:
        sentences.append(_against_baseline(versus[chosen]))
    return Leaderboard(recommended=chosen, why=" ".join(sentences), versus_scorecard=versus)


def _why_first(
    chosen: str,
    eligible: Sequence[str],
    reports: Mapping[str, VersionReport],
    predicted: Mapping[str, OutOfFoldPredictions],
) -> str:
    """Why cross-validation puts `chosen` ahead of the other eligible models."""
    if len(reports) == 1:
        return f"{chosen} is this job's only model, so it was compared with no other"
    if len(eligible) == 1:
        return f"{chosen} is the only model here that honours every option"
    among = " among the models that honour every option" if len(eligible) < len(reports) else ""
    lowest = min(eligible, key=lambda name: (predicted[name].tuning_loss, name != chosen))
    if lowest == chosen:
        return f"{chosen} had the lowest log loss in cross-validation{among}"
    about = f"{chosen} did about as well as any in cross-validation{among}"
    if len(_members(reports[chosen])) > 1:
        return f"{about}, and rests on several models"
    # A single model is put ahead of a lower loss only where that is a blend of one, or of none.
    return f"{about}, and the blend combines no two models"


def _members(report: VersionReport) -> list[str]:
    return [name for name, weight in (report.blend_weights or {}).items() if weight]


def _standing(report: VersionReport, out_of_fold: OutOfFoldPredictions) -> float:
    """The log loss, with a close call given to a true blend and never to a blend of one."""
    if report.blend_weights is None:
        return out_of_fold.tuning_loss
    several = len(_members(report)) > 1
    return out_of_fold.tuning_loss * (1 - _CLOSE_CALL if several else 1 + _CLOSE_CALL)


def _compare(first: OutOfFoldPredictions, second: OutOfFoldPredictions) -> AucComparison:
    risk, other = (np.concatenate(one.validation)[:, 0] for one in (first, second))
    return compare_auc(first.validation_outcome, risk, other, first.validation_weight)


def _figures(report: VersionReport) -> str:
    metrics = report.metrics
    if not isinstance(metrics, BinaryMetrics):
        return (
            f"It gets {metrics.accuracy:.0%} of grades right, "
            f"and {metrics.within_one_notch:.0%} within one notch."
        )
    doubt = ", which may be no better than chance" if metrics.auc_low <= 0.5 else ""
    interval = f"95% interval {metrics.auc_low:.3f} to {metrics.auc_high:.3f}"
    return f"Its AUC is {metrics.auc:.3f} ({interval}){doubt}."


def _against_baseline(gap: AucComparison) -> str:
    if gap.low > 0:
        return f"That is {gap.difference:.3f} above the scorecard's, beyond what chance explains."
    if gap.high < 0:
        return f"That is {-gap.difference:.3f} below the scorecard's, so look at both."
    return (
        f"The difference from the scorecard's ({gap.difference:+.3f}) is within noise, "
        "so the simpler scorecard is a fair choice too."
    )
