"""Each vreg's class or bank, and where it is written and read."""

from __future__ import annotations

from dataclasses import dataclass, field

from mirlab.mir import MachineFunction
from mirlab.runtime.memo import memoized
from mirlab.target.facts import facts_for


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


@memoized
def vregs(function: MachineFunction) -> dict[str, VregInfo]:
    """The vregs that some instruction mentions, in order of first mention."""
    found: dict[str, VregInfo] = {}
    declared = function.vregs
    # MIR spells classes and banks alike. Only a typed vreg can have a bank, and then the name decides.
    typed = any(v.type and v.constraint != "_" for v in declared.values())
    facts = facts_for(function.target) if typed else None
    for position, instruction in enumerate(function.instructions):
        for r in instruction.registers:
            if not r.is_virtual:
                continue
            if r.name not in found:
                constraint, type_ = declared[r.name].constraint, declared[r.name].type
                if constraint in (None, "_"):
                    found[r.name] = VregInfo(r.name, None, None, type_)
                elif type_ and (
                    constraint not in facts.classes if facts else "Selected" not in function.properties
                ):
                    found[r.name] = VregInfo(r.name, None, constraint, type_)
                else:
                    found[r.name] = VregInfo(r.name, constraint, None, type_)
            if r.is_def:
                found[r.name].defs.append(position)
            elif not instruction.is_debug:
                found[r.name].uses.append(position)
    return found


def definitions(function: MachineFunction, vreg: str | None) -> list[int]:
    info = vregs(function).get(vreg or "")
    return list(dict.fromkeys(info.defs)) if info else []
