"""Importing a model from another tool or another installation."""

from typing import Any

from fastapi import Response

from riskplane.app.importing import ReadOptions
from riskplane.app.jobs.imports import READING, ImportRequest, import_from_text, submit_import
from riskplane.app.jobs.records import Job
from riskplane.app.web.dependencies import Services, Trainer
from riskplane.app.web.routing import FILE_BODY, documented_body, make_router
from riskplane.app.web.uploads import Uploaded, documented_options

router = make_router("Models")


def _parameters() -> list[dict[str, Any]]:
    """A mapping travels as JSON text, and the model's name is in the path."""
    own = documented_options(ImportRequest)["parameters"]
    reading = documented_options(ReadOptions)["parameters"]
    return [
        one | {"schema": {"type": "string"}} if one["schema"].get("type") == "object" else one
        for one in (*own, *(one for one in reading if one["name"] in READING))
        if one["name"] != "name"
    ]


@router.post(
    "/models/{name}/import",
    status_code=202,
    openapi_extra=documented_body(None, **FILE_BODY) | {"parameters": _parameters()},
)
def import_model(
    caller: Trainer, runtime: Services, response: Response, name: str, upload: Uploaded
) -> Job:
    """Queue a job whose one version gives the file's PDs, measured on the data set."""
    request, reading = import_from_text([("name", name), *upload.fields])
    job = submit_import(runtime.engine, runtime.settings, request, caller, upload.path, reading)
    response.headers["Location"] = f"/jobs/{job.id}"
    return job
