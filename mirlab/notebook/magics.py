"""The cell magics `%%mir` and `%%mirlab`."""

from __future__ import annotations

import re
from typing import Any

import click

from mirlab.errors import MirlabError
from mirlab.flags import given, trace_options
from mirlab.mir.model import Module
from mirlab.mir.reader import parse_mir
from mirlab.pipeline.options import arguments
from mirlab.pipeline.trace import Trace
from mirlab.tracing import trace


@click.command("%%mirlab", add_help_option=False)
@click.argument("name", required=False)
@trace_options
def _trace_line() -> None: ...


@click.command("%%mir", add_help_option=False)
@click.argument("name", required=False)
@click.option("--target")
def _mir_line() -> None: ...


def _parse(command: click.Command, line: str) -> tuple[str | None, dict[str, Any]]:
    """`cpu=z13`, as in a call to `trace`, means `--cpu=z13`."""
    words: list[str] = []
    for word in arguments(line):
        keyword = re.fullmatch(r"(\w+)=(.*)", word) if not words or not words[-1].endswith("-args") else None
        if not keyword:
            words.append(word)
        elif keyword[2].lower() != "false":
            words.append(
                f"--{keyword[1].replace('_', '-')}"
                + ("" if keyword[2].lower() == "true" else f"={keyword[2]}")
            )
    try:
        values = given(command.make_context(command.name, words).params)
    except click.UsageError as error:
        raise MirlabError(f"{command.name}: {error.format_message()}") from None
    name = values.pop("name", None)
    if name and not name.isidentifier():
        raise MirlabError(f"{command.name}: {name!r} is neither an option nor a variable's name")
    return name, values


def register(shell: Any) -> None:
    def mirlab(line: str, cell: str) -> Trace:
        """%%mirlab [NAME] [--target T] [--cpu C] [-O N] ...

        Trace the cell's C, C++, IR or MIR with the options of `mirlab.trace`, and keep the trace in NAME.
        """
        name, options = _parse(_trace_line, line)
        result = trace(code=cell, **options)
        shell.push({name: result} if name else {})
        return result

    def mir(line: str, cell: str) -> Module:
        """%%mir [NAME] [--target T]

        Read the cell as a .mir file, or as the blocks of one function, and keep the module in NAME.
        """
        name, options = _parse(_mir_line, line)
        result = parse_mir(cell, **options)
        shell.push({name: result} if name else {})
        return result

    for magic in (mirlab, mir):
        # `$eax` and `{` in a line are not Python variables to expand.
        magic._ipython_magic_no_var_expand = True  # type: ignore[union-attr]
        shell.register_magic_function(magic, "cell")
