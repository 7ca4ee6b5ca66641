"""The commands that change the live version: promote and rollback."""

from typing import Annotated

import typer

from riskplane.app.auth.roles import COMMAND_LINE
from riskplane.app.cli.terminal import LAST_VERSION, Reason, connect, results, warn
from riskplane.app.registry import promotion
from riskplane.app.registry.expectations import ExpectedVersions

ExpectedLive = Annotated[
    int | None,
    typer.Option(
        min=0, max=LAST_VERSION, help="Change nothing unless this version is live; 0 for none."
    ),
]


def promote(
    model: str,
    version: Annotated[int, typer.Argument(min=1, max=LAST_VERSION)],
    reason: Reason = None,
    expected_live_version: ExpectedLive = None,
) -> None:
    """Put a version live or, under change control, propose it."""
    _make_live(model, version, reason, expected_live_version)


def rollback(model: str, reason: Reason = None, expected_live_version: ExpectedLive = None) -> None:
    """Undo the latest promotion that still stands."""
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
