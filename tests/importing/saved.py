"""Save small tables in the ways that people do, and read them back."""

import io
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

import xlsxwriter

from riskplane.app.importing import Limits, ReadOptions, open_applicants, read_table
from riskplane.models.features.schema import Field, InputSchema


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content


def with_file(content, use):
    with TemporaryDirectory() as folder:
        path = Path(folder, "upload")
        path.write_bytes(as_bytes(content))
        return use(path)


def read(content, limits=None, **options):
    return with_file(
        content, lambda path: read_table(path, ReadOptions(**options), limits or Limits())
    )


def values(content, **options):
    return read(content, **options).table.frame.to_dict(as_series=False)


def warned(imported, *phrases):
    return any(all(phrase in text for phrase in phrases) for text in imported.profile.warnings)


def one_column(cells, name="x", delimiter=";"):
    """A file whose second column holds `cells`."""
    rows = [f'k{delimiter}"{cell}"\n' for cell in cells]
    return f"kind{delimiter}{name}\n" + "".join(rows)


def workbook(**sheets):
    file = io.BytesIO()
    options = {"default_date_format": "yyyy-mm-dd", "strings_to_formulas": False}
    with xlsxwriter.Workbook(file, options | {"in_memory": True}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return file.getvalue()


def parquet(frame):
    file = io.BytesIO()
    frame.write_parquet(file)
    return file.getvalue()


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def schema_of(training, unscored=(), **options):
    """The schema of a model trained on every column of `training` but the `unscored`."""
    table = read(training, **options).table
    fields = []
    for name, kind in table.kinds.items():
        if name not in unscored:
            column = table.frame[name].alias("values").drop_nulls()
            facts = {"example": column[0]}
            if kind == "number":
                facts = {
                    "example": column.median(),
                    "minimum": column.min(),
                    "maximum": column.max(),
                }
            spelling = table.spellings[name]
            fields.append(Field(name=name, kind=kind, spelling=spelling, nullable=True, **facts))
    return InputSchema(fields=tuple(fields), unscored=tuple(unscored))


def portfolio(content, schema, **options):
    """The open file and its chunks."""

    def use(path):
        with open_applicants(path, schema, ReadOptions(**options), Limits()) as file:
            return file, list(file.chunks())

    return with_file(content, use)
