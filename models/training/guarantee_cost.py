"""What keeping every field's shape costs a job in AUC, and where."""

from riskplane.models.evaluation.metrics import AucComparison
from riskplane.models.report import GuaranteeCost, VersionReport
from riskplane.models.wording import listed

_MOST_FIELDS = 5


def guarantee_cost(
    guaranteed: VersionReport, rival: VersionReport, gap: AucComparison
) -> GuaranteeCost:
    """`gap` is the rival's AUC less the guaranteed version's."""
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
        fields = _causes(guaranteed, rival)
        sentence = (
            f"The guarantee of shapes costs {gap.difference:.3f} in AUC ({interval}): that is how "
            f"far {guaranteed.algorithm} is behind {other}. {_where(fields, gap)}"
        )
    return GuaranteeCost(
        guaranteed=guaranteed.algorithm,
        rival=rival.algorithm,
        auc=gap,
        fields=fields,
        sentence=sentence,
    )


def _causes(guaranteed: VersionReport, rival: VersionReport) -> dict[str, AucComparison]:
    """A shape that the rival keeps too cannot be why it is ahead."""
    audit = rival.shape_audit
    tried = audit.against | audit.unused if audit else {}
    kept = {name for name, found in tried.items() if not found.share}
    causes = [(name, gain) for name, gain in guaranteed.shape_costs.items() if name not in kept]
    return dict(causes[:_MOST_FIELDS])


def _where(fields: dict[str, AucComparison], gap: AucComparison) -> str:
    together = "in the way that fields act together, as in pairs, or in the algorithm"
    if not fields:
        return f"No single field wins back a sure part of it, so it seems to lie {together}."
    named = ", ".join(f"{gain.difference:.3f} on {listed([name])}" for name, gain in fields.items())
    sentence = f"A correction that is free of shapes wins back {named}."
    if sum(gain.difference for gain in fields.values()) < gap.difference / 2:
        sentence += f" The rest, over half, seems to lie {together}."
    return f'{sentence} To lift the guarantee from one field, make it "free" under `monotone`.'
