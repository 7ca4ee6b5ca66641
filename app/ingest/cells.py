"""Rows of a data set."""

from riskplane.app.ingest.upload import only_rows

__all__ = ["only_rows"]
