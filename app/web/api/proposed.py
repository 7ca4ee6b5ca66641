"""How a route answers when change control has turned its request into a proposal."""

from typing import Any

from fastapi import Response

from riskplane.app.registry.proposals import Proposal

OR_PROPOSED: dict[int | str, dict[str, Any]] = {
    202: {"model": Proposal, "description": "Under change control, it waits for approval."}
}


def proposed(proposal: Proposal) -> Response:
    return Response(proposal.model_dump_json(), 202, media_type="application/json")
