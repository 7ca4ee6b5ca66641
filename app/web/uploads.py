"""Receiving a file, and handing it to a task."""

import shutil
from collections.abc import AsyncIterator, Collection, Iterator
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Annotated, Any, TypeVar

import jiter
from fastapi import Depends, Request
from pydantic import BaseModel, field_validator
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile

from riskplane.app.auth.roles import Caller
from riskplane.app.common.errors import Invalid
from riskplane.app.common.scratch import scratch_folder
from riskplane.app.common.tasks import Message, Task, TaskDied
from riskplane.app.datasets.store import Dataset
from riskplane.app.db.engine import url_of
from riskplane.app.ingest.read_options import ReadOptions
from riskplane.app.web.dependencies import Services
from riskplane.app.web.runtime import Runtime

Options = TypeVar("Options", bound=BaseModel)


class FileOptions(ReadOptions):
    """Reading options as they come in a query or a form, where everything is text."""

    @field_validator("kinds", mode="before")
    @classmethod
    def _from_json(cls, kinds: Any) -> Any:
        return jiter.from_json(kinds.encode()) if isinstance(kinds, str) else kinds


@dataclass
class Upload:
    """A file on disk, which is deleted, and its task killed, when the request ends."""

    path: Path
    filename: str | None
    fields: list[tuple[str, str]]
    """The query's parameters, then the form's other fields."""
    _runtime: Runtime
    _cleanup: ExitStack

    def options(self, shape: type[Options], only: Collection[str] | None = None) -> Options:
        """Validate the fields as `shape`. An empty one counts as not given, as a form means it."""
        wanted = {name: text for name, text in self.fields if only is None or name in only}
        return shape.model_validate({name: text for name, text in wanted.items() if text})

    def run(self, module: str, options: ReadOptions, **orders: Any) -> Iterator[Message]:
        """Run a task on the file, and yield its messages. This blocks, so iterate in a thread."""
        settings = self._runtime.settings
        orders |= {
            "scratch": str(self.path.parent),
            "database_url": url_of(self._runtime.engine),
            "path": str(self.path),
            "options": options.model_dump(include=set(ReadOptions.model_fields)),
            "limits": settings.file_limits.model_dump(),
        }
        task = Task(module, orders, **settings.file_allowances)
        try:
            yield from self._cleanup.enter_context(task).messages()
        except TaskDied as error:
            raise Invalid(f"The file could not be read: {error}.") from None

    def store(self, options: ReadOptions, name: str | None, caller: Caller) -> Dataset:
        name = name or (self.filename and self.filename.replace("\0", "")[:200])
        task = "riskplane.app.datasets.upload_task"
        [dataset] = self.run(task, options, name=name, actor=caller.name)
        return Dataset(**dataset)


def is_multipart(request: Request) -> bool:
    return request.headers.get("content-type", "").startswith("multipart/form-data")


@asynccontextmanager
async def receive_file(
    request: Request, runtime: Runtime, *, raw: bool = False
) -> AsyncIterator[Upload]:
    """Save the raw body or, unless `raw`, a form's field `file`, and yield the upload."""
    with runtime.bulk_slot(), ExitStack() as cleanup:
        path = cleanup.enter_context(scratch_folder()) / "file"
        upload = Upload(path, None, request.query_params.multi_items(), runtime, cleanup)
        with path.open("wb") as target:
            if is_multipart(request) and not raw:
                await _save_form(request, upload, target)
            else:
                async for chunk in request.stream():
                    target.write(chunk)
        yield upload


async def _save_form(request: Request, upload: Upload, target: IO[bytes]) -> None:
    async with request.form(max_files=1, max_fields=5_000) as form:
        file = form.get("file")
        if not isinstance(file, UploadFile):
            raise Invalid("file: the form needs a file under this name.")
        await run_in_threadpool(shutil.copyfileobj, file.file, target)
        upload.filename = file.filename
        upload.fields += [
            (name, text) for name, text in form.multi_items() if isinstance(text, str)
        ]


async def _uploaded(request: Request, runtime: Services) -> AsyncIterator[Upload]:
    async with receive_file(request, runtime) as upload:
        yield upload


Uploaded = Annotated[Upload, Depends(_uploaded)]
"""Put it after the caller, so that a file is not received from someone who may not send one."""


def documented_options(shape: type[BaseModel]) -> dict[str, Any]:
    """Return `openapi_extra` for the options that `Upload.options` reads."""
    schema = shape.model_json_schema()
    parameters = [
        {
            "name": name,
            "in": "query",
            "required": name in schema.get("required", ()),
            "description": field.get("description", ""),
            "schema": {"type": "string"} if name == "kinds" else field.get("anyOf", [field])[0],
        }
        for name, field in schema["properties"].items()
    ]
    return {"parameters": parameters}
