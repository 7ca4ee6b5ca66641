"""The columns and pairs of a job that may give the outcome away, whichever algorithm is fitted."""

from riskplane.models.report import SuspectedLeak
from riskplane.models.roles.leaking_pairs import find_leaking_pairs
from riskplane.models.training.problem import TrainingProblem
from riskplane.models.wording import listed


def find_suspected_leaks(problem: TrainingProblem) -> tuple[SuspectedLeak, ...]:
    alone = {c.name: c.why for c in problem.columns if c.role == "possible_leak"}
    found: dict[tuple[str, ...], str] = {(name,): why for name, why in alone.items()}
    for pair in find_leaking_pairs(problem.sample.observed(), list(alone), problem.spec.seed):
        first, second = (listed([name]) for name in pair.fields)
        found[pair.fields] = (
            f"By itself, the {pair.rule} of {first} and {second} has an AUC of {pair.auc:.2f}."
        )
    return tuple(
        SuspectedLeak(fields=fields, why=why, vouched_for=set(fields) <= set(problem.spec.roles))
        for fields, why in found.items()
    )


def pair_warnings(leaks: tuple[SuspectedLeak, ...]) -> list[str]:
    """One for all the pairs. A single column has its warning from its role."""
    pairs = [leak for leak in leaks if len(leak.fields) == 2]
    if not pairs:
        return []
    others = [name for leak in pairs for name in leak.fields if name not in pairs[0].fields]
    also = f" Other such pairs hold {listed(dict.fromkeys(others))}." if others else ""
    return [
        f"A pair of fields may give the outcome away. {pairs[0].why}{also} If one is not known "
        "when the applicant is scored, set it aside and train again before trusting any figure."
    ]
