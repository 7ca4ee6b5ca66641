"""The terms that each role may approve."""

from decimal import Decimal
from typing import TypeGuard

from riskplane.app.auth.roles import Caller, Permission
from riskplane.app.common.errors import Forbidden
from riskplane.app.decisions.answers import Review
from riskplane.models.deciding.strategy import Shown
from riskplane.models.parsing.column_names import names_a_price, names_what_is_lent
from riskplane.models.policy import LimitedRole, Policy, TermLimit
from riskplane.models.wording import listed

_ANY = TermLimit()


def _allowed(
    policy: Policy, caller: Caller, name: str, of_the_table: Shown
) -> tuple[Decimal, Decimal] | None:
    """Return the lowest and highest value that the caller may approve, or None for any.

    A term that is not a number and has a limit must stay as the table gives it.
    """
    role: LimitedRole = "approver" if caller.may(Permission.OVERRIDE) else "underwriter"
    usual = _ANY if role == "approver" else _only_more_cautious(name, of_the_table)
    if (limit := policy.review_limits.get(role, {}).get(name, usual)) == _ANY:
        return None
    low = Decimal("-inf") if limit.lowest is None else _exact(limit.lowest)
    high = Decimal("inf") if limit.highest is None else _exact(limit.highest)
    if _is_a_number(of_the_table) and limit.most_below is not None:
        low = max(low, _exact(of_the_table) - _exact(limit.most_below))
    if _is_a_number(of_the_table) and limit.most_above is not None:
        high = min(high, _exact(of_the_table) + _exact(limit.most_above))
    return low, high


def limit_in_words(policy: Policy, caller: Caller, name: str, of_the_table: Shown) -> str:
    """Return what follows "may approve", such as "from 0 to 5000", or nothing if any may be."""
    if (ends := _allowed(policy, caller, name, of_the_table)) is None:
        return ""
    low, high = (f"{end.normalize():f}" if end.is_finite() else "" for end in ends)
    if (low and low == high) or not (of_the_table is None or _is_a_number(of_the_table)):
        return f"only {low}" if _is_a_number(of_the_table) else "only what the table gives"
    if ends[0] > ends[1]:
        return "no value in this case"
    if low and high:
        return f"from {low} to {high}"
    return f"{low} or more" if low else high and f"up to {high}"


def require_within_limits(policy: Policy, caller: Caller, approval: Review) -> None:
    """Refuse an approval with any term outside the caller's limits, even if it is the table's.

    A term that was worked out again is measured from its new value.
    """
    faults = []
    for name, value in approval.get("terms", {}).items():
        if (usual := approval.get("reworked_terms", {}).get(name)) is None:
            usual = approval.get("table_terms", {}).get(name)
        if (ends := _allowed(policy, caller, name, usual)) is None:
            continue
        if _is_a_number(value):
            is_allowed = ends[0] <= _exact(value) <= ends[1]
        else:
            is_allowed = value == usual or (usual is None and not any(map(Decimal.is_finite, ends)))
        if not is_allowed:
            faults.append(f"for {listed([name])}, {limit_in_words(policy, caller, name, usual)}")
    if faults:
        raise Forbidden(
            f"Nothing was changed: the role {caller.role} may approve, {'; '.join(faults)}. "
            "Change the `terms`, or leave the case to someone whose limits are wider.",
            field="terms",
        )


def _only_more_cautious(name: str, of_the_table: Shown) -> TermLimit:
    """With no limit of the policy's, an underwriter may lend less or at a higher rate."""
    if of_the_table is None:
        return _ANY
    if names_a_price(name) and _is_a_number(of_the_table):
        # A rate that is a fraction stays one, so that 7.9 is never taken for 7.9%.
        return TermLimit(most_below=0, highest=1 if of_the_table < 1 else None)
    if names_what_is_lent(name):
        return TermLimit(lowest=0, most_above=0)
    return TermLimit(most_below=0, most_above=0)


def _is_a_number(value: Shown) -> TypeGuard[float]:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _exact(number: float) -> Decimal:
    """Limits are decimals, in which 0.079 - 0.01 is exactly 0.069."""
    return Decimal(str(number))
