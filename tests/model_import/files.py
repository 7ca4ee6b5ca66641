"""Model files and data sets, read as an import reads them but with no service."""

import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from riskplane.app.common.limits import Limits
from riskplane.app.ingest.points import read_points
from riskplane.app.ingest.read_options import ReadOptions
from riskplane.app.ingest.upload import read_table
from riskplane.models.fields.contract import Contract
from riskplane.models.model_import.import_options import ImportSpec
from riskplane.models.model_import.matching import match
from riskplane.models.policy import PointsScale

CARDS = Path(__file__).parent / "cards"
ROWS = pd.read_csv(CARDS / "rows.csv")
OPTBINNING = {
    "special_codes": {"late_months": [-9]},
    "base_score": 650,
    "base_odds": 30,
    "points_to_double_odds": 25,
}


def saved(content, read):
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder) / "file").write_bytes(content)
        return read(file)


@cache
def _table(content):
    return saved(content, lambda file: read_table(file, ReadOptions(), Limits()).table)


def as_csv(frame):
    return frame.to_csv(index=False).encode()


def imported(format, content, frame=ROWS, **options):
    content = content.encode() if isinstance(content, str) else bytes(content)
    spec = ImportSpec(format=format, **{"target": "bad", "bad_label": 1} | options)
    if format == "scorecard":
        content = saved(content, lambda file: read_points(file, ReadOptions(), spec))
    return match(content, _table(as_csv(frame)), spec, PointsScale())


def log_odds(matched, *applicants):
    """Of the data set's rows, or of these applicants."""
    model = matched.incumbent.model
    sent = np.array([*map(Contract(model.schema).read, applicants)]) if applicants else matched.sent
    return model.log_odds(model.field_matrix(sent))[:, 0]


def pds(matched, *applicants):
    return expit(log_odds(matched, *applicants))


def scores(matched, *applicants):
    return matched.scale.score(log_odds(matched, *applicants))


def with_answers(tool):
    """The rows, beside the `score` and `pd` that the tool gave each."""
    return ROWS.join(pd.read_csv(CARDS / f"{tool}-answers.csv"))
