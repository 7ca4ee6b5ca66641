"""Starting, watching and cancelling training jobs."""

from fastapi import Request, Response
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool

from riskplane.app.auth.roles import Caller
from riskplane.app.common.errors import Invalid
from riskplane.app.common.request_values import Label, parse_json
from riskplane.app.jobs import preview, records, submission
from riskplane.app.jobs.records import Job
from riskplane.app.jobs.submission import TrainingRequest, submit_job
from riskplane.app.jobs.text_options import request_from_text
from riskplane.app.web.dependencies import BulkSlot, Reader, Services, Trainer
from riskplane.app.web.routing import FILE_BODY, documented_body, make_router
from riskplane.app.web.runtime import Runtime
from riskplane.app.web.uploads import FileOptions, Upload, is_multipart, receive_file
from riskplane.models.errors import InputError
from riskplane.models.sampling.table_options import TableOptions

router = make_router("Training")

_FORM = "multipart/form-data"


class Jobs(BaseModel):
    jobs: list[Job]


@router.post(
    "/train",
    status_code=202,
    openapi_extra=documented_body(TrainingRequest, **{_FORM: FILE_BODY[_FORM]}),
)
async def train(caller: Trainer, runtime: Services, request: Request, response: Response) -> Job:
    """Queue a job. As a form, `file` takes the place of `dataset_id`, beside the same options."""
    if is_multipart(request):
        async with receive_file(request, runtime) as upload:
            job = await run_in_threadpool(_upload_and_submit, runtime, upload, caller)
    else:
        wanted = TrainingRequest.model_validate(parse_json(await request.body()))
        job = await run_in_threadpool(submit_job, runtime.engine, runtime.settings, wanted, caller)
    response.headers["Location"] = f"/jobs/{job.id}"
    return job


def _upload_and_submit(runtime: Runtime, upload: Upload, caller: Caller) -> Job:
    reading = FileOptions.model_fields.keys() - {"kinds"}
    options = [(name, text) for name, text in upload.fields if name not in reading]
    wanted = request_from_text(options, dataset_id="not yet stored")
    file_options = upload.options(FileOptions, reading).model_copy(update={"kinds": wanted.kinds})
    dataset = upload.store(file_options, None, caller)
    wanted = wanted.model_copy(update={"dataset_id": dataset.id})
    try:
        return submit_job(runtime.engine, runtime.settings, wanted, caller)
    except InputError as error:
        kept = f"{error} The file is kept as `dataset_id` {dataset.id}."
        raise Invalid(kept, code=error.code, field=error.field) from None


@router.post("/datasets/{dataset_id}/roles")
def preview_roles(
    _: Trainer, __: BulkSlot, runtime: Services, dataset_id: str, options: TableOptions
) -> preview.Preview:
    """Preview the role that these options would give each column, and why. Nothing is stored."""
    return preview.preview_roles(runtime.engine, dataset_id, options)


@router.get("/jobs")
def list_jobs(_: Reader, runtime: Services, model: Label | None = None) -> Jobs:
    """List the latest fifty jobs."""
    return Jobs(jobs=runtime.read(records.list_jobs, model))


@router.get("/jobs/{job_id}")
def get_job(_: Reader, runtime: Services, job_id: str) -> Job:
    job = runtime.read(records.get_job, job_id)
    if job.promote and job.status == "succeeded":
        runtime.scorers.refresh()  # A caller who sees the promotion must be served by it.
    return job


@router.post("/jobs/{job_id}/cancel")
def cancel_job(caller: Trainer, runtime: Services, job_id: str) -> Job:
    return submission.cancel_job(runtime.engine, job_id, caller)
