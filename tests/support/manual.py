"""The manual's own commands, so that what is tested is what a reader would paste."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def block_under(page, heading):
    """The first code block after the heading."""
    pattern = rf"^#+ {re.escape(heading)}\n.*?^```\w+\n(.*?)^```"
    return re.search(pattern, (DOCS / page).read_text(), re.DOTALL | re.MULTILINE)[1]


def blocks_of(page, language="python"):
    return re.findall(
        rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.DOTALL | re.MULTILINE
    )
