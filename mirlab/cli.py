"""The `mirlab` command."""

from __future__ import annotations

import os
import shutil
import signal
import sys
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from inspect import signature
from pathlib import Path
from typing import Any

import click

from mirlab import hunt, terminal
from mirlab.diffing import Diff
from mirlab.diffing.texts import diff as diff_of
from mirlab.errors import MirlabError, suggest
from mirlab.explain.compare import compare as compare_of
from mirlab.history import History, Step, Trace
from mirlab.mir import counted
from mirlab.mir.reader import read_mir
from mirlab.runtime import files
from mirlab.surveying import open_input
from mirlab.toolchain import assertions, locate
from mirlab.toolchain.tools import DEFAULT_VERSION
from mirlab.trace_flags import Tracing, given, parsed, trace_options

_COLOURS = {"+ ": "green", "- ": "red", "< ": "magenta", "> ": "magenta"}
_input = click.argument("input_path", metavar="[INPUT] [-- COMMAND]", required=False)
_function = click.option("--function", "-f", help="Only this function.")
_csv = click.option(
    "--csv", "form", flag_value="csv", help="Every column as CSV, safe to open in a spreadsheet."
)
_json = click.option(
    "--json", "form", flag_value="json", help="Every column as JSON, one object for each row."
)


class _Group(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: click.secho(
                    f"Warning: {message}", fg="yellow", err=True
                )
                return super().invoke(ctx)
        except MirlabError as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_Group)
@click.version_option(package_name="mirlab")
def main() -> None:
    """See what LLVM's backend did to a function, pass by pass, and why."""
    # Unwinding is what ends the tools that are running, and removes a partial file.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))


@main.command()
@click.argument("what", default=str(DEFAULT_VERSION), metavar="[VERSION | headers | assertions]")
def install(what: str) -> None:
    """Fetch LLVM, lld and Graphviz into your cache, or C and C++ headers, or an LLVM with assertions."""
    from mirlab.toolchain.install import (
        install_assertions,
        install_graphviz,
        install_headers,
        install_linker,
        install_llvm,
    )

    if what == "assertions":
        for version in assertions.LLVMLITE:
            click.echo(f"LLVM {version} with assertions is in {install_assertions(version)}")
    elif what == "headers":
        click.echo(f"The headers are in {install_headers()}")
    elif what.isdecimal() and int(what):
        click.echo(f"LLVM {int(what)} is in {install_llvm(int(what))}")
        click.echo(f"Graphviz is in {install_graphviz()}")
        click.echo(f"lld is in {install_linker()}")
    else:
        raise click.BadParameter(f"expected a major version of LLVM, 'headers' or 'assertions', not {what!r}")


@main.command()
def doctor() -> None:
    """Say which llc, clang, lld and dot mirlab would use. Exits with 1 if one is missing."""
    searches: dict[str, Callable[[], str]] = {
        "llc": lambda: f"{(llc := locate.find_llc()).path} (LLVM {llc.release})",
        "clang": lambda: str(locate.find_clang(locate.find_llvm()).path),
        "lld": lambda: str(locate.find_linker()),
        "dot": lambda: str(locate.find_dot()),
    }
    missing = False
    for tool, search in searches.items():
        try:
            click.echo(f"{tool:6} {search()}")
        except MirlabError as error:
            click.echo(f"{tool:6} MISSING: {error}")
            missing = True
    click.echo("\nLLVM's reasons come from a compiler with assertions, or else from llvmlite:")
    for version in assertions.LLVMLITE:
        library = assertions.library(version) or "not installed; run `mirlab install assertions`"
        click.echo(f"  {version:<8} {library}")
    click.echo(f"\nInstalls go in {locate.home()}. Every llc and clang found:")
    for each in locate.every("llc") + locate.every("clang"):
        click.echo(f"  {each.release:8} {each.path}{' (with assertions)' if each.has_assertions else ''}")
    sys.exit(missing)


