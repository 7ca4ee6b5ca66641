"""A LightGBM model, as `save_model` writes it. LightGBM itself never sees the file."""

import re
from collections.abc import Sequence

import numpy as np
from pydantic import TypeAdapter

from riskplane.models.components.booster import read_trees
from riskplane.models.errors import InputError
from riskplane.models.model_import.boosted import Coding, boosted_model
from riskplane.models.model_import.columns import Columns
from riskplane.models.model_import.incumbent import IMPORTED_FROM, Incumbent, check_limit
from riskplane.models.parsing.spelling import category_key
from riskplane.models.wording import listed

_CATEGORIES = TypeAdapter(list[list[str | bool | int | float]] | None)


def read_lightgbm(content: bytes, columns: Columns, missing: float | None) -> Incumbent:
    if not content.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"tree"):
        raise InputError(
            "The file is not a LightGBM text model, which begins with `tree`. Write it with "
            "`save_model`: a pickle or a JSON dump is not read."
        )
    text = content.decode("utf-8-sig").replace("\r\n", "\n")
    body, end, tail = text.partition("\nend of trees")
    lines = body.partition("\nTree=")[0].split("\n")
    header = {key: value for key, _, value in (line.partition("=") for line in lines)}
    count, slope = body.count("\nTree="), _sigmoid(header)
    check_limit(count, "trees")
    if not end or ("tree_sizes" in header and len(header["tree_sizes"].split()) != count):
        raise ValueError("some of its trees are missing")
    leaves = sum(int(leaves) for leaves in re.findall(r"\nnum_leaves=(\d+)", body))
    check_limit(2 * leaves - count, "nodes")
    features, infos = header["feature_names"].split(" "), header["feature_infos"].split(" ")
    check_limit(len(features), "features")
    if features == [f"Column_{at}" for at in range(len(features))] and not columns.find("Column_0"):
        features = columns.in_order(len(features))

    trees = read_trees(body)
    used = np.unique(trees["probes"][:, 0]).tolist()
    if len(infos) != len(features) or not all(0 <= at < len(features) for at in used):
        raise ValueError("its splits and its lists of features do not agree")
    names = dict(zip(used, columns.require([features[at] for at in used]), strict=True))
    stored = _CATEGORIES.validate_json(tail.partition("\npandas_categorical:")[2].strip() or "null")
    codings = _named_codings(list(map(Coding.by_position, stored or ())), features, infos, columns)
    for at, name in names.items():
        if at not in codings and _is_categorical(infos[at]):
            codes = {code for code in map(int, infos[at].split(":")) if code >= 0}
            codings[at] = Coding.of_whole_numbers(columns, name, codes)
    # A random forest averages its trees.
    factor = slope / max(count, 1) if "average_output" in header else slope
    model = boosted_model(columns, names, codings, trees, factor=factor, missing=missing)
    parameters = {IMPORTED_FROM: "LightGBM", "objective": header["objective"], "trees": count}
    return Incumbent(model, "gbdt", parameters)


def _sigmoid(header: dict[str, str]) -> float:
    """Return the slope in PD = 1 / (1 + exp(-sigmoid x raw score))."""
    objective, *settings = header.get("objective", "custom").split(" ")
    if objective not in ("binary", "cross_entropy", "xentropy"):
        raise InputError(
            f"The model's objective is {listed([objective])}. Only binary and cross_entropy give "
            "a probability of default."
        )
    if header["num_tree_per_iteration"] != "1":
        raise ValueError("a binary model has one tree an iteration")
    return float(dict(setting.split(":") for setting in settings).get("sigmoid", 1))


def _is_categorical(info: str) -> bool:
    """A number has `[low:high]`, a categorical its codes, and a constant `none`."""
    return info != "none" and not info.startswith("[")


def _named_codings(
    stored: Sequence[Coding], features: Sequence[str], infos: Sequence[str], columns: Columns
) -> dict[int, Coding]:
    """Find which feature each list of `pandas_categorical` belongs to. The file does not say.

    The lists are in the order of the frame's category columns, but an ordered one is split as a
    number, and a column of integers can be categorical with no list. So they are aligned, in
    order, with the features whose codes they can hold and whose values they best cover:

        best(list i, feature j) = fit(i, j) + max over k < j of best(i - 1, k)
    """
    if not stored:
        return {}
    if len(stored) > len(features):
        raise ValueError("pandas_categorical has more lists than the model has features")
    keys = [set(map(category_key, coding.labels)) for coding in stored]
    fit = np.full((len(stored), len(features)), -np.inf)
    for at, (feature, info) in enumerate(zip(features, infos, strict=True)):
        numbers = [0.0] if info == "none" else list(map(float, info.strip("[]").split(":")))
        if min(numbers) < -1 or not all(number.is_integer() for number in numbers):
            continue
        able = [one for one, own in enumerate(stored) if max(numbers) < max(len(own.labels), 1)]
        name = columns.find(feature) if able else None
        held = set(map(category_key, columns.labels(name))) if name else set()
        for one in able:
            shared = len(held & keys[one]) / max(len(held | keys[one]), 1)
            fit[one, at] = shared + _is_categorical(info) / 10
    for one in range(1, len(stored)):
        fit[one] += np.append(-np.inf, np.maximum.accumulate(fit[one - 1])[:-1])
    if not np.isfinite(fit[-1].max()):
        raise ValueError("pandas_categorical does not fit its features")
    codings, end = {}, len(features)
    for one in reversed(range(len(stored))):
        end = int(fit[one, :end].argmax())
        codings[end] = stored[one]
    return codings
