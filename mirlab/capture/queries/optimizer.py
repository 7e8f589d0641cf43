"""The optimizer's passes, from another run of clang or rustc up to the backend."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mirlab.capture.captured import Captured
from mirlab.compile.engines import Clang, Rustc
from mirlab.compile.isolation import IrModule
from mirlab.compile.program import Program
from mirlab.diffing.ir import IrDiff
from mirlab.errors import MirlabError, ToolError, warn
from mirlab.history.optimizer import OptimizerStep, optimizer_steps
from mirlab.history.remarks import Remark, recorded, split_remarks
from mirlab.runtime import files, process

_NEW_PASS_MANAGER = 13
_WHOLE_MODULE_BYTES = 50_000
"""Up to this much IR, an LLVM that cannot print a loop's function prints the module for every pass."""
_LOOP_SCOPE_BYTES = 400_000
"""Up to this product of its size and its loops, the function is printed for every pass on every loop."""
_ANY_RUN = "rustc does not say which run made a remark, so some of these may be from a later one."


def answer(captured: Captured) -> list[OptimizerStep]:
    program, function, reference = captured.compile.program, captured.function, captured.compile.reference
    if program.opt_pass:
        name = re.sub(r"^loop-mssa\(|[<)].*", "", program.opt_pass)
        before = IrModule(files.decode(program.given.data)).body(function)
        return [OptimizerStep(name, function, before, program.ir.body(function))]
    engine = reference.engine if reference else None
    if not isinstance(engine, Clang | Rustc) or "-disable-llvm-passes" in engine.words(()):
        return []
    if engine.tool.major < _NEW_PASS_MANAGER:
        raise MirlabError(f"the optimizer's steps need LLVM {_NEW_PASS_MANAGER} or later, not {engine.tool}")
    if "," in function:
        raise MirlabError(
            f"LLVM cannot be asked for the optimizer's dumps of {function}: its name has a comma"
        )
    asked = ["-print-before-all", "-print-after-all", f"-filter-print-funcs={function}"]
    body = program.ir.body(function)
    if engine.takes(["-print-loop-func-scope"]):
        if len(body) * body.count("!llvm.loop") < _LOOP_SCOPE_BYTES:
            asked.append("-print-loop-func-scope")
    elif len(program.data) < _WHOLE_MODULE_BYTES:
        asked.append("-print-module-scope")
    if isinstance(engine, Clang):
        result, record = _run_clang(engine, program, asked)
    else:
        result, record = _run_rustc(engine, program, function, asked)
    if not result.ok:
        said = result.stopped or "\n".join(result.complaint.splitlines()[-10:])
        raise ToolError(f"{engine.tool.name} failed while showing the optimizer's passes: {said}")
    final = _written(result, function)
    if IrDiff(body, final):
        raise MirlabError(
            f"{engine.tool.name} now gives {function} other IR than when the trace began, so its source may have "
            "changed. Call trace again."
        )
    steps = optimizer_steps(result.stderr, function, final)
    place = _place_by_text if isinstance(engine, Clang) else _place_by_name
    place(_remarks_of(function, record), steps)
    return steps


def _run_clang(clang: Clang, program: Program, asked: Sequence[str]) -> tuple[process.Result, str]:
    """As the trace ran it. The record has each remark's name and function, and the text has its place."""
    words = [word for word in clang.cc1 if word != "-discard-value-names"]
    if program.has_added_lines:
        words.append("-debug-info-kind=line-tables-only")
    words += [word for flag in asked for word in ("-mllvm", flag)]
    words += ["-Rpass=.*", "-Rpass-missed=.*", "-Rpass-analysis=.*", "-fno-caret-diagnostics"]
    with files.temporary_folder() as folder:
        path = Path(folder, "remarks.yaml")
        words += ["-opt-record-file", str(path), "-opt-record-format", "yaml", "-emit-llvm", "-o", "-"]
        result = clang.environment.run(clang.tool, [*words, *clang.source], clang.stdin)
        return result, files.decode(path.read_bytes()) if result.ok else ""


def _run_rustc(
    rustc: Rustc, program: Program, function: str, asked: Sequence[str]
) -> tuple[process.Result, str]:
    """Another thread of rustc prints remarks, in the middle of dumps, and the flag for a record is an unstable one.

    Allowing those changes defaults, such as the mangling, so the run counts only if it gives the same IR.
    """
    if program.has_added_lines:
        rustc = replace(rustc, arguments=(*rustc.arguments, "-Cdebuginfo=line-tables-only"))
    unstable = replace(rustc.environment, env=(*rustc.environment.env, ("RUSTC_BOOTSTRAP", "1")))
    mangling = "v0" if any(name.startswith("_R") for name in program.functions) else "legacy"
    with files.temporary_folder() as folder:
        more = "-Zunstable-options", f"-Csymbol-mangling-version={mangling}", f"-Zremark-dir={folder}"
        recording = replace(rustc, arguments=(*rustc.arguments, *more, "-Cremark=all"), environment=unstable)
        result = recording.emit("llvm-ir", asked)
        if result.stopped or not IrDiff(program.ir.body(function), _written(result, function)):
            return result, "".join(
                files.decode(p.read_bytes()) for p in sorted(Path(folder).glob("*.opt.yaml"))
            )
    warn(f"rustc gives other IR when it records remarks, so the optimizer's steps of {function} have none.")
    return rustc.emit("llvm-ir", asked), ""


def _written(result: process.Result, function: str) -> str:
    return IrModule(result.stdout.decode(errors="surrogateescape")).body(function)


def _remarks_of(function: str, record: str) -> list[Remark]:
    """Reading YAML is slow, so the entries that do not name the function are left out first."""
    name = function.removeprefix("\x01")
    entries = "".join(f"{entry}\n...\n" for entry in record.split("\n...\n") if name in entry)
    return [remark for owner, remark in recorded(entries) if owner == name]


def _place_by_text(remarks: Sequence[Remark], steps: Sequence[OptimizerStep]) -> None:
    """The record and the text are in one order. The record's message may go on after the text's ends."""
    unread = [(step, text) for step in steps for text in split_remarks(step.said(), step.name)[0]]
    done = 0
    for remark in remarks:
        found = (n for n in range(done, len(unread)) if _is_text_of(remark, unread[n][1]))
        if (at := next(found, None)) is not None:
            step, done = unread[at][0], at + 1
            step.found_remarks.append(replace(remark, pass_name=step.name))


def _is_text_of(remark: Remark, text: Remark) -> bool:
    line = (remark.location or "::").split(":")[-2]
    # clang prints the function's line for line 0, and adds advice to a few of the vectorizer's remarks.
    is_there = line in ("", "0") or f":{line}:" in (text.location or f":{line}:")
    ours, theirs = (each.message.partition("\n")[0] for each in (remark, text))
    return is_there and (ours.startswith(theirs) or theirs.startswith(ours))


def _place_by_name(remarks: Sequence[Remark], steps: Sequence[OptimizerStep]) -> None:
    """A remark names its pass and not the run. One of success belongs to a run that changed the function."""
    for remark in remarks:
        runs = [step for step in steps if remark.source and remark.source in step.name]
        if remark.kind == "passed":
            runs = [step for step in runs if step.changed] or runs
        else:
            runs = [step for step in runs if step.name == remark.source] or runs
        if runs:
            runs[0].found_remarks.append(replace(remark, pass_name=runs[0].name))
        if len(runs) > 1 and _ANY_RUN not in runs[0].note:
            runs[0].note = f"{runs[0].note} {_ANY_RUN}".strip()
