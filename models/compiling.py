"""Numba's `njit`, with a cache on disk that never serves code from before an edit.

A compiled function holds copies of the functions and constants that it uses from other files,
but Numba checks only the function's own file. It names a cache file after the function's
`__qualname__`, so a digest of the other files' source goes into that name.

Processes that need the same function take turns, so that one compiles it and the others load it.
"""

import ast
import hashlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

from filelock import FileLock
from numba import njit
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock

_Function = Callable[..., Any]

_PACKAGE = "riskplane.models."
_ROOT = Path(__file__).parent
_LONGEST_WAIT_SECONDS = 10  # The other process may be stopped, or starved of processor time.
_LOOPS: list[Any] = []


def compiled(**options: Any) -> Callable[[_Function], _Function]:
    """Return a decorator that compiles with `njit`'s options. The function releases the GIL."""

    def compile_lazily(function: _Function) -> _Function:
        function.__qualname__ += f"_{_digest(function.__module__)}"
        loop = njit(cache=True, nogil=True, **options)(function)
        if hasattr(loop, "compile"):  # NUMBA_DISABLE_JIT leaves a plain function.
            loop.compile = partial(_compile_in_turn, loop)
            _LOOPS.append(loop)
        return loop

    return compile_lazily


def load_cached() -> None:
    """Load the cached code of each imported function that has none yet. This starts no thread."""
    for loop in _LOOPS:
        if not loop.signatures:
            # Numba has no public list of what it has cached. Some may be for another processor.
            for key in loop._cache._cache_file._load_index():
                if key == loop._cache._index_key(key[0], loop.targetctx.codegen()):
                    type(loop).compile(loop, key[0])  # Loading need not wait for a turn.


@contextmanager
def on_compiling(notify: Callable[[], object]) -> Iterator[None]:
    """Call `notify` when the block first compiles a function that was not in the cache."""
    notify_once = cache(notify)

    class Listener(event.Listener):
        def on_start(self, _: event.Event) -> None:
            notify_once()

        def on_end(self, _: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield


def _compile_in_turn(loop: Any, signature: Any) -> Any:
    """Load or compile the function, while no other process does."""
    name = f"{loop.__module__}.{loop.__name__}.lock"
    # Numba's own lock comes first, or two threads could each hold what the other waits for.
    with global_compiler_lock, ExitStack() as turn:
        with suppress(OSError):  # After a timeout, the worst that happens is a second compilation.
            turn.enter_context(FileLock(Path(loop.stats.cache_path, name), _LONGEST_WAIT_SECONDS))
        return type(loop).compile(loop, signature)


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
