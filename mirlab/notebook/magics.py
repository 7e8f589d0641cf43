"""The cell magics `%%mir` and `%%mirlab`."""

from __future__ import annotations

import re
from typing import Any

import click

from mirlab.compile.options import arguments
from mirlab.errors import MirlabError
from mirlab.history import Trace
from mirlab.mir import Module
from mirlab.mir.reader import parse_mir
from mirlab.trace_flags import Tracing, given, trace_options
from mirlab.tracing import trace


@click.command("%%mirlab", cls=Tracing)
@click.argument("words", nargs=-1, metavar="[NAME] [FILE] [-- COMMAND]")
@trace_options
def _trace_line() -> None:
    """Trace the cell's C, C++, Rust, IR or MIR with the options of `mirlab.trace`, and keep the trace in NAME.

    With one `%` there is no cell: `%mirlab a.c --build=build`, or `%mirlab -- clang -O3 -c a.c`.
    """


@click.command("%%mir")
@click.argument("words", nargs=-1, metavar="[NAME]")
@click.option("--target", help="A triple or an architecture, such as s390x.")
def _mir_line() -> None:
    """Read the cell as `parse_mir` reads a paste, and keep the module in NAME."""


def _with_body_for_help(lines: list[str]) -> list[str]:
    """IPython refuses a cell magic with no body before the magic sees its line."""
    asks = len(lines) == 1 and re.match(r"%%mir(lab)?\s(.*\s)?--help\s", lines[0])
    return [*lines, "\n"] if asks else lines


def _parse(command: click.Command, line: str) -> tuple[str | None, dict[str, Any]]:
    """The variable's name and the options. `cpu=z13`, as in a call to `trace`, means `--cpu=z13`."""
    options, *compile_line = re.split(r"(?:^|\s)--\s+", line, maxsplit=1)
    words: list[str] = []
    for word in arguments(options):
        is_value = bool(words) and words[-1].endswith(("-args", "--command"))
        keyword = None if is_value else re.fullmatch(r"(\w+)=(.*)", word, re.S)
        words += _as_flag(keyword[1].replace("_", "-"), keyword[2]) if keyword else [word]
    try:
        values = given(
            command.make_context(command.name, [*words, *(f"--command={c}" for c in compile_line)]).params
        )
    except click.UsageError as error:
        raise MirlabError(f"{command.name}: {error.format_message()}") from None
    name = None
    for word in values.pop("words", ()):
        if word.isidentifier() and not name:
            name = word
        elif command is _trace_line and "path" not in values and re.search(r"\.\w", word):
            values["path"] = word
        else:
            raise MirlabError(f"{command.name}: {word!r} is neither an option nor a variable's name")
    return name, values


def _as_flag(name: str, value: str) -> list[str]:
    if value.lower() == "false":
        return {
            "run-line": ["--run-line=0"],
            "global-isel": ["--no-global-isel"],
            "verify": ["--no-verify"],
        }.get(name, [])
    return [f"--{name}" if value.lower() == "true" else f"--{name}={value}"]


def register(shell: Any) -> None:
    def mirlab(line: str, cell: str = "") -> Trace | None:
        try:
            name, options = _parse(_trace_line, line)
        except click.exceptions.Exit:  # It has printed the help.
            return None
        has_code = cell.strip() or not options.keys() & {"path", "command"}
        result = trace(code=cell if has_code else None, **options)
        shell.push({name: result} if name else {})
        return result

    def mir(line: str, cell: str) -> Module | None:
        try:
            name, options = _parse(_mir_line, line)
        except click.exceptions.Exit:
            return None
        result = parse_mir(cell, **options)
        shell.push({name: result} if name else {})
        return result

    shell.input_transformers_cleanup.append(_with_body_for_help)
    for magic, command in ((mirlab, _trace_line), (mir, _mir_line)):
        magic.__doc__ = command.get_help(click.Context(command, info_name=command.name))
        # `$eax` and `{` in a line are not Python variables to expand.
        magic._ipython_magic_no_var_expand = True  # type: ignore[union-attr]  # noqa: SLF001
        shell.register_magic_function(magic, "line_cell" if magic is mirlab else "cell")
