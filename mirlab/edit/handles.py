"""The instructions and blocks of a working copy. Each keeps its identity while it is edited."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import takewhile
from operator import attrgetter
from typing import Any, Protocol

from mirlab.errors import MirlabError, ParseError
from mirlab.mir import Block, Instruction, counted, syntax
from mirlab.mir.fallthrough import ends_flow, infer_successors
from mirlab.mir.operands import BlockRef, Immediate, Operand, Register, RegMask, Verbatim
from mirlab.target.facts import Facts


class Owner(Protocol):
    """What blocks and instructions need of the `Editor` that holds them."""

    @property
    def target(self) -> str | None: ...
    @property
    def facts(self) -> Facts | None: ...
    @property
    def blocks(self) -> list[EditableBlock]: ...
    def block(self, which: int | EditableBlock) -> EditableBlock: ...
    def clear_kill_flags(self, register: Value) -> None: ...


def as_instruction(given: Code) -> Instruction:
    if isinstance(given, EditableInstruction):
        return given.value
    if isinstance(given, Instruction):
        return given
    if not isinstance(given, str) or "\n" in given.strip():
        raise MirlabError(f"expected one instruction, such as '%1 = COPY %0', not {given!r}")
    try:
        return syntax.parse_instruction(given.strip())
    except syntax.Mistake as mistake:
        raise ParseError(mistake.message, "<instruction>", 1, mistake.offset + 1, given.strip()) from None


def as_operand(given: Value) -> Operand:
    """An instruction stands for its result, and a pair for a register and a subregister."""
    if isinstance(given, Register | Immediate | BlockRef | RegMask | Verbatim):
        return given
    if isinstance(given, EditableBlock):
        return BlockRef(given.number)
    if isinstance(given, EditableInstruction):
        if given.result is None:
            raise MirlabError(f"'{given}' has no result to use as an operand")
        return Register(given.result)
    if isinstance(given, tuple) and len(given) == 2:
        return Register(as_register(given[0]).name, given[1])
    if isinstance(given, int):
        return Immediate(int(given))
    if not isinstance(given, str):
        raise MirlabError(f"expected an operand, such as '%0', '$eax' or 1, not {given!r}")
    try:
        return syntax.parse_operand(given.strip())
    except syntax.Mistake as mistake:
        raise ParseError(mistake.message, "<operand>", 1, mistake.offset + 1, given.strip()) from None


def as_register(given: Value) -> Register:
    operand = as_operand(given)
    if not isinstance(operand, Register):
        raise MirlabError(f"expected a register, such as '%0', '%sum' or '$eax', not {given!r}")
    return operand


def _of_value(name: str) -> Any:
    return property(attrgetter(f"_value.{name}"), doc=f"As `Instruction.{name}`.")


class EditableInstruction:
    """An instruction of an `Editor`. It reads like an `Instruction`, and keeps its identity while it is edited.

    A parameter named `code` takes an instruction as MIR text, or another instruction to copy.
    """

    __slots__ = ("_body", "_value", "is_erased")
    memory = _of_value("memory")
    """The memory operands, which follow `::` in MIR."""
    registers = _of_value("registers")
    """The operands that are registers."""
    defs = _of_value("defs")
    """The registers that it writes, implicit ones included."""
    uses = _of_value("uses")
    """The registers that are its inputs, implicit ones included."""
    is_copy = _of_value("is_copy")
    """Whether it is a COPY."""
    is_phi = _of_value("is_phi")
    """Whether it is a PHI or a G_PHI."""
    is_debug = _of_value("is_debug")
    """Whether it is only for the debugger, as DBG_VALUE is."""

    def __init__(self, body: _Body, value: Instruction) -> None:
        self._body, self._value = body, value
        self.is_erased = False
        """Whether `erase` has taken it out of the function."""
        body.uses.add(self)

    @property
    def value(self) -> Instruction:
        """The instruction as it is now. Later edits do not alter it."""
        return self._value

    @property
    def block(self) -> EditableBlock:
        """The block that holds it."""
        if self.is_erased:
            raise MirlabError(f"'{self}' has been erased")
        return self._body.block

    @property
    def opcode(self) -> str:
        """The opcode. Assigning to it changes the opcode in place and keeps every operand, like LLVM's `setDesc`."""
        return self._value.opcode

    @opcode.setter
    def opcode(self, opcode: str) -> None:
        if as_instruction(opcode).opcode != opcode:
            raise MirlabError(f"{opcode!r} is not an opcode. To change the operands too, use replace.")
        self._update(replace(self._value, opcode=opcode))

    @property
    def flags(self) -> tuple[str, ...]:
        """The instruction's flags, such as `nsw` and `frame-setup`. Assigning to it replaces them all."""
        return self._value.flags

    @flags.setter
    def flags(self, flags: Iterable[str]) -> None:
        words = tuple(flags.split() if isinstance(flags, str) else flags)
        if (read := as_instruction(" ".join([*words, self.opcode]))).flags != words or read.operands:
            raise MirlabError(f"not all of {words} are flags of an instruction")
        self._update(replace(self._value, flags=words))

    @property
    def operands(self) -> tuple[Operand, ...]:
        """The operands, with the results first. Assigning to it replaces them all."""
        return self._value.operands

    @operands.setter
    def operands(self, operands: Iterable[Value]) -> None:
        self._update(replace(self._value, operands=tuple(map(as_operand, operands))))

    @property
    def result(self) -> str | None:
        """The name of the first register left of `=`. None if there is none."""
        return next((r.name for r in self.defs if not r.is_implicit), None)

    @property
    def traits(self) -> frozenset[str] | None:
        """What the target says of the opcode: `load`, `store`, `call`, `commutable`, ... None if unknown."""
        facts = self._body.block.function.facts
        described = facts.opcode(self.opcode) if facts else None
        return described.flags if described else None

    @property
    def is_terminator(self) -> bool:
        """Whether it belongs at the end of a block, as a branch or a return does."""
        if self.traits is not None:
            return "terminator" in self.traits
        branches = not self.is_phi and any(isinstance(o, BlockRef) for o in self.operands)
        return branches or ends_flow([self._value], self._body.block.function.target)

    @property
    def is_pure(self) -> bool:
        """Whether it does nothing but compute its results from its operands. False when the opcode is unknown."""
        traits = self.traits
        if traits is None or self.is_debug or self._value.in_bundle or self.opcode in _MARKERS:
            return False
        may_trap = "fp-exception" in traits and "nofpexcept" not in self.flags
        return bool(self.defs) and not (may_trap or self.memory or traits & _IMPURE)

    def set_operand(self, index: int, operand: Value) -> None:
        """Replace one operand.

        Args:
            index: The operand's index in `operands`.
            operand: The new operand. A register that replaces a register takes over its role: result or input,
                implicit, and tied.
        """
        if index not in range(-len(self.operands), len(self.operands)):
            raise MirlabError(f"'{self}' has {counted(len(self.operands), 'operand')}, so none at {index!r}")
        operands, new = list(self.operands), as_operand(operand)
        if isinstance(old := operands[index], Register) and isinstance(new, Register):
            written = new.flags if isinstance(operand, str) else ()
            flags = written or tuple(flag for flag in old.flags if flag == "early-clobber")
            new = replace(
                new, is_def=old.is_def, is_implicit=old.is_implicit, tied_to=old.tied_to, flags=flags
            )
        operands[index] = new
        self.operands = operands

    def insert_before(self, code: Code) -> EditableInstruction:
        """Insert `code` just before this instruction, and return the new instruction."""
        return self._body.put(self._index(), code)

    def insert_after(self, code: Code) -> EditableInstruction:
        """Insert `code` just after this instruction, and return the new instruction."""
        return self._body.put(self._index() + 1, code)

    def replace(self, code: Code) -> EditableInstruction:
        """Turn this instruction into `code`, keeping its place and its source location, and return it."""
        new, old = as_instruction(code), self._value
        located = tuple(a for a in old.attachments if a.startswith("debug-location"))
        attachments = new.attachments or located
        self._update(replace(new, attachments=attachments, in_bundle=old.in_bundle, location=old.location))
        return self

    def erase(self) -> None:
        """Take the instruction out of the function. The instructions that read its result are left as they are."""
        self._unlink()
        self._body.uses.remove(self)
        self.is_erased = True

    def move_before(self, place: EditableInstruction | EditableBlock) -> None:
        """Move the instruction to just before the instruction `place`, or before the terminators of the block `place`."""
        block = place if isinstance(place, EditableBlock) else place.block
        if block.function is not self.block.function:
            raise MirlabError("an instruction cannot move to another function; insert a copy of it")
        if place is self:
            return
        self._unlink()
        self._body = body = block._body  # noqa: SLF001
        index = body.end if isinstance(place, EditableBlock) else body.index(place)
        self._value = replace(self._value, in_bundle=body.is_inside_bundle(index))
        body.insert(index, self)
        # The last use of an input may now be another instruction.
        for name in {r.name for r in self.uses}:
            block.function.clear_kill_flags(name)

    def _index(self) -> int:
        return self.block.instructions.index(self)

    def _unlink(self) -> None:
        body, index = self._body, self._index()
        del body[index]
        if not self._value.in_bundle and body.is_inside_bundle(index):
            body[index]._value = replace(body[index].value, in_bundle=False)  # noqa: SLF001

    def _update(self, value: Instruction) -> None:
        self.block  # noqa: B018 (it raises if the instruction has been erased)
        value = self._body.uses.admit(value)
        self._body.uses.remove(self)
        self._value = value
        self._body.uses.add(self)

    def __str__(self) -> str:
        return self._value.text

    def __repr__(self) -> str:
        return f"<Editable{repr(self._value)[1:]}"


