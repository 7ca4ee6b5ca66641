"""The most that FastAPI can serve: it parses the body and answers with fixed bytes."""

from typing import Any

from fastapi import FastAPI, Response
from pydantic import BaseModel

app = FastAPI()


class Application(BaseModel):
    model: str
    applicant: dict[str, Any]


@app.post("/score")
async def score(application: Application) -> Response:
    return Response(b"{}", media_type="application/json")
