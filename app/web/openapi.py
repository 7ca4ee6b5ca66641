"""The OpenAPI document, completed with what FastAPI cannot see."""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from riskplane.app import demo
from riskplane.app.web.problems import MEDIA_TYPE, Problem
from riskplane.app.web.routing import DOCUMENTED_BODIES

_SCHEMAS = "#/components/schemas/"
_FIRST_TAGS = ("Scoring", "Data", "Training", "Models", "Policies", "Decisions", "Monitoring")


def openapi_document(app: FastAPI) -> dict[str, Any]:
    document = get_openapi(
        title=app.title, version=app.version, description=app.description, routes=app.routes
    )
    unseen: list[type[BaseModel]] = [Problem, *DOCUMENTED_BODIES]
    _, shapes = models_json_schema(
        [(shape, "validation") for shape in unseen],
        ref_template=_SCHEMAS + "{model}",
    )
    components = document["components"]
    components["schemas"] |= shapes["$defs"]
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    document["tags"] = [{"name": tag} for tag in _FIRST_TAGS]  # Swagger UI keeps this order.
    document["security"] = [{"key": []}]
    for path, body in _demo_bodies().items():
        content = document["paths"][path]["post"]["requestBody"]["content"]
        example = {"summary": "For the model of `riskplane serve --demo`", "value": body}
        content["application/json"]["examples"] = {"demo": example}
    # Every error is a problem document, and never FastAPI's own shape.
    del components["schemas"]["HTTPValidationError"], components["schemas"]["ValidationError"]
    for operations in document["paths"].values():
        for operation in operations.values():
            operation["responses"].pop("422", None)
            operation["responses"]["default"] = {
                "description": "A refusal, whose `detail` names the cause.",
                "content": {MEDIA_TYPE: {"schema": {"$ref": _SCHEMAS + "Problem"}}},
            }
    return document


def _demo_bodies() -> dict[str, dict[str, Any]]:
    """Return working examples. Swagger UI's own, such as {"model": "string"}, are refused."""
    applicants = [demo.as_applicant(row) for row in demo.sample_rows()[:2]]
    return {
        "/score": {"model": demo.MODEL, "applicant": applicants[0]},
        "/score/batch": {"model": demo.MODEL, "applicants": applicants},
    }
