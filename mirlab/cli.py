"""The `mirlab` command."""

from __future__ import annotations

import os
import shutil
import signal
import sys
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click

from mirlab import files
from mirlab.diffing import Diff
from mirlab.diffing.texts import diff as diff_of
from mirlab.errors import MirlabError
from mirlab.flags import Tracing, given, trace_options
from mirlab.history import History, Trace
from mirlab.mir.reader import read_mir
from mirlab.surveying import open_input
from mirlab.toolchain import locate
from mirlab.toolchain.tools import DEFAULT_VERSION

_COLOURS = {"+": "green", "-": "red", "<": "magenta", ">": "magenta"}
_input = click.argument("input_path", metavar="[INPUT] [-- COMMAND]", required=False)
_function = click.option("--function", "-f", help="Only this function.")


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
@click.argument("what", default=str(DEFAULT_VERSION), metavar="[VERSION | headers]")
def install(what: str) -> None:
    """Fetch LLVM and Graphviz, or C and C++ headers for every target, from conda-forge into your cache."""
    from mirlab.toolchain.install import install_graphviz, install_headers, install_llvm

    if what == "headers":
        click.echo(f"The headers are in {install_headers()}")
    elif what.isdecimal() and int(what):
        click.echo(f"LLVM {int(what)} is in {install_llvm(int(what))}")
        click.echo(f"Graphviz is in {install_graphviz()}")
    else:
        raise click.BadParameter(f"expected a major version of LLVM or 'headers', not {what!r}")


@main.command()
def doctor() -> None:
    """Say which llc, clang and dot mirlab would use. Exits with 1 if one is missing."""
    searches: dict[str, Callable[[], str]] = {
        "llc": lambda: f"{(llc := locate.find_llc()).path} (LLVM {llc.release})",
        "clang": lambda: str(locate.find_clang(locate.find_llvm()).path),
        "dot": lambda: str(locate.find_dot()),
    }
    missing = False
    for tool, search in searches.items():
        try:
            click.echo(f"{tool:6} {search()}")
        except MirlabError as error:
            click.echo(f"{tool:6} MISSING: {error}")
            missing = True
    click.echo(f"\nInstalls go in {locate.home()}. Every llc and clang found:")
    for each in locate.every("llc") + locate.every("clang"):
        click.echo(f"  {each.release:8} {each.path}")
    sys.exit(missing)


@main.command(context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="[FOLDER] [JUPYTERLAB OPTIONS]")
def lab(arguments: tuple[str, ...]) -> None:
    """Copy the notebooks into FOLDER (default: mirlab-notebooks) and open the tour. No file is overwritten."""
    named = bool(arguments) and not arguments[0].startswith("-")
    folder, source = (
        Path(arguments[0] if named else "mirlab-notebooks").absolute(),
        files.shipped("notebooks"),
    )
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
        click.secho(f"{history.name}:", bold=True)
        for step in history:
            if step.changed or not changed:
                size = step.after.size
                click.secho(f"{step.index:4}  {step.label:40} {size:6}  {step.summary}", dim=not step.changed)
        failed |= _warn_of_failure(history)
    sys.exit(failed)


def _print_diff(heading: str, change: Diff | None) -> None:
    click.secho(heading, bold=True)
    for line in str(change).split("\n") if change else ():
        click.secho(line, fg=_COLOURS.get(line[0]))


def _diff_files(paths: tuple[str, str], function: str | None, target: str | None) -> None:
    modules = [read_mir(path, target=target) for path in paths]
    shared = [name for name in modules[0] if name in modules[1]]
    for name in [function] if function else shared or [""]:
        change = diff_of(*(module[name] if name else module for module in modules))
        _print_diff(f"{change.after.name}: {change.summary}", change)
    if shared and not function and (alone := [n for module in modules for n in module if n not in shared]):
        click.echo(f"In one file only: {', '.join(alone)}")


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
            _print_diff(f"{history.name}, {step.label}: {step.summary}", step.diff if step.changed else None)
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
