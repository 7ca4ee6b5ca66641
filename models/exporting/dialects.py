"""What sqlglot does not know of each database."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Dialect:
    title: str
    sqlglot_name: str
    most_columns: int
    working_columns: Literal["joined", "excepted", "shown"]
    """How the result is rid of them. A join by row number needs CTEs that are computed once."""
    casts_numbers: bool = False
    """Whether 1.5e0 would be a decimal, and not a double."""
    has_nan: bool = False
    tells_case_apart: bool = False
    """In quoted names."""
    unquotable: str = ""
    """Characters that no name can hold."""
    double: str = "DOUBLE"
    text: str = "TEXT"
    advice: str | None = None


DIALECTS = {
    "sqlite": Dialect(
        "SQLite",
        "sqlite",
        2_000,
        "joined",
        advice="Needs SQLite 3.35 with its math functions. A row whose number or date cannot be "
        "read gets null.",
    ),
    "postgresql": Dialect(
        "PostgreSQL",
        "postgres",
        1_600,
        "joined",
        casts_numbers=True,
        has_nan=True,
        tells_case_apart=True,
        advice="Run SET jit = off first, or compiling a large model takes longer than scoring.",
    ),
    "duckdb": Dialect("DuckDB", "duckdb", 100_000, "excepted", has_nan=True),
    "snowflake": Dialect(
        "Snowflake",
        "snowflake",
        100_000,
        "excepted",
        casts_numbers=True,
        has_nan=True,
        tells_case_apart=True,
    ),
    "bigquery": Dialect("BigQuery", "bigquery", 10_000, "excepted", unquotable="`\\\r\n"),
    "redshift": Dialect("Redshift", "redshift", 1_600, "shown", casts_numbers=True),
    "databricks": Dialect("Databricks", "databricks", 100_000, "excepted", has_nan=True),
    "tsql": Dialect("SQL Server", "tsql", 4_096, "shown", text="NVARCHAR(4000)"),
    "mysql": Dialect("MySQL", "mysql", 4_096, "shown"),
    "oracle": Dialect(
        "Oracle",
        "oracle",
        1_000,
        "shown",
        casts_numbers=True,
        tells_case_apart=True,
        unquotable='"',
        double="BINARY_DOUBLE",
        text="VARCHAR(4000)",
    ),
    "trino": Dialect("Trino", "trino", 100_000, "shown"),
}
