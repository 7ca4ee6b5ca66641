"""Writing many rows as plain SQL. SQLAlchemy's handling of each value costs more than the write."""

from collections.abc import Iterable, Sequence
from datetime import date
from functools import lru_cache
from itertools import chain, islice
from typing import Any

import sqlalchemy as sa

_ROWS_A_STATEMENT = 100


def upsert_rows(
    connection: sa.Connection,
    table: sa.Table,
    names: Sequence[str],
    rows: Sequence[Sequence[Any]],
    *,
    add: bool = False,
) -> None:
    """Insert rows of numbers, text and dates, which all have different keys.

    A row whose key is taken replaces the stored values or, with `add`, is added to them.
    """
    columns: dict[str, Iterable[Any]] = dict(zip(names, zip(*rows, strict=True), strict=bool(rows)))
    for name, values in columns.items():
        if isinstance(table.c[name].type, sa.Date):
            columns[name] = map(_as_text, values)
    rest = zip(*columns.values(), strict=True)
    mark = "?" if connection.dialect.paramstyle == "qmark" else "%s"
    while values := tuple(chain.from_iterable(islice(rest, _ROWS_A_STATEMENT))):
        statement = _statement(table, tuple(names), len(values) // len(names), mark, add)
        connection.exec_driver_sql(statement, values)


@lru_cache(maxsize=2**14)
def _as_text(day: date | None) -> str | None:
    return day.isoformat() if day else None


@lru_cache(maxsize=512)
def _statement(table: sa.Table, names: tuple[str, ...], rows: int, mark: str, add: bool) -> str:
    key = table.primary_key.columns.keys()
    values = ", ".join([f"({', '.join([mark] * len(names))})"] * rows)
    changes = ", ".join(
        f"{name} = excluded.{name}" + f" + {table.name}.{name}" * add
        for name in names
        if name not in key
    )
    return (
        f"INSERT INTO {table.name} ({', '.join(names)}) VALUES {values} "  # noqa: S608
        f"ON CONFLICT ({', '.join(key)}) DO UPDATE SET {changes}"
    )
