"""AMDGPU's waits for memory. LLVM prints, after each instruction, the registers whose values are still on their way."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator

from mirlab.analysis.graph import graph
from mirlab.explain.decisions.locating import plain
from mirlab.explain.decisions.patterns import SEE_OPTIONS, UNEXPLAINED, Finding, Vocabulary, done
from mirlab.history import Step
from mirlab.history.tracking import INFERRED
from mirlab.mir import Instruction, MachineFunction

_BLOCK = re.compile(r"^\*\*\* (?:Begin Block: bb\.|Block)(\d+).*", re.M)
_STATE = re.compile(r"^(\S.*)\n\s*?((?:    \w+_CNT\(\d+\):.*\n)+)", re.M)
_COUNTER = re.compile(r"(\w+)_CNT\((\d+)\):(.*)")

_AWAITED = done(
    "pending-result",
    means="`{wait}` comes first, because `{user}` uses a register of `{source}`. That {what} is still in flight{path}.",
    evidence=INFERRED,
)
_REQUIRED = done(
    "memory-order",
    means="`{wait}` was asked for before this pass, as the memory model does around a volatile or atomic access.",
    evidence=INFERRED,
)
_OTHER = done(
    "no-reason",
    means="`{wait}` was inserted, as happens at a function's entry, calls, returns and barriers, among other places. "
    + SEE_OPTIONS,
    evidence=UNEXPLAINED,
)


def _is_wait(instruction: Instruction) -> bool:
    return instruction.opcode.startswith(("S_WAITCNT", "S_WAIT_"))


def _pending(state: str, *, newest: bool = False) -> set[tuple[str, str]]:
    """Each as its counter and LLVM's name for the register, which differs between releases."""
    return {
        (counter, register)
        for counter, size, entries in _COUNTER.findall(state)
        for age, register in re.findall(r"(\d+):(\S+)", entries)
        if not newest or int(age) == int(size) - 1
    }


def _states(function: MachineFunction, text: str) -> tuple[dict[int, str], dict[int, str]]:
    """What is in flight before and after each position, on the last visit to its block."""
    _, *parts = _BLOCK.split(text)
    before: dict[int, str] = {}
    after: dict[int, str] = {}
    for number, part in dict(zip(parts[::2], parts[1::2], strict=True)).items():
        (_, state), *printed = _STATE.findall("start" + part) or [("", "")]
        lines = [plain(line) for line, _ in printed]
        index = 0
        for position in function.span_of.get(int(number), ()):
            before[position] = state
            if (line := plain(function.instructions[position].text)) in lines[index : index + 8]:
                index = lines.index(line, index) + 1
                state = printed[index - 1][1]
            after[position] = state
    return before, after


def _parts(instruction: Instruction, *, written: bool = False) -> set[str]:
    registers = instruction.defs if written else instruction.registers
    return {part for each in registers for part in each.name[1:].split("_") if part != "exec"}


class _Flights:
    def __init__(self, function: MachineFunction, text: str) -> None:
        self.function = function
        self.before, self.after = _states(function, text)

    def _started(self, position: int) -> set[tuple[str, str]]:
        """What this instruction put in flight."""
        code, after = self.function.instructions, self.after.get(position, "")
        newest = _pending(after, newest=True)
        if fresh := newest - _pending(self.before.get(position, ""), newest=True):
            return fresh
        # It may load the very register that it had to wait for.
        return newest if code[position].memory and _is_wait(code[position - 1]) else set()

    def source(self, wait: int, spelling: str, user: int) -> tuple[int, list[int]] | None:
        """The nearest instruction whose result the user needs and is in flight, and the blocks from there to here."""
        function = self.function
        pending, home = _pending(self.before.get(wait, "")), function.block_at(wait).number
        if not re.fullmatch(r"S_WAITCNT \S+", spelling):
            pending = {each for each in pending if f"{each[0]}CNT" in spelling.upper()}
        paths = deque([(range(function.span_of[home].start, wait), [home], pending)])
        wanted, seen = _parts(function.instructions[user]), set()
        while paths:
            span, path, pending = paths.popleft()
            for position in reversed(span):
                if (
                    _parts(function.instructions[position], written=True) & wanted
                    and self._started(position) & pending
                ):
                    return position, path
                pending = (pending - self._started(position)) & _pending(self.before.get(position, ""))
            for number in graph(function).predecessors[path[0]]:
                span = function.span_of[number]
                left = pending & _pending(self.after.get(span[-1], "")) if span else pending
                if left and (key := (number, frozenset(left))) not in seen:
                    seen.add(key)
                    paths.append((span, [number, *path], left))
        return None

    def route(self, source: int, path: list[int]) -> str:
        if len(path) == 1:
            return ""
        function, started = self.function, self._started(source)
        labels = {block.number: block.label for block in function.blocks}
        others = {p for number in path[1:] for p in graph(function).predecessors[number]} - set(path)
        spans = {number: function.span_of[number] for number in sorted(others)}
        skipped = [
            labels[n]
            for n, span in spans.items()
            if span and not started & _pending(self.after.get(span[-1], ""))
        ]
        through = " on the path " + ", ".join(labels[number] for number in path)
        return through + (f", which skips {' and '.join(skipped)}" if skipped else "")


def _spellings(step: Step) -> dict[str, str]:
    """Each wait as the assembly has it, where its packed operand is spelled out."""
    assembly = getattr(step.history, "assembly", None) or ""
    lines = re.findall(r"^\s*(s_waitcnt [^;\n]*?)\s*(?:;.*)?$", assembly, re.M)
    waits = [plain(each.text) for each in step.history[-1].after.instructions if each.opcode == "S_WAITCNT"]
    return dict(zip(waits, lines, strict=True)) if len(waits) == len(lines) else {}


def _brief(instruction: Instruction) -> str:
    return re.sub(r", implicit [^\s,]+| :: .*", "", plain(instruction.text))


def _waits(findings: list[Finding], step: Step, text: str) -> Iterator[Finding]:
    function, code = step.after, step.after.instructions
    flights, spellings = _Flights(function, text), _spellings(step)
    for position in (at for at, each in enumerate(code) if _is_wait(each)):
        rest = range(position, function.span_of[function.block_at(position).number].stop)
        user = next((at for at in rest if not (_is_wait(code[at]) or code[at].is_debug)), position)
        facts = {
            "wait": spellings.get(plain(code[position].text), plain(code[position].text)),
            "user": _brief(code[user]),
        }
        pattern = _REQUIRED if step.alignment.backward[position] >= 0 else _OTHER
        if found := flights.source(position, facts["wait"], user):
            pattern = _AWAITED
            facts |= {"source": _brief(code[found[0]]), "path": flights.route(*found)}
            memory = re.search(r"from (%ir\.[\w.]+)", code[found[0]].text)
            facts["what"] = f"load from {memory[1]}" if memory else "result"
        yield Finding(
            pattern, facts, flights.before.get(position, "").rstrip(), side="after", position=position
        )


WAITS = Vocabulary(opens=(), verdicts=(), revise=_waits)
