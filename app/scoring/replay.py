"""Making a logged decision again, to prove it or to work out the terms of a later approval."""

import sqlalchemy as sa
from pydantic import BaseModel

from riskplane.app.decisions.answers import Answer, logged_answer
from riskplane.app.decisions.approved_terms import Offer
from riskplane.app.decisions.reading import find_entry
from riskplane.app.registry.policies import get_policy
from riskplane.app.scoring.scorer import Scorer
from riskplane.app.scoring.scorer_cache import ScorerCache
from riskplane.models.deciding.editions import EDITIONS
from riskplane.models.deciding.engine import Detail
from riskplane.models.deciding.reworked_terms import RowOfTerms
from riskplane.models.deciding.rules import RuleResults
from riskplane.models.policy import Policy


class Replay(BaseModel):
    identical: bool
    differences: list[str]
    original: Answer
    replayed: Answer


def replay(
    connection: sa.Connection, scorers: ScorerCache, decision_id: str, caller: str | None = None
) -> Replay:
    """Score the logged applicant again, with the version, policy and rules of that day."""
    row = find_entry(connection, decision_id, caller)
    original = logged_answer(row)
    scorer = scorers.exact(row.model, row.version, row.policy_version)
    scorer = scorer.under_edition(EDITIONS[row.reasons_edition])
    logged = scorer.logged.matrix_row.applicant(row)
    losses = original.get("exposure"), original.get("loss_given_default")
    accepted = scorer.accept(scorer.contract.own_fields(logged), row.reference, *losses)
    if "default_curve" in original:
        accepted.term = scorer.term_of(logged)
    detail = Detail.CONTRIBUTIONS if "contributions" in original else Detail.REASONS
    [replayed] = scorer.trial([accepted], detail, row.created_at)
    replayed["decision_id"] = decision_id
    replayed["reasons"] = scorer.engine.edition.as_logged(replayed["reasons"], original["reasons"])
    differences = [name for name, value in original.items() if replayed.get(name) != value]
    return Replay(
        identical=not differences, differences=differences, original=original, replayed=replayed
    )


def offer_for(engine: sa.Engine, scorers: ScorerCache, decision_id: str) -> Offer:
    """Work out an applicant's terms under the version, policy and day of the decision."""
    with engine.connect() as connection:
        row = find_entry(connection, decision_id, None)
        if not get_policy(connection, row.model, row.policy_version).policy.of_arm(row.arm).terms:
            return Offer()
    scorer = scorers.exact(row.model, row.version, row.policy_version)
    scorer = scorer.under_edition(EDITIONS[row.reasons_edition])
    applicant = scorer.contract.own_fields(scorer.logged.matrix_row.applicant(row))

    def results_of(one: Scorer) -> RuleResults:
        decided = one.decide_one(one.accept(applicant, row.reference), row.created_at)
        assert decided.decisions.rule_results is not None
        return decided.decisions.rule_results

    def results_under(policy: Policy) -> RuleResults:
        which = row.model, row.version, scorer.model, row.policy_version, policy
        other = Scorer(*which, edition=scorer.engine.edition, borrowed=scorer.borrowed)
        return results_of(other)

    rule_results = results_of(scorer)
    strategy = rule_results.strategy
    kinds = {name: term.kind for name, term in strategy.terms.items()}
    if rule_results.terms_row[0] >= 0:
        matched = RowOfTerms(rule_results, results_under)
        return Offer(kinds, matched.terms, matched)
    in_every_row = [name for name in kinds if all(name in cells for cells in strategy.cells)]
    return Offer(kinds, dict.fromkeys(in_every_row))
