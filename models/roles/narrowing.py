"""The roles of a table's columns, for a model that may learn from only some of its rows."""

from riskplane.models.arrays import Integers
from riskplane.models.fields.schema import Field
from riskplane.models.roles.decision import Roles
from riskplane.models.roles.fields import describe_field
from riskplane.models.sampling.table_options import TableOptions

_SEEN_IN_TRAINING = (
    *("nullable", "example", "minimum", "maximum"),
    *("suspected_codes", "categories", "flag"),
)
_EMPTY_IN_TRAINING = "empty outside the validation rows"


def narrowed(roles: Roles, learned: Integers, options: TableOptions) -> Roles:
    """The fields as these rows alone show them: what only the others hold is then unseen."""
    frame, fields, empty = roles.frame[learned], [], []
    for field in roles.fields:
        values = frame.get_column(field.name)
        if any(field.name in other.reads for other in roles.fields):
            fields.append(field)  # as the derived fields were computed from it
            continue
        if values.null_count() == len(values):
            empty.append(field.name)
            continue
        seen = describe_field(values, field.spelling, field.special_codes, field.valid_range)
        facts = {name: getattr(seen, name) for name in _SEEN_IN_TRAINING}
        if isinstance(options.monotone.get(field.name), list):
            del facts["categories"], facts["flag"]  # the analyst has placed every one of them
        fields.append(Field(**{name: getattr(field, name) for name in Field.model_fields} | facts))
    aside = {"role": "set_aside", "use": "excluded", "set_aside_as": _EMPTY_IN_TRAINING}
    return Roles(
        columns=tuple(c.model_copy(update=aside) if c.name in empty else c for c in roles.columns),
        fields=tuple(fields),
        rows=roles.rows.take(learned),
        frame=frame,
        sources=roles.sources,
        warnings=(
            *roles.warnings,
            *(f"'{name}' is not scored: it is {_EMPTY_IN_TRAINING}." for name in empty),
        ),
    )
