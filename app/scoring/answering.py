"""Decide, log, and only then answer: for the applicants of one request."""

from collections.abc import Callable, Mapping
from itertools import repeat

import sqlalchemy as sa

from riskplane.app.common.errors import Forbidden
from riskplane.app.db.tables import decisions, now
from riskplane.app.decisions.writing import Origin, commit, earlier_answers
from riskplane.app.registry.versions import get_model
from riskplane.app.scoring.scorer import Accepted, Scorer
from riskplane.models.deciding.engine import Detail


def require_live(
    engine: sa.Engine, scorer: Scorer, origin: Origin, rows: Callable[[], int] = lambda: 1
) -> None:
    """Refuse to log a decision of any version but the live one, as change control demands.

    A retry whose `rows` are all in the log decides nothing, so it still gets its answers. One that
    has rows left must also have begun under the policy that is in force.
    """
    counted = sa.select(sa.func.count()).select_from(decisions)
    counted = counted.filter_by(
        caller=origin.caller,
        idempotency_key=origin.idempotency_key,
        request_hash=origin.request_hash,
    )
    with engine.connect() as connection:
        model = get_model(connection, scorer.name)
        logged = connection.execute(counted).scalar_one() if origin.idempotency_key else 0
    is_live = model.live_version == scorer.version
    if not logged and not is_live:
        raise Forbidden(
            f"Version {scorer.version} of {scorer.name!r} is not live, and under change control "
            "only the live version decides. Leave out `version`, or turn `log` off for a trial.",
            field="version",
        )
    is_replaced = not is_live or model.policy_version != scorer.policy_version
    if logged and is_replaced and logged < rows():
        raise Forbidden(
            f"This file began under version {scorer.version} and policy {scorer.policy_version} of "
            f"{scorer.name!r}, which no longer decide, and change control does not let them finish "
            "it. Send the rows that were not answered under a new key."
        )


def decide(
    engine: sa.Engine,
    scorer: Scorer,
    accepted: Mapping[int, Accepted],
    origin: Origin,
    detail: Detail = Detail.REASONS,
) -> dict[int, str]:
    """Log the decisions, and return each answer as JSON, by its applicant's position."""
    if answers := earlier_answers(engine, origin):
        return answers
    entries = scorer.entries(list(accepted.values()), repeat(origin), accepted, now(), detail)
    try:
        commit(engine, entries)
    except sa.exc.IntegrityError:
        if answers := earlier_answers(engine, origin):  # a retry overtook this request
            return answers
        raise
    return dict(zip(accepted, entries["answer"], strict=True))
