"""The hyperparameters that a caller may fix, and the values that each may take.

These are allow-lists. LightGBM, in particular, has parameters that read files, open sockets or
grow trees that an artifact cannot hold, and it ignores names that it does not know.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, TypeAdapter, ValidationError

from riskplane.models.errors import InputError
from riskplane.models.estimators.svm_parameters import check_dead_zone, check_solver_size
from riskplane.models.wording import listed, suggestion

Setting = dict[str, Any]


def number(**limits: Any) -> Any:
    return Annotated[float, Field(strict=True, allow_inf_nan=False, **limits)]


def count(least: int, most: int) -> Any:
    return Annotated[int, Field(strict=True, ge=least, le=most)]


POSITIVE = number(ge=1e-9, le=1e9)
NOT_NEGATIVE = number(ge=0, le=1e9)
FRACTION = number(gt=0, le=1)


class Search(NamedTuple):
    """What a job would try, for the rules that look at more than one value."""

    fixed: Setting
    grid: tuple[Setting, ...]
    rows: int


Rule = Callable[[Search], None]
"""A check that raises InputError for a search that is bound to fail."""


def solver_takes_the_rows(search: Search) -> None:
    check_solver_size(search.fixed.get("solver"), search.rows)  # the last fit is on every row


def dead_zone_leaves_a_loss(search: Search) -> None:
    # The search needs only one setting that agrees with the caller's.
    settings = [searched | search.fixed for searched in search.grid]
    check_dead_zone(min(s["eps"] for s in settings), max(s["t"] for s in settings))


@dataclass(frozen=True)
class Parameters:
    types: Mapping[str, Any] = field(default_factory=dict)
    aliases: Mapping[str, str] = field(default_factory=dict)
    rules: tuple[Rule, ...] = ()

    def read(self, algorithm: str, given: Mapping[str, Any]) -> Setting:
        """Return the given values under their main names, or raise InputError."""
        setting: Setting = {}
        for spelled, value in given.items():
            name = self.aliases.get(spelled, spelled)
            if name not in self.types:
                raise InputError(
                    f"'{algorithm}' has no parameter '{spelled}' that can be set."
                    f"{suggestion(spelled, [*self.types, *self.aliases])} "
                    f"It takes {listed(self.types) or 'none'}."
                )
            if name in setting:
                raise InputError(f"`params` of '{algorithm}' gives '{name}' twice.", field="params")
            try:
                setting[name] = TypeAdapter(self.types[name]).validate_python(value)
            except ValidationError as error:
                raise InputError(
                    f"`params` of '{algorithm}', '{spelled}': {error.errors()[0]['msg']}.",
                    field="params",
                ) from None
        return setting


# Each parameter has its type, and then LightGBM's aliases for it.
_LIGHTGBM = {
    "num_iterations": (
        count(1, 10_000),
        "n_estimators num_iteration n_iter num_tree num_trees num_round num_rounds nrounds "
        "num_boost_round max_iter",
    ),
    "learning_rate": (FRACTION, "eta shrinkage_rate"),
    "num_leaves": (count(2, 512), "num_leaf max_leaves max_leaf max_leaf_nodes"),
    "max_depth": (count(-1, 64), ""),
    "min_data_in_leaf": (
        count(0, 10**7),
        "min_child_samples min_samples_leaf min_data min_data_per_leaf",
    ),
    "min_sum_hessian_in_leaf": (
        NOT_NEGATIVE,
        "min_child_weight min_hessian min_sum_hessian min_sum_hessian_per_leaf",
    ),
    "min_gain_to_split": (NOT_NEGATIVE, "min_split_gain"),
    "lambda_l1": (NOT_NEGATIVE, "reg_alpha l1_regularization"),
    "lambda_l2": (NOT_NEGATIVE, "reg_lambda lambda l2_regularization"),
    "max_delta_step": (NOT_NEGATIVE, "max_leaf_output max_tree_output"),
    "path_smooth": (NOT_NEGATIVE, ""),
    "bagging_fraction": (FRACTION, "subsample sub_row bagging"),
    "bagging_freq": (count(0, 10_000), "subsample_freq"),
    "feature_fraction": (FRACTION, "colsample_bytree sub_feature"),
    "feature_fraction_bynode": (FRACTION, "colsample_bynode sub_feature_bynode"),
    "extra_trees": (bool, "extra_tree"),
    "max_bin": (count(3, 4_096), "max_bins"),
    "min_data_in_bin": (count(1, 10**7), ""),
    "cat_l2": (NOT_NEGATIVE, ""),
    "cat_smooth": (NOT_NEGATIVE, ""),
    "min_data_per_group": (count(1, 10**7), ""),
    "max_cat_threshold": (count(1, 1_000), ""),
    "max_cat_to_onehot": (count(1, 1_000), ""),
    "scale_pos_weight": (number(ge=1e-3, le=1e3), ""),
    "is_unbalance": (bool, "unbalance unbalanced_sets"),
    "boosting": (Literal["gbdt"], "boosting_type boost"),
    "seed": (count(0, 2**31 - 1), "random_state random_seed"),
}


def _classes_are_weighted_once(search: Search) -> None:
    if search.fixed.get("is_unbalance") and search.fixed.get("scale_pos_weight", 1) != 1:
        raise InputError("Give 'is_unbalance' or 'scale_pos_weight', and not both.")


LIGHTGBM = Parameters(
    # `pairs` is our own: how many differences and ratios of fields the trees are also given.
    types={name: kind for name, (kind, _) in _LIGHTGBM.items()} | {"pairs": count(0, 100)},
    aliases={alias: name for name, (_, others) in _LIGHTGBM.items() for alias in others.split()},
    rules=(_classes_are_weighted_once,),
)


def _keeps_monotonic_constraints(search: Search) -> None:
    # Under path smoothing, LightGBM's trees go against their own monotone constraints.
    if search.fixed.get("path_smooth"):
        raise InputError("'path_smooth' lets trees break a shape, so only 'gbdt' takes it.")


MONOTONE_LIGHTGBM = Parameters(
    types={name: kind for name, (kind, _) in _LIGHTGBM.items()},
    aliases=LIGHTGBM.aliases,
    rules=(_classes_are_weighted_once, _keeps_monotonic_constraints),
)
