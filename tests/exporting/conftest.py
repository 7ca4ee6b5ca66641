import pytest

from tests.exporting.engines import DuckDB, PostgreSQL, Pypmml, Sqlite


@pytest.fixture(
    params=[
        "sqlite",
        "duckdb",
        pytest.param("postgresql", marks=pytest.mark.slow),
        pytest.param("pypmml", marks=pytest.mark.slow),
    ]
)
def software(request):
    if request.param == "postgresql":
        return PostgreSQL(request.getfixturevalue("postgres"))
    if request.param == "pypmml":
        request.getfixturevalue("program")("java")
    return {"sqlite": Sqlite, "duckdb": DuckDB, "pypmml": Pypmml}[request.param]()