@main.command(context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="[FOLDER] [JUPYTERLAB OPTIONS]")
def lab(arguments: tuple[str, ...]) -> None:
    """Copy the notebooks into FOLDER (default: mirlab-notebooks) and open the tour. No file is overwritten."""
    named = bool(arguments) and not arguments[0].startswith("-")
    folder = Path(arguments[0] if named else "mirlab-notebooks").absolute()
    source = files.shipped("notebooks")
    for original in sorted(source.rglob("*")):
        copy = folder / original.relative_to(source)
        hidden = any(part.startswith((".", "__")) for part in original.relative_to(source).parts)
        if original.is_file() and not hidden and not os.path.lexists(copy):
            try:
                copy.parent.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise MirlabError(f"cannot create {copy.parent}: {error.strerror}") from None
            with files.replacing(copy) as file, original.open("rb") as content:
                shutil.copyfileobj(content, file)
    start = [f"--ServerApp.root_dir={folder}", "--LabApp.default_url=/lab/tree/00-tour.ipynb"]
    start += ["--allow-root"] if os.geteuid() == 0 else []
    os.execv(sys.executable, [sys.executable, "-m", "jupyterlab", *start, *arguments[named:]])


def _say(text: str, indent: int = 2, **style: Any) -> None:
    click.secho("\n".join(terminal.wrapped(text, indent)), **style)


def _histories(run: Trace, function: str | None) -> Iterable[History]:
    if not run:
        raise MirlabError("the input defines no function")
    return [run[function]] if function else run.each()


def _warn_of_failure(history: History) -> bool:
    if history.fallback:
        click.echo(f"GlobalISel fell back to SelectionDAG: {history.fallback}", err=True)
    if history.failure:
        click.secho(str(history.failure), fg="red", err=True)
    return bool(history.failure)


@main.command(cls=Tracing)
@_input
@_function
@click.option("--changed", is_flag=True, help="Leave out the passes that changed nothing.")
@trace_options
def passes(input_path: str | None, function: str | None, changed: bool, **options: Any) -> None:
    """List the passes and what each did.

    INPUT is source, IR, MIR or a log. Or give a compiler's command line after --. Exits with 1 if it failed.
    """
    failed = False
    for history in _histories(open_input(input_path, **given(options)), function):
        _say(f"{history.name}:", bold=True)
        for early in history.ir_steps if history.failure and not history else ():
            if early.changed or not changed:
                _say(f"{'IR':>4}  {early.label:40} {'':6}  {early.summary}", 55, dim=not early.changed)
        for step in history:
            change = terminal.without_debug(step.diff) if step.changed else None
            if change or not changed:
                size = step.after.size - sum(each.is_debug for each in step.after.instructions)
                summary = step.summary if change is None else change.summary
                _say(f"{step.index:4}  {step.label:40} {size:6}  {summary}", 55, dim=not change)
        failed |= _warn_of_failure(history)
    sys.exit(failed)


def _print_marked(text: str) -> None:
    for line in terminal.wrapped(text):
        click.secho(line, fg=_COLOURS.get(line[:2]))


def _print_diff(heading: str, change: Diff | str) -> None:
    """Or, for a step with no change to show, its summary."""
    real = change if isinstance(change, str) else terminal.without_debug(change)
    _say(f"{heading}: {real if isinstance(real, str) else real.summary}", bold=True)
    if real and isinstance(real, Diff):
        _print_marked(str(real))


def _diff_files(paths: tuple[str, str], function: str | None, target: str | None) -> None:
    modules = [read_mir(path, target=target) for path in paths]
    shared = [name for name in modules[0] if name in modules[1]]
    for name in [function] if function else shared or [""]:
        change = diff_of(*(module[name] if name else module for module in modules))
        _print_diff(change.after.name, change)
    if shared and not function and (alone := [n for module in modules for n in module if n not in shared]):
        _say(f"In one file only: {', '.join(alone)}")


@main.command(cls=Tracing)
@_input
@click.argument("other", metavar="[OTHER]", required=False)
@_function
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
        if _warn_of_failure(history):
            failed = True
            if all(step.name != name for step in history):
                continue
        first = history[name, run or 1]
        for step in [first] if run else [s for s in history if s.name == first.name]:
            _print_diff(f"{history.name}, {step.label}", step.diff if step.changed else step.summary)
    sys.exit(failed)


