"""One applicant gets one answer, however a loan system writes flags and objects."""

import json

import numpy as np

from riskplane.models import training
from riskplane.models.specification import TrainingSpec
from tests.support.api import open_api, read_csv, refusal, score
from tests.support.loans import as_csv, store_version, table_of

YES = [1, 1.0, True, "1", "true", "TRUE", "Y", "yes"]
NO = [0, False, "0", "false", "N", " no "]


def serve(engine, content):
    spec = TrainingSpec(target="bad", bad_label=1, algorithms=["logistic"])
    fitted = training.fit(table_of(content), spec, "logistic", lambda _: None)
    store_version(engine, "loans", fitted, promote=True)
    return open_api(engine)


def borrowers():
    random = np.random.default_rng(0)
    for _ in range(400):
        owner, phone, insured = (random.random(3) < 0.5).tolist()
        share = round(random.random(), 2)
        bad = int(share - owner - 0.7 * phone - 0.5 * insured + random.logistic() > 0)
        yield owner, phone, insured, share, bad


def test_a_flag_has_one_pd_in_every_spelling_and_an_amount_is_no_flag(sqlite):
    rows = [
        {"owner": int(owner), "phone": "NY"[phone], "insured": insured, "share": share, "bad": bad}
        for owner, phone, insured, share, bad in borrowers()
    ]
    applicants = [{"owner": f, "phone": f, "insured": f, "share": 0.5} for f in YES + NO]
    with serve(sqlite, as_csv(rows)) as api:
        answers = [score(api, applicant).json() for applicant in applicants]
        lines = read_csv(api.post("/score/file?model=loans", content=as_csv(applicants)))
        assert "share" in refusal(score(api, applicants[0] | {"share": True}), 422)
    yes, no = answers[0]["probability_of_default"], answers[-1]["probability_of_default"]
    assert yes < no
    for scored in (answers, lines):
        pds = [float(answer["probability_of_default"]) for answer in scored]
        assert pds == [yes] * len(YES) + [no] * len(NO)
        assert not any(answer["warnings"] for answer in scored)


def test_a_nested_training_row_can_be_scored_as_it_is(sqlite):
    rows = [
        {"bureau": {"owner": int(owner), "use": {"share": share}}, "bad": bad}
        for owner, _, _, share, bad in borrowers()
    ]
    with serve(sqlite, "\n".join(map(json.dumps, rows)).encode()) as api:
        nested = score(api, {"bureau": {"owner": 1, "use": {"share": 0.3}}}).json()
        flat = score(api, {"bureau.owner": 1, "bureau.use.share": 0.3}).json()
        assert nested["score"] == flat["score"]
        assert score(api, rows[0]).status_code == 200
        assert api.post(f"/decisions/{nested['decision_id']}/replay").json()["identical"]
        assert api.get(f"/ui/decisions/{nested['decision_id']}").status_code == 200
        assert "bureau.use.share" in refusal(score(api, {"bureau": {"owner": 1}}), 422)
