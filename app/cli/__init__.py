"""The `riskplane` command."""

import sys

import typer

from riskplane.app.cli import administration, model_files, promotion, scoring, serving, training
from riskplane.app.cli.terminal import notices
from riskplane.app.common.errors import as_refusal

commands = typer.Typer(
    help="Train credit-risk models, and get decisions with their reasons. "
    "Settings are RISKPLANE_* environment variables.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    *(serving.serve, serving.worker, serving.migrate, serving.backup),
    *(training.train, promotion.promote, promotion.rollback, scoring.score, scoring.demo_traffic),
    *(administration.purge, administration.erase, model_files.export),
):
    commands.command()(command)
commands.command("import")(model_files.import_model)
commands.add_typer(administration.commands, name="keys")


def main() -> None:
    try:
        commands()
    except Exception as error:
        cause = error if isinstance(error, OSError) else as_refusal(error)
        if cause is None:
            raise
        notices.print(f"Error: {cause}", style="red")
        sys.exit(1)
