"""Interleaved rounds, and the Markdown that reports them."""

from collections.abc import Callable, Iterable, Sequence
from statistics import median
from typing import TypeVar

Case = TypeVar("Case")
Figure = TypeVar("Figure")


def interleaved(
    cases: Sequence[Case], measure: Callable[[Case], Figure], rounds: int
) -> dict[Case, list[Figure]]:
    """Every case once a round, in alternating order, so that a slow spell falls on them all."""
    figures: dict[Case, list[Figure]] = {case: [] for case in cases}
    for number in range(rounds):
        for case in reversed(cases) if number % 2 else cases:
            figures[case].append(measure(case))
    return figures


def with_range(figures: Sequence[float], decimals: int = 0) -> str:
    middle, low, high = (f"{of(figures):,.{decimals}f}" for of in (median, min, max))
    return f"{middle} ({low} to {high})"


def ratio(ours: Sequence[float], theirs: Sequence[float]) -> str:
    """The median of each round's own ratio."""
    if not all(theirs):
        return "no answers"
    return f"{median(a / b for a, b in zip(ours, theirs, strict=True)):,.2f}x"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n### {title}\n")
    for cells in (header, ["---"] + ["--:"] * (len(header) - 1), *rows):
        print("|", " | ".join(map(str, cells)), "|", flush=True)
