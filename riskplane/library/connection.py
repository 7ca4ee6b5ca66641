"""Requests to the service: their JSON, their retries and their errors."""

import json
import math
import uuid
from collections.abc import Mapping
from contextlib import nullcontext
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx
import tenacity

_LONGEST_WAIT = 8


class ServiceError(Exception):
    """The service refused a request, or a job did not succeed.

    Attributes:
        detail: The service's own message, for a person.
        status: The HTTP status, or None for a job.
        code: The kind of error, such as "no_live_version", or None if a proxy answered.
        field: The option that the error is about, such as "rules.2.when", or None.
    """

    def __init__(
        self,
        detail: str,
        status: int | None = None,
        code: str | None = None,
        field: str | None = None,
    ) -> None:
        super().__init__(detail)
        self.detail, self.status, self.code, self.field = detail, status, code, field


class Connection:
    def __init__(self, url: str, key: str | None, timeout: float, retries: int) -> None:
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self.http = httpx.Client(base_url=url, headers=headers, timeout=timeout)
        self._retries = retries

    def request(
        self,
        method: str,
        *path: str | int,
        query: Mapping[str, Any] | None = None,
        body: Mapping[str, Any] | Path | bytes | None = None,
        headers: Mapping[str, str] | None = None,
        idempotency_key: str | None = None,
        repeatable: bool = False,
        once: bool = False,
    ) -> httpx.Response:
        """Send a request, retrying a 503. Every attempt has the same idempotency key.

        A request whose answer was lost may have been carried out, so it is sent again only if it
        is `repeatable`. With `once`, not even a 503 is retried.
        """
        address = "/" + "/".join(quote(str(part), safe="") for part in path)
        sent = {"Idempotency-Key": idempotency_key or uuid.uuid4().hex, **(headers or {})}
        # A query cannot hold a null, and no option in one means anything by it but its default.
        params = {key: _in_a_query(one) for key, one in (query or {}).items() if one is not None}

        content = body if isinstance(body, bytes) else None
        if isinstance(body, Mapping):
            sent["Content-Type"] = "application/json"
            content = json.dumps(_as_json_value(body)).encode()

        def attempt() -> httpx.Response:
            with body.open("rb") if isinstance(body, Path) else nullcontext(content) as data:
                answer = self.http.request(
                    method, address, params=params, headers=sent, content=data
                )
            if not answer.is_success:
                raise _error_in(answer)
            return answer

        def is_transient(error: BaseException) -> bool:
            if isinstance(error, ServiceError):
                return error.status == httpx.codes.SERVICE_UNAVAILABLE
            lost = (httpx.NetworkError, httpx.TimeoutException, httpx.RemoteProtocolError)
            return repeatable and isinstance(error, lost)

        return tenacity.Retrying(
            retry=tenacity.retry_if_exception(is_transient),
            wait=tenacity.wait_exponential(0.5, _LONGEST_WAIT) + tenacity.wait_random(0, 0.25),
            stop=tenacity.stop_after_attempt(1 if once else 1 + self._retries),
            reraise=True,
        )(attempt)


def _error_in(answer: httpx.Response) -> ServiceError:
    status = answer.status_code
    if answer.headers.get("Content-Type", "").startswith("application/problem+json"):
        problem = answer.json()
        return ServiceError(problem["detail"], status, problem.get("code"), problem.get("field"))
    return ServiceError(f"{status} {answer.reason_phrase}", status)  # a proxy's own page


def _in_a_query(value: Any) -> Any:
    if isinstance(value, float):  # As an option, NaN is an answer and not a blank.
        return str(value)
    return (
        json.dumps(_as_json_value(value)) if isinstance(value, Mapping) else _as_json_value(value)
    )


def float32_as_decimal(values: Any) -> Any:
    """Widen float32 numbers to the decimals that they show. A plain cast puts 0.8 above 0.8."""
    if str(getattr(values, "dtype", "")).lower() != "float32":
        return values
    if hasattr(values, "cast"):  # It is a column of polars.
        return values.cast(str).cast(float)
    return values.astype("float32").astype(str).astype(float)  # The first makes pandas' NA a NaN.


def _as_json_value(value: Any) -> Any:
    """Convert a value to one that JSON can hold. A frame's NaN, NA and NaT become null."""
    value = float32_as_decimal(value)
    if hasattr(value, "items"):  # a mapping, or a row of a pandas frame
        return {str(key): _as_json_value(item) for key, item in value.items()}
    if (kind := getattr(getattr(value, "dtype", None), "kind", None)) in ("M", "m"):
        # Finer than microseconds, NumPy's dates and durations would turn into plain integers.
        value = value.astype(f"{kind}8[us]")
    if hasattr(value, "tolist"):  # NumPy's numbers and arrays
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_as_json_value(item) for item in value]
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, timedelta):
        return value / timedelta(days=1)  # A frame's durations are trained on in days.
    if isinstance(value, float | Decimal):
        return None if math.isnan(value) else float(value)
    return value.isoformat().removesuffix("T00:00:00") if isinstance(value, date) else value
