"""Reading the log a page at a time."""

from typing import Any

import sqlalchemy as sa

from riskplane.app.db.tables import Row

_BYTES_A_PAGE = 4 * 2**20
_ROWS_A_FETCH = 16


def first_rows(
    connection: sa.Connection, query: sa.Select[Any], limit: int
) -> tuple[list[Row], bool]:
    """Return up to `limit` rows of the log, and whether there are more.

    An applicant may be megabytes long, so a page also ends at a limit in bytes.
    """
    kept: list[Row] = []
    size = 0
    streamed = query.limit(limit + 1).execution_options(yield_per=_ROWS_A_FETCH)
    with connection.execute(streamed) as rows:
        for row in rows:
            if len(kept) == limit or size >= _BYTES_A_PAGE:
                return kept, True
            kept.append(row)
            size += sum(len(cell) for cell in row if isinstance(cell, str | bytes))
    return kept, False
