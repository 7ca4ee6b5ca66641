"""The commands that need only the database: migrate, backup, worker and keys."""

from pathlib import Path
from socket import gethostname
from typing import Annotated

import sqlalchemy as sa
import typer
from rich.table import Table

from riskplane.app.auth import keys
from riskplane.app.auth.roles import COMMAND_LINE, Role
from riskplane.app.cli.terminal import Reason, connect, notices, results
from riskplane.app.common.errors import Unavailable
from riskplane.app.db.backup import back_up
from riskplane.app.db.engine import open_database
from riskplane.app.jobs.queue import roll_call
from riskplane.app.settings import Settings


def migrate(
    first_key: Annotated[
        bool, typer.Option("--first-key", help="If no key exists, make an admin key and print it.")
    ] = False,
) -> None:
    _, engine = connect()
    notices.print("The database is up to date.")
    if first_key and not keys.key_ring(engine).required:
        _print_new_key(engine, keys.NewKey(name="admin", role=Role.ADMIN))


def backup(
    file: Annotated[Path, typer.Argument(help="A new file: SQLite's own, or a pg_dump archive.")],
) -> None:
    engine = open_database(Settings().database_url)
    try:
        back_up(engine, file)
    except sa.exc.DBAPIError as error:
        raise Unavailable(f"No backup was made: {error.orig}") from None
    notices.print(f"Backed up to {file} ({file.stat().st_size:,} bytes).")


def worker(
    check: Annotated[
        bool, typer.Option("--check", help="Only test that one is alive on this host.")
    ] = False,
) -> None:
    settings, engine = connect()
    if check:
        if not any(roll_call(engine, settings.worker_timeout_seconds, gethostname()).values()):
            raise Unavailable("No worker on this host has a recent heartbeat.")
        return
    from riskplane.app.jobs.worker import run_worker  # A check need not load LightGBM.

    run_worker(settings)


key_commands = typer.Typer(no_args_is_help=True)


@key_commands.command()
def create(
    name: Annotated[str, typer.Argument(help="The key's name, which the decision log records.")],
    role: Annotated[Role, typer.Option(help=f"What it may do: {', '.join(Role)}.")],
    owner: Annotated[
        str | None, typer.Option(help="The name under which its owner signs in.")
    ] = None,
    expires_at: Annotated[
        str | None, typer.Option(help="A day or a time in UTC, such as 2030-01-31.")
    ] = None,
) -> None:
    """Make a key and print it. From then on every caller needs one."""
    new = {"name": name, "role": role, "owner": owner, "expires_at": expires_at}
    _print_new_key(connect()[1], keys.NewKey.model_validate(new))


def _print_new_key(engine: sa.Engine, new: keys.NewKey) -> None:
    key = keys.create_key(engine, new.name, new.role, COMMAND_LINE, new.owner, new.expires_at)
    notices.print(f"The {new.role} key named '{new.name}' is shown only this once:")
    results.print(key)


@key_commands.command("list")
def list_keys() -> None:
    """List the keys' names, roles and owners."""
    table = Table("Name", "Role", "Made", "Revoked", "Owner", "Expires", box=None)
    for key in keys.list_keys(connect()[1]):
        revoked = f"{key.revoked_at:%Y-%m-%d}" if key.revoked_at else ""
        expires = f"{key.expires_at:%Y-%m-%d}" if key.expires_at else ""
        table.add_row(key.name, key.role, f"{key.created_at:%Y-%m-%d}", revoked, key.owner, expires)
    results.print(table)


@key_commands.command()
def revoke(
    name: Annotated[str, typer.Argument(help="The key's name.")], reason: Reason = None
) -> None:
    """Revoke a key. It stops working within a second, and so do its browser sessions."""
    keys.revoke_key(connect()[1], name, COMMAND_LINE, reason)
    results.print(f"Revoked the key of {name}.")
