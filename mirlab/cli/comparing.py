"""The command that sets two compiles against each other."""

from __future__ import annotations

from typing import Any

import click

from mirlab.cli.arguments import csv_option, function_option, input_argument, json_option
from mirlab.cli.printing import print_frame, print_marked, say
from mirlab.explain.compare import compare as compare_of
from mirlab.mir import counted
from mirlab.surveying import open_input
from mirlab.trace_flags import Tracing, given, parsed, trace_options


@click.command(cls=Tracing)
@input_argument
@click.argument("other", metavar="[OTHER]", required=False)
@function_option
@click.option("-a", "--a", "own_a", default="", help="Options for the first side only, such as '--llvm 19'.")
@click.option("-b", "--b", "own_b", default="", help="Options for the second side only.")
@click.option("--ignore", multiple=True, help="With --function: flags, registers or alignment.")
@csv_option
@json_option
@trace_options
def compare(
    input_path: str | None,
    other: str | None,
    function: str | None,
    own_a: str,
    own_b: str,
    ignore: tuple[str, ...],
    form: str | None,
    **options: Any,
) -> None:
    """Rank the functions that two compiles set apart. With --function, show the pass where they part.

    The sides are INPUT and OTHER, or one input with the options in -a and -b:

    \b
        mirlab compare image.c -a '--llvm 19' -b '--llvm 22'
    """
    from mirlab.tables.frames import DECLARED, frame_of

    if not (other or own_a or own_b):
        raise click.UsageError("give two inputs, or say with -a or -b how the sides differ")
    if function and form:
        raise click.UsageError(
            f"--{form} is for the ranking of all functions, so it does not go with --function"
        )
    sides = (input_path, own_a), (other or input_path, own_b)
    a, b = (open_input(path, **given(options) | parsed(own)) for path, own in sides)
    if function:
        return print_marked(str(compare_of(a[function], b[function], ignore=ignore)))
    frame = frame_of(DECLARED["changes"], a, b)
    if form:
        return print_frame(frame, form)
    differing = frame[~frame.same].astype("string").fillna("–")
    say(f"The code differs in {len(differing):,} of {counted(len(frame), 'function')}.", bold=True)
    if len(differing):
        costs = ("instructions", "spills", "reloads", "frame_size")
        both = {name: differing[f"{name}_a"] + " → " + differing[f"{name}_b"] for name in costs}
        print_frame(differing[["function"]].assign(**both), None)
