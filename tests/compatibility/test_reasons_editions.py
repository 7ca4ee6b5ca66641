"""A decision replays under the rules for reasons that it was made under, and under no others."""

import json
from dataclasses import replace

import pytest

from riskplane.app.db.tables import decisions
from riskplane.models.credit_model import CreditModel
from riskplane.models.deciding.phrasebook import default_code
from riskplane.models.encoding.value_sets import SafestValues
from tests.support.api import open_api, score
from tests.support.bureau import GOOD, bureau_candidate
from tests.support.loans import store_version

WORDING = {field: {"code": "7", "text": f"Poor {field}"} for field in GOOD}


@pytest.fixture
def api(sqlite):
    store_version(sqlite, "loans", bureau_candidate(), promote=True)
    with open_api(sqlite) as client:
        client.put("/models/loans/reasons", json={"reasons": WORDING})
        client.patch("/models/loans/policy", json={"decline_above_pd": 0})
        yield client


@pytest.mark.parametrize(
    "changes",
    [{"score": 450, "arrears": 3}, {"score": None}, {"score": 740}],
    ids=["two fields with one code", "null with a sentence", "nothing cost points"],
)
def test_a_decision_of_the_first_edition_replays_as_it_was_worded(api, sqlite, changes):
    answer = score(api, GOOD | changes, explain=True).json()
    points = answer["contributions"]
    worst = sorted(points, key=points.get)
    as_it_was = [
        WORDING[field] | {"field": field, "points": round(points[field], 4)}
        for field in [field for field in worst if points[field] < 0] or worst[:1]
    ]
    assert [reason["code"] for reason in answer["reasons"]] == [
        "7" if len(changes) == 2 else default_code("score")
    ]

    def differences(reasons, edition):
        logged = json.dumps(answer | {"reasons": reasons})
        with sqlite.begin() as connection:
            connection.execute(decisions.update().values(answer=logged, reasons_edition=edition))
        return api.post(f"/decisions/{answer['decision_id']}/replay").json()["differences"]

    assert differences(as_it_was, 1) == differences(answer["reasons"], 3) == []
    assert differences(as_it_was, 3) == differences(answer["reasons"], 1) == ["reasons"]


def test_a_decision_of_the_second_edition_keeps_the_best_values_that_its_version_stored(sqlite):
    trained = bureau_candidate()
    model = trained.model
    everything = SafestValues(best=None, ranges=[(None, None)], values=[-9, -7], null=True)
    stored = dict.fromkeys(model.schema.names, everything)
    excusing = CreditModel(
        model.schema, model.components, model.intercept, model.output, model.shapes, stored
    )
    store_version(sqlite, "loans", replace(trained, model=excusing), promote=True)
    as_it_was = {
        "code": "CUTOFF",
        "field": None,
        "text": "The risk is above the cut-off, though no one field is to blame",
        "points": 0.0,
    }
    with open_api(sqlite) as api:
        api.patch("/models/loans/policy", json={"decline_above_pd": 0})
        answer = score(api, GOOD | {"score": 450}).json()
        logged = json.dumps(answer | {"reasons": [as_it_was]})
        with sqlite.begin() as connection:
            connection.execute(decisions.update().values(answer=logged, reasons_edition=2))

        assert [reason["field"] for reason in answer["reasons"]] == ["score"]
        assert api.post(f"/decisions/{answer['decision_id']}/replay").json()["identical"]
