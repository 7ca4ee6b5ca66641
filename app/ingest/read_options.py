"""What a caller may say about a file."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from riskplane.models.parsing.numerals import DecimalMark
from riskplane.models.parsing.table import Kind

DateOrder = Literal["dmy", "mdy", "ymd"]
DateEpoch = Literal["spreadsheet", "sas"]

_NAMED_DELIMITERS = {
    "comma": ",",
    "semicolon": ";",
    "tab": "\t",
    "\\t": "\t",
    "pipe": "|",
    "space": " ",
}


class ReadOptions(BaseModel):
    """Each option settles something that is otherwise worked out from the file."""

    model_config = ConfigDict(extra="forbid")

    encoding: str | None = Field(
        None, description="The text's encoding. For plain text the default is UTF-8."
    )
    delimiter: str | None = Field(
        None, description="One character, or comma, semicolon, tab, pipe or space."
    )
    decimal: DecimalMark | None = Field(None, description="The decimal mark.")
    header_row: int | None = Field(
        None, ge=0, description="The row that names the columns, from 1. 0 means there is none."
    )
    sheet: str | None = Field(
        None, coerce_numbers_to_str=True, description="A sheet's name, or its position from 1."
    )
    date_order: DateOrder | None = Field(None, description="How to read dates like 01/02/03.")
    date_epoch: DateEpoch | None = Field(
        None, description="Whose count of days a serial date, such as 17951, is."
    )
    kinds: dict[str, Kind] = Field({}, description="Kinds for columns, by name.")

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            "a".encode(name or "utf-8")
        except (LookupError, ValueError):
            raise ValueError(f"{name!r} is not a known encoding") from None
        return name

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, given: str | None) -> str | None:
        if given is None:
            return None
        delimiter = _NAMED_DELIMITERS.get(given.lower(), given)
        if len(delimiter) != 1 or delimiter.isalnum() or delimiter in '"\r\n\0':
            raise ValueError("give one sign, or comma, semicolon, tab, pipe or space")
        return delimiter
