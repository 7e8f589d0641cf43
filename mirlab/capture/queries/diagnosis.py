"""What more runs of the compiler tell of a selector's failure: its IR instruction, and a feature that cures it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from mirlab.capture import source_error
from mirlab.capture.captured import Captured
from mirlab.capture.queries import selection
from mirlab.capture.runner import ModuleRuns
from mirlab.compile import flags
from mirlab.compile.description import Compile
from mirlab.compile.engines import Clang, Rustc
from mirlab.compile.isolation import IrModule
from mirlab.errors import ToolError, suppress_refusal
from mirlab.history import Failure, failures, unselected
from mirlab.runtime import process
from mirlab.runtime.files import decode
from mirlab.runtime.memo import memoized

_GROUP, _MOST_CALLS = 24, 16
_OTHER_MACHINE = re.compile(r".*soft-float|.*-mode|(32|64)bit")
"""These change the ABI or the instruction set, which is no cure."""
_FEATURES = re.compile(rb'("target-features"="[^"]*)')
_REMARKS = ["-global-isel-abort=2", "-pass-remarks-missed=gisel"]


def answer(captured: Captured, failure: Failure) -> Failure:
    function, ir = captured.function, captured.record.ir or ""
    if failure.function != function or failure.kind != "error":
        return failure
    with suppress_refusal(ToolError):  # The compiler may have been rebuilt since the trace.
        if not unselected.is_from_selector(failure.message):
            return source_error.cited(failure, captured.compile, function)
        followed = None
        with suppress_refusal():
            followed = _followed(failure, captured)
        blamed = failures.blaming(failure, followed or unselected.ir_instruction(failure.message, ir))
        return replace(blamed, feature=_cure(blamed, captured))
    return failure


def _followed(failure: Failure, captured: Captured) -> str | None:
    """Select again with the nth instruction at line n, and see which line LLVM blames."""
    function, ir = captured.function, captured.record.ir or ""
    if captured.compile.program.module is not None:
        return None
    again, extra, numbered = selection.numbered_for_selection(captured)
    instructions = [each.text.strip() for each in selection.instructions(ir)]
    if unselected.global_isel_pass(failure.message):
        # Only a remark has a location, and a failure is a remark only where GlobalISel may fall back.
        asking = [*flags.without(extra, list(map(flags.name_of, _REMARKS))), *_REMARKS]
        said = decode(again.run(asking, numbered).stderr)
        place = re.search(r":(\d+)(?::0)?: (?:remark: )?(?:unable to|cannot select)", said)
        line = int(place[1]) if place else 0
    elif name := unselected.intrinsic(failure.message):
        lines = [n for n, each in enumerate(instructions, 1) if unselected.calls(each, name)]
        alone = (
            again.run(extra, _without_calls(numbered, function, set(lines) - {n}))
            for n in lines[:_MOST_CALLS]
        )
        failing = (
            n
            for n, result in zip(lines, alone, strict=False)
            if f"intrinsic %{name}\n" in decode(result.stderr)
        )
        line = lines[0] if len(lines) == 1 else next(failing, 0)
    else:
        place = re.search(r"Cannot select: .*, [^,]*:(\d+)$", decode(again.run(extra, numbered).stderr), re.M)
        line = int(place[1]) if place else 0
    return instructions[line - 1] if 0 < line <= len(instructions) else None


def _without_calls(data: bytes, function: str, numbers: set[int]) -> bytes:
    """With those instructions calling no intrinsic. LLVM gives no location for one, so each call is tried alone."""
    module = IrModule(data.decode(errors="surrogateescape"))
    lines = module.body(function).split("\n")
    for number, statement in enumerate(selection.instructions(module.body(function)), 1):
        if number in numbers:
            at = statement.lines[0]
            lines[at] = re.sub(r"@llvm\.[\w.]+\(", "undef(", lines[at], count=1)
    return module.text.replace(module.body(function), "\n".join(lines)).encode(errors="surrogateescape")


@memoized
def _cures(_: ModuleRuns) -> dict[object, str | None]:
    """By the gist of each failure that was searched, since a module's functions tend to fail alike."""
    return {}


def _cure(failure: Failure, captured: Captured) -> str | None:
    """A feature with which the function compiles, and which implies no other that is enough."""
    compile_, function, data = captured.compile, captured.function, captured.input
    program, known = compile_.program, _cures(captured.runner.module)
    if program.module is None:
        module = IrModule(data.decode(errors="surrogateescape")) if not data.startswith(b"BC") else program.ir
        data = module.without(set(module.functions) - {function}).encode(errors="surrogateescape")

    def outcome(changes: Sequence[str]) -> Failure | None:
        return compile_.failure_in(_run_with(changes, compile_, function, data))

    if failure.gist in known and not ((cure := known[failure.gist]) and outcome([cure])):
        return cure
    if not (unchanged := outcome([])) or not unselected.is_from_selector(unchanged.message):
        return None
    listing = _run_with(["+help"], compile_, function, data)
    names = re.findall(r"^ +(\S+) +- ", decode(listing.stderr).partition("Available features")[2], re.M)
    names = [name for name in dict.fromkeys(names) if not _OTHER_MACHINE.fullmatch(name)]
    # Only the number of runs depends on the order. Extensions have short names, and tuning flags long ones.
    hint = re.sub(r"\W", "", failure.instruction or "").lower()
    names.sort(key=lambda name: (len(name) < 3 or re.sub(r"\W|\d$", "", name) not in hint, len(name)))
    for start in range(0, len(names), _GROUP):
        for name in _curing(names[start : start + _GROUP], outcome, unchanged):
            if outcome([f"+{name}", f"-{name}"]):  # This leaves on just the features that it implies.
                known[failure.gist] = f"+{name}"
                return f"+{name}"
    known.setdefault(failure.gist)
    return None


def _curing(
    names: Sequence[str], outcome: Callable[[Sequence[str]], Failure | None], unchanged: Failure
) -> Iterator[str]:
    """Those that cure it alone. A group that makes any difference is halved, since its features may clash."""
    failure = outcome([f"+{name}" for name in names])
    if len(names) == 1 and not failure:
        yield names[0]
    elif len(names) > 1 and not (failure and (failure.kind == "timeout" or failure.gist == unchanged.gist)):
        yield from _curing(names[: len(names) // 2], outcome, unchanged)
        yield from _curing(names[len(names) // 2 :], outcome, unchanged)


def _run_with(changes: Sequence[str], compile_: Compile, function: str, data: bytes) -> process.Result:
    """A function's own attribute overrides the tool's features, so both get them."""
    engine, extra, listed = compile_.engine, compile_.flags_for(function), ",".join(changes)
    if not changes:
        return compile_.run(extra, data)
    if isinstance(engine, Clang):
        words = [word for change in changes for word in ("-target-feature", change)]
        engine = replace(engine, cc1=(*engine.cc1, *words))
    elif isinstance(engine, Rustc):
        engine = replace(engine, arguments=(*engine.arguments, f"-Ctarget-feature={listed}"))
    else:
        extra = [*extra, f"-mattr={listed}"]
    return compile_.on(engine).run(extra, _FEATURES.sub(rb"\1," + listed.encode(), data))
