"""The commands that run the compiled code."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from functools import partial
from typing import Any

import click

from mirlab import hunt
from mirlab.cli.arguments import input_argument
from mirlab.cli.printing import print_diff, print_marked, say
from mirlab.history import Step
from mirlab.history.ir_steps import IrStep
from mirlab.trace_flags import Tracing, given, trace_options


def _value(text: str) -> object:
    """A number, or else the bytes of a string."""
    for read in (partial(int, base=0), float):
        with suppress(ValueError):
            return read(text)
    return os.fsencode(text)


def for_bisect(options: dict[str, Any]) -> dict[str, Any]:
    """The flags that were given, as arguments of `mirlab.bisect`."""
    if not options["process"]:
        options["args"] = tuple(map(_value, options["args"]))
    options["stdin"] = options["stdin"] and options["stdin"].read()
    return given(options)


@click.command(cls=Tracing)
@input_argument
@click.option("--call", help="The function to run. [default: main]")
@click.option("--arg", "args", multiple=True, metavar="VALUE", help="An argument: a number or a string.")
@click.option(
    "--expect",
    type=_value,
    metavar="VALUE",
    help="The right result, output or status. By default, that of -O0.",
)
@click.option("--test", help="A command that is given each object file, and exits with 0 if it is right.")
@click.option(
    "--limit", type=float, help="The instructions that a call may take, or the seconds of a process."
)
@click.option(
    "--process", is_flag=True, default=None, help="Run main as a real process, which is no sandbox."
)
@click.option("--stdin", type=click.File("rb"), help="A file for the process to read.")
@click.option("--link", multiple=True, help="An object, a library or a source to link into the process.")
@trace_options
def bisect(input_path: str | None, **options: Any) -> None:
    """Find the pass that miscompiles a program.

    INPUT is source, IR or MIR. Or give a compiler's command line after --. Exits with 1 unless nothing is wrong.
    """
    found = hunt.bisect(input_path, **for_bisect(options))
    say(found.headline, bold=True)
    for paragraph in found.paragraphs:
        say(paragraph, 0)
    if isinstance(found.step, Step) and found.step.before.blocks:
        print_diff(f"\n{found.step.label}", found.step.diff)
    elif isinstance(found.step, IrStep):
        print_marked(f"\n{found.step.label}: {found.step.summary}\n{found.step.diff}")
    for contrast in found.contrasts:
        print_marked(f"\n{contrast}")
    sys.exit(found.verdict != "right")
