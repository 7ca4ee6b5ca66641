"""The bundled sample (see NOTICE.md), and the demo model's name."""

import csv
from pathlib import Path

MODEL = "demo"
SAMPLE = Path(__file__).with_name("german_credit.csv")
TARGET = "outcome"
BAD_LABEL = "bad"
TERM = "duration_months"


def sample_rows() -> list[dict[str, str]]:
    with SAMPLE.open(newline="") as file:
        return list(csv.DictReader(file))


def as_applicant(row: dict[str, str]) -> dict[str, str | int]:
    return {
        name: int(text) if text.isdigit() else text for name, text in row.items() if name != TARGET
    }
