import json

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose
from scipy import sparse

from riskplane.models.errors import InputError
from tests.model_import.files import ROWS, imported, pds

RANDOM = np.random.default_rng(0)
BAD = ROWS["bad"]
LOANS = ROWS.assign(
    branch=np.where(BAD & (RANDOM.random(600) < 0.4), 30, RANDOM.choice([10, 20, 30, 40], 600)),
    region=np.where(BAD & (RANDOM.random(600) < 0.4), 2, RANDOM.choice([1, 2, 5, 7], 600)),
    owner=RANDOM.random(600) < 0.6 - 0.3 * BAD,
    constant=1,
)
FEATURES = LOANS.drop(columns="bad").astype(dict.fromkeys(["purpose", "job", "branch"], "category"))
NUMBERS = ["income", "debt ratio", "late_months", "region"]


def lightgbm_model(features=FEATURES, categorical="auto", **params):
    params = {
        "objective": "binary",
        "verbose": -1,
        "min_data_per_group": 5,
        "num_threads": 1,
    } | params
    return lightgbm.train(
        params, lightgbm.Dataset(features, BAD, categorical_feature=categorical), 15
    )


def xgboost_model(features=FEATURES, **params):
    params = {"n_estimators": 15, "max_depth": 4, "enable_categorical": True, "n_jobs": 1} | params
    return xgboost.XGBClassifier(**params).fit(features, BAD)


def as_json(model):
    return model.get_booster().save_raw("json")


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"sigmoid": 0.7},
        {"objective": "cross_entropy"},
        {"zero_as_missing": True},
        {"use_missing": False},
        {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.7},
        {"boosting": "dart"},
        {"categorical": ["purpose", "job", "branch", "region"]},
        {"categorical": ["job", "region"]},
    ],
    ids=str,
)
def test_lightgbm_gives_its_own_pds(params):
    booster = lightgbm_model(**params)

    matched = imported("lightgbm", booster.model_to_string(), LOANS[LOANS.columns[::-1]])

    assert_allclose(pds(matched), booster.predict(FEATURES), rtol=0, atol=1e-9)
    schema = matched.incumbent.model.schema
    split_on = FEATURES.columns[booster.feature_importance() > 0]
    assert set(schema.names) == set(split_on) >= {"debt ratio", "branch", "region", "owner"}
    assert "constant" in schema.unscored


def test_lightgbm_with_ordered_categories_and_values_that_it_never_saw():
    order = pd.CategoricalDtype(["Self", "Sales", "Office", "Manager"], ordered=True)
    features = FEATURES.astype({"job": order})
    booster = lightgbm_model(features)
    later = LOANS.replace({"job": {"Sales": "Pilot"}, "purpose": {"tv": "boat"}, "branch": {20: 5}})
    later.loc[::7, ["income", "purpose"]] = np.nan

    windows = booster.model_to_string().replace("\n", "\r\n").encode("utf-8-sig")
    matched = imported("lightgbm", windows, later)

    theirs = later[features.columns].astype(dict.fromkeys(["purpose", "job", "branch"], "category"))
    assert_allclose(pds(matched), booster.predict(theirs), rtol=0, atol=1e-9)


def test_unnamed_features_are_the_data_sets_columns_in_order():
    matrix, frame = LOANS[NUMBERS].to_numpy(), LOANS[["bad", *NUMBERS]]
    booster, model = lightgbm_model(matrix, [3]), xgboost_model(matrix, feature_types=[*"qqqc"])

    for format, content, theirs in (
        ("lightgbm", booster.model_to_string(), booster.predict(matrix)),
        ("xgboost", as_json(model), model.predict_proba(matrix)[:, 1]),
    ):
        matched = imported(format, content, frame)
        assert_allclose(pds(matched), theirs, rtol=0, atol=1e-6)
        assert any("in order, 'income', 'debt ratio'" in warning for warning in matched.warnings)
        with pytest.raises(InputError, match="4 features have no names"):
            imported(format, content, LOANS)


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"base_score": 0.2, "max_cat_to_onehot": 10},
        {"booster": "dart", "rate_drop": 0.3},
        {"num_parallel_tree": 3, "subsample": 0.7},
        {"gamma": 50, "n_estimators": 30, "learning_rate": 0.5},
    ],
    ids=str,
)
def test_xgboost_gives_its_own_pds(params):
    model = xgboost_model(**params)

    matched = imported("xgboost", as_json(model), LOANS)

    assert_allclose(pds(matched), model.predict_proba(FEATURES)[:, 1], rtol=0, atol=1e-6)


