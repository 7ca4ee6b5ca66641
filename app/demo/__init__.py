"""The bundled sample (see NOTICE.md), and the demo model's name."""

from pathlib import Path

MODEL = "demo"
SAMPLE = Path(__file__).with_name("german_credit.csv")
TARGET = "outcome"
BAD_LABEL = "bad"
