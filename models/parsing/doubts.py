"""What the reading of a file left in doubt, kept by column so that a job can repeat it."""

from operator import not_

from pydantic import BaseModel, Field


class Doubts(BaseModel):
    warnings: list[str] = []
    """Whole sentences, each of which names the column."""
    unread: dict[str, int] = {}
    """Cells that held something, such as `inf` or `#REF!`, and were left as missing: the
    commonest spellings, with their counts."""
    unread_cells: int = 0
    """How many there were, of every spelling."""
    special_codes: list[float] = Field([], exclude_if=not_)
    """The numbers in the column that the file declares as missing."""
