"""What a finished job warns of."""

from collections.abc import Iterable, Sequence

from riskplane.models.report import VersionReport
from riskplane.models.wording import listed


def job_warnings(
    of_the_table: Iterable[str], reports: Sequence[VersionReport], recommended: str | None
) -> list[str]:
    """The audits of the versions that are not recommended are told in one sentence."""
    shared = dict.fromkeys(of_the_table)
    audits = {
        report.algorithm: audit
        for report in reports
        if (audit := report.shape_audit) and audit.broken and report.algorithm != recommended
    }
    told = {(algorithm, audit.sentence) for algorithm, audit in audits.items()}
    own = [
        f"{report.algorithm}: {warning}"
        for report in reports
        for warning in report.warnings
        if warning not in shared and (report.algorithm, warning) not in told
    ]
    if audits:
        worst = dict.fromkeys(audit.broken[0] for audit in audits.values())
        own.append(
            f"{', '.join(audits)}: PD can move against the shapes of fields such as "
            f"{listed(worst)}. Each version's audit says for how many applicants."
        )
    return [*shared, *own]
