"""Read files as people save them."""

from riskplane.app.ingest.upload import ProfiledTable as Imported

__all__ = ["Imported"]
