"""A typed client of the service."""

import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from riskplane.library.answers import (
    Dataset,
    Decision,
    JobState,
    ModelState,
    OutcomesRecorded,
    Proposal,
    RefusedRow,
)
from riskplane.library.connection import Connection, ServiceError, widened

if TYPE_CHECKING:  # a loan system that only scores should not wait for polars
    from riskplane.library.frames import Data, Frame

__all__ = ["Client", "ServiceError"]

Progress = Callable[[JobState], object]

_SECONDS_BETWEEN_LOOKS = 0.25


class Client:
    """Each method takes the options of its route. Threads may share a client.

    A refusal raises ServiceError. A 503 is first tried again, up to `retries` times.
    """

    def __init__(
        self, url: str, key: str | None = None, *, timeout: float = 300, retries: int = 5
    ) -> None:
        self._service = Connection(url, key, timeout, retries)

    def close(self) -> None:
        self._service.http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def upload(self, data: "Data", *, name: str | None = None, **options: Any) -> Dataset:
        """Store a pandas or polars frame, or a file, as a data set."""
        from riskplane.library.frames import as_file, declared_categories

        with as_file(data) as file:
            kinds = dict.fromkeys(declared_categories(data), "category") | options.get("kinds", {})
            query = options | {"name": name, "kinds": kinds or None}
            answer = self._service.request("POST", "datasets", query=query, body=file)
        return Dataset(**answer.json())

    def train(
        self,
        name: str,
        dataset_id: str,
        *,
        target: str,
        progress: Progress | None = None,
        **options: Any,
    ) -> JobState:
        """Queue a job, and `wait` for it."""
        body = options | {"name": name, "dataset_id": dataset_id, "target": target}
        return self.wait(self._service.request("POST", "train", body=body).json()["id"], progress)

    def import_model(
        self,
        name: str,
        file: str | os.PathLike[str],
        *,
        format: str,
        dataset_id: str,
        target: str,
        **options: Any,
    ) -> JobState:
        """Make a version of a model's file, and `wait` for it."""
        query = options | {"format": format, "dataset_id": dataset_id, "target": target}
        job = self._service.request("POST", "models", name, "import", query=query, body=Path(file))
        return self.wait(job.json()["id"])

    def wait(self, job_id: str, progress: Progress | None = None) -> JobState:
        """Until the job has succeeded. `progress` is given its state whenever that moves on."""
        told = None
        while True:
            job = JobState(**self._service.request("GET", "jobs", job_id, repeatable=True).json())
            if progress and told != (told := (job.status, job.progress)):
                progress(job)
            if job.status == "succeeded":
                return job
            if job.status == "failed":
                raise ServiceError(str(job.error), code=job.error_code, field=job.error_field)
            if job.status == "cancelled":
                raise ServiceError(f"Job {job.id} was cancelled.", code="cancelled")
            time.sleep(_SECONDS_BETWEEN_LOOKS)

    def export(self, name: str, version: int, *, format: str, **options: Any) -> bytes:
        path, query = ("models", name, "versions", version, "export"), options | {"format": format}
        return self._service.request("GET", *path, query=query, repeatable=True).content

    def promote(self, name: str, version: int, **options: Any) -> ModelState | Proposal:
        """Put a version live or, under change control, propose it."""
        path = "models", name, "versions", version, "promote"
        answer = self._service.request("POST", *path, body=options)
        return (Proposal if answer.status_code == 202 else ModelState)(**answer.json())

    def challenge(self, name: str, version: int, **options: Any) -> ModelState:
        """Have this version score the live traffic in shadow."""
        body = options | {"version": version}
        answer = self._service.request("PUT", "models", name, "challenger", body=body)
        return ModelState(**answer.json())

    def score(
        self,
        model: str,
        applicant: Mapping[str, Any],
        *,
        explain: bool = False,
        log: bool = True,
        idempotency_key: str | None = None,
        **options: Any,
    ) -> Decision:
        """Give `idempotency_key` to make a later call of your own a retry of this one."""
        answer = self._service.request(
            "POST",
            "score",
            query={"explain": explain or None, "log": None if log else False},
            body=options | {"model": model, "applicant": applicant},
            idempotency_key=idempotency_key,
            repeatable=True,
        )
        return Decision(**answer.json())

    def score_batch(
        self,
        model: str,
        applicants: "Iterable[Mapping[str, Any]] | Frame",
        *,
        references: Iterable[str | int] | None = None,
        explain: bool = False,
        log: bool = True,
        idempotency_key: str | None = None,
        **options: Any,
    ) -> list[Decision | RefusedRow]:
        """Up to 10,000, in order. A bad row fails alone."""
        body = {"model": model, "applicants": _rows(applicants)}
        answer = self._service.request(
            "POST",
            "score",
            "batch",
            query={"explain": explain or None, "log": None if log else False},
            body=options | body | {"references": None if references is None else [*references]},
            idempotency_key=idempotency_key,
            repeatable=True,
        )
        results = answer.json()["results"]
        return [RefusedRow(**one) if "error" in one else Decision(**one) for one in results]

    def record_outcomes(
        self, outcomes: "Iterable[Mapping[str, Any]] | Frame", **options: Any
    ) -> OutcomesRecorded:
        """Each has `defaulted` or dates, and a `decision_id` or a `reference` of `model`."""
        body = options | {"outcomes": _rows(outcomes)}
        answer = self._service.request("POST", "outcomes", body=body, repeatable=True)
        return OutcomesRecorded(**answer.json())


def _rows(rows: Any) -> Sequence[Mapping[str, Any]]:
    if hasattr(rows, "iloc"):
        if repeated := rows.columns[rows.columns.duplicated()].tolist():
            raise ValueError(f"The frame has more than one column called {repeated[0]!r}.")
        return list(rows.apply(widened).to_dict("records"))
    if hasattr(rows, "iter_rows"):
        return list(rows.with_columns(map(widened, rows.get_columns())).iter_rows(named=True))
    return list(rows)