@main.command(cls=Tracing)
@_input
@_function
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
        failed |= _warn_of_failure(history)
        if not name:
            _say(f"{history.name}:", bold=True)
            click.echo("\n".join(terminal.decisions(decisions(history))) or "No decisions.")
            continue
        steps = history.ir_steps if any(each.name == name for each in history.ir_steps) else history
        if history.failure and all(each.name != name for each in steps):
            continue
        first = steps[name]
        for step in (each for each in steps if each.name == first.name):
            _say(f"{history.name}, {step.label}: {step.summary}", bold=True)
            if text or step.name not in VOCABULARIES:
                click.echo(terminal.harmless(step.debug).rstrip() or "There is no text.")
            else:
                click.echo("\n".join(terminal.decisions(decisions(step), step.name)))
    sys.exit(failed)


@main.command(cls=Tracing)
@_input
@_function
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
        _warn_of_failure(history)


def _print_frame(frame: Any, form: str | None) -> None:
    from mirlab.tables.frames import useful_first

    if form == "json":
        # pandas would write a view as an object.
        lists = {"live": frame.live.map(list)} if "live" in frame else {}
        click.echo(frame.assign(**lists).to_json(orient="records", indent=1))
    elif form == "csv":
        click.echo(terminal.csv(frame), nl=False)
    else:
        click.echo("\n".join(terminal.table(useful_first(frame))) if len(frame) else "No rows.")


@main.command(cls=Tracing)
@click.argument("name")
@_input
@_function
@click.option("--pass", "after", help="For a table of one state, the pass after which to look.")
@click.option("--of", "followed", help="For lineage, the vreg to follow.")
@_csv
@_json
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
        return _print_frame(frame_of(declared, input_path or options["target"] or "", **chosen), form)
    run = open_input(input_path, **given(options))
    if (after or followed) and not function and len(run) != 1:
        raise click.UsageError(f"{'--pass' if after else '--of'} needs --function")
    history = run[function or next(iter(run))] if function or after or followed else None
    subject = run if history is None else history[after] if after else history
    _print_frame(frame_of(declared, subject, *filter(None, [followed])), form)
    sys.exit(sum(map(_warn_of_failure, run.values() if history is None else [history])) > 0)


@main.command(cls=Tracing)
@_input
@click.argument("other", metavar="[OTHER]", required=False)
@_function
@click.option("-a", "--a", "own_a", default="", help="Options for the first side only, such as '--llvm 19'.")
@click.option("-b", "--b", "own_b", default="", help="Options for the second side only.")
@click.option("--ignore", multiple=True, help="With --function: flags, registers or alignment.")
@_csv
@_json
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
    """Rank the functions that two compiles set apart. With --function, name the cause.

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
        return _print_marked(str(compare_of(a[function], b[function], ignore=ignore)))
    frame = frame_of(DECLARED["changes"], a, b)
    if form:
        return _print_frame(frame, form)
    differing = frame[~frame.same].astype("string").fillna("–")
    _say(f"The code differs in {len(differing):,} of {counted(len(frame), 'function')}.", bold=True)
    if len(differing):
        costs = ("instructions", "spills", "reloads", "frame_size")
        both = {name: differing[f"{name}_a"] + " → " + differing[f"{name}_b"] for name in costs}
        _print_frame(differing[["function"]].assign(**both), None)


def _value(text: str) -> object:
    """A number, or else the bytes of a string."""
    for read in (partial(int, base=0), float):
        with suppress(ValueError):
            return read(text)
    return os.fsencode(text)


@main.command(cls=Tracing)
@_input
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
    _say(found.headline, bold=True)
    for paragraph in found.paragraphs:
        _say(paragraph, 0)
    if isinstance(found.step, Step):
        _print_diff(f"\n{found.step.label}", found.step.diff)
    elif found.step:
        _print_marked(f"\n{found.step.label}: {found.step.summary}\n{found.step.diff}")
    sys.exit(found.verdict != "right")