def test_xgboost_agrees_on_each_side_of_every_32_bit_edge():
    features = FEATURES[["debt ratio"]]
    model = xgboost_model(features, tree_method="exact", gamma=1, enable_categorical=False)
    trees = json.loads(as_json(model))["learner"]["gradient_booster"]["model"]["trees"]
    edges = np.unique(np.float32([edge for tree in trees for edge in tree["split_conditions"]]))
    halfway = (np.float64(edges) + np.nextafter(edges, np.float32(-np.inf))) / 2
    tried = np.concatenate([edges, halfway, np.nextafter(halfway, -99), np.nextafter(halfway, 99)])

    ours = pds(imported("xgboost", as_json(model)), *({"debt ratio": x} for x in tried.tolist()))

    theirs = model.predict_proba(pd.DataFrame({"debt ratio": tried}))[:, 1]
    assert_allclose(ours, theirs, rtol=0, atol=1e-6)


def test_xgboost_without_the_names_of_its_categories():
    model = xgboost_model()
    document = json.loads(as_json(model))
    del document["learner"]["gradient_booster"]["model"]["cats"]

    matched = imported("xgboost", json.dumps(document), LOANS)

    assert_allclose(pds(matched), model.predict_proba(FEATURES)[:, 1], rtol=0, atol=1e-6)
    assert any("does not name the categories of 'job'" in one for one in matched.warnings)


def test_xgboost_with_categories_that_are_not_ascii():
    loans = ROWS.replace({"job": {"Office": "Büro", "Sales": "销售"}})
    features = loans[["job", "income"]].astype({"job": "category"})
    model = xgboost_model(features)

    ours = pds(imported("xgboost", as_json(model), loans))

    assert_allclose(ours, model.predict_proba(features)[:, 1], rtol=0, atol=1e-6)


def test_xgboost_stops_at_its_best_iteration_unless_told():
    model = xgboost.XGBClassifier(enable_categorical=True, early_stopping_rounds=3, n_jobs=1)
    model.fit(FEATURES[:400], BAD[:400], eval_set=[(FEATURES[400:], BAD[400:])], verbose=False)
    of_all = model.get_booster().predict(xgboost.DMatrix(FEATURES, enable_categorical=True))

    best = imported("xgboost", as_json(model), LOANS)
    whole = imported("xgboost", as_json(model), LOANS, all_trees=True)

    assert_allclose(pds(best), model.predict_proba(FEATURES)[:, 1], rtol=0, atol=1e-6)
    assert_allclose(pds(whole), of_all, rtol=0, atol=1e-6)
    assert "Early stopping kept" in best.warnings[0]


def test_contributions_are_the_boosters_own_shapley_values():
    booster, model = lightgbm_model(), xgboost_model()
    rows = xgboost.DMatrix(FEATURES, enable_categorical=True)

    for format, content, theirs in (
        ("lightgbm", booster.model_to_string(), booster.predict(FEATURES, pred_contrib=True)),
        ("xgboost", as_json(model), model.get_booster().predict(rows, pred_contribs=True)),
    ):
        matched = imported(format, content, LOANS)
        ours = matched.incumbent.model
        used = FEATURES.columns.get_indexer(ours.schema.names)
        assert_allclose(ours.contributions(matched.sent)[:, 0], theirs[:, used], atol=1e-5)


