"""What sqlglot does not know of each database."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Dialect:
    title: str
    sqlglot_name: str
    most_columns: int
    working_columns: Literal["joined", "excepted", "shown"]
    """How the result drops them. A join by row number needs materialized CTEs."""
    is_tested: bool = False
    """Whether our tests run the query in this database. Otherwise they only parse it."""
    most_steps: int | None = None
    """The limit on the queries of one WITH."""
    most_characters: int | None = None
    most_operands: int | None = None
    """The limit on the names and constants in one expression."""
    double_literal: Literal["exponent", "cast text", "cast decimal"] = "exponent"
    """How to write a double: 1.5e0, CAST('1.5' AS DOUBLE) or CAST(1.5 AS DOUBLE)."""
    is_text: str | None = None
    """The test that `:cell` is a text. It is given only where a number prints with all its
    digits, so that every cell can be read through its text."""
    names: Literal["any case", "as written", "upper case"] = "any case"
    """How a quoted name finds a column that was made in the usual way."""
    unquotable: str = ""
    """Characters that no name can hold."""
    double: str = "DOUBLE"
    text: str | None = None
    """The type of a text, where sqlglot's will not do."""
    collation: str | None = None
    """One that tells accented letters apart, where the default does not."""
    advice: str | None = None

    @property
    def label(self) -> str:
        return self.title if self.is_tested else f"{self.title} (untested)"


_NO_SINGLE_PRECISION = "Keep numbers as doubles or decimals: a 4-byte float can cross a bin's edge."

DIALECTS = {
    "postgresql": Dialect(
        "PostgreSQL",
        "postgres",
        1_600,
        "joined",
        is_tested=True,
        double_literal="cast text",
        is_text="CAST(pg_typeof(:cell) AS TEXT) IN ('text', 'character varying', 'character')",
        names="as written",
        advice="Run SET jit = off first, or compiling a large model takes longer than scoring.",
    ),
    "sqlite": Dialect(
        "SQLite",
        "sqlite",
        2_000,
        "joined",
        is_tested=True,
        is_text="typeof(:cell) = 'text'",
        advice="Needs SQLite 3.35 with its math functions.",
    ),
    "duckdb": Dialect(
        "DuckDB", "duckdb", 100_000, "excepted", is_tested=True, is_text="typeof(:cell) = 'VARCHAR'"
    ),
    "mysql": Dialect(
        "MySQL or MariaDB",
        "mysql",
        4_096,
        "shown",
        is_tested=True,
        most_steps=64,
        is_text="CHARSET(:cell) <> 'binary'",
        text="CHAR CHARACTER SET utf8mb4",
        collation="utf8mb4_bin",
    ),
    "snowflake": Dialect(
        "Snowflake",
        "snowflake",
        100_000,
        "excepted",
        double_literal="cast text",
        names="upper case",
    ),
    "bigquery": Dialect(
        "BigQuery", "bigquery", 10_000, "excepted", most_characters=1_000_000, unquotable="`\\\r\n"
    ),
    "redshift": Dialect(
        "Redshift",
        "redshift",
        1_600,
        "shown",
        most_characters=16_000_000,
        double_literal="cast text",
        advice=_NO_SINGLE_PRECISION,
    ),
    "databricks": Dialect(
        "Databricks", "databricks", 100_000, "excepted", is_text="typeof(:cell) = 'string'"
    ),
    "tsql": Dialect(
        "SQL Server",
        "tsql",
        4_096,
        "shown",
        most_operands=65_535,
        text="NVARCHAR(4000)",
        collation="Latin1_General_100_BIN2",
        advice=_NO_SINGLE_PRECISION,
    ),
    "oracle": Dialect(
        "Oracle",
        "oracle",
        1_000,
        "shown",
        double_literal="cast decimal",  # A text would be read by the session's decimal mark.
        names="upper case",
        unquotable='"',
        double="BINARY_DOUBLE",
        text="VARCHAR2(4000)",
        advice=_NO_SINGLE_PRECISION,
    ),
    "trino": Dialect(
        "Trino",
        "trino",
        100_000,
        "shown",
        most_characters=1_000_000,
        is_text="typeof(:cell) LIKE '%char%'",
    ),
}
