"""The commands that change stored records: promote, rollback, purge and erase."""

from typing import Annotated

import typer

from riskplane.app.auth.roles import COMMAND_LINE
from riskplane.app.cli.terminal import (
    LAST_VERSION,
    ModelName,
    Reason,
    Version,
    connect,
    results,
    warn,
)
from riskplane.app.common.errors import Invalid
from riskplane.app.datasets.store import erase_dataset
from riskplane.app.db.scrubbing import NOT_COMPLETE
from riskplane.app.erasure import erasing
from riskplane.app.registry import promotion
from riskplane.app.registry.expectations import ExpectedVersions

ExpectedLive = Annotated[
    int | None,
    typer.Option(
        min=0,
        max=LAST_VERSION,
        help="Change nothing unless this version is live. Give 0 to expect none.",
    ),
]


def promote(
    model: ModelName,
    version: Version,
    reason: Reason = None,
    expected_live_version: ExpectedLive = None,
) -> None:
    _make_live(model, version, reason, expected_live_version)


def rollback(
    model: ModelName, reason: Reason = None, expected_live_version: ExpectedLive = None
) -> None:
    _make_live(model, None, reason, expected_live_version)


def _make_live(model: str, version: int | None, reason: str | None, live: int | None) -> None:
    settings, engine = connect()
    with engine.begin() as connection:
        change = promotion.make_live(
            connection,
            model,
            version,
            COMMAND_LINE.name,
            reason,
            second_approver=settings.require_second_approver,
            change_control=settings.change_control,
            expected=None if live is None else ExpectedVersions(expected_live_version=live or None),
        )
    warn(change.warnings)
    results.print(change.summary)


def purge(
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Count the decisions, and erase none.")
    ] = False,
) -> None:
    settings, engine = connect()
    cutoff = erasing.retention_cutoff(settings.retention_months)
    if dry_run:
        verb, done = "Would erase", erasing.count_older(engine, cutoff)
    else:
        verb, done = "Erased", erasing.purge(engine, cutoff, COMMAND_LINE.name)
    before = f"{cutoff:%Y-%m-%d %H:%M} UTC"
    results.print(f"{verb} {done.erased:,} decisions made before {before}.{done.remarks}")


def erase(
    reference: Annotated[
        str | None, typer.Option(help="Erase every decision with this reference.")
    ] = None,
    decision_id: Annotated[str | None, typer.Option(help="Erase this decision.")] = None,
    loan: Annotated[str | None, typer.Option(help="Erase the loan with this number.")] = None,
    dataset_id: Annotated[str | None, typer.Option(help="Erase this data set.")] = None,
    reason: Reason = None,
) -> None:
    given = [value for value in (reference, decision_id, loan, dataset_id) if value is not None]
    if len(given) != 1 or not given[0]:  # an unset shell variable gives an empty one
        raise Invalid(
            "Give one of --reference, --decision-id, --loan and --dataset-id, with a value."
        )
    _, engine = connect()
    if dataset_id is not None:
        is_complete = erase_dataset(engine, dataset_id, COMMAND_LINE.name, reason)
        results.print("Erased the data set." + ("" if is_complete else f" {NOT_COMPLETE}"))
        return
    done = erasing.erase_applicant(
        engine,
        COMMAND_LINE.name,
        reference=reference,
        decision_id=decision_id,
        loan=loan,
        reason=reason,
    )
    noun = "decision" if done.erased == 1 else "decisions"
    results.print(f"Erased {done.erased:,} {noun}.{done.remarks}")
