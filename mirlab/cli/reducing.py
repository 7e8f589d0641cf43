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
from mirlab.errors import MirlabError, TransientError, collected_warnings, warn
from mirlab.history import Trace
from mirlab.hunt.reducing import JUDGING, bisected_again, fails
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


def _as_flags(options: dict[str, Any]) -> list[str]:
    """Those that say how code is judged, as they were typed."""
    words = []
    for option in running.bisect.params:
        if option.name in JUDGING and option.name in options:
            for value in options[option.name] if option.multiple else [options[option.name]]:
                text = os.fsdecode(value) if isinstance(value, bytes) else getattr(value, "name", value)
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


def _write_input(small: Trace, folder: Path) -> tuple[LiveTrace, str]:
    assert isinstance(small, LiveTrace)
    name = f"reduced.{small.compile.program.given.language}"
    _write(folder / name, small.source)
    return small, name


def _report(whole: hunt.Bisection, folder: Path, flags: list[str]) -> None:
    with collected_warnings() as cautions:
        reduced = whole.reduce()
    for caution in cautions:
        warn(caution)
    small, name = _write_input(reduced, folder)
    found = bisected_again(whole, small)
    if found.verdict != whole.verdict:
        raise MirlabError(
            f"there is no report, since {folder / name} does not go wrong in the same way. {found}"
        )
    if found.pass_name != whole.pass_name:
        warn(
            f"bisection blames {found.pass_name} on the reduced input, and blamed {whole.pass_name} on the whole."
        )
    if test := _lit_test(found):
        _write(folder / ("test.mir" if test.startswith("#") else "test.ll"), test)
    again = shlex.join(["mirlab", "bisect", name, f"--llvm={small.compile.tool.major}", *flags])
    cautions = [f"Warning: {each}" for each in dict.fromkeys(cautions)]
    _write(folder / "report.md", bug_report.of_miscompile(found, small, name, again, test, cautions))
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
    flags, options = _as_flags(given(options)), running.for_bisect(options)
    if not flags and fails(input_path, **options):
        small, name = _write_input(hunt.reduce(input_path, **options), folder)
        _write(folder / "report.md", bug_report.of_failure(small, name))
    else:
        _report(hunt.bisect(input_path, **options), folder, flags)
