"""Functions and modules, each with its text as a .mir file. Both are immutable."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, lru_cache
from itertools import accumulate, chain
from types import MappingProxyType

from mirlab.errors import NotFoundError, suggest
from mirlab.mir.code import Block, Instruction, VirtualRegister, counted
from mirlab.mir.frame import FrameObject, read_frame
from mirlab.runtime.memo import memoized

PROPERTY_KEYS = {
    "legalized": "Legalized",
    "regBankSelected": "RegBankSelected",
    "selected": "Selected",
    "failedISel": "FailedISel",
    "tracksRegLiveness": "TracksLiveness",
}
_shared_vreg = lru_cache(maxsize=1 << 15)(VirtualRegister)
"""Most vregs stay as they are through most passes."""


@dataclass(frozen=True, repr=False)
class MachineFunction:
    """One function at one point in the pipeline. `print` shows its blocks."""

    name: str
    """The function's symbol."""
    blocks: tuple[Block, ...] = ()
    """The blocks, in layout order."""
    properties: frozenset[str] = frozenset()
    """In a dump's words: `IsSSA`, `TracksLiveness`, `Legalized`, ..."""
    target: str | None = None
    """The target's triple, or as much of it as is known."""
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
        headers = sum(i.is_bundle for i in self.instructions) if "BUNDLE" in opcodes_in(self) else 0
        return len(self.instructions) - headers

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
        return {name: _shared_vreg(name, *facts) for name, facts in known.items()}

    @property
    def vregs(self) -> Mapping[str, VirtualRegister]:
        """By name, each with its class or bank, and its type."""
        return MappingProxyType(self._vregs)

    def to_mir(self) -> str:
        """The text of a .mir file."""
        plain = self.name.isidentifier() and self.name.isascii()
        lines = ["---", f"name: {self.name if plain else quoted(self.name)}"]
        lines += [f"{key}: true" for key, word in PROPERTY_KEYS.items() if word in self.properties]
        if self.declared:
            lines.append("registers:")
            for vreg in self.declared:
                row = [("id", vreg.name[1:]), ("class", vreg.constraint or "_"), *vreg.extras]
                lines.append(f"  - {{ {', '.join(f'{key}: {value}' for key, value in row)} }}")
        lines += self.header
        if self.blocks:
            lines += ["body: |", "\n\n".join(_indented(str(block)) for block in self.blocks)]
        return "\n".join([*lines, "...", ""])

    def __getstate__(self) -> dict[str, object]:
        """Without what has been worked out from it."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def __hash__(self) -> int:
        return hash((self.name, len(self.instructions)))

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.blocks))

    def __repr__(self) -> str:
        size = f"{counted(len(self.blocks), 'block')}, {counted(len(self.instructions), 'instruction')}"
        return f"<MachineFunction {self.name[:80]}: {'a fragment of ' if self.is_fragment else ''}{size}>"


@memoized
def opcodes_in(function: MachineFunction) -> set[str]:
    return {i.opcode for i in function.instructions}


class Module(Mapping[str, MachineFunction]):
    """The machine functions of a .mir file by name, and its IR."""

    def __init__(self, functions: Mapping[str, MachineFunction], ir: str | None = None) -> None:
        self._functions = dict(functions)
        self.ir = ir
        """The IR at the top of the file, if it has any."""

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
        ir = "" if self.ir is None else f"--- |\n{_indented(self.ir.strip())}\n...\n"
        return ir + "".join(function.to_mir() for function in self.values())

    def __repr__(self) -> str:
        return f"<Module: {listed(self)}>"


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _indented(text: str) -> str:
    return "  " + text.replace("\n", "\n  ")


def listed(functions: Mapping[str, object]) -> str:
    names = ", ".join(functions)
    return names if 0 < len(names) <= 60 else counted(len(functions), "function")
