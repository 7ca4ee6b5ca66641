"""The `riskplane` command. It imports a subcommand's module only when that one is called."""

import sys
from pkgutil import resolve_name
from typing import Annotated, Any

import typer
from typer.core import TyperGroup
from typer.main import get_group

# Each command's function and summary stand here, so that listing the commands imports none.
_COMMANDS = {
    "serve": ("serving:serve", "Migrate the database, and run the API with one training worker."),
    "worker": (
        "administration:worker",
        "Run a training worker. It also scores challengers and keeps monitoring up to date.",
    ),
    "migrate": (
        "administration:migrate",
        "Bring the database up to this release. Every other command but backup does so too.",
    ),
    "backup": (
        "administration:backup",
        "Copy the database while the service runs. It is not migrated first.",
    ),
    "train": (
        "training:train",
        "Train on a file and print the leaderboard. It starts a worker if none is running.",
    ),
    "promote": ("records:promote", "Put a version live or, under change control, propose it."),
    "rollback": ("records:rollback", "Undo the latest promotion that still stands."),
    "score": (
        "scoring:score",
        "Score every row of a file, and write the rows back with their answers.",
    ),
    "demo-traffic": (
        "scoring:demo_traffic",
        "Replay the bundled sample through the demo model, to see monitoring at work.",
    ),
    "purge": (
        "records:purge",
        "Erase decisions once they, and any loan's end, are older than RISKPLANE_RETENTION_MONTHS.",
    ),
    "erase": ("records:erase", "Erase one applicant's decisions, or one data set."),
    "export": (
        "model_files:export",
        "Write a version as a file, beside one of test applicants with their expected PDs.",
    ),
    "import": (
        "model_files:import_model",
        "Import a model's file as a new version, and measure it on a table of past loans.",
    ),
    "compile": (
        "compiling:compile_loops",
        "Compile the numerical loops now, so that the first job and applicant need not wait.",
    ),
    "keys": ("administration:key_commands", "Make, list and revoke API keys."),
}


class _ImportingGroup(TyperGroup):
    """Lists placeholders, and swaps the one that is called for the real command."""

    def resolve_command(self, ctx: Any, args: list[str]) -> tuple[str | None, Any, list[str]]:
        name, _, arguments = super().resolve_command(ctx, args)
        if name is None:
            return None, None, arguments
        place, summary = _COMMANDS[name]
        command, holder = resolve_name(f"{__name__}.{place}"), typer.Typer()
        if isinstance(command, typer.Typer):
            holder.add_typer(command, name=name, help=summary)
        else:
            holder.command(name, help=summary)(command)
        return name, get_group(holder).commands[name], arguments


commands = typer.Typer(
    cls=_ImportingGroup,
    help="Train credit-risk models, and get decisions with their reasons. "
    "Settings are RISKPLANE_* environment variables.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for _name, (_, _summary) in _COMMANDS.items():
    commands.command(_name, help=_summary)(lambda: None)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"riskplane {version('riskplane')}")
        raise typer.Exit


@commands.callback()
def _common_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    try:
        commands()
    except Exception as error:
        # These load SQLAlchemy and pydantic, which `--help` does without.
        from riskplane.app.cli.terminal import notices
        from riskplane.app.common.errors import as_refusal

        cause = error if isinstance(error, OSError) else as_refusal(error)
        if cause is None:
            raise
        notices.print(f"Error: {cause}", style="red")
        sys.exit(1)
