"""A version against each challenger that has shadowed it."""

from riskplane.app.monitoring.answers import Comparison, Contender
from riskplane.app.monitoring.summary import SCALE, Summary
from riskplane.app.registry.versions import ModelState
from riskplane.models.evaluation.metrics import auc_comparison
from riskplane.models.evaluation.results import ratio


def comparisons(
    summary: Summary, model: ModelState, champion: int, has_pd: bool
) -> list[Comparison]:
    versions = sorted(map(int, summary.challengers), reverse=True)
    return [_compare(summary, model, champion, challenger, has_pd) for challenger in versions]


def _compare(
    summary: Summary, model: ModelState, champion: int, challenger: int, has_pd: bool
) -> Comparison:
    figures = summary.challengers[str(challenger)]
    compared, outcomes = figures["compared"], figures["outcomes"]
    rankable = 0 < figures["defaults"] < outcomes

    def contender(role: str, version: int) -> Contender:
        return Contender(
            version=version,
            approval_rate=ratio(figures[f"{role}_approved"], compared) if has_pd else None,
            mean_pd=ratio(figures[f"{role}_pd"] / SCALE, compared) if has_pd else None,
            auc=summary.sketches[f"{role} {challenger}"].ranked().ranking.auc if rankable else None,
            brier=ratio(figures[f"{role}_error"] / SCALE, outcomes) if has_pd else None,
        )

    ours, theirs, gain = contender("champion", champion), contender("challenger", challenger), None
    if ours.auc is not None and theirs.auc is not None:
        # The paired variance needs both risks together. That sketch is the coarser, so each AUC
        # comes from a sketch of its own.
        both = summary.sketches[f"both {challenger}"]
        first, second = both.ranked(), both.ranked(second=True)
        variance = first.counted_variance(second.influence - first.influence)
        gain = auc_comparison(theirs.auc - ours.auc, variance)
    return Comparison(
        champion=ours,
        challenger=theirs,
        running=(champion, challenger) == (model.live_version, model.challenger_version),
        decisions=compared,
        waiting=figures["waiting"],
        unscored=figures["decisions"] - compared - figures["waiting"],
        agreement=ratio(figures["agreed"], compared),
        swapped_in=figures["swapped_in"],
        swapped_out=figures["swapped_out"],
        outcomes=outcomes,
        auc_gain=gain,
    )
