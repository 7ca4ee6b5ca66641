"""The sample traffic still imports this path."""

from riskplane.app.loans.recording import record_outcomes

__all__ = ["record_outcomes"]
