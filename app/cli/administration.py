"""The commands that manage keys and erase records: keys, purge and erase."""

from typing import Annotated

import sqlalchemy as sa
import typer
from pydantic import TypeAdapter
from rich.table import Table

from riskplane.app.auth import keys
from riskplane.app.auth.roles import COMMAND_LINE, Role
from riskplane.app.cli.terminal import Reason, connect, notices, results
from riskplane.app.common.errors import Invalid
from riskplane.app.common.request_values import Name
from riskplane.app.datasets.store import erase_dataset
from riskplane.app.db.scrubbing import NOT_COMPLETE
from riskplane.app.erasure import erasing

commands = typer.Typer(help="Make, list and revoke API keys.", no_args_is_help=True)


@commands.command()
def create(
    name: Annotated[str, typer.Argument(help="The person or system, as the audit trail says it.")],
    role: Annotated[Role, typer.Option()],
) -> None:
    """Make a key and print it. From then on every caller needs one."""
    print_new_key(connect()[1], TypeAdapter(Name).validate_python(name), role)


def print_new_key(engine: sa.Engine, name: str, role: Role) -> None:
    key = keys.create_key(engine, name, role, COMMAND_LINE)
    notices.print(f"The {role} key named '{name}' is shown only this once:")
    results.print(key)


@commands.command("list")
def list_keys() -> None:
    """List the keys' names and roles."""
    table = Table("Name", "Role", "Made", "Revoked", box=None)
    for key in keys.list_keys(connect()[1]):
        revoked = f"{key.revoked_at:%Y-%m-%d}" if key.revoked_at else ""
        table.add_row(key.name, key.role, f"{key.created_at:%Y-%m-%d}", revoked)
    results.print(table)


@commands.command()
def revoke(name: str, reason: Reason = None) -> None:
    """Revoke a key. It stops working within a second, and so do its browser sessions."""
    keys.revoke_key(connect()[1], name, COMMAND_LINE, reason)
    results.print(f"Revoked the key of {name}.")


def purge(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count them.")] = False,
) -> None:
    """Erase decisions once they, and any loan's end, are older than RISKPLANE_RETENTION_MONTHS."""
    settings, engine = connect()
    cutoff = erasing.retention_cutoff(settings.retention_months)
    if dry_run:
        verb, done = "Would erase", erasing.Erased(erased=erasing.count_older(engine, cutoff))
    else:
        verb, done = "Erased", erasing.purge(engine, cutoff, COMMAND_LINE.name)
    before = f"{cutoff:%Y-%m-%d %H:%M} UTC"
    results.print(f"{verb} {done.erased:,} decisions made before {before}.{done.remarks}")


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
        is_complete = erase_dataset(engine, dataset_id, COMMAND_LINE.name, reason)
        results.print("Erased the data set." + ("" if is_complete else f" {NOT_COMPLETE}"))
        return
    done = erasing.erase_applicant(
        engine, COMMAND_LINE.name, reference=reference, decision_id=decision_id, reason=reason
    )
    noun = "decision" if done.erased == 1 else "decisions"
    results.print(f"Erased {done.erased:,} {noun}.{done.remarks}")
