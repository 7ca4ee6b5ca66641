"""Numba's `njit`, with a cache on disk that never serves code from before an edit.

A compiled function holds copies of the functions and constants that it uses from other files,
but Numba checks only the function's own file. It names a cache file after the function's
`__qualname__`, so a digest of the other files' source goes into that name.
"""

import ast
import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit

_Function = Callable[..., Any]

_PACKAGE = "riskplane.models."
_ROOT = Path(__file__).parent


def compiled(**options: Any) -> Callable[[_Function], _Function]:
    """Return a decorator that compiles with `njit`'s options. The function releases the GIL."""

    def compile_lazily(function: _Function) -> _Function:
        function.__qualname__ += f"_{_digest(function.__module__)}"
        return njit(cache=True, nogil=True, **options)(function)

    return compile_lazily


@cache
def _digest(module: str) -> str:
    """Hash the module's name, its source, and what it imports from here, directly or not."""
    source = _source_file(module).read_bytes()
    # Cached code imports its module by name, so it must not outlive a move of the file.
    digest = hashlib.sha256(module.encode() + source)
    for imported in _imports(source):
        if imported.startswith(_PACKAGE) and _source_file(imported).is_file():
            digest.update(_digest(imported).encode())
    return digest.hexdigest()[:16]


def _imports(source: bytes) -> list[str]:
    """Return every name that may be a module: `from a import b` gives both `a` and `a.b`."""
    names = []
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.Import):
            names += [alias.name for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom) and (module := statement.module):
            names += [module, *(f"{module}.{alias.name}" for alias in statement.names)]
    return names


def _source_file(module: str) -> Path:
    return _ROOT.joinpath(*module.removeprefix(_PACKAGE).split(".")).with_suffix(".py")
