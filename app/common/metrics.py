"""What this process counts for Prometheus."""

from functools import cache

from prometheus_client import Counter, Gauge, Histogram

REQUEST_SECONDS = Histogram(
    "riskplane_request_seconds",
    "Requests and the time to answer them.",
    ["method", "route", "status"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30),
)
DECISIONS = Counter("riskplane_decisions", "Decisions logged.", ["model", "decision"])
SCORING_QUEUE = Gauge("riskplane_scoring_queue_depth", "Applicants waiting in this process.")
JOBS = Gauge("riskplane_jobs", "Training jobs that have not ended.", ["status"])
WORKERS = Gauge("riskplane_workers", "Workers with a recent heartbeat.")
SCORE_PSI = Gauge("riskplane_score_psi", "PSI of the live version's score.", ["model"])
FIELD_PSI = Gauge("riskplane_field_psi", "PSI of each of its fields.", ["model", "field"])
DRIFT_ALERTS = Gauge("riskplane_drift_alerts", "Alerts on the live version.", ["model"])


# Finding a series by its labels costs more than adding to it.
@cache
def request_seconds(method: str, route: str, status: int) -> Histogram:
    return REQUEST_SECONDS.labels(method, route, status)


@cache
def decisions_logged(model: str, decision: str | None) -> Counter:
    return DECISIONS.labels(model, decision or "graded")
