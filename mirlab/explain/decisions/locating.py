"""From the facts of a finding to a block and an instruction of the step. Where they fit several, none is chosen.

| Fact | Names |
|---|---|
| `instruction` | An instruction by its text. `block`, and the text of the instruction `next` to it, tell equal ones apart. |
| `vreg` | The first instruction that defines it, or that defines `original` if there is one |
| `branch` | The branch that ends the block of this number |
| `block` | The first instruction of the block |
"""

from __future__ import annotations

import re
from collections.abc import Hashable, Sequence

from mirlab.diffing import grouped
from mirlab.explain.decisions.patterns import Finding
from mirlab.history import Step
from mirlab.mir import MachineFunction
from mirlab.runtime.memo import memoized

# What a pass changes in passing, and what differs between a dump and a line of debug text.
_INCIDENTAL = re.compile(
    r"\b(?:killed|dead|undef|renamable) |(?<=\w):(?!:)\w+|(?<=!)\d+"
    r"|,? debug-(?:location|instr-number) (?:!DILocation\(.*?\)(?=;| ::| \{|$)|[^\s,;]+)"
    r"|<0x\w*>| ?; .*| \{$"
)
_RESULT = re.compile(r"(?:[a-z-]+ )*(%\w+)[^=]* = ")


def plain(text: str) -> str:
    return _INCIDENTAL.sub("", text).strip()


def _opcode(text: str) -> str:
    found = re.search(r"(?:^|= )(?:[a-z-]+ )*([A-Za-z]\w*)(?: |$)(?![%$]\S* =)", text.split(" = ", 1)[-1])
    return found[1] if found else ""


@memoized
def _by_opcode(function: MachineFunction) -> dict[Hashable, list[int]]:
    return grouped(range(len(function.instructions)), lambda at: function.instructions[at].opcode)


@memoized
def _by_text(function: MachineFunction, opcode: str) -> dict[Hashable, list[int]]:
    return grouped(_by_opcode(function).get(opcode, ()), lambda at: plain(function.instructions[at].text))


@memoized
def definitions(function: MachineFunction) -> dict[str, list[int]]:
    """The positions that write each vreg."""
    found: dict[str, list[int]] = {}
    for position, instruction in enumerate(function.instructions):
        for register in instruction.registers:
            if register.is_def and register.is_virtual:
                found.setdefault(register.name, []).append(position)
    return found


def _result(text: str, function: MachineFunction) -> str | None:
    found = _RESULT.match(text) if "IsSSA" in function.properties else None
    return found[1] if found else None


def positions_of(text: str, function: MachineFunction) -> list[int]:
    """In SSA form the result is enough, so an instruction is found although the pass has changed its operands."""
    if result := _result(text, function):
        return definitions(function).get(result, [])
    text = plain(text)
    return _by_text(function, _opcode(text)).get(text, [])


def branch_of(function: MachineFunction, block: int) -> int:
    """The first instruction that leads to another block, or else the last one."""
    span = function.span_of[block]
    code = function.instructions
    branches = (at for at in span if "%bb." in code[at].text and not code[at].is_phi)
    return next(branches, span[-1] if span else -1)


def _next_text(function: MachineFunction, position: int) -> str:
    rest = function.instructions[position + 1 : position + 40]
    return next((plain(each.text) for each in rest if not each.is_debug), "")


def _was_changed(step: Step, position: int) -> bool:
    after = step.alignment.forward[position]
    if after < 0 or step.before.block_at(position).number != step.after.block_at(after).number:
        return True
    return plain(step.before.instructions[position].text) != plain(step.after.instructions[after].text)


def _candidates(finding: Finding, step: Step) -> list[int]:
    facts = finding.facts
    function = step.after if finding.side == "after" else step.before
    found = positions_of(facts["instruction"], function)
    if "block" in facts and not _result(facts["instruction"], function):
        found = [at for at in found if at in function.span_of.get(int(facts["block"]), ())]
    if len(found) > 1 and "next" in facts:
        found = [at for at in found if _next_text(function, at) == plain(facts["next"])] or found
    if len(found) > 1 and finding.side == "before" and finding.pattern.decision == "done":
        found = [at for at in found if _was_changed(step, at)]
    return found


def _locate_by_text(findings: Sequence[Finding], step: Step) -> None:
    candidates = {each: _candidates(each, step) for each in findings}
    for each in findings:
        if not candidates[each] and each.side == "before":
            # The pass may have made it.
            each.side = "after"
            candidates[each] = _candidates(each, step)
            each.side = "after" if candidates[each] else "before"
    for group in grouped(findings, lambda each: (each.side, *candidates[each])).values():
        positions = candidates[group[0]]
        # As many mentions as equal instructions: the passes that have such go through the code in order.
        if len(positions) in (1, len(group)):
            for index, each in enumerate(group):
                each.position = positions[index % len(positions)]


def locate(findings: Sequence[Finding], step: Step) -> None:
    """Sets `block` and `position`, where a pass's own `revise` has not."""
    numbered = [each for each in findings if each.side]
    _locate_by_text([each for each in numbered if each.position < 0 and "instruction" in each.facts], step)
    for each in numbered:
        function, facts = step.after if each.side == "after" else step.before, each.facts
        number = int(facts.get("branch") or facts.get("block") or -1)
        each.block = number if number in function.span_of else None
        if each.position < 0 and "instruction" not in facts:
            if "vreg" in facts:
                each.position = definitions(function).get(facts.get("original", facts["vreg"]), [-1])[0]
            elif each.block is not None:
                first = next(iter(function.span_of[number]), -1)
                each.position = branch_of(function, number) if "branch" in facts else first
        if each.position >= 0:
            each.block = function.block_at(each.position).number
