import numpy as np
import pytest

from riskplane.models.components.trees import TreeComponent
from riskplane.models.errors import InputError
from riskplane.models.fields.schema import UNSEEN
from tests.components.builders import boost, model_of, plain_encoder, shapley_values


def assert_matches_lightgbm(booster, rows):
    fields = rows.shape[1]
    model = model_of(TreeComponent.build(plain_encoder(range(fields)), booster), fields)
    raw = booster.predict(rows, raw_score=True).reshape(len(rows), -1)
    expected = booster.predict(rows, pred_contrib=True).reshape(len(rows), -1, fields + 1)
    np.testing.assert_allclose(model.log_odds(rows), raw, atol=1e-12, rtol=0)
    np.testing.assert_allclose(model.contributions(rows), expected[..., :-1], atol=1e-9, rtol=0)
    np.testing.assert_allclose(model.base, expected[0, :, -1], atol=1e-9, rtol=0)


def splits_of(booster):
    """Each split in LightGBM's own dump, with the columns on the path down to it."""
    waiting = [(tree["tree_structure"], set()) for tree in booster.dump_model()["tree_info"]]
    while waiting:
        node, above = waiting.pop()
        if "split_feature" in node:
            path = above | {node["split_feature"]}
            waiting += [(node["left_child"], path), (node["right_child"], path)]
            yield node, path


def untidy_table(rows=1_500):
    """Columns 0 and 1 are categories, 2 and 3 have nulls, 4 is often zero and 5 is plain."""
    rng = np.random.default_rng(0)
    table = rng.normal(size=(rows, 6))
    table[:, 0], table[:, 1] = rng.integers(0, 70, rows), rng.integers(0, 3, rows)
    table[rng.random(rows) < 0.4, 4] = 0
    signal = np.sin(table[:, 0]) + (table[:, 1] == 1) * table[:, 2] + table[:, 4] * table[:, 5]
    blank = rng.random((rows, 6)) < [0.1, 0, 0.2, 0.2, 0, 0]
    table[blank] = np.nan
    return table, signal + 2 * blank[:, 3] - blank[:, 2] + rng.normal(size=rows) / 2


def awkward_rows(table):
    awkward = [np.nan, 0, -0.0, 1e-36, -1e-36, 1e-35, UNSEEN, -0.5, 2.5, 63, 64, 96, 999, -1e300]
    rng, rows = np.random.default_rng(1), table[:300].copy()
    chosen = rng.random(rows.shape) < 0.25
    rows[chosen] = rng.choice(awkward, chosen.sum())
    return rows


@pytest.mark.parametrize(
    ("parameters", "missing_types"),
    [
        ({}, {"None", "NaN"}),
        ({"zero_as_missing": True}, {"Zero"}),
        ({"use_missing": False}, {"None"}),
        ({"bagging_fraction": 0.5, "bagging_freq": 1, "feature_fraction": 0.6}, {"NaN"}),
        ({"boosting": "dart"}, {"NaN"}),
        ({"data_sample_strategy": "goss", "learning_rate": 0.5}, {"NaN"}),
        ({"monotone_constraints": [0, 0, 1, 0, 0, -1]}, {"NaN"}),
    ],
)
def test_categories_and_missing_values_match_lightgbm(parameters, missing_types):
    table, signal = untidy_table()
    booster = boost(
        table, signal > 0, 30, [0, 1], objective="binary", min_data_per_group=5, **parameters
    )
    splits = [split for split, _ in splits_of(booster)]
    assert {split["decision_type"] for split in splits} == {"<=", "=="}
    assert {split["missing_type"] for split in splits} >= missing_types
    assert_matches_lightgbm(booster, awkward_rows(table))


def test_a_value_on_a_threshold_goes_the_way_it_does_in_lightgbm():
    table, signal = untidy_table()
    booster = boost(table, signal, 3)
    rows = [
        np.where(np.arange(6) == split["split_feature"], value, row)
        for split, _ in splits_of(booster)
        for value in (split["threshold"], np.nextafter(split["threshold"], np.inf))
        for row in table[:10]
    ]
    assert_matches_lightgbm(booster, np.array(rows))


def test_each_grade_of_a_rating_model_matches_lightgbm():
    table, signal = untidy_table()
    grades = np.digitize(signal, [-1, 0, 1])
    # The fifth class never occurs, so its trees are single leaves among the others' splits.
    booster = boost(table, grades, 8, [0, 1], objective="multiclass", num_class=5)
    assert any(tree["num_leaves"] == 1 for tree in booster.dump_model()["tree_info"])
    assert_matches_lightgbm(booster, awkward_rows(table))


@pytest.mark.parametrize("parameters", [{"min_data_in_leaf": 10_000}, {"num_leaves": 2}])
def test_single_leaves_and_stumps_match_lightgbm(parameters):
    table, signal = untidy_table()
    assert_matches_lightgbm(boost(table, signal, 5, **parameters), awkward_rows(table))


def test_paths_through_many_fields_match_lightgbm():
    # Rare flags, each with its own effect, grow a tree into one long chain.
    rng = np.random.default_rng(0)
    table = (rng.random((3_000, 30)) < 0.03).astype(float)
    booster = boost(table, (table * np.arange(5, 35)).max(axis=1), 5, num_leaves=63)
    assert max(len(path) for _, path in splits_of(booster)) > 24
    assert_matches_lightgbm(booster, np.vstack([table[:50], np.ones(30), np.zeros(30)]))


def test_columns_of_one_field_are_known_or_unknown_together():
    rng, fields = np.random.default_rng(0), [0, 1, 0, 2, 1]
    matrix = rng.normal(size=(600, 3))
    booster = boost(
        matrix[:, fields], np.sin(2 * matrix).prod(axis=1), 4, num_leaves=20, extra_trees=True
    )
    assert any(path >= {0, 2} for _, path in splits_of(booster))
    model = model_of(TreeComponent.build(plain_encoder(fields), booster), 3)
    roots = [tree["tree_structure"] for tree in booster.dump_model()["tree_info"]]

    def expected(node, row, known):
        if "leaf_value" in node:
            return node["leaf_value"]
        field, children = fields[node["split_feature"]], [node["left_child"], node["right_child"]]
        if field in known:
            return expected(children[int(row[field] > node["threshold"])], row, known)
        counts = [child.get("leaf_count", child.get("internal_count")) for child in children]
        return np.average([expected(child, row, known) for child in children], weights=counts)

    for row in matrix[:5]:
        by_definition = shapley_values(
            lambda known, row=row: sum(expected(root, row, known) for root in roots), 3
        )
        assert model.contributions(row[None])[0, 0] == pytest.approx(by_definition, abs=1e-12)


def test_trees_with_linear_leaves_are_refused():
    table, signal = untidy_table()
    with pytest.raises(InputError, match="linear_tree"):
        TreeComponent.build(plain_encoder(range(6)), boost(table, signal, 2, linear_tree=True))
