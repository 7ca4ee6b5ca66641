"""What a change would have done."""

from typing import Any

from fastapi import Response
from pydantic import Field

from riskplane.app.common.errors import Refusal
from riskplane.app.simulation.options import Simulation, SimulationOptions
from riskplane.app.web.api.policies import PolicyChange
from riskplane.app.web.dependencies import Reader
from riskplane.app.web.routing import make_router
from riskplane.app.web.simulating import JSON_LINES, Simulator, result_of, streamed

router = make_router("Policies")


class SimulationRequest(SimulationOptions):
    policy: PolicyChange | None = Field(None, description="Omitted: the policy in force.")


@router.post(
    "/models/{name}/policy/simulate",
    response_model=Simulation,
    responses={200: {"content": {JSON_LINES: {}}}},
)
def simulate_policy(
    _: Reader, simulator: Simulator, name: str, wanted: SimulationRequest
) -> Simulation | Response:
    """A draft policy or another version, beside what is in force. Nothing is logged.

    With `Accept: application/x-ndjson`, lines of `done` and `total` come before the result.
    """
    options = SimulationOptions(**wanted.model_dump(exclude={"policy"}))
    steps = simulator.start(name, wanted.policy.settings if wanted.policy else {}, options)
    return streamed(steps, _last_line) if simulator.wants_progress else result_of(steps)


def _last_line(end: Simulation | Refusal) -> Simulation | dict[str, Any]:
    return end if isinstance(end, Simulation) else {"status": end.status, "error": str(end)}
