"""Write the reference pages that come from the code: the settings, the commands and the library.

With --check it writes nothing, and fails if a page is stale.
"""

import argparse
import ast
import inspect
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import typer
from pydantic.fields import FieldInfo
from rich.markup import render
from typer.main import get_group

import riskplane
from riskplane.app.cli import commands
from riskplane.app.settings import MIB, Settings

REFERENCE = Path(__file__).parent / "reference"

# Each section runs from the setting that is named here to the first of the next section.
SETTINGS_SECTIONS = {
    "database_url": ("The service", "See [operations](../guides/operations.md) for their use."),
    "oidc_issuer": (
        "Company sign-in",
        "Set the first four together, or no `OIDC_` setting at all. "
        "[Access](../guides/access.md) has the steps.",
    ),
    "require_second_approver": ("Controls", "See [access](../guides/access.md) for their use."),
    "sources": (
        "Other systems",
        "These serve [SQL sources](../guides/data.md#query-a-database) "
        "and [webhooks](api.md#webhooks).",
    ),
    "fits_per_worker": ("Workers", "A fit is the training of one algorithm."),
    "max_upload_bytes": (
        "Limits",
        "A request that passes a limit gets the status 413, unless the table says otherwise. "
        "Memory is resident memory. It is checked twenty times a second, so a process can pass "
        "its limit briefly. A request's address and headers may take 1 MiB, and more gets 400.",
    ),
}


def table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    lines = [[*header], ["---" for _ in header], *rows]
    return "\n".join(
        "| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines
    )


def settings_page() -> Iterator[str]:
    yield "# Settings"
    yield (
        "Each setting is an environment variable whose name begins with `RISKPLANE_`, as in "
        "`RISKPLANE_LOG_LEVEL=debug`. A process reads them when it starts. Give a size in bytes."
    )
    fields = list(Settings.model_fields.items())
    starts = [list(Settings.model_fields).index(first) for first in SETTINGS_SECTIONS]
    spans = pairwise([*starts, len(fields)])
    for (title, opening), (start, end) in zip(SETTINGS_SECTIONS.values(), spans, strict=True):
        rows = [
            (f"`{name.upper()}`", _default(name, field), _required(field.description, name))
            for name, field in fields[start:end]
        ]
        yield from (f"## {title}", opening, table(("Setting", "Default", "Meaning"), rows))


def _default(name: str, field: FieldInfo) -> str:
    if field.default_factory:
        return "By machine"
    match field.default:
        case bool(value):
            return f"`{value}`".lower()
        case int(value):
            return f"{value // MIB:,} MiB" if name.endswith("_bytes") else f"{value:,}"
        case value:
            return f"`{value}`" if value else "Not set"


def _required(text: str | None, subject: str) -> str:
    return text or sys.exit(f"Describe {subject} in the code, so that the reference can.")


def commands_page() -> Iterator[str]:
    yield "# Commands"
    yield (
        "Every command works directly on the database that the [settings](settings.md) name, and "
        "needs no running server. `riskplane COMMAND --help` prints what this page says, and "
        "`riskplane --version` prints the release. An option that ends in … here can be repeated."
    )
    # An option that several commands share is described under the first, and the others link there.
    described_under: dict[str, str] = {}
    for path, command in _commands_under(get_group(commands), "riskplane"):
        arguments = [one for one in command.params if one.param_type_name == "argument"]
        heading = " ".join([path, *(one.name.upper() for one in arguments)])
        link = f"[`{path}`](#{heading.lower().replace(' ', '-')})"
        own, shared = [], defaultdict(list)
        for one in sorted(command.params, key=lambda one: not one.required):
            if one.rich_help_panel:
                continue
            entry = _option(one)
            if described_under.setdefault(entry, link) == link:
                own.append(entry)
            elif one not in arguments:
                shared[described_under[entry]].append(f"`{one.opts[0]}`")
        sentences = [_required(command.help, path)]
        sentences += [f"Like {first}, it takes {_and(flags)}." for first, flags in shared.items()]
        if any(one.rich_help_panel for one in command.params):
            sentences.append("It also takes the [reading options](files.md#reading-options).")
        yield from (f"## {heading}", " ".join(sentences))
        if own:
            yield "\n".join(own)


