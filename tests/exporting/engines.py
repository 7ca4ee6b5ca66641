"""Other people's software, running an export on a frame of applicants."""

import json
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import polars as pl
import psycopg
import pymysql
from sqlglot import exp

from riskplane.models.exporting.examples import answers
from riskplane.models.exporting.pmml import write_pmml
from riskplane.models.exporting.sql import write_sql
from riskplane.models.policy import PointsScale

SCALE = PointsScale(base_score=700, base_odds=30, points_to_double_odds=40)
_TYPES = {
    pl.Float64: "DOUBLE PRECISION",
    pl.Float32: "FLOAT4",
    pl.Int64: "BIGINT",
    pl.String: "TEXT",
    pl.Date: "DATE",
    pl.Boolean: "BOOLEAN",
}


class Database:
    quoting = None

    def export(self, model):
        return write_sql(model, SCALE, self.dialect, "A test")

    def run(self, query, frame):
        """The result's rows, by column."""
        columns = ", ".join(
            f"{exp.to_identifier(name, quoted=True).sql(self.quoting)} {_TYPES[type(kind)]}"
            for name, kind in frame.schema.items()
        )
        with closing(self.connect()) as connection:
            cursor = connection.cursor()
            cursor.execute(f"CREATE TEMPORARY TABLE applicants ({columns})")
            self.insert(cursor, frame)
            cursor.execute(query)
            names = [column[0] for column in cursor.description]
            assert len(set(names)) == len(names)
            return dict(zip(names, map(list, zip(*cursor.fetchall(), strict=True)), strict=True))


class Sqlite(Database):
    dialect = "sqlite"

    def connect(self):
        return sqlite3.connect(":memory:")

    def insert(self, cursor, frame):
        marks = ",".join("?" * frame.width)
        rows = frame.cast({pl.Date: pl.String, pl.Float32: pl.String}).rows()  # It has neither.
        cursor.executemany(f"INSERT INTO applicants VALUES ({marks})", rows)  # noqa: S608


class DuckDB(Database):
    dialect = "duckdb"

    def connect(self):
        return duckdb.connect(config={"threads": 1})

    def insert(self, cursor, frame):
        columns = ",".join(["UNNEST(?)"] * frame.width)
        cells = [column.to_list() for column in frame]
        cursor.execute(f"INSERT INTO applicants SELECT {columns}", cells)


class PostgreSQL(Database):
    dialect = "postgresql"

    def __init__(self, server):
        self._url = server.new_database().replace("+psycopg", "")

    def connect(self):
        return psycopg.connect(self._url, options="-c jit=off")

    def insert(self, cursor, frame):
        with cursor.copy("COPY applicants FROM STDIN") as copy:
            for row in frame.rows():
                copy.write_row(row)


class MariaDB(Database):
    dialect = quoting = "mysql"

    def __init__(self, socket):
        self._socket = str(socket)

    def run(self, query, frame):
        """Its temporary tables shuffle rows once they fill several pages."""
        result = super().run(query, frame.with_columns(place=pl.int_range(pl.len())))
        if "place" in result:
            order = np.argsort(result["place"])
        else:  # The table has a `score`, so only its fields come back.
            own = {name: "rp_score" if name == "score" else name for name in frame.columns}
            own = {name: there for name, there in own.items() if there in result}
            returned = list(zip(*map(result.get, own.values()), strict=True))
            order = list(map(returned.index, frame[list(own)].rows()))
        return {name: [cells[at] for at in order] for name, cells in result.items()}

    def connect(self):
        return pymysql.connect(unix_socket=self._socket, database="exports")

    def insert(self, cursor, frame):
        marks = ",".join(["%s"] * frame.width)
        cursor.executemany(f"INSERT INTO applicants VALUES ({marks})", frame.rows())  # noqa: S608


class Pypmml:
    dialect = "pmml"

    def export(self, model):
        return write_pmml(model, SCALE, {}, "A test")

    def run(self, document, frame):
        from pypmml import Model

        # As JSON of our own, since pandas would round each number to ten digits.
        rows = {"columns": frame.columns, "data": frame.cast({pl.Date: pl.String}).rows()}
        result = json.loads(Model.fromString(document).predict(json.dumps(rows)))
        columns = map(list, zip(*result["data"], strict=True))
        return dict(zip(result["columns"], columns, strict=True))


class Jpmml(Pypmml):
    def __init__(self, backend):
        self._backend = backend

    def run(self, document, frame):
        """It first checks the document's own test applicants."""
        from jpmml_evaluator import make_evaluator

        evaluator = make_evaluator(document.encode(), backend=self._backend).verify()
        rows = frame.cast({pl.Date: pl.String}).to_pandas()
        result, errors = evaluator.evaluateAll(rows, error_col=None)
        assert errors is None, set(errors.dropna())
        return result.to_dict("list")


def assert_agrees(engine, model, frame):
    result = engine.run(engine.export(model), frame)
    expected = answers(model, SCALE, frame.cast({pl.Date: pl.String}))
    assert np.ptp(expected["score"]) > 0
    if engine.dialect == "pmml" and "score" in frame:
        result["score"] = result["rp_score"]
    for name, tolerance in (("probability_of_default", 1e-9), ("score", 1e-7)):
        np.testing.assert_allclose(np.array(result[name], float), expected[name], 0, tolerance)
    return result
