"""What tells a retry from another request under the same idempotency key."""

import hashlib
import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel


def hash_of_json(body: Any) -> str:
    return hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()


def hash_of_file(path: Path, *options: BaseModel) -> str:
    with path.open("rb") as file:
        content = hashlib.file_digest(file, "sha256").hexdigest()
    given = [each.model_dump(mode="json", exclude_defaults=True) for each in options]
    return hash_of_json([content, *given])
