"""A model as bytes: one zip of a JSON manifest and plain arrays, which holds no code.

manifest.json                 format version, provenance, input schema, grades, kinds of
                              components (as "terms"), each field's shape and safest values, curves
intercept.npy
terms/N/NAME.npy              the arrays of component N
terms/N/encoder/NAME.npy      and of its encoder
"""

import hashlib
import io
import json
import zipfile
from collections.abc import Mapping
from operator import not_
from pathlib import PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from riskplane.models.components.component import Component
from riskplane.models.components.kernel import KernelComponent
from riskplane.models.components.linear import LinearComponent
from riskplane.models.components.trees import TreeComponent
from riskplane.models.credit_model import CreditModel
from riskplane.models.encoding.encoder import Encoder
from riskplane.models.encoding.pairs import NO_PAIR_MEDIANS, NO_PAIRS
from riskplane.models.encoding.value_sets import SafestValues
from riskplane.models.fields.schema import InputSchema
from riskplane.models.fields.shapes import Shape
from riskplane.models.lifetime.curves import Curves
from riskplane.models.outputs import output_for
from riskplane.models.wording import listed

FORMAT_VERSION = 4
MANIFEST = "manifest.json"
COMPONENTS: dict[str, type[Component]] = {
    component.kind: component for component in (LinearComponent, KernelComponent, TreeComponent)
}


class CorruptArtifact(Exception):
    """The bytes are not a model that this release can score with."""


class _Manifest(BaseModel, extra="allow"):
    """Its other keys are the `options` of the output, as `grades` is."""

    format_version: int
    provenance: dict[str, Any]
    input_schema: InputSchema
    grades: tuple[str, ...] | None = None
    terms: list[str]
    shapes: dict[str, Shape] = {}  # these two came with format 3
    safest: dict[str, SafestValues] = {}
    curves: Curves | None = Field(None, exclude_if=not_)  # and this with format 4


def checksum(data: bytes) -> str:
    """Return the SHA-256 of an artifact's bytes, in hexadecimal."""
    return hashlib.sha256(data).hexdigest()


def dump(model: CreditModel, provenance: Mapping[str, Any]) -> bytes:
    """Return the artifact's bytes. The same model and provenance always give the same bytes.

    `provenance` is any JSON that says how the model was made, such as its seed and data hash.
    """
    manifest = _Manifest(
        format_version=FORMAT_VERSION,
        provenance=dict(provenance),
        input_schema=model.schema,
        terms=[component.kind for component in model.components],
        shapes=model.shapes,
        safest=model.safest,
        curves=model.curves,
        **model.output.options,
    )
    text = json.dumps(manifest.model_dump(mode="json"), indent=1, sort_keys=True)
    folders = {".": {"intercept": model.intercept}}
    for number, component in enumerate(model.components):
        folders[f"terms/{number}"] = component.arrays()
        folders[f"terms/{number}/encoder"] = component.encoder.arrays()

    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        # A bare ZipInfo has a fixed date and no compression.
        archive.writestr(zipfile.ZipInfo(MANIFEST), text)
        for folder, arrays in folders.items():
            for name, array in arrays.items():
                member = zipfile.ZipInfo(str(PurePosixPath(folder, f"{name}.npy")))
                with archive.open(member, "w") as file:
                    np.save(file, array, allow_pickle=False)
    return buffer.getvalue()


def load(data: bytes, sha256: str) -> CreditModel:
    """Return the model in `data`, whose `checksum` must be `sha256`.

    Raise CorruptArtifact if the bytes are damaged, or are of a later format than this release's.
    """
    if checksum(data) != sha256:
        raise CorruptArtifact("the artifact does not match its checksum")
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            return _read_model(archive)
    except CorruptArtifact:
        raise
    except Exception as error:  # Damage shows as a dozen kinds of error from zipfile and numpy.
        raise CorruptArtifact(f"the artifact is malformed: {error}") from error


def provenance(data: bytes) -> dict[str, Any]:
    """Return the provenance of an artifact that `load` has accepted."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return _Manifest.model_validate_json(archive.read(MANIFEST)).provenance


def _read_model(archive: zipfile.ZipFile) -> CreditModel:
    # With nothing compressed, no member can be larger than the artifact itself.
    if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
        raise ValueError("it has a compressed member")
    # The version comes first, as a later format may change everything else.
    document = json.loads(archive.read(MANIFEST))
    if document["format_version"] > FORMAT_VERSION:
        raise CorruptArtifact(
            f"the artifact has format {document['format_version']}, and this release reads up to "
            f"{FORMAT_VERSION}: upgrade Riskplane"
        )
    manifest = _Manifest.model_validate(document)
    components = []
    for number, kind in enumerate(manifest.terms):
        encoder = Encoder.from_arrays(**_read_folder(archive, f"terms/{number}/encoder"))
        arrays = _read_folder(archive, f"terms/{number}")
        if manifest.format_version == 1 and kind == TreeComponent.kind:  # pairs came with format 2
            arrays |= {"pairs": NO_PAIRS, "pair_medians": NO_PAIR_MEDIANS}
        components.append(COMPONENTS[kind](encoder, **arrays))
    intercept = _read_folder(archive, ".")["intercept"]
    if intercept.dtype != np.float64:
        raise ValueError(f"the intercept is {intercept.dtype}")
    schema, output = manifest.input_schema, output_for(dict(manifest))
    if unknown := document.keys() - _Manifest.model_fields.keys() - output.options.keys():
        raise ValueError(f"its manifest has {listed(sorted(unknown))}, which this release lacks")
    parts = schema, components, intercept, output
    return CreditModel(*parts, manifest.shapes, manifest.safest, manifest.curves)


def _read_folder(archive: zipfile.ZipFile, folder: str) -> dict[str, NDArray[Any]]:
    return {
        path.stem: np.lib.format.read_array(io.BytesIO(archive.read(str(path))), allow_pickle=False)
        for path in map(PurePosixPath, archive.namelist())
        if path.suffix == ".npy" and str(path.parent) == folder
    }
