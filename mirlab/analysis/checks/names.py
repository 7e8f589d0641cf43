"""What llc refuses on loading a .mir file, though the syntax is right."""

from __future__ import annotations

import re

from mirlab.analysis.checks.problems import Problem, Problems, is_dump
from mirlab.analysis.vregs import vregs
from mirlab.errors import suggest
from mirlab.mir import MachineFunction, Register, Verbatim
from mirlab.target.facts import Facts, facts_for

_NAMED_IN_LIVE_INS = re.compile(r"""virtual-reg:\s*['"]?(%[A-Za-z_$-][\w$-]*)""")
_NAMED_HINT = re.compile(r"""['"]?(%[A-Za-z_$-][\w$-]*)""")


def _first_mention(function: MachineFunction, name: str) -> int | None:
    info = vregs(function).get(name)
    return min(info.defs + info.uses, default=None) if info else None


def incomplete_vregs(function: MachineFunction) -> Problems:
    for name, v in function.vregs.items():
        if v.type or v.constraint not in (None, "_") or (at := _first_mention(function, name)) is None:
            continue
        if v.constraint:
            yield Problem("missing-type", at, f"{name} is generic, so it needs a type, as in {name}:_(s32)")
        else:
            yield Problem("missing-class", at, f"{name} is never given a class, a bank or a type")


def unknown_names(function: MachineFunction) -> Problems:
    """llc wrote the names in a dump, so any that the facts lack belong to another version of LLVM."""
    facts = facts_for(function.target)
    if not facts or is_dump(function):
        return
    where = f"{function.target} in LLVM {facts.llvm}"
    for name, v in function.vregs.items():
        if v.constraint is None or v.constraint == "_" or v.constraint in facts.classes:
            continue
        at = _first_mention(function, name)
        if v.constraint not in facts.banks:
            near = suggest(v.constraint, [*facts.classes, *facts.banks])
            yield Problem("unknown-class", at, f"{where} has no class or bank {v.constraint}. {near}")
        elif not v.type and at is not None and not function.is_fragment:
            yield Problem("missing-type", at, f"{name} is in the bank {v.constraint}, so it needs a type")
    for position, instruction in enumerate(function.instructions):
        for operand in instruction.operands:
            if type(operand) is Register and operand.is_physical and not facts.has_register(operand.name):
                near = suggest(operand.name.lower(), facts.register_names)
                yield Problem("unknown-register", position, f"{where} has no {operand.name}. {near}")
            if index := _unknown_index(operand, facts):
                message = f"{where} has no subregister index {index}. {suggest(index, facts.lanes)}"
                yield Problem("unknown-subregister", position, message)


def _unknown_index(operand: object, facts: Facts) -> str | None:
    index = None
    if type(operand) is Register:
        index = operand.subreg
    elif type(operand) is Verbatim and operand.text.startswith("%subreg."):
        index = operand.text.removeprefix("%subreg.")
    return None if index in facts.lanes else index


def misplaced_names(function: MachineFunction) -> Problems:
    """The sections before the body are read when no named vreg exists yet."""
    if is_dump(function):
        return
    sections = [text for text in function.header if text.startswith("liveins")]
    found = [(name, "liveins") for text in sections for name in _NAMED_IN_LIVE_INS.findall(text)]
    hints = [dict(v.extras).get("preferred-register", "") for v in function.declared]
    found += [(named[1], "registers") for hint in hints if (named := _NAMED_HINT.match(hint))]
    for name, section in found:
        message = f"'{section}:' takes only numbered vregs, not {name}"
        yield Problem("misplaced-name", _first_mention(function, name), message)
    for position, instruction in enumerate(function.instructions):
        for operand in instruction.operands:
            if type(operand) is Verbatim and operand.text.startswith("%ir."):
                message = f"{operand} names an IR value, which only a memory operand may do"
                yield Problem("misplaced-name", position, message)
