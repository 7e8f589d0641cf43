"""Instructions, blocks, functions and modules. All are immutable."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, chain
from types import MappingProxyType
from typing import Any

from mirlab.errors import NotFoundError, suggest
from mirlab.mir import printer
from mirlab.mir.frame import FrameObject, read_frame
from mirlab.mir.operands import MemoryOperand, Operand, Register

UNLABELLED = "unlabelled"
"""The name of the block that holds a fragment's instructions ahead of any label."""


@dataclass(frozen=True, slots=True, repr=False)
class Instruction:
    """One machine instruction. `str()` gives its MIR."""

    opcode: str
    operands: tuple[Operand, ...] = ()
    """In LLVM's order: results first."""
    flags: tuple[str, ...] = ()
    memory: tuple[MemoryOperand, ...] = ()
    attachments: tuple[str, ...] = ()
    """What follows the operands, such as `debug-location !17`."""
    in_bundle: bool = False
    """Bundled with the instruction before it."""
    location: str | None = field(default=None, compare=False)
    """`file:line:column`, where a dump gives it."""
    address: int | None = field(default=None, compare=False)
    """Where llc held the instruction in memory, if it said."""
    text: str = field(init=False, compare=False)
    registers: tuple[Register, ...] = field(init=False, compare=False)
    _form: Any = field(default=None, init=False, compare=False)
    """Where the diff keeps its view of the instruction."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "text", printer.instruction(self))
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
    instructions: tuple[Instruction, ...] = ()
    successors: tuple[int, ...] = ()
    weights: tuple[int | None, ...] = ()
    """One per successor, as written."""
    live_ins: tuple[str, ...] = ()
    name: str | None = None
    """The IR block's name, from a label like `bb.2.loop`."""
    attributes: tuple[str, ...] = ()
    successors_inferred: bool = False
    ir_block: str | None = field(init=False, compare=False)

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
        return "\n".join(printer.block(self))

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


@dataclass(frozen=True, repr=False)
class MachineFunction:
    """One function at one point in the pipeline. `print` shows its blocks."""

    name: str
    blocks: tuple[Block, ...] = ()
    properties: frozenset[str] = frozenset()
    """In a dump's words: `IsSSA`, `TracksLiveness`, `Legalized`, ..."""
    target: str | None = None
    declared: tuple[VirtualRegister, ...] = ()
    """The `registers:` table."""
    header: tuple[str, ...] = ()
    """The other sections of a .mir document, as written."""
    preamble: tuple[str, ...] = ()
    """The lines of a dump before its first block: frame objects, jump tables, constants, live-ins."""
    slots: tuple[int, ...] = field(default=(), compare=False)
    """The slot index of each instruction, or -1. Empty if the dump has none."""
    is_fragment: bool = False
    """Whether it was read from text that leaves out some of the function."""
    missing: tuple[Block, ...] = ()
    """An empty stub for each block that a fragment names and does not show."""
    objections: tuple[tuple[int | None, str], ...] = field(default=(), compare=False)
    """What LLVM's verifier said in the same text, each with the position of its instruction."""

    @cached_property
    def with_stubs(self) -> MachineFunction:
        """The function as it is drawn: with its missing blocks after the others."""
        return replace(self, blocks=self.blocks + self.missing) if self.missing else self

    @cached_property
    def instructions(self) -> tuple[Instruction, ...]:
        """All of them, in layout order. An index into this is an instruction's position."""
        return tuple(chain.from_iterable([block.instructions for block in self.blocks]))

    @cached_property
    def size(self) -> int:
        """How many instructions it has, not counting the BUNDLE that heads a group."""
        return len(self.instructions) - [i.opcode for i in self.instructions].count("BUNDLE")

    @cached_property
    def spans(self) -> tuple[range, ...]:
        """For each block, the positions of its instructions in `instructions`."""
        ends = [0, *accumulate([len(block.instructions) for block in self.blocks])]
        return tuple(map(range, ends, ends[1:]))

    @cached_property
    def span_of(self) -> dict[int, range]:
        """The same, by block number."""
        return dict(zip((block.number for block in self.blocks), self.spans, strict=True))

    @cached_property
    def frame(self) -> tuple[FrameObject, ...]:
        """The objects on the stack, each with its `index`, `size`, `align` and `offset`."""
        return tuple(read_frame(self.preamble, self.header))

    @cached_property
    def _block_at(self) -> tuple[Block, ...]:
        return tuple([block for block in self.blocks for _ in block.instructions])

    def block_at(self, position: int) -> Block:
        """The block that holds `instructions[position]`."""
        return self._block_at[position]

    @cached_property
    def _vregs(self) -> dict[str, VirtualRegister]:
        known = {v.name: (v.constraint, v.type) for v in self.declared}
        for instruction in self.instructions:
            for r in instruction.registers:
                if r.is_virtual:
                    constraint, type_ = known.get(r.name, (None, None))
                    known[r.name] = (r.constraint or constraint, r.type or type_)
        return {name: VirtualRegister(name, *facts) for name, facts in known.items()}

    @property
    def vregs(self) -> Mapping[str, VirtualRegister]:
        """By name, each with its class or bank, and its type."""
        return MappingProxyType(self._vregs)

    def to_mir(self) -> str:
        """The text of a .mir file."""
        return printer.function(self)

    def __hash__(self) -> int:
        return hash((self.name, len(self.instructions)))

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.blocks))

    def __repr__(self) -> str:
        size = f"{counted(len(self.blocks), 'block')}, {counted(len(self.instructions), 'instruction')}"
        return f"<MachineFunction {self.name[:80]}: {'a fragment of ' * self.is_fragment}{size}>"


class Module(Mapping[str, MachineFunction]):
    """The machine functions of a .mir file by name, and its IR."""

    def __init__(self, functions: Mapping[str, MachineFunction], ir: str | None = None) -> None:
        self._functions = dict(functions)
        self.ir = ir

    def __getitem__(self, name: str) -> MachineFunction:
        if name not in self._functions:
            raise NotFoundError(f"no function is named {name!r}. {suggest(name, self)}")
        return self._functions[name]

    def _ipython_key_completions_(self) -> list[str]:
        return list(self)

    def __contains__(self, name: object) -> bool:
        return name in self._functions

    def __iter__(self) -> Iterator[str]:
        return iter(self._functions)

    def __len__(self) -> int:
        return len(self._functions)

    def to_mir(self) -> str:
        """The text of a .mir file."""
        return printer.module(self)

    def __repr__(self) -> str:
        return f"<Module: {listed(self)}>"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(functions: Mapping[str, object]) -> str:
    names = ", ".join(functions)
    return names if 0 < len(names) <= 60 else counted(len(functions), "function")