def test_what_lightgbm_cannot_give_exactly_is_refused_by_name():
    text = lightgbm_model().model_to_string()
    for content, frame, cause in (
        (lightgbm_model(LOANS[NUMBERS], linear_tree=True).model_to_string(), LOANS, "linear_tree"),
        (lightgbm_model(objective="regression").model_to_string(), LOANS, "'regression'"),
        (
            lightgbm_model(objective="multiclass", num_class=2).model_to_string(),
            LOANS,
            "multiclass",
        ),
        (lightgbm_model(min_data_in_leaf=999).model_to_string(), LOANS, "no split"),
        (b"\x80\x04\x95\x1c\x00lightgbm.basic", LOANS, "a pickle"),
        (text[: len(text) // 2], LOANS, "trees are missing"),
        (text.replace("left_child=1 ", "left_child=0 "), LOANS, "not a sound LightGBM"),
        (text.partition("pandas_categorical")[0], LOANS, "only by their numbers"),
        (text.replace('"Office"', '"SALES"'), LOANS, "both 'SALES' and 'Sales'"),
        (text, LOANS.drop(columns="income"), "reads 'income'"),
        (text, LOANS.assign(income=LOANS["job"]), "'income' as a number"),
        (text, LOANS.assign(job=LOANS["purpose"]), "has none of them"),
    ):
        with pytest.raises(InputError, match=cause):
            imported("lightgbm", content, frame)


def chain(splits):
    """A tree in which each split's right child is the next split."""
    nodes = 2 * splits + 1
    is_split = [node % 2 == 0 and node < nodes - 1 for node in range(nodes)]
    return {
        "left_children": [node + 1 if split else -1 for node, split in enumerate(is_split)],
        "right_children": [node + 2 if split else -1 for node, split in enumerate(is_split)],
        "split_indices": [0] * nodes,
        "split_conditions": [0.5] * nodes,
        "default_left": [0] * nodes,
        "sum_hessian": [1] * nodes,
    }


def test_what_xgboost_cannot_give_exactly_is_refused_by_name():
    model = xgboost_model()

    def with_trees(*trees):
        document = json.loads(as_json(model))
        document["learner"]["gradient_booster"]["model"]["trees"] = trees
        return json.dumps(document)

    assert imported("xgboost", with_trees(chain(64))).incumbent.parameters["trees"] == 1
    for content, cause in (
        (as_json(xgboost_model(objective="binary:hinge")), "'binary:hinge'"),
        (as_json(xgboost_model(LOANS[NUMBERS], booster="gblinear", max_depth=None)), "'gblinear'"),
        (model.get_booster().save_raw("ubj"), "ends in .json"),
        ("[" * 100_000, "not a whole XGBoost"),
        (with_trees(chain(65)), "64 levels"),
        (with_trees(*[chain(1)] * 10_001), "10,000 trees"),
        (with_trees(chain(2) | {"right_children": [2, -1, 0, -1, -1]}), "cycle"),
        (with_trees(chain(2) | {"split_indices": [99] * 5}), "does not have"),
        (with_trees(chain(2) | {"sum_hessian": []}), "not a sound XGBoost"),
    ):
        with pytest.raises(InputError, match=cause):
            imported("xgboost", content, LOANS)


def test_an_array_of_the_data_sets_numbers_passes_over_its_categories():
    matrix = LOANS[NUMBERS].to_numpy()
    booster = lightgbm_model(matrix)

    matched = imported("lightgbm", booster.model_to_string(), LOANS[["job", *NUMBERS, "bad"]])

    assert_allclose(pds(matched), booster.predict(matrix), rtol=0, atol=1e-9)


def test_a_yes_or_no_that_is_taken_for_a_number_is_announced():
    booster = lightgbm_model(FEATURES[["owner"]])
    in_words = LOANS.assign(owner=np.where(LOANS["owner"], "Yes", "No"))

    matched = imported("lightgbm", booster.model_to_string(), in_words)

    assert_allclose(pds(matched), booster.predict(FEATURES[["owner"]]), rtol=0, atol=1e-9)
    assert "'Yes' was taken for 1" in matched.warnings[0]
    assert not imported("lightgbm", booster.model_to_string(), LOANS).warnings


@pytest.mark.parametrize("rows", [600, 60])
def test_a_model_of_good_loans_is_refused_until_it_is_said_to_be_one(rows):
    labels = np.where(BAD, "bad", "good")
    model = lightgbm.LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1).fit(FEATURES, labels)
    of_default, of_repaying = model.predict_proba(FEATURES[:rows]).T
    text, loans = model.booster_.model_to_string(), LOANS[:rows]

    with pytest.raises(InputError, match=r"backwards.*`predicts` to good"):
        imported("lightgbm", text, loans)
    for theirs in (of_default, of_repaying):
        frame = loans.assign(old=theirs)
        matched = imported("lightgbm", text, frame, predicts="good", reconcile_column="old")
        assert_allclose(pds(matched), of_default, rtol=0, atol=1e-9)
        assert matched.reconciliation.differing == 0
    with pytest.raises(InputError, match="Set `predicts` to default"):
        imported("lightgbm", lightgbm_model().model_to_string(), loans, predicts="good")


ENCODED = pd.get_dummies(ROWS.drop(columns="bad"), dtype=float).replace(-9, 0)


@pytest.mark.parametrize("method", ["hist", "exact"])
def test_xgboost_from_a_sparse_matrix_is_refused_until_zero_is_said_to_be_missing(method):
    matrix, later = sparse.csr_matrix(ENCODED), ENCODED.assign(bad=BAD)[400:]
    model = xgboost.XGBClassifier(n_estimators=15, max_depth=3, tree_method=method, n_jobs=1)
    model.fit(matrix[:400], BAD[:400])

    with pytest.raises(InputError, match=r"sparse matrix.*`missing` to 0 "):
        imported("xgboost", as_json(model), later)
    ours = pds(imported("xgboost", as_json(model), later, missing=0))

    assert_allclose(ours, model.predict_proba(matrix[400:])[:, 1], rtol=0, atol=1e-6)


@pytest.mark.parametrize("code", [-999, -1])
def test_xgboost_with_a_code_for_missing_is_refused_until_it_is_named(code):
    features = ENCODED.fillna(code)
    model, loans = xgboost_model(features, missing=code), features.assign(bad=BAD)

    with pytest.raises(InputError, match=f"`missing` to {code} .*'blanks'"):
        imported("xgboost", as_json(model), loans)
    ours = pds(imported("xgboost", as_json(model), loans, missing=code))

    assert_allclose(ours, model.predict_proba(features)[:, 1], rtol=0, atol=1e-6)
    as_amounts = model.get_booster().inplace_predict(features, missing=np.nan)
    for answer in ("blanks", "Only blanks", "NaN", np.nan):
        told = imported("xgboost", as_json(model), loans, missing=answer)
        assert_allclose(pds(told), as_amounts, rtol=0, atol=1e-6)


@pytest.mark.parametrize("method", ["hist", "exact"])
def test_xgboost_that_read_zeros_and_codes_as_amounts_is_asked_nothing(method):
    features = ENCODED.fillna(-999)
    model = xgboost.XGBClassifier(n_estimators=15, tree_method=method, n_jobs=1)
    model.fit(features[:400], BAD[:400])

    ours = pds(imported("xgboost", as_json(model), features.assign(bad=BAD)[400:]))

    assert_allclose(ours, model.predict_proba(features[400:])[:, 1], rtol=0, atol=1e-6)


def test_xgboost_takes_a_categorys_code_for_missing_too():
    model = xgboost_model(missing=0)

    ours = pds(imported("xgboost", as_json(model), LOANS, missing=0))

    assert_allclose(ours, model.predict_proba(FEATURES)[:, 1], rtol=0, atol=1e-6)
