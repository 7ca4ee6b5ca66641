import io
import json
import zipfile
from contextlib import suppress

import numpy as np
import pytest

from riskplane.models import artifact
from riskplane.models.artifact import CorruptArtifact
from tests.components.builders import applicants, family_models

LINEAR, KERNEL, TREES = "terms/0/", "terms/1/", "terms/2/"


@pytest.fixture(scope="module")
def data():
    return artifact.dump(family_models()["blend"], {"seed": 7, "algorithm": "blend"})


def members_of(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def load_members(members, compression=zipfile.ZIP_STORED):
    """Load with a checksum that matches, so that the damage has to be found some other way."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return artifact.load(buffer.getvalue(), artifact.checksum(buffer.getvalue()))


def load_changed(data, name, change):
    members, buffer = members_of(data), io.BytesIO()
    np.save(buffer, change(np.load(io.BytesIO(members[name]))))
    return load_members(members | {name: buffer.getvalue()})


def load_with_manifest(data, **changes):
    members = members_of(data)
    manifest = json.loads(members["manifest.json"]) | changes
    return load_members(members | {"manifest.json": json.dumps(manifest)})


def setting(index, value):
    def change(array):
        array[index] = value
        return array

    return change


def test_the_same_model_gives_the_same_bytes_at_any_time(data):
    assert artifact.dump(family_models()["blend"], {"algorithm": "blend", "seed": 7}) == data
    assert {info.date_time[0] for info in zipfile.ZipFile(io.BytesIO(data)).infolist()} == {1980}


def test_the_manifest_is_plain_json_with_the_format_and_provenance(data):
    manifest = json.loads(members_of(data)["manifest.json"])
    assert manifest["format_version"] == 4
    assert manifest["provenance"] == {"seed": 7, "algorithm": "blend"}


def test_one_changed_bit_fails_the_checksum(data):
    damaged = bytearray(data)
    damaged[len(data) // 2] ^= 1
    with pytest.raises(CorruptArtifact, match="checksum"):
        artifact.load(bytes(damaged), artifact.checksum(data))


@pytest.mark.parametrize("kept", [0, 10, 5_000, -1])
def test_an_artifact_cut_short_is_refused(data, kept):
    with pytest.raises(CorruptArtifact, match="malformed"):
        artifact.load(data[:kept], artifact.checksum(data[:kept]))


def test_a_newer_format_asks_for_an_upgrade(data):
    with pytest.raises(CorruptArtifact, match=r"format 5.*upgrade"):
        load_with_manifest(data, format_version=5, terms={"of": "another shape"})


@pytest.mark.parametrize(
    "changes",
    [
        {"terms": ["forest"]},
        {"terms": ["kernel", "linear", "trees"]},
        {"grades": ["A", "B"]},
        {"predicts": "a kind of output that this release lacks"},
        {"input_schema": {"fields": []}},
    ],
)
def test_a_manifest_that_does_not_describe_the_arrays_is_refused(data, changes):
    with pytest.raises(CorruptArtifact):
        load_with_manifest(data, **changes)


def test_every_member_is_needed(data):
    members = members_of(data)
    assert len(load_members(members).components) == 3
    for lost in members:
        with pytest.raises(CorruptArtifact):
            load_members({name: members[name] for name in members if name != lost})


def test_compressed_members_are_refused(data):
    with pytest.raises(CorruptArtifact, match="compressed"):
        load_members(members_of(data), zipfile.ZIP_DEFLATED)


def test_an_array_of_objects_is_not_unpickled(data):
    with pytest.raises(CorruptArtifact, match="allow_pickle"):
        load_changed(data, "intercept.npy", lambda array: array.astype(object))


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda array: np.atleast_1d(array)[:-1], id="shorter"),
        pytest.param(lambda array: array[None], id="another rank"),
        pytest.param(lambda array: array.astype(np.float32), id="another type"),
    ],
)
def test_every_array_must_have_its_shape_and_type(data, change):
    for name in members_of(data).keys() - {"manifest.json"}:
        with suppress(CorruptArtifact):
            load_changed(data, name, change)
            pytest.fail(f"{name} was accepted")


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        (LINEAR + "weights", setting(0, np.nan), "finite"),
        (LINEAR + "encoder/layout", setting((0, 0), 5), "field that the schema lacks"),
        (LINEAR + "encoder/layout", setting((0, 0), -1), "field -1"),
        (LINEAR + "encoder/layout", setting((0, 1), 3), "mode"),
        (LINEAR + "encoder/layout", setting((0, 5), 10**6), "malformed"),
        (KERNEL + "gamma", np.negative, "gamma"),
        (KERNEL + "mean_factors", setting(0, 2.0), "mean_factors"),
        (TREES + "tree_splits", setting(0, 0), "tree_splits"),
        (TREES + "tree_splits", setting(0, 8), "add up"),
        (TREES + "tree_outputs", setting(0, 1), "tree_outputs"),
        (TREES + "split_probes", setting(0, 10**6), "split_probes"),
        (TREES + "split_probes", setting(0, -1), "split_probes"),
        (TREES + "probes", setting((0, 0), 6), "probes"),
        (TREES + "pairs", setting((0, 1), 5), "pairs"),
        (TREES + "pairs", setting((0, 2), 2), "pairs"),
        (TREES + "probes", setting((0, 2), -1), "probes"),
        (TREES + "probes", setting((0, 3), 2**63 - 1), "probes"),
        (TREES + "children", setting((0, 0), 15), "children"),
        (TREES + "children", setting((1, 0), 1), "children"),
        (TREES + "children", setting(0, 3), "two parents"),
        (TREES + "thresholds", setting(0, np.nan), "thresholds"),
        (TREES + "right_shares", setting(0, 1.5), "right_shares"),
    ],
)
def test_values_that_point_outside_their_arrays_or_ranges_are_refused(data, name, change, cause):
    with pytest.raises(CorruptArtifact, match=cause):
        load_changed(data, f"{name}.npy", change)


def test_any_changed_index_is_refused_or_still_adds_up(data):
    rng, rows, refused = np.random.default_rng(0), applicants(5), []
    indices = [name for name, content in members_of(data).items() if b"'<i8'" in content[:64]]

    def nudge(array):
        array.flat[rng.integers(array.size)] += rng.choice([-(2**40), -7, -1, 1, 2, 7, 2**40])
        return array

    for name in indices * 15:
        try:
            model = load_changed(data, name, nudge)
        except CorruptArtifact:
            refused.append(name)
        else:
            total = model.base + model.contributions(rows).sum(axis=2)
            np.testing.assert_allclose(total, model.log_odds(rows), atol=1e-9)
    assert set(refused) == set(indices)
