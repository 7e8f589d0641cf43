"""What an opcode does and what its operands are for, in words."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from mirlab.mir import counted
from mirlab.target.backends import backend_for
from mirlab.target.facts import Opcode, RegisterClass, facts_for

_PROPERTIES = {
    "return": "returns",
    "call": "calls",
    "branch": "branches",
    "terminator": "ends its block",
    "compare": "compares",
    "select": "selects",
    "load": "may read memory",
    "store": "may write memory",
    "fp-exception": "may raise a floating-point exception",
    "side-effects": "has side effects",
    "convergent": "is convergent",
    "commutable": "can swap its inputs",
    "rematerializable": "can be redone in place of a reload",
    "cheap": "is as cheap as a move",
    "meta": "emits no code",
}
_KINDS = {"predicate": "condition", "optional-result": "flags, if it sets them", "target": "where to go"}
_PHI = "Takes the value that goes with the block that control came from.", "result", "value", "from block"
# What each opcode of LLVM's own does, and then its operands. The last two of a variadic one repeat.
_GENERIC = {
    "COPY": ("Copies a value. The allocator tries to give both ends one register, and then erases it.", "result", "source"),
    "PHI": _PHI,
    "G_PHI": _PHI,
    "IMPLICIT_DEF": ("Defines a register whose contents do not matter.", "result"),
    "KILL": ("Tells liveness that a value goes on under another name.", "result", "source"),
    "INSERT_SUBREG": ("A register with one part replaced.", "result", "whole", "new part", "which part"),
    "EXTRACT_SUBREG": ("One part of a register.", "result", "whole", "which part"),
    "SUBREG_TO_REG": ("Widens a value whose upper bits are known already.", "result"),
    "REG_SEQUENCE": ("Builds a wide register from parts.", "result", "part", "which part"),
    "BUNDLE": ("Heads instructions that stay together, and sums up their operands.",),
    "CFI_INSTRUCTION": ("Tells an unwinder how the frame has changed.",),
    "DBG_VALUE": ("Tells a debugger where a variable is from here on.", "place", "offset", "variable", "expression"),
    "EH_LABEL": ("Marks a place that the exception tables refer to.",),
    "INLINEASM": ("Inline assembly. Each group of operands follows a number that gives its kind.", "text", "properties"),
    "LIFETIME_START": ("A stack object is in use from here.", "object"),
    "LIFETIME_END": ("A stack object is no longer in use, so another may share its slot.", "object"),
}  # fmt: skip
_REPEATING = ("PHI", "G_PHI", "REG_SEQUENCE")
_MOST_REPEATS, _MOST_MEMBERS = 32, 33
_ADDRESSES = [
    re.compile(re.sub(r"[a-z]+", lambda role: rf"\{{(?P<{role[0]}>\d+)[^}}]*\}}", re.escape(syntax)))
    for syntax in (
        "segment:displacement(base,index,scale)",
        "displacement(base)",
        "[base, #offset",
        "[base, offset",
        "[base]",
    )
]
"""LLVM does not mark the operands of every address, but assembly shows them."""
_PACKED = re.compile(r"\b[a-z]+\([^(){}]*(\{\d+\??\})[^(){}]*\)(?: [a-z]+\(\d+\))*")
"""A form such as `vmcnt({0?}) lgkmcnt(0)` shows the fields of one sample value, and all of them are the operand."""


class Meaning(NamedTuple):
    form: str
    """Its assembly, with a name for each operand. Empty for a pseudo."""
    about: str
    roles: list[tuple[str, str | None]]
    """What each operand is for, and the class that it demands."""


def _roles(opcode: Opcode, form: str, address: tuple[str, ...]) -> Iterator[str]:
    found = (match.groupdict() for syntax in _ADDRESSES for match in syntax.finditer(form))
    parts = {
        int(index): role for each in found for role, index in each.items() if int(index) >= opcode.results
    }
    index = inputs = 0
    for kind, run in groupby(opcode.kinds):
        size = len(list(run))
        for offset in range(size):
            if index in parts:
                yield parts[index]
            elif kind == "address":
                # A shorter run is another form of address, such as a string instruction's.
                yield address[offset % len(address)] if address and size % len(address) == 0 else "address"
            elif kind:
                yield "flags that it tests" if kind == "predicate" and offset else _KINDS[kind]
            elif index < opcode.results:
                yield f"result {index + 1}" if opcode.results > 1 else "result"
            else:
                inputs += 1
                yield f"input {inputs}"
            index += 1


def meaning(name: str, target: str | None) -> Meaning:
    facts = facts_for(target)
    opcode = facts.opcode(name) if facts else None
    if name in _GENERIC:
        about, *roles = _GENERIC[name]
        roles += roles[-2:] * _MOST_REPEATS if name in _REPEATING else []
        return Meaning("", about, [(role, None) for role in roles])
    if facts is None or opcode is None:
        return Meaning("", f"mirlab has no facts about this {'opcode' if facts else 'target'}.", [])
    roles = list(_roles(opcode, facts.form(name), backend_for(target).address))
    form = _PACKED.sub(r"\1", facts.form(name))
    form = re.sub(r"\{(\d+)([^{}]*)\}", lambda m: f"‹{roles[int(m[1])]}{m[2].rstrip('?')}›", form)
    roles = [
        f"{role}, in the same register as the {roles[tie]}" if tie >= 0 else role
        for role, tie in zip(roles, opcode.ties, strict=True)
    ]
    if name.startswith("G_"):
        kind = "A generic operation, which instruction selection will replace. "
    else:
        kind = "A pseudo, with no encoding of its own. " if "pseudo" in opcode.flags and not form else ""
    said = [words for flag, words in _PROPERTIES.items() if flag in opcode.flags]
    said += [
        f"{verb} {' '.join(registers)}"
        for verb, registers in (("reads", opcode.implicit_uses), ("writes", opcode.implicit_defs))
        if 0 < len(registers) <= 4
    ]
    sentence = f"It {' and '.join(filter(None, (', '.join(said[:-1]), said[-1])))}." if said else ""
    return Meaning(form, kind + sentence, list(zip(roles, opcode.classes, strict=True)))


def members(reg_class: RegisterClass, is_virtual: bool = False) -> str:
    if is_virtual:
        return "holds any number of vregs, since the target has no physical registers"
    names = reg_class.members
    listed = " ".join(names if len(names) <= _MOST_MEMBERS else [*names[:8], "…", names[-1]])
    return f"has {counted(len(names), 'register')} of {reg_class.bits} bits: {listed}"
