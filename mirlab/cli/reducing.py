"""The command that goes from a wrong result or a crash to files for a bug report."""

from __future__ import annotations

import os
import shlex
from pathlib import Path
from typing import Any

import click

from mirlab import hunt
from mirlab.capture.live import LiveTrace
from mirlab.cli import bug_report, running
from mirlab.cli.printing import say
from mirlab.errors import MirlabError, TransientError, warn
from mirlab.history import Trace
from mirlab.hunt.reducing import JUDGING
from mirlab.runtime import files
from mirlab.trace_flags import Tracing, given


def _check_unused(folder: Path) -> None:
    """Before the work, which may take minutes."""
    try:
        if os.path.lexists(folder) and (not folder.is_dir() or any(folder.iterdir())):
            raise MirlabError(f"{folder} is already there. Remove it, or name another folder with --output.")
    except OSError as error:
        raise MirlabError(f"cannot write {folder}: {error.strerror}") from None
    nearest = next(each for each in (folder, *folder.absolute().parents) if os.path.lexists(each))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise MirlabError(f"cannot write {folder}: {nearest} is not a folder that can be written")


def _write(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8", errors="surrogateescape") as file:
            file.write(text)
    except OSError as error:
        raise MirlabError(f"cannot write {path}: {error.strerror}") from None
    click.echo(f"Wrote {files.printable(str(path))}")


def _as_flags(judging: dict[str, Any]) -> list[str]:
    words = []
    for option in running.bisect.params:
        if option.name in judging:
            values = judging[option.name]
            for value in values if option.multiple else [values]:
                text = os.fsdecode(value) if isinstance(value, bytes) else value
                if value is not False:
                    words.append(option.opts[0] if value is True else f"{option.opts[0]}={text}")
    return words


def _lit_test(found: hunt.Bisection) -> str | None:
    if found.history is None or found.step is None:
        warn("there is no lit test, since no one run of a pass is to blame.")
        return None
    try:
        return found.history.regression_test(found.step)
    except TransientError:
        raise
    except MirlabError as error:
        warn(f"there is no lit test: {error}")
        return None


def _report(small: Trace, folder: Path, judging: dict[str, Any]) -> None:
    assert isinstance(small, LiveTrace)
    name = "reduced.ll" if small.compile.program.module is None else "reduced.mir"
    _write(folder / name, small.source)
    if small.failure:
        return _write(folder / "report.md", bug_report.of_failure(small, name))
    # What the report says is found afresh, from the file that goes with it.
    found = hunt.bisect(folder / name, llvm=str(small.compile.tool.path), **judging)
    if found.verdict not in ("found", "mandatory"):
        raise MirlabError(f"there is no wrong code to report in {folder / name}. {found.headline}")
    if test := _lit_test(found):
        _write(folder / ("test.mir" if test.startswith("#") else "test.ll"), test)
    again = shlex.join(["mirlab", "bisect", name, f"--llvm={small.compile.tool.major}", *_as_flags(judging)])
    _write(folder / "report.md", bug_report.of_miscompile(found, small, name, again, test))
    say(found.headline, bold=True)


@click.command(cls=Tracing, params=list(running.bisect.params))
@click.option(
    "--output", "-o", metavar="FOLDER", help="A new or empty folder. [default: INPUT's stem-reduced]"
)
def reduce(input_path: str | None, output: str | None, **options: Any) -> None:
    """Shrink a miscompile or a crash, and write what a bug report needs.

    It takes the options of bisect. The folder gets the reduced input, report.md and, for a miscompile, a lit test of
    the guilty pass. Nothing is ever written over.
    """
    folder = files.path_of(output or (f"{Path(input_path).stem}-reduced" if input_path else "reduced"))
    _check_unused(folder)
    options = given(options)
    judging = {name: value for name, value in options.items() if name in JUDGING and value is not False}
    tracing = {name: value for name, value in options.items() if name not in JUDGING}
    _report(hunt.reduce(input_path, **judging, **tracing), folder, judging)
