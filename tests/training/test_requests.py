"""What is refused before a job is queued."""

import datetime

import lightgbm
import numpy as np
import polars as pl
import pytest
from pydantic import ValidationError

from riskplane.models.errors import InputError
from riskplane.models.parameters import LIGHTGBM
from riskplane.models.specification import TrainingSpec, check
from tests.training.tables import as_table, loans, request

LOANS = loans(200).with_columns(
    opened=pl.date_range(datetime.date(2024, 1, 1), datetime.date(2024, 7, 18), eager=True),
    region=pl.Series(np.arange(200) % 3),
)


def checked(frame=LOANS, **options):
    table, spec = as_table(frame), request(**options)
    present = [name for name in spec.columns_to_check() if name in table.kinds]
    return check(spec, table.kinds, table.frame[present])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "Status"}, "'Status', which is not a column. Did you mean 'status'"),
        ({"bad_label": "Bad"}, "'Bad' is not a value .* 'bad', 'not bad'"),
        ({"good_label": "good"}, "`good_label` 'good' is not a value"),
        ({"good_label": "bad"}, "more than one of"),
        ({"bad_label": ["bad", "not bad"]}, "Only one class"),
        ({"algorithms": ["xgboost"]}, "Unknown algorithm 'xgboost'"),
        ({"algorithms": ["logistic"], "params": {"gbdt": {}}}, "not among the job's algorithms"),
        ({"params": {"gbdt": {"num_leafs": 5}}}, "no parameter 'num_leafs'"),
        ({"params": {"gbdt": {"num_leaves": 1}}}, "of 'gbdt', 'num_leaves'"),
        ({"params": {"gbdt": {"n_estimators": 5, "num_trees": 6}}}, "twice"),
        ({"params": {"gbdt": {"forcedsplits_filename": "splits.json"}}}, "forcedsplits_filename"),
        ({"params": {"gbdt": {"num_machines": 2}}}, "num_machines"),
        ({"params": {"gbdt": {"linear_tree": True}}}, "linear_tree"),
        ({"params": {"logistic": {"C": "large"}}}, "of 'logistic', 'C'"),
        ({"exclude": ["salary"]}, "`exclude` names 'salary'"),
        ({"protected": ["status"]}, "target 'status' cannot be protected"),
        ({"exclude": ["arrears", "debt", "income", "home", "region"]}, "No column is left"),
        ({"monotone": {"home": "increasing"}}, "'home', which is a category"),
        ({"monotone": {"home": ["own", "rent"]}}, "'home' under `monotone` .* lacks 'other'"),
        ({"monotone": {"home": ["own", "rent", "other", "Own "]}}, "names 'own' twice"),
        ({"monotone": {"home": ["own", "rent", "boat"]}}, "'boat', which no training row has"),
        ({"monotone": {"arrears": [0, 1]}}, "'arrears' under `monotone` .* lacks '2'"),
        ({"monotone": {"debt": "increasing"}, "exclude": ["debt"]}, "not scored: excluded"),
        ({"kinds": {"home": "number"}}, "'home' a number, but row 1"),
        ({"kinds": {"opened": "number"}}, "Dates are never scored"),
        ({"weight_column": "home"}, "'home' must hold numbers"),
        ({"weight_column": "debt", "group_column": "debt"}, "cannot be both"),
        ({"date_column": "home"}, "'home' does not hold dates"),
        ({"date_column": "opened", "test_from": "2030-01-01"}, "in the validation period"),
        ({"date_column": "opened", "test_from": "2024-01-05"}, "before the validation period"),
        ({"group_column": "region"}, "Too few groups of 'region'"),
        ({"grades": ["not bad", "bad"], "algorithms": ["scorecard"]}, "cannot train a rating"),
        ({"grades": ["good", "bad"]}, "holds 'not bad', which `grades` does not list"),
    ],
)
def test_a_doomed_job_is_refused_with_its_cause(options, message):
    with pytest.raises(InputError, match=message):
        checked(**options)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (LOANS.head(20), "Too few rows: 20"),
        (LOANS.with_columns(status=pl.lit("bad")), "only one class"),
        (LOANS.with_columns(status=pl.lit(None, pl.String)), "is empty"),
        (LOANS.with_columns(status=pl.Series(["bad"] * 3 + ["good"] * 197)), "'bad' has 3"),
        (LOANS.with_columns(status=pl.Series(["bad", "BAD", "ok", "ok"] * 50)), "holds 'BAD'"),
    ],
)
def test_a_table_that_cannot_teach_is_refused(frame, message):
    with pytest.raises(InputError, match=message):
        checked(frame)


def test_a_negative_weight_is_refused_by_row():
    frame = LOANS.with_columns(weight=pl.Series([1] * 6 + [-1] * 194))
    with pytest.raises(InputError, match="negative in row 7"):
        checked(frame, weight_column="weight")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "give `bad_label`"),
        ({"bad_label": 1, "grades": ["A", "B"]}, "`bad_label` does not apply"),
        ({"bad_label": 1, "merge_grades": {"A": "B"}}, "needs `grades`"),
        ({"bad_label": 1, "test_from": "2024-01-01"}, "needs `date_column`"),
    ],
)
def test_options_that_contradict_each_other_are_refused(options, message):
    with pytest.raises(ValidationError, match=message):
        TrainingSpec(target="status", **options)


def test_the_blend_comes_last_and_brings_members_if_it_has_none():
    assert checked(algorithms=["blend", "svm", "logistic", "svm"]) == ["svm", "logistic", "blend"]
    assert checked(algorithms=["blend"]) == checked()[:-1]
    assert checked() == ["scorecard", "logistic", "gbdt", "rls_gnhsvm", "blend", "monotone_gbdt"]


def test_gbdt_parameters_have_exactly_lightgbms_names():
    known = lightgbm.basic._ConfigAliases._get_all_param_aliases()
    for name in LIGHTGBM.types.keys() - {"pairs"}:
        aliases = {alias for alias, main in LIGHTGBM.aliases.items() if main == name}
        assert aliases | {name} == set(known[name])
