"""Running a user's pass, and reporting what goes wrong in it."""

from __future__ import annotations

import re
import traceback
from collections.abc import Callable, Generator, Mapping
from functools import partial
from pathlib import Path

from mirlab.compile.options import Splice
from mirlab.diffing.edited import Edited
from mirlab.edit.editor import Editor
from mirlab.errors import MirlabError
from mirlab.history import Snapshot, Step, catalog
from mirlab.mir import MachineFunction, Module
from mirlab.runtime.serving import Callback

PythonPass = Callable[[Editor], object]
Replacements = Mapping[str | tuple[str, int], PythonPass | None]
Insertions = Mapping[str | tuple[str, int], PythonPass]


class PassError(MirlabError):
    """A Python pass raised an exception, which is this one's `__cause__`. The message has its traceback."""


def run_pass(function: MachineFunction | Step, python_pass: PythonPass) -> Step:
    """Run a Python pass on a working copy of a function, without llc, and return a `Step` that shows what it did.

    Args:
        function: The function, or a step, which stands for the function after it.
        python_pass: A function that edits the `Editor` that it is given, or that returns the `MachineFunction` to take
            its place.
    """
    before = Editor(function).original
    edit = _apply(_checked(python_pass), before)
    start = Snapshot.of(before)
    end = start if edit.function is before else Snapshot.of(edit.function)
    step = Step(_name(python_pass), "Python pass", start, end, is_python=True)
    step.diff = edit.diff(before, edit.function)
    return step


def splices(replace: Replacements | None, insert_after: Insertions | None) -> tuple[Splice, ...]:
    """The arguments of `trace`, checked."""
    found: list[Splice] = []
    for argument, given in (("replace", replace), ("insert_after", insert_after)):
        if given is not None and not isinstance(given, Mapping):
            raise MirlabError(f"{argument}= takes a dict such as {{'machine-cse': my_pass}}, not {given!r}")
        for key, python_pass in (given or {}).items():
            name, run = key if isinstance(key, tuple) and len(key) == 2 else (key, None)
            if not isinstance(name, str):
                raise MirlabError(
                    f"{argument}= names a pass as 'machine-cp' or ('machine-cp', 2), not {key!r}"
                )
            name, replaces = catalog.canonical(name), argument == "replace"
            if replaces and any(s.pass_name == name and (s.run == run or not (s.run and run)) for s in found):
                raise MirlabError(f"replace= names the same run of {name} twice")
            if python_pass is None and replaces:
                found.append(Splice(name, run, True, f"skip-{name}", None))
            else:
                checked = _checked(python_pass)
                found.append(Splice(name, run, replaces, _name(checked), Callback(partial(_apply, checked))))
    return tuple(found)


def _checked(python_pass: PythonPass | None) -> PythonPass:
    if not callable(python_pass):
        raise MirlabError(f"a Python pass is a function that takes the working copy, not {python_pass!r}")
    return python_pass


def _name(python_pass: PythonPass) -> str:
    named = python_pass.func if isinstance(python_pass, partial) else python_pass
    name = str(getattr(named, "__name__", type(named).__name__))
    return name if re.fullmatch(r"[\w-]+", name) else "python-pass"


def _apply(python_pass: PythonPass, function: MachineFunction) -> Edited:
    editor = Editor(function)
    positions = {item: position for position, item in enumerate(editor.instructions)}
    try:
        result = python_pass(editor)
    except Exception as error:
        raise PassError(f"{_name(python_pass)} failed on {function.name}\n{_traceback(error)}") from error
    # Other values, such as whether anything changed, are ignored. These would hide work left unapplied.
    if isinstance(result, Generator | Module | Step):
        kind = type(result).__name__
        raise MirlabError(f"{_name(python_pass)} returned a {kind}; return nothing, or a MachineFunction")
    own = editor.finish()
    result = result.finish() if isinstance(result, Editor) else result
    if not isinstance(result, MachineFunction) or result == own:
        return Edited(function, own, tuple(positions.get(item, -1) for item in editor.instructions))
    if result.name != function.name:
        raise MirlabError(f"{_name(python_pass)} was given {function.name} but returned {result.name}")
    return Edited(function, result)


def _traceback(error: Exception) -> str:
    """Without the frames of the editor itself, so that it ends on the user's line."""
    report, here = traceback.TracebackException.from_exception(error), Path(__file__).parent
    report.stack[:] = [
        frame
        for frame in report.stack
        if Path(frame.filename).parent != here or Path(frame.filename).name == "passes.py"
    ]
    return "".join(report.format()).rstrip()
