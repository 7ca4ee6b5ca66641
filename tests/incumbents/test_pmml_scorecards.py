from pathlib import Path

import pytest
from numpy.testing import assert_allclose

from riskplane.models.errors import InputError
from riskplane.models.exporting.pmml import write_pmml
from tests.incumbents.files import ROWS, imported, scores

PMML = (Path(__file__).parent / "scorecard.pmml").read_text()
FIELDS = ["debt ratio", "late_months", "purpose", "job"]
ON_THE_EDGES = {
    (19.5, -9, "car, new", "Self"): 480 + 25 - 9 + 22 - 10,
    (19.51, 1, "tv", None): 480 + 8.5 + 2 + 5 + 3,
    (45.2, 3, "boat", "Pilot"): 480 - 15 + 2 - 11 + 6,
    (None, 3.01, None, "Office"): 480 - 12 - 9 + 5 + 6,
    (45.19, -8, "holiday", "Sales"): 480 + 8.5 + 14 - 11 + 3,
}
APPLICANTS = [dict(zip(FIELDS, values, strict=True)) for values in ON_THE_EDGES]


def test_the_first_true_attribute_gives_the_points():
    assert_allclose(scores(imported("pmml", PMML), *APPLICANTS), [*ON_THE_EDGES.values()])


@pytest.mark.slow
def test_it_gives_the_scores_of_pypmml(program):
    program("java")
    from pypmml import Model

    rows = ROWS[FIELDS].head(60).astype(object)
    applicants = APPLICANTS + rows.where(rows.notna(), None).to_dict("records")
    try:
        model = Model.fromString(PMML)
        theirs = [model.predict(applicant)["predicted_score"] for applicant in applicants]
    finally:
        Model.close()

    assert_allclose(scores(imported("pmml", PMML), *applicants), theirs)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("<PMML ", '<!DOCTYPE PMML [<!ENTITY a "b">]><PMML ', "DOCTYPE or an XML entity"),
        ("<Header/>", "<a>" * 99 + "</a>" * 99, "64 levels of XML"),
        ("</PMML>", "", "not sound XML"),
        ("Scorecard", "TreeModel", "'TreeModel'"),
        ("<Characteristics>", "<Targets/><Characteristics>", "'Targets'"),
        (
            "<Characteristics>",
            '<LocalTransformations><DerivedField name="pti"/></LocalTransformations>'
            "<Characteristics>",
            "'DerivedField' named 'pti'",
        ),
        ("<True/>", "<True/><ComplexPartialScore/>", "'ComplexPartialScore'"),
        ('"late_months" operator="equal"', '"job" operator="equal"', "reads 2 fields"),
        ('"lessOrEqual"', '"lessThan"', "'debt ratio' have a gap at 19.5"),
        ('"notEqual"', '"like"', "operator 'like'"),
        ('name="late_months"/>', 'name="late_months" outliers="asMissingValues"/>', "outliers"),
        ('partialScore="25"', 'partialScore="NaN"', "must be numbers"),
        ('partialScore="25"', "", "lacks 'partialScore'"),
    ],
    ids=lambda value: value[:20],
)
def test_what_is_not_known_is_refused_by_name(old, new, cause):
    with pytest.raises(InputError, match=cause):
        imported("pmml", PMML.replace(old, new))


def test_our_own_export_with_categories_is_refused_with_what_to_use_instead():
    matched = imported("pmml", PMML)

    with pytest.raises(InputError, match=r"DerivedField.*format artifact"):
        imported("pmml", write_pmml(matched.incumbent.model, matched.scale, {}, "A test"))
