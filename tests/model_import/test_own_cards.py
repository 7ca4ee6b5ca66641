"""A card that we exported comes back with its PDs."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import riskplane
from riskplane.models import artifact
from riskplane.models.exporting.examples import made_up_applicants
from riskplane.models.exporting.pmml import write_pmml
from riskplane.models.exporting.points_table import points_table
from riskplane.models.fields.contract import Contract
from riskplane.models.policy import PointsScale
from tests.model_import.files import ROWS, imported, pds, saved

RANDOM = np.random.default_rng(0)
HINT = (ROWS["bad"].to_numpy() == 1) ^ (RANDOM.random((3, 600)) < 0.3)
LOANS = ROWS.replace({"job": {"Self": "other", "Sales": "Café  Staff"}}).assign(
    owner=np.where(HINT[0], "N", "Y"),
    branch=np.where(HINT[1], 30, RANDOM.choice([10, 20], 600)),
    cover=np.where(HINT[2], RANDOM.choice([np.nan, np.inf], 600), RANDOM.random(600).round(2)),
)
SCALE = PointsScale(base_score=700, base_odds=30, points_to_double_odds=35)


@cache
def trained():
    job = riskplane.train(
        LOANS, target="bad", bad_label=1, algorithms=["scorecard"], roles={"branch": "category"}
    )
    content = saved(b"", lambda file: job.recommended.save(file) or file.read_bytes())
    return artifact.load(content, artifact.checksum(content))


@pytest.mark.parametrize("format", ["pmml", "scorecard"])
def test_our_own_card_comes_back_with_its_categories_codes_and_nulls(format):
    model = trained()
    if format == "pmml":  # It holds its scale, which a points table does not.
        matched = imported(format, write_pmml(model, SCALE, {}, "A test"), LOANS)
    else:
        matched = imported(
            format, points_table(model, SCALE).write_csv(), LOANS, **SCALE.model_dump()
        )

    applicants = made_up_applicants(model).to_dicts()
    sent = np.array([*map(Contract(model.schema).read, applicants)])

    assert_allclose(pds(matched, *applicants), expit(model.log_odds(sent)[:, 0]), rtol=0, atol=1e-9)
    ours, theirs = matched.incumbent.model.schema.known, model.schema.known
    assert {"job", "owner", "branch", "cover", "late_months"} <= ours.keys()
    for name, field in ours.items():
        assert sorted(field.categories) == sorted(theirs[name].categories)
        assert field.special_codes == theirs[name].special_codes
