"""The passes that clang or rustc ran before the backend, from the dumps of LLVM's new pass manager."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial

from mirlab.diffing.ir import IrDiff
from mirlab.history.ir_steps import IrStep, IrSteps
from mirlab.history.log import unquote
from mirlab.history.remarks import Remark
from mirlab.runtime.files import decode, shipped

_HEADER = re.compile(rb"\*\*\* IR Dump (Before|After) (.+?) on (.*) \*\*\*\n")
_DEFINE = re.compile(r'^define [^@\n]*@("[^"\n]*"|[\w$.-]+)\(', re.M)
_MESSAGE = re.compile(r"^(?:[^@!; \n].*?: )?(?:remark|warning|note): ", re.M)
_BOOKKEEPING = re.compile(r"(Require|Invalidate)(All)?Analys|VerifierPass|PrintModulePass|.*WriterPass")
_ELSEWHERE = "A pass that ran on another function did this, as argpromotion and coro-split do."


@cache
def _names_by_class() -> dict[str, str]:
    names: dict[str, str] = json.loads((shipped("targets") / "optimizer_passes.json").read_bytes())
    return names


def pipeline_name(title: str) -> str:
    """What `opt -passes=` calls a class, such as InstCombinePass. An unknown one, as of a plugin, keeps its name."""
    return _names_by_class().get(title, title)


class OptimizerStep(IrStep):
    """One run of one of the optimizer's passes. A loop pass has a run for each loop."""

    def __init__(self, title: str, unit: str, before: str, after: str, note: str = "") -> None:
        super().__init__(pipeline_name(title), title, before, after, note)
        self.unit = unit
        """What it ran on, in LLVM's words: `[module]`, functions in parentheses, one function or a loop."""
        self.found_remarks: list[Remark] = []

    @property
    def remarks(self) -> list[Remark]:
        """LLVM's optimization remarks on this function from this run."""
        return list(self.found_remarks)


class OptimizerSteps(IrSteps):
    """Index it as a history, by a pass's name or its class's: `steps["instcombine", 2]`, `steps["LICMPass"]`."""

    def _canonical(self, name: str) -> str:
        return pipeline_name(name)


@dataclass(frozen=True, slots=True)
class _Dump:
    is_before: bool
    title: str
    unit: str
    code: str | None
    """None if it shows only a loop, or nothing because the pass deleted the loop."""
    loop: int
    """If there is no `code`, a hash of what it does show."""
    said: str
    """What was printed between it and the next."""


def _definition(text: str, function: str) -> str | None:
    for found in _DEFINE.finditer(text):
        if unquote(found[1]) == function:
            return text[found.start() : text.find("\n}\n", found.start()) + 3]
    return None


def _dumps(printed: bytes, function: str) -> Iterator[_Dump]:
    headers = list(_HEADER.finditer(printed))
    ends = [*(header.start() for header in headers[1:]), len(printed)]
    last, code, loop, said = b"", None, 0, ""
    for header, end in zip(headers, ends, strict=False):
        if (chunk := printed[header.end() : end].removesuffix(b"; ")) != last:
            last, text = chunk, decode(chunk)
            found, rest = _definition(text, function), text.rpartition("\n}\n")[2]
            code = code if found == code else found  # Most passes change nothing, and can share one string.
            start = message.start() if (message := _MESSAGE.search(rest)) else len(rest)
            loop, said = hash(rest[:start].strip()), rest[start:]
        unit = decode(header[3]).removesuffix(" (invalidated)")
        yield _Dump(header[1] == b"Before", decode(header[2]), unit, code, loop, said)


def _settle(unseen: list[tuple[OptimizerStep, bool]], state: str, code: str) -> None:
    """Give a change to the passes that left no whole function, each with whether it was seen to change its loop."""
    author, *sharing = [step for step, is_active in unseen if is_active] or [step for step, _ in unseen]
    if sharing:
        names = ", ".join(dict.fromkeys(step.name for step in sharing))
        author.note = (
            f"LLVM printed no whole function between this pass and the next runs of {names}, "
            "which may share the change."
        )
    for step in sharing:
        step.note = f"LLVM printed only the loop. What this pass did shows in the last run of {author.name}."
    for step, _ in unseen:
        step.before, state = state, code if step is author else state
        step.after = state


def optimizer_steps(printed: bytes, function: str, final: str) -> list[OptimizerStep]:
    """From `-print-before-all -print-after-all`, filtered to the function. `final` is what the optimizer wrote."""
    steps: list[OptimizerStep] = []
    unseen: list[tuple[OptimizerStep, bool]] = []
    state, opened = "", None

    def reach(code: str, is_created: bool = False) -> None:
        if code != state and unseen:
            _settle(unseen, state, code)
        elif is_created or (state and IrDiff(state, code)):
            steps.append(OptimizerStep("unlisted", function, state, code, _ELSEWHERE))
        elif steps:
            steps[-1].after = code  # Passes on other functions renumber the metadata.
        unseen.clear()

    for dump in _dumps(printed, function):
        if dump.is_before:
            opened = dump
            if dump.code is not None:
                reach(dump.code, is_created=not state and dump.unit.startswith("("))
                state = dump.code
            continue
        step = OptimizerStep(dump.title, dump.unit, state, state if dump.code is None else dump.code)
        if opened and opened.title == dump.title:
            step.unit, step.said = opened.unit, partial(str, opened.said)
        elif step.after == state:
            continue  # It only runs other passes.
        if step.after != state or not _BOOKKEEPING.match(dump.title):
            steps.append(step)
            if dump.code is None:
                unseen.append((step, not opened or opened.code is not None or opened.loop != dump.loop))
        state, opened = step.after, None
    reach(final)
    return steps
