"""An XGBoost model, as `save_model` writes it to a `.json` file."""

from collections.abc import Mapping
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from pydantic import AliasPath, BaseModel, Field
from pydantic_core import from_json
from scipy.special import logit

from riskplane.models.components import probes
from riskplane.models.components.booster import Tree, tree_arrays
from riskplane.models.errors import InputError
from riskplane.models.model_import.boosted import Coding, boosted_model
from riskplane.models.model_import.columns import Columns
from riskplane.models.model_import.incumbent import (
    IMPORTED_FROM,
    Incumbent,
    check_limit,
    largest_below,
)
from riskplane.models.wording import listed

_LEAF = -1


class _Tree(BaseModel):
    left_children: list[int]
    right_children: list[int]
    split_indices: list[int]
    split_conditions: list[float]
    """A split's threshold, or a leaf's value."""
    default_left: list[bool]
    sum_hessian: list[float]
    categories: list[int] = []
    categories_nodes: list[int] = []
    categories_segments: list[int] = []
    categories_sizes: list[int] = []

    @cached_property
    def nodes(self) -> tuple[list[int], list[int]]:
        """List the splits, each before its children, and the leaves, without pruned nodes."""
        splits, leaves, waiting, seen = [], [], [0], set()
        while waiting:
            if (node := waiting.pop()) in seen or node < 0:
                raise ValueError("a tree has a cycle, or a node with two parents")
            seen.add(node)
            if self.left_children[node] == _LEAF:
                leaves.append(node)
            else:
                splits.append(node)
                waiting += [self.right_children[node], self.left_children[node]]
        return splits, leaves

    @cached_property
    def sets(self) -> dict[int, list[int]]:
        """Map each categorical split to the codes that go right."""
        check_limit(sum(map(abs, self.categories_sizes)), "categories in a tree")
        if min(self.categories, default=0) < 0:
            raise ValueError("a category's code is negative")
        check_limit(max(self.categories, default=0), "categories in a feature")
        spans = self.categories_nodes, self.categories_segments, self.categories_sizes
        return {
            node: self.categories[start : start + size]
            for node, start, size in zip(*spans, strict=True)
        }

    def converted(self, weight: float, null_codes: Mapping[int, int]) -> Tree:
        """Convert the tree. `null_codes` has each categorical feature's spare code for null."""
        splits, leaves = self.nodes
        with np.errstate(over="ignore", invalid="ignore"):
            conditions = np.array(self.split_conditions, dtype=np.float32)
            limits = largest_below(conditions).tolist()
        tree = Tree([], [], [], (weight * conditions[leaves].astype(np.float64)).tolist())
        position = {node: at for at, node in enumerate([*splits, *leaves])}
        for node in splits:
            feature, null_goes_left = self.split_indices[node], self.default_left[node]
            sides = [self.left_children[node], self.right_children[node]]
            if (node in self.sets) != (feature in null_codes):
                raise ValueError("a feature is split both as a number and as a category")
            if node in self.sets:
                sides.reverse()  # here the members of a set go left
                members = self.sets[node] + [null_codes[feature]] * (not null_goes_left)
                bits = np.packbits(np.bincount(members, minlength=1) > 0, bitorder="little")
                tree.tests.append(((feature, probes.IN_SET, bits.tobytes()), 0.5))
            else:
                rule = probes.NULL_LEFT if null_goes_left else probes.NULL_RIGHT
                tree.tests.append(((feature, rule, b""), limits[node]))
            tree.children.append([position[side] for side in sides])
            # A side with no cover would have no share, and reasons divide by the shares.
            left, right = (max(self.sum_hessian[side], 1e-6) for side in sides)
            tree.right_shares.append(right / (left + right))
        return tree


class _Names(BaseModel):
    """One feature's categories: integers, or texts as bytes that `offsets` cut up."""

    values: list[int]
    offsets: list[int] | None = None


class _Forest(BaseModel):
    trees: list[_Tree]
    gbtree_model_param: dict[str, str]
    categories: list[_Names] = Field([], validation_alias=AliasPath("cats", "enc"))


class _Learner(BaseModel):
    attributes: dict[str, str] = {}
    feature_names: list[str] = []
    learner_model_param: dict[str, str]
    objective: dict[str, Any]
    gradient_booster: dict[str, Any]