def _and(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _commands_under(group: Any, path: str) -> Iterator[tuple[str, Any]]:
    context = typer.Context(group)
    for name in group.list_commands(context):
        _, command, _ = group.resolve_command(context, [name])
        if hasattr(command, "commands"):
            yield from _commands_under(command, f"{path} {name}")
        else:
            yield f"{path} {name}", command


def _option(one: Any) -> str:
    names = [" ".join(filter(None, [flag, one.metavar])) for flag in one.opts]
    meaning = render(_required(one.help, one.name)).plain
    if one.param_type_name == "argument":
        names = [one.name.upper()]
    elif one.required:
        meaning = f"Required. {meaning}"
    elif one.default is True:
        meaning += " It is on by default."
    elif one.default:
        meaning += f" The default is `{one.default}`."
    label = ", ".join(f"`{name}`" for name in [*names, *one.secondary_opts])
    return f"- {label}{'…' * one.multiple}: {meaning}"


def python_page() -> Iterator[str]:
    yield "# Python library"
    yield "These are the names of `riskplane`. [The guide](../guides/python.md) shows them at work."
    for name in riskplane.__all__:
        # The source has what the objects lack: the docstrings of attributes.
        [node] = ast.parse(inspect.getsource(getattr(riskplane, name))).body
        yield f"## {name}"
        yield from _class(node) if isinstance(node, ast.ClassDef) else _function(node, "riskplane")


def _class(node: ast.ClassDef) -> Iterator[str]:
    yield from _docstring(node)
    methods = [one for one in node.body if isinstance(one, ast.FunctionDef)]
    statements = [*node.body, *(s for one in methods if one.name == "__init__" for s in one.body)]
    attributes = [
        (ast.unparse(one.target).removeprefix("self."), ast.literal_eval(following.value))
        for one, following in pairwise(statements)
        if isinstance(one, ast.AnnAssign) and isinstance(following, ast.Expr)
    ]
    public = [one for one in methods if not one.name.startswith("_")]
    properties = [one for one in public if "property" in map(ast.unparse, one.decorator_list)]
    attributes += [(one.name, " ".join(_docstring(one))) for one in properties]
    if attributes:
        yield "\n".join(f"- `{name}`: {text}" for name, text in attributes)
    for one in public:
        if one not in properties:
            yield from _function(one, node.name.lower())


def _function(node: ast.FunctionDef, owner: str) -> Iterator[str]:
    for one in ast.walk(node.args):
        if isinstance(one, ast.arg):
            one.annotation = None
    parameters = re.sub(r"^self(, )?", "", ast.unparse(node.args))
    summary, *details = _docstring(node)
    yield from (f"**`{owner}.{node.name}({parameters})`**\\\n{summary}", *details)


def _docstring(node: ast.FunctionDef | ast.ClassDef) -> Iterator[str]:
    """Turn the sections of a docstring in Google's style into paragraphs and lists."""
    for block in _required(ast.get_docstring(node), node.name).split("\n\n"):
        block = re.sub(r"\n {8}", " ", block)
        match block.splitlines():
            case ["Args:" | "Attributes:", *entries]:
                yield "\n".join(re.sub(r"^ +(\S+):", r"- `\1`:", entry) for entry in entries)
            case ["Raises:", *entries]:
                yield from (re.sub(r"^ +(\S+):", r"Raises `\1`:", entry) for entry in entries)
            case ["Returns:", *lines]:
                yield " ".join(["Returns:", *map(str.strip, lines)])
            case lines:
                yield " ".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    only_check = parser.parse_args().check
    pages = {"settings.md": settings_page, "commands.md": commands_page, "python.md": python_page}
    for name, blocks in pages.items():
        note = "<!-- `make reference` writes this page from the code. Do not edit it. -->"
        text, path = "\n\n".join([note, *blocks()]) + "\n", REFERENCE / name
        if not only_check:
            path.write_text(text, "utf-8")
        elif path.read_text("utf-8") != text:
            sys.exit(f"docs/reference/{name} is stale. Run `make reference`.")


if __name__ == "__main__":
    main()
