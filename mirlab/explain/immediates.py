"""What the numbers in an instruction stand for, read from the line of assembly that LLVM printed for it.

No encoding is known here. `S_WAITCNT 3952` means `vmcnt(0)` because that is how this compile printed it.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from mirlab.capture.assembly import instructions
from mirlab.explain.emitted import emitted
from mirlab.mir import Immediate, Instruction, MachineFunction, Operand, Register, Verbatim
from mirlab.target.backends import backend_for
from mirlab.target.facts import Facts, facts_for

_FIELD = re.compile(r"(?:\([^()]*\)|\w:?\[[^][]*\]|[^][,!{}])+")
"""What lies between commas and the brackets of an address."""
_REGISTER_LIST = re.compile(r"\{[^{}]*\}")
_NUMBER = re.compile(r"(?<![\w.])-?(?:0x[\da-f]+|\d+)(?![\w.])")
_WORD = re.compile(r"\w\[\d+(?=:)|[%$]?\w+")
_Numbers = dict[int, int | str]
"""Immediates by operand. A backend may give one a name in MIR, such as S_DELAY_ALU's `.id0_VALU_DEP_1`."""
_Key = tuple[str, tuple[tuple[int, int | str], ...]]


class Printed(NamedTuple):
    line: str
    """The assembly of an instruction with this opcode and these numbers."""
    operands: dict[int, str]
    """The part of it that an operand stands for, where that is certain. Two may share a part."""


def _numbers(instruction: Instruction) -> _Numbers:
    found: _Numbers = {}
    for index, operand in enumerate(instruction.operands):
        if type(operand) is Immediate:
            found[index] = operand.value
        elif type(operand) is Verbatim and operand.text.startswith("."):
            found[index] = operand.text
    return found


def _key(instruction: Instruction) -> _Key:
    return instruction.opcode, tuple(_numbers(instruction).items())


def _registers(instruction: Instruction) -> tuple[str, ...]:
    return tuple(each.name for each in instruction.registers if not each.is_implicit)


def _values(text: str) -> list[int]:
    return [int(number, 16 if "x" in number else 10) for number in _NUMBER.findall(text)]


def _spellings(operands: Iterable[Operand], facts: Facts) -> set[str]:
    """The ways in which assembly may write these registers. A tuple is known by its start, as in `s[4`."""
    found = set()
    for name in (each.name for each in operands if type(each) is Register and each.is_physical):
        found |= {facts.spelling(name), name[1:]}
        if number := re.search(r"\d+", name):
            # AMDGPU writes $sgpr4 as s4, and AArch64 writes $q3 as v3 or z3 where it has lanes.
            found |= {start + number[0] for start in ("", name[1], f"{name[1]}[", "v", "z")}
    return found


def _is_line_of(instruction: Instruction, line: str, facts: Facts) -> bool:
    """A check of the pairing, which is inferred."""
    opcode, (mnemonic, _, rest) = facts.opcode(instruction.opcode), line.partition(" ")
    if opcode is None or instruction.opcode.startswith("INLINEASM"):
        return False
    usual, _, form = facts.form(instruction.opcode).partition(" ")
    words = _WORD.findall(rest)
    if mnemonic == usual:
        shown = (each for n, each in enumerate(instruction.operands) if f"{{{n}}}" in form)
        return all(
            not own or not own.isdisjoint(words) for own in (_spellings([each], facts) for each in shown)
        )
    name, stem = instruction.opcode.lower(), mnemonic.partition(".")[0]
    if stem.replace("_", "")[:5].rstrip("bwlq") in name.replace("_", ""):
        return True
    # An alias still names a register. AMDGPU's opcodes are all pseudos, and DS_READ may be printed as ds_load.
    may_be_alias = "pseudo" not in opcode.flags or stem.partition("_")[0] == name.partition("_")[0]
    return may_be_alias and not _spellings(instruction.operands, facts).isdisjoint(words)


def _operand(instruction: Instruction, numbers: _Numbers, line: str, facts: Facts) -> dict[int, str]:
    """By elimination: what is left of the line without the registers, and the numbers that it shows as they are."""
    mnemonic, _, rest = line.partition(" ")
    every = _numbers(instruction)
    usual = facts.form(instruction.opcode).partition(" ")[0]
    # An alias may reorder the numbers or compute others from them, so there they cannot be told apart.
    is_alias = mnemonic != usual and not instruction.opcode.startswith("Pseudo")
    if (is_alias and len(numbers) > 1) or any(f"{{{n}}}" in usual for n in numbers):
        return {}
    if any(type(each) is not Register and n not in every for n, each in enumerate(instruction.operands)):
        return {}
    registers = {each for each in _spellings(instruction.operands, facts) if not each.isdigit()} | {
        "off",
        "null",
    }
    left, fields = dict(numbers), []
    for field in filter(None, map(str.strip, _FIELD.findall(_REGISTER_LIST.sub("", rest)))):
        values = _values(field) if _NUMBER.fullmatch(field.lstrip("#$").partition("(")[0]) else []
        if (plain := next((n for n, value in left.items() if [value] == values[:1]), None)) is not None:
            del left[plain]
        # A bare number may be a register, as on PowerPC, or a hint that the printer adds.
        elif registers.isdisjoint(_WORD.findall(field)) and not re.fullmatch(r"[-\d()]+", field):
            fields.append(field)
    text = ", ".join(fields)
    # Two numbers may make one field, as AArch64's `uxtw #2`.
    are_one_field = len(fields) == 1 and any(
        all(re.search(rf"\{{{n}\D", field) for n in left)
        for field in facts.form(instruction.opcode).split(",")
    )
    return dict.fromkeys(left, text) if (len(left) == 1 or are_one_field) and text and text in rest else {}


def _printed(function: MachineFunction, assembly: str, facts: Facts) -> Iterator[tuple[Instruction, Printed]]:
    lines, sources = assembly.split("\n"), emitted(function, assembly)
    counts = Counter(source.position for source in sources.values())
    conditions = backend_for(function.target).conditions
    for number, (position, _) in sources.items():
        if position < 0 or counts[position] > 1:
            continue
        instruction = function.instructions[position]
        line, named = " ".join(instructions(lines[number])[0].split()), conditions(instruction)
        if not _is_line_of(instruction, line, facts):
            continue
        numbers = {n: value for n, value in _numbers(instruction).items() if n not in named}
        operands = _operand(instruction, numbers, line, facts)
        if operands or not {0, *_values(line)}.issuperset(numbers.values()):
            yield instruction, Printed(line, operands)


class Immediates:
    """What a function's assembly shows of the numbers in its instructions, at any step."""

    def __init__(self, final: MachineFunction, assembly: str) -> None:
        self._found: dict[_Key, dict[tuple[str, ...], Printed]] = {}
        if facts := facts_for(final.target):
            for instruction, printed in _printed(final, assembly, facts):
                self._found.setdefault(_key(instruction), {})[_registers(instruction)] = printed

    def of(self, instruction: Instruction) -> Printed | None:
        """None if its numbers are plain, or if no instruction with its opcode and numbers reached the assembly."""
        alike = self._found.get(_key(instruction), {})
        return alike.get(_registers(instruction)) or next(iter(alike.values()), None)