_IMPURE = frozenset({"load", "store", "call", "terminator", "side-effects", "convergent", "not-duplicable"})
# Their descriptors show no effect, yet each stands for one.
_MARKERS = frozenset({"BUNDLE", "INLINEASM", "INLINEASM_BR", "LOCAL_ESCAPE", "FAKE_USE"})


class Uses(defaultdict[str, dict[EditableInstruction, None]]):
    """For each register, the instructions that name it. `admit` checks the registers of a new instruction."""

    def __init__(self, admit: Callable[[Instruction], Instruction]) -> None:
        super().__init__(dict)
        self.admit = admit

    def add(self, item: EditableInstruction) -> None:
        for r in item.registers:
            self[r.name][item] = None

    def remove(self, item: EditableInstruction) -> None:
        for r in item.registers:
            self[r.name].pop(item, None)


class _Body(list[EditableInstruction]):
    """A block's instructions, which the block and each of them edit."""

    def __init__(self, block: EditableBlock, uses: Uses, values: Iterable[Instruction]) -> None:
        self.block, self.uses = block, uses
        super().__init__(EditableInstruction(self, value) for value in values)

    @property
    def end(self) -> int:
        """Where the terminators start."""
        tail = takewhile(lambda n: self[n].is_terminator or self[n].is_debug, reversed(range(len(self))))
        return min((n for n in tail if self[n].is_terminator), default=len(self))

    def is_inside_bundle(self, index: int) -> bool:
        return index < len(self) and self[index].value.in_bundle

    def put(self, index: int, code: Code) -> EditableInstruction:
        value = replace(as_instruction(code), in_bundle=self.is_inside_bundle(index), address=None)
        self.insert(index, EditableInstruction(self, self.uses.admit(value)))
        return self[index]


