"""Each vreg's class or bank, and where it is written and read."""

from __future__ import annotations

from dataclasses import dataclass, field

from mirlab.mir import MachineFunction, VirtualRegister
from mirlab.mir.model import opcodes_in
from mirlab.runtime.memo import memoized
from mirlab.target.facts import Facts, facts_for


@dataclass(slots=True)
class VregInfo:
    name: str
    reg_class: str | None
    bank: str | None
    type: str | None
    defs: list[int] = field(default_factory=list)
    """Positions in `function.instructions`, one for each operand."""
    uses: list[int] = field(default_factory=list)
    """Likewise. Debug instructions are left out."""


def _described(vreg: VirtualRegister, function: MachineFunction, facts: Facts | None) -> VregInfo:
    if vreg.constraint in (None, "_"):
        return VregInfo(vreg.name, None, None, vreg.type)
    is_class = vreg.constraint in facts.classes if facts else "Selected" in function.properties
    if vreg.type and not is_class:
        return VregInfo(vreg.name, None, vreg.constraint, vreg.type)
    return VregInfo(vreg.name, vreg.constraint, None, vreg.type)


@memoized
def vregs(function: MachineFunction) -> dict[str, VregInfo]:
    """The vregs that some instruction mentions, in order of first mention."""
    found: dict[str, VregInfo] = {}
    declared = function.vregs
    # MIR spells classes and banks alike. Only a typed vreg can have a bank, and then the name decides.
    typed = any(v.type and v.constraint != "_" for v in declared.values())
    facts = facts_for(function.target) if typed else None
    has_debug = any(opcode.startswith("DBG_") for opcode in opcodes_in(function))
    for position, instruction in enumerate(function.instructions if declared else ()):
        for r in instruction.registers:
            if not r.is_virtual:
                continue
            if (info := found.get(r.name)) is None:
                info = found[r.name] = _described(declared[r.name], function, facts)
            if r.is_def:
                info.defs.append(position)
            elif not (has_debug and instruction.is_debug):
                info.uses.append(position)
    return found


def definitions(function: MachineFunction, vreg: str | None) -> list[int]:
    info = vregs(function).get(vreg or "")
    return list(dict.fromkeys(info.defs)) if info else []
