"""The commands that move models in and out: import and export."""

from pathlib import Path
from typing import Annotated

import typer

from riskplane.app.auth.roles import COMMAND_LINE
from riskplane.app.cli import terminal
from riskplane.app.cli.flags import reading_options, text_flags
from riskplane.app.cli.terminal import connect, notices, results, warn
from riskplane.app.cli.training import wait_for_job
from riskplane.app.common.errors import Invalid
from riskplane.app.datasets.store import store_dataset
from riskplane.app.ingest.read_options import ReadOptions
from riskplane.app.ingest.upload import read_table
from riskplane.app.jobs.imports import ImportRequest, import_from_text, submit_import
from riskplane.app.registry.exports import ExportOptions, export_version
from riskplane.app.registry.versions import get_version, load_model

_ROWS_PRINTED = 20


@reading_options()
@text_flags(ImportRequest, "dataset_id")
def import_model(
    file: terminal.File,
    reading: ReadOptions,
    options: list[tuple[str, str]],
    data: Annotated[
        Path | None,
        typer.Option(
            exists=True,
            dir_okay=False,
            help="A file of past loans, to which the reading options apply.",
        ),
    ] = None,
    dataset_id: Annotated[
        str | None, typer.Option(help="A stored data set, in place of `--data`.")
    ] = None,
) -> None:
    if (data is None) == (dataset_id is None):
        raise Invalid("Give either --data or --dataset-id.")
    request, _ = import_from_text([*options, ("dataset_id", dataset_id or "not yet stored")])
    settings, engine = connect()
    if data is not None:
        table = read_table(data, reading, settings.file_limits)
        warn(table.profile.warnings)
        stored = store_dataset(engine, table, typer.format_filename(data.name), COMMAND_LINE.name)
        notices.print(f"Stored {stored.rows:,} rows, as --dataset-id {stored.id}")
        request = request.model_copy(update={"dataset_id": stored.id})
    job = submit_import(engine, settings, request, COMMAND_LINE, file, ReadOptions())
    job = wait_for_job(engine, settings, job)
    with engine.connect() as connection:
        imported = get_version(connection, job.model, job.versions[0].version).report.imported
    if imported and (found := imported.reconciliation):
        results.print(found.sentence)
        for one in found.differences[:_ROWS_PRINTED]:
            results.print(f"  Row {one.row}: {one.theirs:.6g} there, and {one.ours:.6g} here")


def export(
    model: terminal.ModelName,
    version: terminal.Version,
    format: Annotated[str, typer.Option(help=ExportOptions.model_fields["format"].description)],
    dialect: Annotated[
        str, typer.Option(help=ExportOptions.model_fields["dialect"].description)
    ] = ExportOptions.model_fields["dialect"].default,
    folder: Annotated[
        Path,
        typer.Option(
            exists=True, file_okay=False, writable=True, help="Where the files are written."
        ),
    ] = Path(),
) -> None:
    settings, engine = connect()
    with engine.connect() as connection:
        output = load_model(connection, model, version).output
    for own in dict.fromkeys([format, *output.companion_exports]):
        options = ExportOptions.model_validate({"format": own, "dialect": dialect})
        file = export_version(engine, settings, model, version, options)
        (path := folder / file.file_name).write_bytes(file.content)
        results.print(f"Wrote {typer.format_filename(path)}")
