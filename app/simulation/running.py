"""Simulating a draft beside the policy in force, with the engine that makes real decisions."""

from collections.abc import Generator
from typing import Any

import numpy as np
import sqlalchemy as sa
from pydantic import BaseModel

from riskplane.app.common.errors import Unavailable
from riskplane.app.registry.policies import draft_policy, get_policy
from riskplane.app.registry.versions import get_model, get_version, live_or_newest
from riskplane.app.scoring.scorer import Scorer
from riskplane.app.scoring.scorer_cache import ScorerCache
from riskplane.app.settings import Settings
from riskplane.app.simulation.fitted_rows import overlap_warnings
from riskplane.app.simulation.one_version import is_small, open_past
from riskplane.app.simulation.schemas import Progress, Simulation, SimulationOptions, shown_arm
from riskplane.app.tasks.calls import Task
from riskplane.models.deciding.engine import Detail
from riskplane.models.evaluation.swap_sets import SideBySide
from riskplane.models.policy import REFER, Arm, Policy
from riskplane.models.wording import listed

Steps = Generator[Progress | Simulation, None, None]
"""The steps report progress, and the last is the result. Close the generator to stop early."""


class _Plan(BaseModel):
    model: str
    current_version: int
    proposed_version: int
    policy_version: int
    proposed_arm: Arm | None
    draft: Policy
    """The policy of that arm."""
    warnings: list[str]
    options: SimulationOptions


def simulate(
    engine: sa.Engine,
    scorers: ScorerCache,
    settings: Settings,
    name: str,
    changes: dict[str, Any],
    options: SimulationOptions,
) -> Steps:
    """Yield progress and then the result, for the policy in force with `changes` applied."""
    with engine.connect() as connection:
        proposed = options.version or live_or_newest(connection, name)
        current = get_model(connection, name).live_version or proposed
        for number in (current, proposed):
            get_version(connection, name, number).require_pd("it makes no decision")
        in_force = get_policy(connection, name)
        draft, warnings = draft_policy(connection, name, changes, proposed)
        is_new = draft.experiment not in (None, in_force.policy.experiment)
        arm = shown_arm(draft, options.arm or ("test" if is_new else None))
        plan = _Plan(
            model=name,
            current_version=current,
            proposed_version=proposed,
            policy_version=in_force.version,
            proposed_arm=arm,
            draft=draft.of_arm(arm),
            warnings=warnings,
            options=options,
        )
        in_this_process = is_small(connection, name, options, settings.max_rows)
    if in_this_process:
        yield from _run(engine, scorers, plan)
        return
    failure = Unavailable("The simulation stopped")
    with Task(_run_alone, engine, plan, failure=failure, **settings.file_allowances) as task:
        yield from task.results()


def _run(engine: sa.Engine, scorers: ScorerCache, plan: _Plan) -> Steps:
    current = scorers.exact(plan.model, plan.current_version, plan.policy_version)
    if current_arm := shown_arm(current.policy, None):
        current = scorers.drafted(plan.model, current.version, current.policy.of_arm(current_arm))
    proposed = scorers.drafted(plan.model, plan.proposed_version, plan.draft)
    with engine.connect() as connection:
        version = get_version(connection, plan.model, plan.proposed_version)
        overlaps = overlap_warnings(connection, version, plan.options)
    past = open_past(engine, plan.options, [current, proposed], version)
    comparison = SideBySide(plan.draft)
    never_sent, unchecked = np.ones(len(proposed.engine.inputs), dtype=bool), 0
    has_outcomes = False
    yield Progress(done=0, total=past.total)
    for batch in past.batches():
        if len(batch.defaulted):
            now = current.engine.decide(batch.sides[0], Detail.OUTCOME)
            known = now.log_odds if current.version == proposed.version else None
            then = proposed.engine.decide(batch.sides[1], Detail.OUTCOME, known)
            loans = batch.weight / batch.unshown_factor
            comparison.add(now, then, batch.defaulted, batch.at_stake, batch.weight, loans)
            has_outcomes |= not np.isnan(batch.defaulted).all()
            if (inputs := batch.sides[1].inputs) is not None:
                never_sent &= np.isnan(inputs).all(axis=0)
            if then.rule_results is not None:
                is_referred = then.decision == REFER
                unchecked += int((then.rule_results.has_unevaluated & is_referred).sum())
        yield Progress(done=past.done, total=past.total)
    flattered = overlaps if has_outcomes else []
    warnings = [*plan.warnings, *flattered, *past.warnings, *comparison.warnings()]
    if absent := _read_but_absent(proposed, never_sent.tolist()):
        effect = (
            f"It refers {unchecked:,} of the rows for something that it cannot work out."
            if unchecked
            else "No row is referred for that."
        )
        warnings.append(f"No row has {listed(absent)}, so the strategy reads null. {effect}")
    yield Simulation(
        **dict(comparison.result(past.groups(), past.probabilities())),
        **plan.model_dump(include={"current_version", "proposed_version", "policy_version"}),
        current_arm=current_arm,
        proposed_arm=plan.proposed_arm,
        failed_rows=past.failed,
        weighting=past.weighting,
        warnings=warnings,
    )


def _read_but_absent(scorer: Scorer, absent: list[bool]) -> list[str]:
    if (strategy := scorer.engine.strategy) is None:
        return []
    reads = strategy.reads.union(*(change.reads for change in strategy.changes))
    inputs = zip(scorer.engine.inputs, absent, strict=True)
    return [one.name for one, is_absent in inputs if is_absent and one.name in reads]


def _run_alone(engine: sa.Engine, plan: _Plan) -> Steps:
    yield from _run(engine, ScorerCache(engine), plan)
