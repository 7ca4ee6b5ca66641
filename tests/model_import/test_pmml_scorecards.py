from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from riskplane.models.errors import InputError
from tests.model_import.files import ROWS, imported, scores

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
            '<LocalTransformations><DerivedField name="job"><FieldRef field="job"/></DerivedField>'
            "</LocalTransformations><Characteristics>",
            "reads 0 fields",
        ),
        ('"job" operator="equal"', '"job" operator="lessThan"', "declares no order"),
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


def one_field(declared, *attributes, derived=""):
    """Return a card of x, whose attributes give 520, 510 and so on."""
    rows = "".join(
        f'<Attribute partialScore="{20 - 10 * at}">{test}</Attribute>'
        for at, test in enumerate(attributes)
    )
    return (
        f'<PMML><DataDictionary><DataField name="x" {declared}</DataField></DataDictionary>'
        '<Scorecard initialScore="500"><MiningSchema><MiningField name="x"/></MiningSchema>'
        f"<LocalTransformations>{derived}</LocalTransformations>"
        f"<Characteristics><Characteristic>{rows}</Characteristic></Characteristics>"
        "</Scorecard></PMML>"
    )


def when(operator, value, field="x"):
    return f'<SimplePredicate field="{field}" operator="{operator}" value="{value}"/>'


def scored(content, values):
    """Import the card with these values of x, which say nothing of the outcome."""
    rows = pd.DataFrame([(x, bad) for x in values for bad in (0, 1)] * 50, columns=["x", "bad"])
    matched = imported("pmml", content, rows)
    return matched.incumbent.model.schema.fields[0], scores(matched, *({"x": x} for x in values))


@pytest.mark.parametrize("order", [[3, 2, 1], ["low", "medium", "high"]])
def test_an_ordinal_field_ranks_as_it_is_declared(order):
    declared = 'optype="ordinal" dataType="string">'
    declared += "".join(f'<Value value="{value}"/>' for value in order)

    _, ours = scored(one_field(declared, when("lessThan", order[1]), "<True/>"), order)

    assert_allclose(ours, [520, 510, 510])


@pytest.mark.parametrize("edge", [0.3, 0.30000001192092896, 0.7])
@pytest.mark.parametrize("name", ["lessThan", "lessOrEqual"])
def test_a_float_field_is_compared_in_32_bits(name, edge):
    values = [round(edge, 1) + step * 1e-8 for step in range(-7, 8)]
    declared = 'optype="continuous" dataType="float">'

    _, ours = scored(one_field(declared, when(name, edge), "<True/>"), values)

    is_first = (np.less if name == "lessThan" else np.less_equal)(
        np.float32(values), np.float32(edge)
    )
    assert_allclose(ours, np.where(is_first, 520, 510))


def test_an_integer_field_has_no_gap_between_whole_numbers_and_keeps_its_interval():
    declared = (
        'optype="continuous" dataType="integer"><Interval closure="closedOpen" leftMargin="0"/>'
    )

    field, ours = scored(
        one_field(declared, when("lessOrEqual", 18), when("greaterOrEqual", 19)), [3, 18, 19]
    )

    assert_allclose(ours, [520, 520, 510])
    assert field.valid_range == (0, None) and field.gaps[0] == pytest.approx((18, 19))
    with pytest.raises(InputError, match="gap above 18"):
        scored(one_field(declared, when("lessOrEqual", 18), when("greaterOrEqual", 20)), [3, 20])


def test_a_field_may_be_binned_by_a_derived_one_but_not_computed():
    declared, tests = 'optype="continuous" dataType="double">', [when("equal", "A", "d"), "<True/>"]
    derived = '<DerivedField name="d" dataType="string">{}</DerivedField>'.format
    bins = (
        '<Discretize field="x" defaultValue="B"><DiscretizeBin binValue="A">'
        '<Interval closure="openClosed" leftMargin="1" rightMargin="2"/>'
        "</DiscretizeBin></Discretize>"
    )
    logged = '<Apply function="ln"><FieldRef field="x"/></Apply>'

    _, ours = scored(one_field(declared, *tests, derived=derived(bins)), [1, 1.5, 2, 2.5])

    assert_allclose(ours, [510, 520, 520, 510])
    renamed = '<DerivedField name="d" dataType="double"><FieldRef field="x"/></DerivedField>'
    content = one_field(declared, when("lessThan", 2, "d"), "<True/>", derived=renamed)
    assert_allclose(scored(content, [1.9, 2])[1], [520, 510])
    with pytest.raises(InputError, match="derived by the function 'ln'"):
        scored(one_field(declared, *tests, derived=derived(logged)), [1, 2])