def read_xgboost(
    content: bytes, columns: Columns, missing: float | None, *, all_trees: bool
) -> Incumbent:
    try:
        saved = from_json(content.removeprefix(b"\xef\xbb\xbf"))["learner"]
    except (ValueError, KeyError, TypeError):
        raise InputError(
            "The file is not a whole XGBoost JSON model. Write it with `save_model` to a name that "
            "ends in .json: a pickle, a dump or the binary formats are not read."
        ) from None
    learner = _Learner.model_validate(saved)
    settings, booster = learner.learner_model_param, learner.gradient_booster
    if (objective := learner.objective["name"]) not in ("binary:logistic", "reg:logistic"):
        raise InputError(
            f"The model's objective is {listed([objective])}. Only binary:logistic and "
            "reg:logistic give a probability of default."
        )
    if (kind := booster["name"]) not in ("gbtree", "dart"):
        raise InputError(f"The model's booster is {listed([kind])}. Only gbtree and dart are read.")
    if (targets := int(settings.get("num_target", 1))) != 1:
        raise InputError(f"The model has {targets} targets (num_target), and a PD is one.")

    forest = _Forest.model_validate(booster.get("gbtree", booster)["model"])
    check_limit(len(forest.trees), "trees")
    check_limit(sum(len(tree.left_children) for tree in forest.trees), "nodes")
    check_limit(count := int(settings["num_feature"]), "features")
    trees, warnings = forest.trees, []
    if (best := learner.attributes.get("best_iteration")) is not None and not all_trees:
        a_round = int(forest.gbtree_model_param.get("num_parallel_tree", 1))
        if len(trees := trees[: (int(best) + 1) * a_round]) < len(forest.trees):
            warnings.append(
                f"Early stopping kept {len(trees):,} of the file's {len(forest.trees):,} trees, "
                "and only those are scored, as XGBClassifier does. `Booster.predict` scores them "
                "all: for that, set `all_trees`."
            )
    weights = booster.get("weight_drop", [1.0] * len(trees))[: len(trees)]

    codes: dict[int, set[int]] = {}
    for tree in trees:
        for node, members in tree.sets.items():
            codes.setdefault(tree.split_indices[node], set()).update(members)
    used = sorted({tree.split_indices[node] for tree in trees for node in tree.nodes[0]})
    if not all(0 <= at < count for at in used):
        raise ValueError("a split reads a feature that the model does not have")
    features = learner.feature_names or columns.in_order(count)
    names = dict(zip(used, columns.require([features[at] for at in used]), strict=True))
    codings, null_codes = {}, {}
    for at in sorted(codes.keys() & names.keys()):
        stored = forest.categories[at] if forest.categories else _Names(values=[])
        coding = _coding(columns, names[at], stored, codes[at])
        null_codes[at] = max(*coding.codes, *codes[at], 0) + 1
        check_limit(null_codes[at], "categories in a feature")
        # XGBoost compares a category's code with `missing` too.
        known = [null_codes[at] if code == missing else code for code in coding.codes]
        codings[at] = Coding(coding.labels, known, float(null_codes[at]))

    base_score = float(np.float32(settings["base_score"].strip("[]")))
    if not 0 < base_score < 1:
        raise ValueError("its base_score is not a probability")
    arrays = tree_arrays(
        tree.converted(w, null_codes) for tree, w in zip(trees, weights, strict=True)
    )
    model = boosted_model(columns, names, codings, arrays, logit(base_score), missing=missing)
    parameters = {IMPORTED_FROM: "XGBoost", "objective": objective, "trees": len(trees)}
    return Incumbent(model, "gbdt", parameters, warnings)


def _coding(columns: Columns, name: str, stored: _Names, codes: set[int]) -> Coding:
    labels = columns.labels(name)
    if stored.offsets:
        return Coding.by_position(_texts(name, stored.values, stored.offsets, labels))
    if stored.values:
        return Coding.by_position(stored.values)
    unnamed = f"The file does not name the categories of {listed([name])}"
    if columns.holds_numbers(name) and (
        max(codes) >= len(labels) or {*map(str, codes)} <= {*labels}
    ):
        if labels != list(map(str, range(len(labels)))):
            columns.warnings.append(f"{unnamed}. Its values were taken to be the model's codes.")
        return Coding.of_whole_numbers(columns, name, codes)
    if max(codes) >= len(labels):
        raise InputError(f"{unnamed}, and has more of them than the data set's {len(labels):,}.")
    columns.warnings.append(
        f"{unnamed}. They were numbered as pandas would number the data set's: {listed(labels)}. "
        "If training had others, the PDs are wrong: check them with `reconcile_column`."
    )
    return Coding.by_position(labels)


def _texts(name: str, values: list[int], offsets: list[int], labels: list[str]) -> list[str]:
    stored = bytes(value % 256 for value in values)
    # XGBoost 3 can count its offsets in letters, and then cuts off the bytes that are over.
    in_letters = [0, *accumulate(map(len, labels))]
    if offsets == in_letters and "".join(labels).encode().startswith(stored):
        return labels
    if offsets != sorted(offsets):
        raise ValueError("the offsets of its categories are out of order")
    texts = [stored[start:end].decode(errors="replace") for start, end in pairwise(offsets)]
    if not stored.isascii() and not set(texts) <= set(labels):
        raise InputError(
            f"XGBoost garbles category names that are not ASCII, as some of {listed([name])} are. "
            "They can be restored only from a data set with just the categories of training."
        )
    return texts
