"""The command that sets two compiles against each other."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import click

from mirlab import reviewing
from mirlab.cli.arguments import csv_option, function_option, input_argument, json_option
from mirlab.cli.printing import print_frame, print_marked, say
from mirlab.errors import MirlabError
from mirlab.explain.compare import compare as compare_of
from mirlab.history import Trace
from mirlab.mir import counted
from mirlab.mir.symbols import demangled
from mirlab.reviewing import causes, summary
from mirlab.surveying import open_input
from mirlab.trace_flags import Tracing, given, parsed, trace_options

_MOST_ROWS, _MOST_CAUSES = 10, 3


def _print_review(found: summary.Summary, form: str | None) -> None:
    if form:
        print_frame(reviewing.frame(found), form)
    else:
        say(found.headline, bold=True)
        for group in (*found.broken, *found.causes, *found.left_out):
            say(
                f"\n{group.title}: {len(group.rows):,}{f' ({group.totals})' if group.totals else ''}",
                bold=True,
            )
            for row in group.rows[:_MOST_ROWS]:
                sizes = f"{summary.function(row)}, {summary.cell(row, 'instructions')} instructions"
                reason = " ".join((row.error or "").split())[:200]
                say(f"  {summary.where(row)}: {reason if row.same is None else sizes}", 6)
            if len(group.rows) > _MOST_ROWS:
                say(f"  and {len(group.rows) - _MOST_ROWS:,} more")
        if found.notes:
            say("\n--html, --markdown, --csv and --json give the notes.")
    sys.exit(bool(found.broken))


def _cause(a: Trace, b: Trace, symbol: str) -> str:
    try:
        return causes.compared(a, b, symbol)[1]
    except MirlabError as error:  # It costs one function.
        return f"The cause was not found: {error}"


@click.command(cls=Tracing)
@input_argument
@click.argument("other", metavar="[OTHER]", required=False)
@function_option
@click.option("-a", "--a", "own_a", default="", help="Options for the first side only, such as '--llvm 19'.")
@click.option("-b", "--b", "own_b", default="", help="Options for the second side only.")
@click.option("--ignore", multiple=True, help="With --function: flags, registers or alignment.")
@click.option("--html", help="Review INPUT, and write a page that opens each difference side by side.")
@click.option("--markdown", help="Review INPUT, and write a summary for a pull request.")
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
    html: str | None,
    markdown: str | None,
    form: str | None,
    **options: Any,
) -> None:
    """Rank the functions that two compiles set apart, and name the cause for the worst, or for --function.

    The sides are INPUT and OTHER, or one input with the options in -a and -b:

    \b
        mirlab compare image.c -a '--llvm 19' -b '--llvm 22'

    A folder or a compile_commands.json is reviewed: every RUN line of every file is compiled both ways, and the
    differences are grouped by cause. That exits with 1 if a compile fails on one side only.
    """
    from mirlab.tables.frames import DECLARED, frame_of

    is_many = input_path and (Path(input_path).is_dir() or input_path.endswith(".json"))
    if is_many or html or markdown:
        if not input_path or other or function or ignore or not (own_a or own_b):
            raise click.UsageError("a review takes one INPUT with -a or -b, and no --function or --ignore")
        both = given(options) | parsed(own_a), given(options) | parsed(own_b)
        return _print_review(reviewing.reviewed(input_path, both, html, markdown), form)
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
        arrows = {name: differing[f"{name}_a"] + " → " + differing[f"{name}_b"] for name in costs}
        print_frame(differing[["function"]].assign(**arrows), None)
    for name in differing.function[:_MOST_CAUSES]:
        say(f"\n{demangled(name)}:", bold=True)
        say(_cause(a, b, name))
    if len(differing) > _MOST_CAUSES:
        say("\n--function gives the cause for any other.")
