"""riskplane purge, riskplane erase"""

from typing import Annotated

import typer

from riskplane.app.auth.roles import COMMAND_LINE
from riskplane.app.cli.terminal import Reason, connect, results
from riskplane.app.common.errors import Invalid
from riskplane.app.datasets.store import erase_dataset
from riskplane.app.decisions import erasure


def purge(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count them.")] = False,
) -> None:
    """Erase decisions once they, and any loan's end, are older than RISKPLANE_RETENTION_MONTHS."""
    settings, engine = connect()
    cutoff = erasure.retention_cutoff(settings.retention_months)
    if dry_run:
        verb, done = "Would erase", erasure.Erased(erased=erasure.count_older(engine, cutoff))
    else:
        verb, done = "Erased", erasure.purge(engine, cutoff, COMMAND_LINE.name)
    before = f"{cutoff:%Y-%m-%d %H:%M} UTC"
    results.print(f"{verb} {done.erased:,} decisions made before {before}.{done.of_datasets}")


def erase(
    reference: Annotated[str | None, typer.Option(help="Every decision with it.")] = None,
    decision_id: Annotated[str | None, typer.Option(help="One decision.")] = None,
    dataset_id: Annotated[str | None, typer.Option(help="One uploaded table.")] = None,
    reason: Reason = None,
) -> None:
    """Erase one applicant's decisions, or one data set."""
    given = [value for value in (reference, decision_id, dataset_id) if value is not None]
    if len(given) != 1 or not given[0]:  # an unset shell variable gives an empty one
        raise Invalid("Give one of --reference, --decision-id and --dataset-id, with a value.")
    _, engine = connect()
    if dataset_id is not None:
        erase_dataset(engine, dataset_id, COMMAND_LINE.name, reason)
        results.print("Erased the data set.")
        return
    done = erasure.erase_applicant(
        engine, COMMAND_LINE.name, reference=reference, decision_id=decision_id, reason=reason
    )
    noun = "decision" if done.erased == 1 else "decisions"
    results.print(f"Erased {done.erased:,} {noun}.{done.of_datasets}")
