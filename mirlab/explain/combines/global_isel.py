"""The rewrites of GlobalISel's combiners, legalizer and selector, which their observers print."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from mirlab.dag.rewrites import Kind
from mirlab.explain.combines.rows import Combine, cell
from mirlab.explain.decisions.locating import definitions
from mirlab.history import INFERRED, OBSERVED, Step

_VISITS: dict[str, Kind] = {
    "Try combining": "combine",
    "Trying to combine:": "combine",
    "Legalizing:": "legalize",
    "Select:": "select",
    "Selecting:": "select",
}
_EVENT = re.compile(
    rf"^(?:(?P<visit>{'|'.join(_VISITS)})\s+(?P<visited>.*)"
    r"|(?:\.\. \.\. )?(?P<change>Erasing|Changing|Changed|Created|New)(?: MI)?: +(?P<instruction>\S.*)"
    r"|(?:Created|Into):\n(?P<results>  .*(?:\n  .*)*)"
    r"|\.\. \.\. (?P<action>[A-Z]\w+), \d+, .*"
    r"|(?P<failure>\.\. Unable to legalize|Selection failed!)"
    r"|(?P<dead>Dead: .*|Is dead.*))$",
    re.M,
)
_ERASE_DEAD = "erase dead"
_FAILURES = {"legalize": "unable to legalize", "select": "cannot select"}
_DEFINED = re.compile(r"(%\w+)[^=]* = (?:[a-z]+ )*(\w+)")
_GENERIC = re.compile(r"(?:^|= )(?:[a-z]+ )*G_")
_ANNOTATION = re.compile(r"(?<=\d):\w+|\((?:<[^>]*>|[a-z]\d+)\)|(?:,? debug-location| ::|;).*")


@dataclass(slots=True)
class _Visit:
    kind: Kind
    action: str
    instruction: str
    before: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)
    failed_at: int | None = None
    """Where the text says that it failed."""


def _as_it_was(erased: str, visit: _Visit | None) -> str:
    """An instruction whose result was replaced is printed with the vreg that took the place of its own."""
    if not visit or not visit.after or " = " not in erased:
        return erased
    is_own = _bare(erased).partition(" = ")[2] == _bare(visit.instruction).partition(" = ")[2]
    # A twin that is erased has a vreg that nothing uses any more.
    is_renamed = any(re.search(rf"{re.escape(_keys(erased)[-1])}\b", each) for each in visit.after)
    return visit.instruction if is_own and is_renamed else erased


def _visits(text: str) -> list[_Visit]:
    visits: list[_Visit] = []
    visit, is_dead, changing = None, False, 0
    for found in _EVENT.finditer(text):
        change, instruction = found["change"], found["instruction"]
        if change == "Erasing":
            instruction = _as_it_was(instruction, visit)
        if found["visit"]:
            kind, is_dead, changing = _VISITS[found["visit"]], False, 0
            visits.append(visit := _Visit(kind, "custom" if kind == "legalize" else kind, found["visited"]))
        elif found["dead"]:
            is_dead = True
        elif change == "Erasing" and is_dead:
            is_dead = False
            if visit and visit.kind == "select":
                visits.pop()
            visits.append(_Visit(visit.kind if visit else "combine", _ERASE_DEAD, instruction, [instruction]))
        elif not visit:
            continue
        elif found["failure"]:
            visit.failed_at = found.start()
        elif found["action"] and visit.kind == "legalize" and not visit.before + visit.after:
            visit.action = re.sub(r"(?<=.)(?=[A-Z])", " ", found["action"]).lower()
        elif found["results"]:
            visit.after += map(str.strip, found["results"].split("\n"))
        elif change in ("Erasing", "Changing"):
            changing += change == "Changing"
            visit.before.append(instruction)
        elif change == "Changed":
            # With no "Changing" before it, the line only puts the instruction back on the work list.
            if changing:
                changing -= 1
                visit.after.append(instruction)
        elif change:
            visit.after.append(instruction)
    return visits


def _bare(instruction: str) -> str:
    """Without what the passes add to an instruction, or print in only some places."""
    return _ANNOTATION.sub("", instruction).strip()


def _keys(instruction: str) -> list[str]:
    """What to know an instruction by: its vreg with its opcode and without, or else its text."""
    defined = _DEFINED.match(instruction)
    return [f"{defined[1]} {defined[2]}", defined[1]] if defined else [_bare(instruction)]


class _Blocks:
    """LLVM does not say which block an instruction is in, so it is looked up in the dumps around the pass."""

    def __init__(self, step: Step) -> None:
        self._is_legalizer = step.name == "legalizer"
        numbers = {block.number for function in (step.before, step.after) for block in function.blocks}
        self._only = numbers.pop() if len(numbers) == 1 else None
        self._found: dict[str, set[int]] = defaultdict(set)
        for function in (step.before, step.after):
            for block in function.blocks:
                for instruction in block.instructions:
                    for key in _keys(instruction.text):
                        self._found[key].add(block.number)

    def of(self, visit: _Visit) -> int | None:
        """Ask in the order of the visits."""
        # A dead instruction may be printed with the vreg that took the place of its own.
        blocks = self._found[_keys(visit.instruction)[0 if visit.action == _ERASE_DEAD else -1]]
        if len(blocks) != 1:
            return self._only
        # The legalizer builds beside the instruction, except for a phi.
        if self._is_legalizer and visit.kind == "legalize" and "G_PHI" not in visit.instruction:
            for key in (key for each in visit.after for key in _keys(each)):
                self._found[key] = self._found[key] or blocks
        return next(iter(blocks))


def _selected_in_place(step: Step, instruction: str) -> list[str]:
    defined = _DEFINED.match(instruction)
    positions = definitions(step.after).get(defined[1], ()) if defined else ()
    now = [step.after.instructions[position].text for position in positions]
    return [text for text in now if not _GENERIC.search(text)]


def _fatal(step: Step, text: str, visits: list[_Visit]) -> _Visit | None:
    """The visit at which the pass gave up, whether the compile then ended or SelectionDAG took over."""
    if step.is_shown and "FailedISel" not in step.after.properties:
        return None
    # The legalizer sets aside an artifact that it cannot legalize, and blames the first if it gets no further.
    if "not retrying!" in text:
        start = text.rfind("=== New Iteration ===")
        return next((each for each in visits if (each.failed_at or 0) > start), None)
    return next((each for each in visits[-1:] if each.failed_at), None)


def rows(step: Step, text: str) -> Iterator[Combine]:
    visits, blocks = _visits(text), _Blocks(step)
    fatal = _fatal(step, text, visits)
    for visit in visits:
        after, evidence = visit.after, OBSERVED
        if visit is fatal:
            visit.action = _FAILURES[visit.kind]
        elif not visit.before and not after:
            # The selector says nothing when it only changes an opcode.
            if visit.kind != "select" or not _GENERIC.search(visit.instruction):
                continue
            if not step.is_shown and visit is visits[-1]:
                visit.action = "cannot select"
            else:
                after, evidence = _selected_in_place(step, visit.instruction), INFERRED
        own = _bare(visit.instruction)
        before = cell([visit.instruction, *(each for each in visit.before if _bare(each) != own)]) or ""
        block = blocks.of(visit)
        yield Combine(
            step.name, block, step.name, visit.kind, visit.action, before, cell(after), None, evidence
        )