class EditableBlock:
    """A block of an `Editor`.

    Iterating over it gives the instructions that it had when the loop began, so the loop may insert and erase. A
    parameter named `code` takes an instruction as MIR text, or another instruction to copy.

    Attributes:
        number: The block's number, such as 2 for `bb.2`.
        function: The `Editor` that holds the block.
    """

    def __init__(self, function: Owner, original: Block, uses: Uses) -> None:
        self.function, self.number, self._original = function, original.number, original
        self.live_ins = list(original.live_ins)
        """The physical registers that are live into the block, as a list that you may change."""
        self._body = _Body(self, uses, original.instructions)

    @property
    def instructions(self) -> list[EditableInstruction]:
        """The block's instructions. The list is new each time, so a loop over it may insert and erase."""
        return list(self._body)

    @property
    def phis(self) -> list[EditableInstruction]:
        """Its PHIs and G_PHIs."""
        return [item for item in self._body if item.is_phi]

    @property
    def successors(self) -> tuple[int, ...]:
        """The numbers of the blocks that it leads to. If you assign a new successor, all edges lose their weights."""
        if not self._original.successors_inferred:
            return self._original.successors
        later = self.function.blocks[self.function.blocks.index(self) + 1 :]
        values = [item.value for item in self._body]
        return infer_successors(values, later[0].number if later else None, self.function.target)

    @successors.setter
    def successors(self, blocks: Iterable[int | EditableBlock]) -> None:
        numbers, old = tuple(self.function.block(each).number for each in blocks), self._original
        known = dict(zip(old.successors, old.weights, strict=False))
        weights = tuple(known[n] if known.keys() >= set(numbers) else None for n in numbers)
        self._original = replace(old, successors=numbers, weights=weights, successors_inferred=False)

    @property
    def predecessors(self) -> tuple[int, ...]:
        """The numbers of the blocks that lead to it."""
        return tuple(block.number for block in self.function.blocks if self.number in block.successors)

    def insert_at_start(self, code: Code) -> EditableInstruction:
        """Insert `code` after the phis, and after the label that opens a landing pad. Return the new instruction."""
        opening = (i for i, item in enumerate(self._body) if not item.is_phi and item.opcode != "EH_LABEL")
        return self._body.put(next(opening, len(self._body)), code)

    def insert_at_end(self, code: Code) -> EditableInstruction:
        """Insert `code` before the block's terminators, and return the new instruction."""
        return self._body.put(self._body.end, code)

    def append(self, code: Code) -> EditableInstruction:
        """Insert `code` at the very end, which is the place for a terminator, and return the new instruction."""
        return self._body.put(len(self._body), code)

    @property
    def value(self) -> Block:
        """The block as it is now. Later edits do not alter it."""
        values = tuple(item.value for item in self._body)
        return replace(
            self._original, instructions=values, successors=self.successors, live_ins=tuple(self.live_ins)
        )

    def __iter__(self) -> Iterator[EditableInstruction]:
        return iter(self.instructions)

    def __str__(self) -> str:
        return str(self.value)

    def __repr__(self) -> str:
        return f"<EditableBlock {self._original.label}: {counted(len(self._body), 'instruction')}>"


Code = str | Instruction | EditableInstruction
Value = str | int | Operand | EditableInstruction | EditableBlock | tuple[str, str | None]
