"""How each server is asked to score applicants, and how its answers are read."""

import io
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import httpx
import orjson
import polars as pl

JSON = {"Content-Type": "application/json"}
CSV = {"Content-Type": "text/csv"}
ARROW = {"Content-Type": "application/vnd.apache.arrow.stream"}
RISK = "probability_of_default"

# No connection is kept, as a server may close an idle one just as it is reused.
client = httpx.Client(
    timeout=600, limits=httpx.Limits(max_keepalive_connections=0), trust_env=False
)


@dataclass(frozen=True, eq=False)
class Route:
    url: str
    body: Callable[[pl.DataFrame], bytes]
    risks: Callable[[httpx.Response], list[float]]
    headers: Mapping[str, str] = field(default_factory=JSON.copy)

    def post(self, body: bytes) -> httpx.Response:
        return succeeded(client.post(self.url, content=body, headers=self.headers))


@dataclass(frozen=True, eq=False)
class Server:
    title: str
    single: Route | None
    batch: Route | None = None
    file: Route | None = None


def succeeded(response: httpx.Response) -> httpx.Response:
    if not response.is_success:
        raise SystemExit(f"{response.url} answered {response.status_code}: {response.text[:500]}")
    return response


def score_routes(
    address: str, model: str, headers: Mapping[str, str], query: str = ""
) -> tuple[Route, Route, Route]:
    """Riskplane's three routes, which the plain FastAPI service also has."""
    single = Route(
        f"{address}/score{query}",
        lambda rows: orjson.dumps({"model": model, "applicant": rows.row(0, named=True)}),
        lambda response: [response.json()[RISK]],
        {**JSON, **headers},
    )
    batch = Route(
        f"{address}/score/batch{query}",
        lambda rows: orjson.dumps({"model": model, "applicants": rows.to_dicts()}),
        lambda response: [result[RISK] for result in response.json()["results"]],
        {**JSON, **headers},
    )
    file = Route(
        f"{address}/score/file?model={model}",
        as_csv,
        lambda response: pl.read_csv(io.BytesIO(response.content), columns=[RISK])[RISK].to_list(),
        {**CSV, **headers},
    )
    return single, batch, file


def arrow_route(address: str, query: str, headers: Mapping[str, str]) -> Route:
    return Route(
        f"{address}/score/batch?{query}",
        lambda rows: rows.write_ipc_stream(None).getvalue(),
        lambda response: pl.read_ipc_stream(response.content)[RISK].to_list(),
        {**ARROW, **headers},
    )


def as_csv(rows: pl.DataFrame) -> bytes:
    return rows.write_csv().encode()
