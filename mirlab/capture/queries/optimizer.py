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
from mirlab.errors import MirlabError, ToolError
from mirlab.history.optimizer import OptimizerStep, optimizer_steps
from mirlab.history.remarks import Remark, recorded
from mirlab.runtime import files, process

_NEW_PASS_MANAGER = 13
_WHOLE_MODULE_BYTES = 50_000
"""Up to this much IR, an LLVM that cannot print a loop's function prints the module for every pass."""
_RUSTC_REMARK = re.compile(r"^note: (.*?:\d+:\d+):? ([\w-]+) \((\w+)\): (.*)", re.M)


def answer(captured: Captured) -> list[OptimizerStep]:
    program, function, reference = captured.compile.program, captured.function, captured.compile.reference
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
    if engine.takes(["-print-loop-func-scope"]):
        asked.append("-print-loop-func-scope")
    elif len(program.data) < _WHOLE_MODULE_BYTES:
        asked.append("-print-module-scope")
    if isinstance(engine, Clang):
        result, record = _run_clang(engine, program, asked)
    else:
        result, record = _run_rustc(engine, program, asked), ""
    if not result.ok:
        said = result.stopped or "\n".join(result.complaint.splitlines()[-10:])
        raise ToolError(f"{engine.tool.name} failed while showing the optimizer's passes: {said}")
    final = IrModule(result.stdout.decode(errors="surrogateescape")).body(function)
    if IrDiff(program.ir.body(function), final):
        raise MirlabError(
            f"{engine.tool.name} now gives {function} other IR than when the trace began, so its source may have "
            "changed. Call trace again."
        )
    steps = optimizer_steps(result.stderr, function, final)
    if isinstance(engine, Clang):
        _place(_remarks_of(function, record), steps)
    else:
        for step in steps:
            step.found_remarks = _rustc_remarks(step, function)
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


def _run_rustc(rustc: Rustc, program: Program, asked: Sequence[str]) -> process.Result:
    lines = ["-Cdebuginfo=line-tables-only"] if program.has_added_lines else []
    return replace(rustc, arguments=(*rustc.arguments, *lines, "-Cremark=all")).emit("llvm-ir", asked)


def _remarks_of(function: str, record: str) -> list[Remark]:
    """Reading YAML is slow, so the entries that do not name the function are left out first."""
    entries = "".join(f"{entry}\n...\n" for entry in record.split("\n...\n") if function in entry)
    return [remark for owner, remark in recorded(entries) if owner == function.removeprefix("\x01")]


def _place(remarks: Sequence[Remark], steps: Sequence[OptimizerStep]) -> None:
    """The record and the text are in one order."""
    unread = [(step, line) for step in steps for line in step.said().split("\n") if "remark: " in line]
    done = 0
    for remark in remarks:
        start, place = remark.message.partition("\n")[0], (remark.location or "").rpartition("/")[2]
        place = "" if re.search(r":0(:|$)", place) else place  # clang prints the function's line for line 0.
        found = (n for n in range(done, len(unread)) if start in unread[n][1] and place in unread[n][1])
        if (at := next(found, None)) is not None:
            step, done = unread[at][0], at + 1
            step.found_remarks.append(replace(remark, pass_name=step.name))


def _rustc_remarks(step: OptimizerStep, function: str) -> list[Remark]:
    """rustc keeps no record. Of a pass on several functions, only a remark that names this one is surely its own."""
    is_shared = step.unit == "[module]" or (step.unit.startswith("(") and step.unit != f"({function})")
    kinds = {"success": "passed"}
    return [
        Remark(
            step.name, kinds.get(kind, kind), None, message.strip(), None if "<unknown" in at else at, source
        )
        for at, source, kind, message in _RUSTC_REMARK.findall(step.said())
        if not is_shared or f"into '{function}'" in message
    ]
