"""A typed client of the service."""

import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import httpx

from riskplane.library.answers import (
    ChangedPolicy,
    Dataset,
    Decision,
    Forecast,
    HistoryAnalysis,
    JobState,
    ModelState,
    Notice,
    OutcomesRecorded,
    Proposal,
    RefusedRow,
)
from riskplane.library.connection import Connection, ServiceError, float32_as_decimal

if TYPE_CHECKING:  # a loan system that only scores should not wait for polars
    from riskplane.library.arrow import SameFrame
    from riskplane.library.frames import Data, Frame

__all__ = ["Client", "ServiceError"]

Progress = Callable[[JobState], object]

_POLL_SECONDS = 0.25


class Client:
    """A connection to the service, which threads may share.

    Each method passes its further keywords to its route as options, and None is JSON's null. It
    raises `ServiceError` if the service refuses, and httpx's own error if it cannot be reached.

    Args:
        url: The service's address, such as "http://127.0.0.1:8000".
        key: An API key, if the service has any.
        timeout: The seconds to wait for the service in each attempt.
        retries: How often a request is tried again after a 503.
    """

    def __init__(
        self, url: str, key: str | None = None, *, timeout: float = 300, retries: int = 5
    ) -> None:
        self._service = Connection(url, key, timeout, retries)

    def close(self) -> None:
        """Close the connections. Leaving a `with` block does so too."""
        self._service.http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def upload(self, data: "Data", *, name: str | None = None, **options: Any) -> Dataset:
        """Store a frame or a file as a data set, and return its id and profile.

        Args:
            data: A pandas or polars frame, or a path. A frame's categories stay categories.
            name: What the dashboard calls the data set.
        """
        from riskplane.library.frames import as_file, declared_categories

        with as_file(data) as file:
            kinds = dict.fromkeys(declared_categories(data), "category") | options.get("kinds", {})
            query = options | {"name": name, "kinds": kinds or None}
            answer = self._service.request("POST", "datasets", query=query, body=file)
        return Dataset(**answer.json())

    def datasets(self) -> list[Dataset]:
        """Return the latest hundred data sets, newest first."""
        answer = self._service.request("GET", "datasets", repeatable=True)
        return [Dataset(**one) for one in answer.json()["datasets"]]

    def sources(self) -> list[str]:
        """Return the names of the databases that `query` can read."""
        return list(self._service.request("GET", "sources").json()["sources"])

    def query(self, source: str, sql: str, *, name: str | None = None, **options: Any) -> Dataset:
        """Store the result of a single SELECT as a data set, and return its id and profile."""
        body = options | {"source": source, "sql": sql, "name": name}
        answer = self._service.request("POST", "datasets", "query", body=body, once=True)
        return Dataset(**answer.json())

    def rerun_query(self, dataset_id: str) -> Dataset:
        """Run a data set's query again, and return the new data set."""
        answer = self._service.request("POST", "datasets", dataset_id, "rerun", once=True)
        return Dataset(**answer.json())

    def analyse_history(self, history: Mapping[str, Any], **options: Any) -> HistoryAnalysis:
        """Return a history's roll rates, how it matures, and a proposed definition of default.

        Args:
            history: Its `dataset_id`, and which column is which.
        """
        body = options | {"history": history}
        answer = self._service.request("POST", "histories", "analysis", body=body, repeatable=True)
        return HistoryAnalysis(**answer.json())

    def sample(
        self,
        history: Mapping[str, Any],
        applications: Mapping[str, Any],
        definition: Mapping[str, int | None],
        **options: Any,
    ) -> Dataset:
        """Store the applications with the outcomes that their history gives, under `defaulted`.

        Args:
            history: As in `analyse_history`.
            applications: Their `dataset_id` and `loan_column`.
            definition: `bad_days` and `window_months`.
        """
        body = options | {
            "history": history,
            "applications": applications,
            "definition": definition,
        }
        return Dataset(**self._service.request("POST", "samples", body=body).json())

    def join(
        self, dataset_id: str, records_id: str, *, on: str, as_: str, **options: Any
    ) -> Dataset:
        """Store a copy of a data set in which each row has a list of records, and return it.

        Args:
            records_id: The data set of records, such as trade lines.
            on: The column that says whose each row and each record is.
            as_: The name of the new column.
        """
        body = options | {"dataset_id": records_id, "on": on, "as": as_}
        answer = self._service.request("POST", "datasets", dataset_id, "join", body=body)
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
        """Train versions of the model `name`, and return the job once it has succeeded.

        Args:
            dataset_id: The `id` from `upload`.
            target: The column of outcomes or grades.
            progress: As in `wait`, which also says how a job's failure is raised.
        """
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
        """Make a version of the model `name` from another tool's file, and `wait` for the job.

        Args:
            format: The file's format, such as "pmml" or "artifact".
            dataset_id: The data set on which the version is measured.
            target: That data set's column of outcomes.
        """
        query = options | {"format": format, "dataset_id": dataset_id, "target": target}
        job = self._service.request("POST", "models", name, "import", query=query, body=Path(file))
        return self.wait(job.json()["id"])

    def wait(self, job_id: str, progress: Progress | None = None) -> JobState:
        """Return the job once it has succeeded, or raise `ServiceError` if it does not.

        `progress` is called with the job's state whenever its status or progress changes.
        """
        reported = None
        while True:
            job = JobState(**self._service.request("GET", "jobs", job_id, repeatable=True).json())
            if progress and reported != (reported := (job.status, job.progress)):
                progress(job)
            if job.status == "succeeded":
                return job
            if job.status == "failed":
                raise ServiceError(str(job.error), code=job.error_code, field=job.error_field)
            if job.status == "cancelled":
                raise ServiceError(f"Job {job.id} was cancelled.", code="cancelled")
            time.sleep(_POLL_SECONDS)

    def export(self, name: str, version: int, *, format: str, **options: Any) -> bytes:
        """Return the bytes of a version's export in `format`, such as "sql" or "artifact"."""
        path, query = ("models", name, "versions", version, "export"), options | {"format": format}
        return self._service.request("GET", *path, query=query, repeatable=True).content

    def forecast(self, name: str, version: int, dataset_id: str, **options: Any) -> Forecast:
        """Return the losses that a version's curves expect on a data set of open loans."""
        path, body = (
            ("models", name, "versions", version, "forecast"),
            options | {"dataset_id": dataset_id},
        )
        return Forecast(**self._service.request("POST", *path, body=body, repeatable=True).json())

    def change_policy(self, name: str, **settings: Any) -> ChangedPolicy | Proposal:
        """Put these settings in force and return the policy or, if it needs approval, a proposal.

        Each setting, such as `approve_max_pd` or `rules`, replaces the one in force. A cut-off of
        None goes back to its default.
        """
        answer = self._service.request("PATCH", "models", name, "policy", body=settings)
        return (Proposal if answer.status_code == 202 else ChangedPolicy)(**answer.json())

    def simulate(self, name: str, **options: Any) -> dict[str, Any]:
        """Return what a `policy` or a `version` would do to past applicants, beside today's."""
        path = "models", name, "policy", "simulate"
        return dict(self._service.request("POST", *path, body=options, repeatable=True).json())

    def cutoffs(self, name: str, **options: Any) -> dict[str, Any]:
        """Return the approvals, counter-offers, bad rate and cost at each cut-off."""
        return self._report(name, "cutoffs", options)

    def fairness(self, name: str, version: int, **options: Any) -> dict[str, Any]:
        """Return how a version and the policy treat each protected group."""
        path = "models", name, "versions", version, "fairness"
        return dict(self._service.request("GET", *path, query=options, repeatable=True).json())

    def search_for_alternative(
        self,
        name: str,
        version: int,
        groups: Sequence[Mapping[str, Any]],
        *,
        progress: Progress | None = None,
        **options: Any,
    ) -> JobState:
        """Search for a less discriminatory model, and return the job, with one version or none.

        Args:
            groups: Each has a protected `column`, and a `value`, or `below` or `from`.
            progress: As in `wait`.
        """
        path = "models", name, "versions", version, "alternatives"
        body = options | {"groups": [dict(group) for group in groups]}
        return self.wait(self._service.request("POST", *path, body=body).json()["id"], progress)

    def promote(self, name: str, version: int, **options: Any) -> ModelState | Proposal:
        """Put a version live and return the model or, under change control, return a proposal."""
        path = "models", name, "versions", version, "promote"
        answer = self._service.request("POST", *path, body=options)
        return (Proposal if answer.status_code == 202 else ModelState)(**answer.json())

    def challenge(self, name: str, version: int | None, **options: Any) -> ModelState:
        """Have this version score the live traffic in shadow, and return the model.

        A version of None stops the challenger.
        """
        body = options | {"version": version}
        answer = self._service.request("PUT", "models", name, "challenger", body=body)
        return ModelState(**answer.json())

    def score(
        self,
        model: str,
        applicant: Mapping[str, Any],
        *,
        explain: bool = False,
        curves: bool = False,
        log: bool = True,
        idempotency_key: str | None = None,
        **options: Any,
    ) -> Decision:
        """Return the decision on one applicant.

        Args:
            model: The model's name. Its live version decides, unless `version` is given.
            applicant: The value of each field. NaN is sent as null.
            explain: Whether to add `base_score` and each field's `contributions`.
            curves: Whether to add `default_curve` and `prepayment_curve`, to the applicant's term.
            log: False makes it a trial, which is not logged.
            idempotency_key: A later call with the same key and applicant gets this decision back.
        """
        body = options | {"model": model, "applicant": applicant}
        query = _scoring_query(explain, log) | {"curves": curves or None}
        return Decision(
            **self._score("score", query=query, body=body, idempotency_key=idempotency_key).json()
        )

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
        """Return a decision or a `RefusedRow` for each applicant, in order.

        Args:
            applicants: Up to 10,000 mappings, or a pandas or polars frame.
            references: The lender's own id for each. The other arguments are those of `score`.
        """
        query = _scoring_query(explain, log) | {"reasons": options.pop("reasons", None)}
        options |= {"model": model, "references": None if references is None else [*references]}
        request = _arrow_batch(applicants, query | options) or {
            "query": query,
            "body": options | {"applicants": _rows(applicants)},
        }
        answer = self._score("score", "batch", idempotency_key=idempotency_key, **request).json()
        return [
            RefusedRow(**one) if "error" in one else Decision(**one) for one in answer["results"]
        ]

    def score_frame(
        self,
        model: str,
        applicants: "SameFrame",
        *,
        log: bool = True,
        idempotency_key: str | None = None,
        **options: Any,
    ) -> "SameFrame":
        """Return a frame with the columns of a scored file after its own. It is the quickest way.

        Args:
            applicants: A pandas or polars frame of up to 10,000 rows, each column of one type.
                The other arguments are those of `score`.
        """
        from riskplane.library import arrow

        answer = self._score(
            *("score", "batch"),
            query=options | {"model": model} | _scoring_query(False, log),
            body=arrow.as_stream(arrow.as_table(applicants)),
            headers={"Content-Type": arrow.MEDIA_TYPE},
            idempotency_key=idempotency_key,
        )
        return arrow.with_answers(applicants, answer.content)

    def record_outcomes(
        self, outcomes: "Iterable[Mapping[str, Any]] | Frame", **options: Any
    ) -> OutcomesRecorded:
        """Record what became of loans, and return the counts and warnings.

        Args:
            outcomes: Mappings or a frame. Each has `defaulted`, dates or a month's state, and a
                `decision_id`, `reference` or `loan`. The last two need the option `model`.
        """
        body = options | {"outcomes": _rows(outcomes)}
        answer = self._service.request("POST", "outcomes", body=body, repeatable=True)
        return OutcomesRecorded(**answer.json())

    def upload_extract(self, model: str, data: "Data", **options: Any) -> OutcomesRecorded:
        """Record a servicing extract as it is. The model remembers the options that read it.

        Args:
            data: A pandas or polars frame, or a path. Options such as `days_past_due_column` and
                `status_values` say what its own columns and statuses mean.
        """
        from riskplane.library.frames import as_file

        with as_file(data) as file:
            request: dict[str, Any] = {"query": options | {"model": model}, "body": file}
            answer = self._service.request("POST", "outcomes", "file", repeatable=True, **request)
        return OutcomesRecorded(**answer.json())

    def record_booking(
        self, decision_id: str, booked_on: date | str, *, loan: str | None = None, **options: Any
    ) -> Decision:
        """Say that a decision's offer was taken. Outcomes may then name the number `loan`.

        Where a counter-offer and a reviewer's approval both stand, `offer` says which was taken:
        "request" or "counteroffer".
        """
        path, body = ("decisions", decision_id, "booking"), {"booked_on": booked_on, "loan": loan}
        answer = self._service.request("POST", *path, body=options | body, repeatable=True)
        return Decision(**answer.json())

    def review(
        self, decision_id: str, decision: str, *, reason: str, **options: Any
    ) -> Decision | Proposal:
        """Decide a case and return it or, for an override under change control, a proposal.

        Args:
            decision: "approve", with any `terms` and `conditions`, or "decline", with `codes`.
            reason: A note that stays with the case.
        """
        body = options | {"decision": decision, "reason": reason}
        answer = self._service.request("POST", "decisions", decision_id, "review", body=body)
        return (Proposal if answer.status_code == 202 else Decision)(**answer.json())

    def notice(self, decision_id: str) -> Notice:
        """Return the parts of a final decline's notice. Send it only if it is `ready`."""
        path, query = ("decisions", decision_id, "notice"), {"format": "json"}
        return Notice(**self._service.request("GET", *path, query=query, repeatable=True).json())

    def rolls(self, model: str, **options: Any) -> dict[str, Any]:
        """Return how the model's loans moved between states of arrears from month to month."""
        return self._report(model, "rolls", options)

    def arrears(self, model: str, **options: Any) -> dict[str, Any]:
        """Return the arrears and losses of the model's loans, by month and by vintage."""
        return self._report(model, "arrears", options)

    def experiments(self, model: str) -> list[dict[str, Any]]:
        """Return the model's running experiment and those that have ended, newest first."""
        return list(self._report(model, "experiments", {})["experiments"])

    def experiment(self, model: str, name: str, **options: Any) -> dict[str, Any]:
        """Return an experiment's results, with its verdict."""
        path = "models", model, "experiments", name
        return dict(self._service.request("GET", *path, query=options, repeatable=True).json())

    def end_experiment(
        self, model: str, name: str, *, adopt: bool = False, **options: Any
    ) -> dict[str, Any] | Proposal:
        """End an experiment, or `adopt` its test arm. Return the new policy, or the proposal."""
        path = "models", model, "experiments", name, "adopt" if adopt else "end"
        answer = self._service.request("POST", *path, body=options)
        return Proposal(**answer.json()) if answer.status_code == 202 else dict(answer.json())

    def _report(self, model: str, name: str, query: dict[str, Any]) -> dict[str, Any]:
        answer = self._service.request("GET", "models", model, name, query=query, repeatable=True)
        return dict(answer.json())

    def _score(self, *path: str, **request: Any) -> httpx.Response:
        return self._service.request("POST", *path, repeatable=True, **request)


