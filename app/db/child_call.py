"""Calling a function of the database in a child process, where it cannot stall the service."""

import pkgutil
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, get_type_hints

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, validate_call

from riskplane.app.common.tasks import Message, answer_of, perform
from riskplane.app.db.engine import open_database, url_of

Answer = TypeVar("Answer", bound=BaseModel)


def call_in_child(
    function: Callable[..., Answer],
    engine: sa.Engine,
    *arguments: object,
    failure: str,
    **allowances: Any,
) -> Answer:
    """Return `function(engine, *arguments)`. `failure` begins the message if the child dies.

    The arguments and the answer travel as JSON, and are read by the function's annotations.
    """
    name = f"{function.__module__}:{function.__name__}"
    orders = {"database_url": url_of(engine), "function": name, "arguments": arguments}
    answer_type: type[Answer] = get_type_hints(function)["return"]
    return answer_type(**answer_of(__name__, orders, failure, **allowances))


def _call(database_url: str, function: str, arguments: list[Any]) -> Iterator[Message]:
    typed = validate_call(config=ConfigDict(arbitrary_types_allowed=True))
    answer = typed(pkgutil.resolve_name(function))(open_database(database_url), *arguments)
    yield answer.model_dump()


if __name__ == "__main__":
    perform(_call)
