"""riskplane keys ..."""

from typing import Annotated

import sqlalchemy as sa
import typer
from pydantic import TypeAdapter
from rich.table import Table

from riskplane.app.auth import keys
from riskplane.app.auth.roles import COMMAND_LINE, Role
from riskplane.app.cli.terminal import Reason, connect, notices, results
from riskplane.app.common.text import Name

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
