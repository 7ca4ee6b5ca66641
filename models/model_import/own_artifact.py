"""An artifact that some Riskplane exported. Its model is taken exactly as it is."""

import io
import zipfile

from pydantic import BaseModel, ConfigDict, JsonValue

from riskplane.models import artifact
from riskplane.models.catalog import CATALOG
from riskplane.models.components.trees import TreeComponent
from riskplane.models.errors import InputError
from riskplane.models.model_import.incumbent import (
    IMPORTED_FROM,
    MOST_FEATURES,
    Incumbent,
    check_limit,
    check_trees,
    refusing_damage,
)
from riskplane.models.wording import listed


class _Parameters(BaseModel):
    """Pages read these two, so they must be what training writes."""

    model_config = ConfigDict(extra="allow")

    compared: list[str] = []
    averaged: list[JsonValue] = []


class _Provenance(BaseModel):
    algorithm: str
    parameters: _Parameters = _Parameters()
    seed: int = 0
    library_versions: dict[str, str] = {}


class _Manifest(BaseModel):
    provenance: _Provenance


def read_artifact(content: bytes) -> Incumbent:
    try:
        model = artifact.load(content, artifact.checksum(content))
    except artifact.CorruptArtifact as error:
        raise InputError(f"The file cannot be imported: {str(error)[:500]}.") from None
    check_limit(len(model.schema.known), MOST_FEATURES, "features")
    for term in model.terms:
        if isinstance(term, TreeComponent):
            check_trees(term)
    with refusing_damage("artifact"), zipfile.ZipFile(io.BytesIO(content)) as archive:
        made = _Manifest.model_validate_json(archive.read(artifact.MANIFEST)).provenance
    if made.algorithm not in CATALOG:
        raise InputError(f"This release knows no algorithm {listed([made.algorithm])}.")
    parameters = made.parameters.model_dump(exclude_unset=True)
    is_ours = IMPORTED_FROM not in parameters
    return Incumbent(
        model,
        made.algorithm,
        parameters,
        keeps_shapes=is_ours and bool(model.shapes) and CATALOG[made.algorithm].keeps_shapes,
        provenance=made.model_dump(include={"seed", "library_versions"}),
    )
