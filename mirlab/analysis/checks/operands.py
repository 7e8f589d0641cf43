"""An instruction's operands against its opcode's description."""

from __future__ import annotations

from collections import Counter
from functools import lru_cache

from mirlab.analysis.checks.problems import ERROR, WARNING, Problem, Problems, may_be_older
from mirlab.mir import NO_REGISTER, Instruction, MachineFunction, Register, RegMask
from mirlab.target.backends import backend_for
from mirlab.target.facts import Facts, facts_for


@lru_cache(maxsize=1 << 15)
def demands(facts: Facts, instruction: Instruction) -> tuple[tuple[int, Register, str], ...]:
    """Each register operand that must be in some class: its index, itself and the class."""
    opcode = facts.opcode(instruction.opcode)
    if not opcode:
        return ()
    explicit = [
        o for o in instruction.operands if not (type(o) is RegMask or (type(o) is Register and o.is_implicit))
    ]
    extra = len(explicit) - len(opcode.classes)
    if extra < 0 or (extra and "variadic" not in opcode.flags):
        return ()  # Another version of LLVM gave this opcode other operands.
    return tuple(
        (index, operand, wanted)
        for index, (operand, wanted) in enumerate(zip(explicit, opcode.classes, strict=False))
        if wanted and type(operand) is Register and (operand.is_virtual or operand.is_physical)
    )


def operand_classes(function: MachineFunction) -> Problems:
    facts = facts_for(function.target)
    if not facts:
        return
    known, placeholders = function.vregs, backend_for(function.target).placeholders
    for position, instruction in enumerate(function.instructions):
        for index, r, wanted in demands(facts, instruction):
            held = known[r.name].constraint if r.is_virtual else r.name
            if not held or held in placeholders or fits(facts, held, r.subreg, wanted) is not False:
                continue
            opcode = facts.opcode(instruction.opcode)
            if (opcode and index in opcode.by_mode) or (held in facts.banks and known[r.name].type):
                continue
            if r.is_physical:
                found = f"which does not hold {r.name}"
            else:
                found = f"but {r.spelling} is {'part of a ' if r.subreg else ''}{held}"
            message = f"operand {index} of {instruction.opcode} must be in {wanted}, {found}"
            if _may_have_changed(function):
                message += f" (by the classes of LLVM {facts.llvm}; this dump may be from an older one)"
            yield Problem(
                "operand-class", position, message, WARNING if _may_have_changed(function) else ERROR
            )


def _may_have_changed(function: MachineFunction) -> bool:
    """Backends move operands to other classes from release to release."""
    return not backend_for(function.target).has_stable_classes and may_be_older(function)


@lru_cache(maxsize=1 << 14)
def fits(facts: Facts, held: str, subreg: str | None, wanted: str) -> bool | None:
    """Whether a physical register, or any vreg of a class, is in `wanted`. None if the facts do not say."""
    if held in facts.classes and not subreg:
        return facts.is_subclass(held, wanted)
    possible = facts.candidates(held, subreg)
    return possible.issubset(facts.classes[wanted].members) if possible else None


def repeated_implicits(instruction: Instruction) -> dict[str, int]:
    """Each implicit operand that is listed more than once, and how often."""
    listed = instruction.registers if instruction.text.count("implicit") > 1 else ()
    spelled = [
        f"{'implicit-def' if r.is_def else 'implicit'} {r.spelling}"
        for r in listed
        if r.is_implicit and r.name != NO_REGISTER
    ]
    return (
        {text: n for text, n in Counter(spelled).items() if n > 1} if len({*spelled}) < len(spelled) else {}
    )


def duplicate_implicits(function: MachineFunction) -> Problems:
    for position, repeated in enumerate(map(repeated_implicits, function.instructions)):
        if message := repeated and ", ".join(f"{text} appears {n} times" for text, n in repeated.items()):
            yield Problem("duplicate-implicit", position, message, WARNING)
