"""The commands that show one compile."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from inspect import signature
from typing import Any

import click

from mirlab.cli import terminal
from mirlab.cli.arguments import csv_option, function_option, input_argument, json_option
from mirlab.cli.printing import print_diff, print_frame, say, warn_of_failure
from mirlab.diffing.texts import diff as diff_of
from mirlab.errors import MirlabError, suggest
from mirlab.history import History, Trace
from mirlab.mir.reader import read_mir
from mirlab.surveying import open_input
from mirlab.trace_flags import Tracing, given, trace_options


def _histories(run: Trace, function: str | None) -> Iterable[History]:
    if not run:
        raise MirlabError("the input defines no function")
    return [run[function]] if function else run.each()


@click.command(cls=Tracing)
@input_argument
@function_option
@click.option("--changed", is_flag=True, help="Leave out the passes that changed nothing.")
@trace_options
def passes(input_path: str | None, function: str | None, changed: bool, **options: Any) -> None:
    """List the passes and what each did.

    INPUT is source, IR, MIR or a log. Or give a compiler's command line after --. Exits with 1 if it failed.
    """
    failed = False
    for history in _histories(open_input(input_path, **given(options)), function):
        say(f"{history.name}:", bold=True)
        for early in history.ir_steps if history.failure and not history else ():
            if early.changed or not changed:
                say(f"{'IR':>4}  {early.label:40} {'':6}  {early.summary}", 55, dim=not early.changed)
        for step in history:
            change = terminal.without_debug(step.diff) if step.changed else None
            if change or not changed:
                size = step.after.size - sum(each.is_debug for each in step.after.instructions)
                summary = step.summary if change is None else change.summary
                say(f"{step.index:4}  {step.label:40} {size:6}  {summary}", 55, dim=not change)
        failed |= warn_of_failure(history)
    sys.exit(failed)


def _diff_files(paths: tuple[str, str], function: str | None, target: str | None) -> None:
    modules = [read_mir(path, target=target) for path in paths]
    shared = [name for name in modules[0] if name in modules[1]]
    for name in [function] if function else shared or [""]:
        change = diff_of(*(module[name] if name else module for module in modules))
        print_diff(change.after.name, change)
    if shared and not function and (alone := [n for module in modules for n in module if n not in shared]):
        say(f"In one file only: {', '.join(alone)}")


@click.command(cls=Tracing)
@input_argument
@click.argument("other", metavar="[OTHER]", required=False)
@function_option
@click.option("--pass", "name", help="The pass's name.")
@click.option("--run", type=click.IntRange(min=1), help="Only this run of the pass, counting from 1.")
@trace_options
def diff(
    input_path: str | None,
    other: str | None,
    function: str | None,
    name: str | None,
    run: int | None,
    **options: Any,
) -> None:
    """Show what one pass changed, or how the MIR in two files differs.

    With --pass, INPUT is source, IR, MIR or a log. Or give a compiler's command line after --. Exits with 1 if it
    failed. With two files, each is a .mir file or a paste.
    """
    if input_path and other and not (name or run or given(options).keys() - {"target"}):
        return _diff_files((input_path, other), function, options["target"])
    if other or not name:
        raise click.UsageError("give one input and --pass, or two files of MIR and no options for a compile")
    failed = False
    for history in _histories(open_input(input_path, **given(options)), function):
        if warn_of_failure(history):
            failed = True
            if all(step.name != name for step in history):
                continue
        first = history[name, run or 1]
        for step in [first] if run else [s for s in history if s.name == first.name]:
            print_diff(f"{history.name}, {step.label}", step.diff if step.changed else step.summary)
    sys.exit(failed)


@click.command(cls=Tracing)
@input_argument
@function_option
@click.option("--pass", "name", help="Only this pass, each time that it runs. It may be an IR pass.")
@click.option("--text", is_flag=True, help="With --pass, print LLVM's own text in place of the decisions.")
@trace_options
def why(input_path: str | None, function: str | None, name: str | None, text: bool, **options: Any) -> None:
    """Say what the passes did and declined to do, and why.

    INPUT is source, IR, MIR or a log. Or give a compiler's command line after --. Exits with 1 if it failed. It needs
    an LLVM with assertions, such as `mirlab install assertions` fetches.
    """
    from mirlab.explain.decisions import VOCABULARIES, decisions

    if text and not name:
        raise click.UsageError("--text needs --pass")
    failed = False
    for history in _histories(open_input(input_path, **given(options)), function):
        failed |= warn_of_failure(history)
        if not name:
            say(f"{history.name}:", bold=True)
            click.echo("\n".join(terminal.decisions(decisions(history))) or "No decisions.")
            continue
        steps = history.ir_steps if any(each.name == name for each in history.ir_steps) else history
        if history.failure and all(each.name != name for each in steps):
            continue
        first = steps[name]
        for step in (each for each in steps if each.name == first.name):
            say(f"{history.name}, {step.label}: {step.summary}", bold=True)
            if text or step.name not in VOCABULARIES:
                click.echo(terminal.harmless(step.debug).rstrip() or "There is no text.")
            else:
                click.echo("\n".join(terminal.decisions(decisions(step), step.name)))
    sys.exit(failed)


@click.command(cls=Tracing)
@input_argument
@function_option
@click.option("--output", "-o", required=True, help="The HTML file to write.")
@trace_options
def report(input_path: str | None, function: str | None, output: str, **options: Any) -> None:
    """Write the explorer to one HTML file that works offline.

    INPUT is source, IR, MIR or a log. Or give a compiler's command line after --.
    """
    from mirlab.view.offline import report

    run = open_input(input_path, **given(options))
    click.echo(f"Wrote {report(run[function] if function else run, output)}")
    for history in _histories(run, function):
        warn_of_failure(history)


@click.command(cls=Tracing)
@click.argument("name")
@input_argument
@function_option
@click.option("--pass", "after", help="For a table of one state, the pass after which to look.")
@click.option("--of", "followed", help="For lineage, the vreg to follow.")
@csv_option
@json_option
@trace_options
def table(
    name: str,
    input_path: str | None,
    function: str | None,
    after: str | None,
    followed: str | None,
    form: str | None,
    **options: Any,
) -> None:
    """Print one of mirlab's tables, such as spills, loops, frame or hoisting.

    INPUT is source, IR, MIR or a log. Or give a compiler's command line after --. Exits with 1 if it failed. For
    register_classes and copy_matrix, INPUT is a target.
    """
    from mirlab.tables.frames import DECLARED, frame_of

    name = name.replace("-", "_")
    if name not in DECLARED or name == "changes":
        advice = "`mirlab compare` prints it." if name == "changes" else suggest(name, DECLARED)
        raise MirlabError(f"there is no table {name!r} of one input. {advice}")
    declared = DECLARED[name]
    if (name == "lineage") != bool(followed):
        raise click.UsageError("lineage needs --of, which no other table takes")
    if not declared.subject and not followed:
        takes = signature(declared.rows).parameters
        chosen = {key: value for key, value in given(options).items() if key in takes and key != "target"}
        return print_frame(frame_of(declared, input_path or options["target"] or "", **chosen), form)
    run = open_input(input_path, **given(options))
    if (after or followed) and not function and len(run) != 1:
        raise click.UsageError(f"{'--pass' if after else '--of'} needs --function")
    history = run[function or next(iter(run))] if function or after or followed else None
    subject = run if history is None else history[after] if after else history
    print_frame(frame_of(declared, subject, *filter(None, [followed])), form)
    sys.exit(sum(map(warn_of_failure, run.values() if history is None else [history])) > 0)
