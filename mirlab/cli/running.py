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
from mirlab.trace_flags import Tracing, given, trace_options


def _value(text: str) -> object:
    """A number, or else the bytes of a string."""
    for read in (partial(int, base=0), float):
        with suppress(ValueError):
            return read(text)
    return os.fsencode(text)


@click.command(cls=Tracing)
@input_argument
@click.option("--call", help="The function to run. [default: main]")
@click.option(
    "--arg", "args", multiple=True, type=_value, metavar="VALUE", help="An argument: a number or a string."
)
@click.option("--expect", type=_value, metavar="NUMBER", help="The right result. By default, that of -O0.")
@click.option("--test", help="A command that is given each object file, and exits with 0 if it is right.")
@trace_options
def bisect(input_path: str | None, **options: Any) -> None:
    """Find the pass that miscompiles a program.

    INPUT is source, IR or MIR. Or give a compiler's command line after --. Exits with 1 unless nothing is wrong.
    """
    found = hunt.bisect(input_path, **given(options))
    say(found.headline, bold=True)
    for paragraph in found.paragraphs:
        say(paragraph, 0)
    if isinstance(found.step, Step):
        print_diff(f"\n{found.step.label}", found.step.diff)
    elif found.step:
        print_marked(f"\n{found.step.label}: {found.step.summary}\n{found.step.diff}")
    sys.exit(found.verdict != "right")
