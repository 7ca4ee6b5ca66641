"""Running a simulation for one request, with its progress as lines of JSON if it asks for them."""

import itertools
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Request
from fastapi.responses import StreamingResponse
from pydantic_core import to_json

from riskplane.app.common.errors import Refusal, as_refusal
from riskplane.app.simulation.running import Steps, simulate
from riskplane.app.simulation.schemas import Progress, Simulation, SimulationOptions
from riskplane.app.web.dependencies import Services
from riskplane.app.web.runtime import Runtime

JSON_LINES = "application/x-ndjson"

LastLine = Callable[[Simulation | Refusal], object]


@dataclass
class _Simulator:
    """One request's simulation. Its process, if it has one, is killed when the request ends."""

    _wants_progress: bool
    _runtime: Runtime
    _cleanup: ExitStack

    def run(
        self, name: str, changes: dict[str, Any], options: SimulationOptions, last_line: LastLine
    ) -> Simulation | StreamingResponse:
        """Return the result or, if progress is wanted, a stream that ends with its `last_line`."""
        runtime = self._runtime
        steps = simulate(runtime.engine, runtime.scorers, runtime.settings, name, changes, options)
        self._cleanup.callback(steps.close)
        if self._wants_progress:
            return _streamed(steps, last_line)
        [result] = (step for step in steps if isinstance(step, Simulation))
        return result


async def _simulator(request: Request, runtime: Services) -> AsyncIterator[_Simulator]:
    with runtime.bulk_slot(), ExitStack() as cleanup:
        yield _Simulator(JSON_LINES in request.headers.get("accept", ""), runtime, cleanup)


Simulator = Annotated[_Simulator, Depends(_simulator)]


def _streamed(steps: Steps, last_line: LastLine) -> StreamingResponse:
    first = next(steps)  # Most refusals come now, while they can still set the HTTP status.

    def lines() -> Iterator[object]:
        try:
            for step in itertools.chain([first], steps):
                yield step if isinstance(step, Progress) else last_line(step)
        except Exception as error:
            if (refusal := as_refusal(error)) is None:
                raise
            yield last_line(refusal)

    content = (to_json(line) + b"\n" for line in lines())
    # The header asks nginx to pass each line on as it comes.
    return StreamingResponse(content, media_type=JSON_LINES, headers={"X-Accel-Buffering": "no"})
