"""The servers that Riskplane is measured against, each one process with no access log."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import lightgbm
import numpy as np
import orjson
import polars as pl

from benchmarks.serving.environments import CHECKOUT, programs_of
from benchmarks.serving.processes import HOST, environment, free_port, running
from benchmarks.serving.routes import CSV, Route, Server, as_csv, score_routes
from benchmarks.taiwan import TARGET

FOREST = {"num_iterations": 300, "num_leaves": 15, "learning_rate": 0.03}
NO_TELEMETRY = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true"}


def fit_booster(table: pl.DataFrame) -> lightgbm.Booster:
    applicants = table.drop(TARGET)
    data = lightgbm.Dataset(
        applicants.to_numpy(), table[TARGET].to_numpy(), feature_name=applicants.columns
    )
    return lightgbm.train({"objective": "binary", "verbose": -1, **FOREST}, data)


@contextmanager
def peers(table: pl.DataFrame, folder: Path) -> Iterator[list[Server]]:
    """The empty route, then the servers that predict, each checked against LightGBM itself."""
    applicants = table.drop(TARGET)
    booster = fit_booster(table)
    booster.save_model(folder / "model.txt")
    applicants.head(5).write_csv(folder / "example.csv")
    with ExitStack() as stack:
        mlflows = (partial(_mlflow, signed=signed) for signed in (True, False))
        starts = (_empty, _mlserver, *mlflows, _plain)
        empty, *predicting = (stack.enter_context(start(folder)) for start in starts)
        for server in predicting:
            for route, rows in ((server.single, 1), (server.batch, 5), (server.file, 5)):
                if route:
                    risks = route.risks(route.post(route.body(applicants[:rows])))
                    expected = booster.predict(applicants[:rows].to_numpy())
                    np.testing.assert_allclose(risks, expected, err_msg=route.url)
        yield [empty, *predicting]


@contextmanager
def _uvicorn(module: str, folder: Path) -> Iterator[str]:
    port = free_port()
    address = f"http://{HOST}:{port}"
    command = [sys.executable, "-m", "uvicorn", f"benchmarks.serving.{module}:app"]
    command += ["--app-dir", CHECKOUT, "--host", HOST, "--port", port, "--no-access-log"]
    with running(command, folder / f"{module}.log", f"{address}/openapi.json"):
        yield address


@contextmanager
def _empty(folder: Path) -> Iterator[Server]:
    with _uvicorn("empty_app", folder) as address:
        single, _, _ = score_routes(address, "gbdt", {})
        yield Server("Empty FastAPI route", single)


@contextmanager
def _plain(folder: Path) -> Iterator[Server]:
    with _uvicorn("plain_app", folder) as address:
        yield Server("FastAPI, pandas, `pred_contrib`, commit", *score_routes(address, "gbdt", {}))


@contextmanager
def _mlserver(folder: Path) -> Iterator[Server]:
    model = {
        "name": "gbdt",
        "implementation": "mlserver_lightgbm.LightGBMModel",
        "parameters": {"uri": "model.txt"},
    }
    (folder / "model-settings.json").write_text(json.dumps(model))
    port = free_port()
    settings = {
        "host": HOST,
        "http_port": port,
        "grpc_port": free_port(),
        "metrics_port": free_port(),
        # Its fastest set-up: predict in the server's own process, and record nothing.
        "parallel_workers": 0,
        "debug": False,
        "metrics_endpoint": None,
        "gzip_enabled": False,
    }
    (folder / "settings.json").write_text(json.dumps(settings))

    def body(rows: pl.DataFrame) -> bytes:
        tensor = {"name": "applicants", "shape": rows.shape, "datatype": "FP64"}
        return orjson.dumps({"inputs": [tensor | {"data": rows.to_numpy().ravel().tolist()}]})

    address = f"http://{HOST}:{port}/v2/models/gbdt"
    route = Route(f"{address}/infer", body, lambda response: response.json()["outputs"][0]["data"])
    command = [programs_of("mlserver") / "mlserver", "start", "."]
    with running(command, folder / "mlserver.log", f"{address}/ready"):
        yield Server("MLServer, tuned, predicting only", route, route)


@contextmanager
def _mlflow(folder: Path, signed: bool) -> Iterator[Server]:
    """A model saved with an input example has a signature, against which requests are checked."""
    programs, port = programs_of("mlflow"), free_port()
    name = "mlflow-signed" if signed else "mlflow-unsigned"
    example = "pandas.read_csv('example.csv')" if signed else "None"
    # MLflow starts uvicorn by name.
    settings = NO_TELEMETRY | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
    save = (
        "import lightgbm, mlflow.lightgbm, pandas; mlflow.lightgbm.save_model("
        f"lightgbm.Booster(model_file='model.txt'), '{name}', "
        f"input_example={example}, pip_requirements=[])"
    )
    subprocess.run(
        [programs / "python", "-c", save], cwd=folder, env=environment(settings), check=True
    )

    def body(rows: pl.DataFrame) -> bytes:
        return orjson.dumps({"dataframe_split": {"columns": rows.columns, "data": rows.rows()}})

    address = f"http://{HOST}:{port}"
    route = Route(f"{address}/invocations", body, lambda response: response.json()["predictions"])
    command = [programs / "mlflow", "models", "serve", "--model-uri", name]
    command += ["--env-manager", "local", "--host", HOST, "--port", port, "--workers", 1]
    settings["UVICORN_ACCESS_LOG"] = "false"
    with running(command, folder / f"{name}.log", f"{address}/ping", settings):
        file = replace(route, body=as_csv, headers=CSV)
        checks = "with a signature" if signed else "with no signature"
        yield Server(f"`mlflow models serve`, {checks}", route, route, file)
