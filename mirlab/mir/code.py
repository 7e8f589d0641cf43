"""Instructions, blocks and vregs, each with its text in MIR. All are immutable."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from mirlab.mir.operands import MemoryOperand, Operand, Register

UNLABELLED = "unlabelled"
"""The name of the block that holds a fragment's instructions ahead of any label."""


@dataclass(frozen=True, slots=True, repr=False)
class Instruction:
    """One machine instruction. `str()` gives its MIR."""

    opcode: str
    """The opcode, such as `COPY`."""
    operands: tuple[Operand, ...] = ()
    """In LLVM's order: results first."""
    flags: tuple[str, ...] = ()
    """The instruction's flags, such as `nsw` and `frame-setup`."""
    memory: tuple[MemoryOperand, ...] = ()
    """The memory operands, which follow `::` in MIR."""
    attachments: tuple[str, ...] = ()
    """What follows the operands, such as `debug-location !17`."""
    in_bundle: bool = False
    """Bundled with the instruction before it."""
    location: str | None = field(default=None, compare=False)
    """`file:line:column`, where a dump gives it."""
    address: int | None = field(default=None, compare=False)
    """Where llc held the instruction in memory, if it said."""
    text: str = field(init=False, compare=False)
    """The whole instruction, written as MIR."""
    registers: tuple[Register, ...] = field(init=False, compare=False)
    """The operands that are registers."""
    _form: Any = field(default=None, init=False, compare=False)
    """Where the diff keeps its view of the instruction."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "text", _instruction_text(self))
        object.__setattr__(self, "registers", tuple([o for o in self.operands if type(o) is Register]))

    @property
    def defs(self) -> tuple[Register, ...]:
        """The registers that it writes, implicit ones included."""
        return tuple([r for r in self.registers if r.is_def])

    @property
    def uses(self) -> tuple[Register, ...]:
        """The registers that are its inputs, implicit ones included."""
        return tuple([r for r in self.registers if not r.is_def])

    @property
    def is_debug(self) -> bool:
        """Whether it is only for the debugger, as DBG_VALUE is."""
        return self.opcode.startswith("DBG_")

    @property
    def is_bundle(self) -> bool:
        """Whether it is the BUNDLE that heads a group of instructions, and only sums them up."""
        return self.opcode == "BUNDLE"

    @property
    def is_phi(self) -> bool:
        """Whether it is a PHI or a G_PHI."""
        return self.opcode in ("PHI", "G_PHI")

    @property
    def is_copy(self) -> bool:
        """Whether it is a COPY."""
        return self.opcode == "COPY" and len(self.registers) >= 2

    def __hash__(self) -> int:
        return hash(self.text)

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<Instruction {self.text if len(self.text) <= 100 else self.text[:97] + '...'}>"


@dataclass(frozen=True, slots=True, repr=False)
class Block:
    """A basic block: its `instructions`, `successors` by number, and `live_ins`."""

    number: int
    """The block's number, such as 2 for `bb.2`."""
    instructions: tuple[Instruction, ...] = ()
    """The block's instructions, in order."""
    successors: tuple[int, ...] = ()
    """The numbers of the blocks that it leads to."""
    weights: tuple[int | None, ...] = ()
    """One per successor, as written."""
    live_ins: tuple[str, ...] = ()
    """The physical registers that the MIR lists as live into the block."""
    name: str | None = None
    """The IR block's name, from a label like `bb.2.loop`."""
    attributes: tuple[str, ...] = ()
    """The attributes after the block's label, as written, such as `align 16`."""
    successors_inferred: bool = False
    """Whether the MIR lists no successors, so that they were worked out from the branches."""
    ir_block: str | None = field(init=False, compare=False)
    """The IR block that this block came from. None if the MIR names none."""

    def __post_init__(self) -> None:
        unnamed = [a for a in self.attributes if a.startswith("%ir-block.")]
        object.__setattr__(self, "ir_block", self.name or (unnamed[0] if unnamed else None))

    @property
    def label(self) -> str:
        """Such as `bb.2.loop`."""
        return f"bb.{self.number}.{self.name}" if self.name else f"bb.{self.number}"

    @property
    def probabilities(self) -> tuple[float | None, ...]:
        """Of each successor, from 0 to 1. None where the MIR gives none."""
        total = sum(w or 0 for w in self.weights)
        if not total:
            return (None,) * len(self.successors)
        return tuple(None if w is None else w / total for w in self.weights)

    def __str__(self) -> str:
        return "\n".join(_block_lines(self))

    def __repr__(self) -> str:
        return f"<Block {self.label}: {counted(len(self.instructions), 'instruction')}>"


@dataclass(frozen=True, slots=True)
class VirtualRegister:
    name: str
    constraint: str | None = None
    """Its class or bank; `_` for a generic vreg with neither."""
    type: str | None = None
    extras: tuple[tuple[str, str], ...] = ()
    """The other keys of its row in `registers:`, with their values in YAML."""


def result_count(operands: tuple[Operand, ...]) -> int:
    """How many operands stand to the left of `=`."""
    for count, operand in enumerate(operands):
        if type(operand) is not Register or not operand.is_def or operand.is_implicit:
            return count
    return len(operands)


def _instruction_text(item: Instruction) -> str:
    split = result_count(item.operands)
    rest = [
        f"def {o}" if type(o) is Register and o.is_def and not o.is_implicit else str(o)
        for o in item.operands[split:]
    ]
    text = " ".join([*item.flags, item.opcode, ", ".join([*rest, *item.attachments])]).rstrip()
    if split:
        text = f"{', '.join(map(str, item.operands[:split]))} = {text}"
    return f"{text} :: {', '.join(map(str, item.memory))}" if item.memory else text


def _block_lines(item: Block) -> Iterator[str]:
    yield f"{item.label} ({', '.join(item.attributes)}):" if item.attributes else f"{item.label}:"
    if not item.successors_inferred:
        weights = item.weights or (None,) * len(item.successors)
        edges = [
            f"%bb.{number}" if weight is None else f"%bb.{number}(0x{weight:08x})"
            for number, weight in zip(item.successors, weights, strict=True)
        ]
        yield f"  successors: {', '.join(edges)}".rstrip()
    if item.live_ins:
        yield f"  liveins: {', '.join(item.live_ins)}"
    continues = [i.in_bundle for i in item.instructions[1:]] + [False]
    for current, more in zip(item.instructions, continues, strict=False):
        if current.in_bundle:
            yield f"    {current}"
            if not more:
                yield "  }"
        else:
            yield f"  {current} {{" if more else f"  {current}"


def opcodes(items: Sequence[Instruction]) -> str:
    return " ".join(item.opcode for item in items)


def texts(items: Sequence[Instruction]) -> str:
    """On one line."""
    return " ; ".join(item.text for item in items)


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
