"""What the callers of a model will notice when one version answers in place of another."""

from collections.abc import Collection

from riskplane.app.registry.versions import Version
from riskplane.models.wording import listed


def breaking_changes(live: Version, new: Version, inputs: Collection[str] = ()) -> list[str]:
    """`inputs` are the policy's, which every version accepts."""
    return [*_in_answers(live, new), *_in_requests(live, new, inputs)]


def _in_answers(live: Version, new: Version) -> list[str]:
    before, after = live.metrics.grades, new.metrics.grades
    if before == after:
        return []
    if before is None:
        return [
            f"Version {new.version} is a rating model, and version {live.version} is a model of "
            "default. Answers will have a grade, but no decision and no probability of default."
        ]
    if after is None:
        return [
            f"Version {new.version} is a model of default, and version {live.version} is a rating "
            "model. Answers will have the policy's grades, and no grade probabilities."
        ]
    return [
        f"Version {new.version} gives the grades {listed(after)}, "
        f"where version {live.version} gives {listed(before)}."
    ]


def _in_requests(live: Version, new: Version, inputs: Collection[str]) -> list[str]:
    before, after = live.input_schema.asked, new.input_schema.asked
    kinds = {field.name: field.kind for field in before.fields}
    accepted = {*after.names, *after.unscored, *inputs}
    needed = [name for name in after.names if name not in kinds]
    unknown = [name for name in (*before.names, *before.unscored) if name not in accepted]
    retyped = [
        field.name for field in after.fields if kinds.get(field.name, field.kind) != field.kind
    ]
    warnings = []
    if needed:
        warnings.append(
            f"Version {new.version} needs {listed(needed)}, which version {live.version} does not. "
            "A request that leaves out any such field will be refused."
        )
    if unknown:
        warnings.append(
            f"Version {new.version} does not know {listed(unknown)}, which version {live.version} "
            "accepts. A request that holds any such field will be refused."
        )
    if retyped:
        warnings.append(
            f"Of versions {live.version} and {new.version}, one reads {listed(retyped)} as a "
            "number and the other as a category. Today's values may be refused, or never approved."
        )
    return warnings
