"""Whether a live model still works, read from running summaries of the decision log."""

from riskplane.app.monitoring.aggregation import catch_up
from riskplane.app.monitoring.answers import Assessment, Health, Report
from riskplane.app.monitoring.reporting import assess, health, report

__all__ = ["Assessment", "Health", "Report", "assess", "catch_up", "health", "report"]
