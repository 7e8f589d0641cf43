"""When two instructions compute the same thing, or nearly, and which ones machine-cse will consider."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from mirlab.explain.cse.decision import Reason
from mirlab.mir import BlockRef, Instruction, MemoryOperand, Register, RegMask
from mirlab.target.facts import Facts

COPY_LIKE = ("COPY", "SUBREG_TO_REG")
_NOT_COMPUTATIONS = {
    *COPY_LIKE,
    "PHI",
    "G_PHI",
    "IMPLICIT_DEF",
    "KILL",
    "INLINEASM",
    "INLINEASM_BR",
    "BUNDLE",
}
_CONSTANT_PLACES = ("constant-pool", "got", "jump-table")


class Expression(NamedTuple):
    """machine-cse's key: no result vregs, flags or memory operands."""

    shape: tuple[str, ...]
    """The opcode and the operands, with a blank for each explicit input register."""
    inputs: tuple[tuple[str, str], ...]
    """Those registers, each with its subregister index or ''."""

    def renamed(self, names: Mapping[str, str]) -> Expression:
        return Expression(self.shape, tuple([(names.get(name, name), part) for name, part in self.inputs]))

    @property
    def in_any_order(self) -> Expression:
        return Expression(self.shape, tuple(sorted(self.inputs)))

    @property
    def in_any_part(self) -> Expression:
        return Expression(self.shape, tuple([(name, "") for name, _ in self.inputs]))


def expression(instruction: Instruction) -> Expression:
    shape, inputs = [instruction.opcode], []
    for operand in instruction.operands:
        if type(operand) is not Register:
            shape.append(str(operand))
        elif operand.is_def:
            shape.append("=" if operand.is_virtual else f"{operand.name}=")
        elif operand.is_virtual or (operand.is_physical and not operand.is_implicit):
            shape.append("")
            inputs.append((operand.name, operand.subreg or ""))
        else:
            shape.append(operand.name)
    return Expression(tuple(shape), tuple(inputs))


def flags_of(instruction: Instruction, facts: Facts | None) -> frozenset[str] | None:
    opcode = facts.opcode(instruction.opcode) if facts else None
    return opcode.flags if opcode else None


def is_call(instruction: Instruction, facts: Facts | None) -> bool:
    return "call" in (flags_of(instruction, facts) or ()) or any(
        type(o) is RegMask for o in instruction.operands
    )


def is_computation(instruction: Instruction, facts: Facts | None) -> bool:
    """Whether it is there for its result. Nobody asks why a repeated store or call was kept."""
    flags, defs = flags_of(instruction, facts) or frozenset(), instruction.defs
    if not defs or instruction.opcode in _NOT_COMPUTATIONS or instruction.is_debug or instruction.in_bundle:
        return False
    if flags & {"call", "terminator"} or any(type(o) in (RegMask, BlockRef) for o in instruction.operands):
        return False
    if any(r.is_virtual for r in defs):
        return True
    acts = flags & {"store", "side-effects"} or any(m.is_store for m in instruction.memory)
    return not acts and any(r.is_virtual for r in instruction.uses)


def exclusion(instruction: Instruction, facts: Facts | None) -> Reason | None:
    """Why machine-cse passes over this instruction without looking for its twin."""
    opcode, flags = instruction.opcode, flags_of(instruction, facts)
    if flags is None:
        memory = instruction.memory
        flags = frozenset(
            (["load"] if any(m.is_load for m in memory) else [])
            + (["store"] if any(m.is_store for m in memory) else [])
        )
    if "store" in flags:
        return Reason("side-effects", f"{opcode} may write to memory")
    if "fp-exception" in flags and "nofpexcept" not in instruction.flags:
        return Reason("fp-exception", f"{opcode} may raise a floating-point exception: it is not nofpexcept")
    if "side-effects" in flags:
        return Reason("side-effects", f"{opcode} has side effects that LLVM does not model")
    if opcode == "LOAD_STACK_GUARD":
        return Reason("load", "the stack guard is loaded afresh, so that it is never spilled")
    if "load" in flags and not instruction.memory:
        return Reason("load", f"{opcode} loads, and has no memory operand to show that the value is constant")
    why = next(filter(None, map(_why_it_may_change, instruction.memory)), None) if "load" in flags else None
    return Reason("load", f"{opcode} {why}") if why else None


def _why_it_may_change(access: MemoryOperand) -> str | None:
    if "volatile" in access.flags:
        return "is a volatile load"
    if access.ordering not in (None, "unordered"):
        return f"is an atomic load with {access.ordering} ordering"
    missing = [flag for flag in ("dereferenceable", "invariant") if flag not in access.flags]
    if not missing or (access.place or "").partition(" ")[0] in _CONSTANT_PLACES or reads_argument(access):
        return None
    return f"loads from {access.place or 'memory'}, and the load is not marked {' '.join(missing)}"


def reads_argument(access: MemoryOperand) -> bool:
    """A fixed stack slot is constant if it is immutable, which a dump does not show."""
    return (access.place or "").startswith("%fixed-stack.")
