"""Whether a live model still works, read from running summaries of the decision log."""

from riskplane.app.monitoring.answers import Assessment, Health, Report
from riskplane.app.monitoring.pacing import paced_batches
from riskplane.app.monitoring.reporting import assess, health, report
from riskplane.app.monitoring.upkeep import catch_up, withdraw

__all__ = [
    "Assessment",
    "Health",
    "Report",
    "assess",
    "catch_up",
    "health",
    "paced_batches",
    "report",
    "withdraw",
]
