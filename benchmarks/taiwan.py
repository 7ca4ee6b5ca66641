"""The Taiwan credit-card table (Yeh and Lien, 2009) that the speed benchmarks score."""

from pathlib import Path

import polars as pl

TARGET = "default_payment_next_month"


def read_taiwan(data_folder: Path) -> pl.DataFrame:
    """30,000 rows of 23 numeric fields, then the target."""
    return pl.read_csv(data_folder / "credit" / "taiwan.csv", infer_schema_length=None).drop("ID")
