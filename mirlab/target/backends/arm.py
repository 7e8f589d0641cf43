from mirlab.mir import Instruction
from mirlab.target.backends.base import Backend
from mirlab.target.conditions import ARM_CODES, Condition, immediates

_ALWAYS = 14


def _conditions(instruction: Instruction) -> dict[int, Condition]:
    """A predicate is a number and then a register: the flags, or none for always."""
    found = {}
    for index, value in immediates(instruction):
        flags = getattr(instruction.operands[(index + 1) % len(instruction.operands)], "name", "")
        if flags == ("$noreg" if value == _ALWAYS else "$cpsr") and value in ARM_CODES:
            found = {index: ARM_CODES[value]}
    if instruction.opcode.startswith(("t2IT", "t2CS")):
        numbers = immediates(instruction)[:1]
        found = {index: ARM_CODES[value] for index, value in numbers if value in ARM_CODES}
    return found


BACKEND = Backend(
    register_kinds={".*GPR": "general", "HPR": "single-precision", "DPR": "double-precision"},
    titles={"ARM": "arm"},
    conditions=_conditions,
    can_isolate=True,
    merges=("global",),
    outlines_for_size=True,
)
