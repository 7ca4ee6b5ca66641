"""What the log keeps of a file's row: the fields and inputs as read, and the other cells as text.

A field that only the challenger scores is logged as read too. Alone, its text could be misread:
it takes the whole column to tell whether `1.234` is about one or about a thousand.
"""

from collections.abc import Iterator
from contextlib import suppress

import polars as pl

from riskplane.app.importing import ApplicantFile, Chunk
from riskplane.models.arrays import Integers
from riskplane.models.errors import InputError
from riskplane.models.features.schema import InputSchema


class LoggedApplicants:
    def __init__(
        self, file: ApplicantFile, schema: InputSchema, challenger: InputSchema | None
    ) -> None:
        self._other_columns = file.other_columns
        self._challengers_chunks: Iterator[Chunk] | None = None
        if challenger and (extra := [f for f in challenger.fields if f.name not in schema.names]):
            # A challenger never fails a file. Its own entry will say what it lacked.
            with suppress(InputError):
                own = InputSchema(fields=tuple(extra), unscored=schema.names)
                self._challengers_chunks = file.read_as(own).chunks()

    def of(self, chunk: Chunk, positions: Integers) -> list[str]:
        """As JSON, the rows at these positions. Call it for each chunk, in order."""
        columns = {name: chunk.original.get_column(name) for name in self._other_columns}
        columns = chunk.fields.to_dict() | columns
        lines = _json_lines(columns)
        if self._challengers_chunks is not None:
            extra, as_text = next(self._challengers_chunks), lines
            lines = _json_lines(columns | extra.fields.to_dict())
            for position in extra.errors:
                lines[position] = as_text[position]
        return [lines[position] for position in positions.tolist()]


def _json_lines(columns: dict[str, pl.Series]) -> list[str]:
    return pl.DataFrame(columns).write_ndjson().split("\n")
