"""Save small tables in the ways that people do, and read them back."""

import io
import zipfile
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import pyreadstat
import xlsxwriter
import xlwt

from riskplane.app.common.limits import Limits
from riskplane.app.ingest.applicants import open_applicants
from riskplane.app.ingest.read_options import ReadOptions
from riskplane.app.ingest.upload import read_table
from riskplane.models.fields.schema import Field, InputSchema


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


def old_workbook(rows, corner=0):
    """An xls. `#DIV/0!` and its like are error cells."""
    book = xlwt.Workbook()
    sheet = book.add_sheet("loans")
    for number, row in enumerate(rows, corner):
        for column, cell in enumerate(row, corner):
            if str(cell).startswith("#"):
                sheet.row(number).set_cell_error(column, cell)
            elif cell is not None:
                sheet.write(number, column, cell)
    book.save(file := io.BytesIO())
    return file.getvalue()


def ods(rows, last_rows=""):
    """With error cells and padding as LibreOffice writes them. `last_rows` is XML."""

    def cell(value):
        if isinstance(value, date):
            kind = f'office:value-type="date" office:date-value="{value}"'
        elif not isinstance(value, str):
            kind = f'office:value-type="float" office:value="{value}"'
        elif value.startswith("#"):
            kind = 'table:formula="of:=1/0" office:value-type="string" office:string-value=""'
        else:
            kind = 'office:value-type="string"'
        return f"<table:table-cell {kind}><text:p>{value}</text:p></table:table-cell>"

    padding = '<table:table-cell table:number-columns-repeated="16000"/></table:table-row>'
    body = "".join(f"<table:table-row>{''.join(map(cell, row))}{padding}" for row in rows)
    body += f'{last_rows}<table:table-row table:number-rows-repeated="1000000">{padding}'
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text", "manifest")
    )
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "Configurations2/": "",
            "META-INF/manifest.xml": f"<manifest:manifest {spaces}></manifest:manifest>",
            "content.xml": f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="loans">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        }
    )


def statistical(form, frame, **about):
    """`form` is sav, dta or xport."""

    def write(path):
        getattr(pyreadstat, f"write_{form}")(frame, path, **about)
        return path.read_bytes()

    return with_file(b"", write)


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


def portfolio(content, schema, amounts=(), **options):
    """The open file and its chunks."""
    asked = {"amounts": amounts} if amounts else {}

    def use(path):
        with open_applicants(path, schema, ReadOptions(**options), Limits(), **asked) as file:
            return file, list(file.chunks())

    return with_file(content, use)