def _scoring_query(explain: bool, log: bool) -> dict[str, Any]:
    return {"explain": explain or None, "log": None if log else False}


def _arrow_batch(applicants: Any, options: dict[str, Any]) -> dict[str, Any] | None:
    """Return the request that sends a frame as Arrow, or None if only JSON can hold the batch."""
    if not len(getattr(applicants, "columns", ())):  # With no column, Arrow would lose the rows.
        return None
    from riskplane.library import arrow

    query = options.copy()
    lists = {name: query.pop(f"{name}s", None) for name in ("reference", "exposure")}
    columns = {f"riskplane_{name}": values for name, values in lists.items() if values is not None}
    query |= {f"{name.removeprefix('riskplane_')}_column": name for name in columns}
    try:
        table = arrow.as_table(applicants, columns)
    except TypeError:
        return None
    if not arrow.is_flat(table):
        return None
    headers = {"Content-Type": arrow.MEDIA_TYPE, "Accept": "application/json"}
    return {"query": query, "body": arrow.as_stream(table), "headers": headers}


def _rows(rows: Any) -> Sequence[Mapping[str, Any]]:
    if hasattr(rows, "iloc"):
        if repeated := rows.columns[rows.columns.duplicated()].tolist():
            raise ValueError(f"The frame has more than one column called {repeated[0]!r}.")
        return list(rows.apply(float32_as_decimal).to_dict("records"))
    if hasattr(rows, "iter_rows"):
        return list(
            rows.with_columns(map(float32_as_decimal, rows.get_columns())).iter_rows(named=True)
        )
    return list(rows)
