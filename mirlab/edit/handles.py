"""The instructions and blocks of a working copy. Each keeps its identity while it is edited."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from mirlab.errors import MirlabError, ParseError
from mirlab.mir import syntax
from mirlab.mir.fallthrough import ends_flow, infer_successors
from mirlab.mir.model import Block, Instruction, counted
from mirlab.mir.operands import BlockRef, Immediate, MemoryOperand, Operand, Register, RegMask, Verbatim

if TYPE_CHECKING:
    from mirlab.edit.editor import Editor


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


class EditableInstruction:
    """Reads like an `Instruction`. Methods that take code accept MIR text or another instruction."""

    __slots__ = ("_block", "_function", "_value")

    def __init__(self, block: EditableBlock, value: Instruction) -> None:
        self._function, self._value = block.function, value
        self._block: EditableBlock | None = block
        self._function._remember(self)

    @property
    def value(self) -> Instruction:
        """The instruction as it is now. Later edits do not alter it."""
        return self._value

    @property
    def block(self) -> EditableBlock:
        if self._block is None:
            raise MirlabError(f"'{self}' has been erased")
        return self._block

    @property
    def is_erased(self) -> bool:
        return self._block is None

    @property
    def opcode(self) -> str:
        """Assigning changes the opcode in place and keeps every operand, like `setDesc`."""
        return self._value.opcode

    @opcode.setter
    def opcode(self, opcode: str) -> None:
        if as_instruction(opcode).opcode != opcode:
            raise MirlabError(f"{opcode!r} is not an opcode. To change the operands too, use replace.")
        self._update(replace(self._value, opcode=opcode))

    @property
    def operands(self) -> tuple[Operand, ...]:
        return self._value.operands

    @operands.setter
    def operands(self, operands: Iterable[Value]) -> None:
        self._update(replace(self._value, operands=tuple(map(as_operand, operands))))

    @property
    def flags(self) -> tuple[str, ...]:
        return self._value.flags

    @property
    def memory(self) -> tuple[MemoryOperand, ...]:
        return self._value.memory

    @property
    def registers(self) -> tuple[Register, ...]:
        return self._value.registers

    @property
    def defs(self) -> tuple[Register, ...]:
        return self._value.defs

    @property
    def uses(self) -> tuple[Register, ...]:
        return self._value.uses

    @property
    def result(self) -> str | None:
        """The name of the first register left of `=`."""
        return next((r.name for r in self.defs if not r.is_implicit), None)

    @property
    def is_copy(self) -> bool:
        return self._value.is_copy

    @property
    def is_phi(self) -> bool:
        return self._value.is_phi

    @property
    def is_debug(self) -> bool:
        return self._value.is_debug

    @property
    def traits(self) -> frozenset[str] | None:
        """What the target says of the opcode: `load`, `store`, `call`, `commutable`, ... None if unknown."""
        facts = self._function.facts
        described = facts.opcode(self.opcode) if facts else None
        return described.flags if described else None

    @property
    def is_terminator(self) -> bool:
        if self.traits is not None:
            return "terminator" in self.traits
        branches = not self.is_phi and any(isinstance(o, BlockRef) for o in self.operands)
        return branches or ends_flow([self._value], self._function.target)

    @property
    def is_pure(self) -> bool:
        """It only computes its results from its operands. False when the opcode is unknown."""
        traits = self.traits
        if traits is None or self.is_debug or self._value.in_bundle or self.opcode in _MARKERS:
            return False
        may_trap = "fp-exception" in traits and "nofpexcept" not in self.flags
        return bool(self.defs) and not (may_trap or self.memory or traits & _IMPURE)

    def set_operand(self, index: int, operand: Value) -> None:
        """A register put in a register's place takes over its role: result or input, implicit, tied."""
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
        return self.block._insert(self._index, code)

    def insert_after(self, code: Code) -> EditableInstruction:
        return self.block._insert(self._index + 1, code)

    def replace(self, code: Code) -> EditableInstruction:
        """Become another instruction, in the same place and at the same source location."""
        new, old = as_instruction(code), self._value
        located = tuple(a for a in old.attachments if a.startswith("debug-location"))
        attachments = new.attachments or located
        self._update(replace(new, attachments=attachments, in_bundle=old.in_bundle, location=old.location))
        return self

    def erase(self) -> None:
        self._unlink()
        self._function._forget(self)
        self._block = None

    def move_before(self, place: EditableInstruction | EditableBlock) -> None:
        """To just before an instruction, or before a block's terminators."""
        block = place if isinstance(place, EditableBlock) else place.block
        if block.function is not self._function:
            raise MirlabError("an instruction cannot move to another function; insert a copy of it")
        if place is self:
            return
        self._unlink()
        index = block._end if isinstance(place, EditableBlock) else place._index
        self._value = replace(self._value, in_bundle=block._is_inside_bundle(index))
        block._items.insert(index, self)
        self._block = block
        # The last use of an input may now be another instruction.
        for name in {r.name for r in self.uses}:
            self._function.clear_kill_flags(name)

    @property
    def _index(self) -> int:
        return self.block._items.index(self)

    def _unlink(self) -> None:
        block, index = self.block, self._index
        del block._items[index]
        if not self._value.in_bundle and block._is_inside_bundle(index):
            heir = block._items[index]
            heir._value = replace(heir._value, in_bundle=False)

    def _update(self, value: Instruction) -> None:
        function = self.block.function
        value = function._admit(value)
        function._forget(self)
        self._value = value
        function._remember(self)

    def __str__(self) -> str:
        return self._value.text

    def __repr__(self) -> str:
        return f"<Editable{repr(self._value)[1:]}"


_IMPURE = frozenset({"load", "store", "call", "terminator", "side-effects", "convergent", "not-duplicable"})
# Their descriptors show no effect, yet each stands for one.
_MARKERS = frozenset({"BUNDLE", "INLINEASM", "INLINEASM_BR", "LOCAL_ESCAPE", "FAKE_USE"})


class EditableBlock:
    """Iterating gives the instructions as they were when the loop began, so the loop may edit them."""

    def __init__(self, function: Editor, original: Block) -> None:
        self.function, self.number, self._original = function, original.number, original
        self.live_ins = list(original.live_ins)
        self._items = [EditableInstruction(self, value) for value in original.instructions]

    @property
    def instructions(self) -> list[EditableInstruction]:
        return list(self._items)

    @property
    def phis(self) -> list[EditableInstruction]:
        return [item for item in self._items if item.is_phi]

    @property
    def successors(self) -> tuple[int, ...]:
        """Block numbers. Assigning a new edge drops the weights of them all."""
        if not self._original.successors_inferred:
            return self._original.successors
        later = self.function._blocks[self.function._blocks.index(self) + 1 :]
        values = [item.value for item in self._items]
        return infer_successors(values, later[0].number if later else None, self.function.target)

    @successors.setter
    def successors(self, blocks: Iterable[int | EditableBlock]) -> None:
        numbers, old = tuple(self.function.block(each).number for each in blocks), self._original
        known = dict(zip(old.successors, old.weights, strict=False))
        weights = tuple(known[n] if known.keys() >= set(numbers) else None for n in numbers)
        self._original = replace(old, successors=numbers, weights=weights, successors_inferred=False)

    @property
    def predecessors(self) -> tuple[int, ...]:
        return tuple(block.number for block in self.function.blocks if self.number in block.successors)

    def insert_at_start(self, code: Code) -> EditableInstruction:
        """After the phis, and after the label that opens a landing pad."""
        opening = (i for i, item in enumerate(self._items) if not item.is_phi and item.opcode != "EH_LABEL")
        return self._insert(next(opening, len(self._items)), code)

    def insert_at_end(self, code: Code) -> EditableInstruction:
        """Before the terminators."""
        return self._insert(self._end, code)

    def append(self, code: Code) -> EditableInstruction:
        """After everything, which is the place for a terminator."""
        return self._insert(len(self._items), code)

    @property
    def _end(self) -> int:
        end = len(self._items)
        for index in reversed(range(end)):
            if self._items[index].is_terminator:
                end = index
            elif not self._items[index].is_debug:
                break
        return end

    def _is_inside_bundle(self, index: int) -> bool:
        return index < len(self._items) and self._items[index].value.in_bundle

    def _insert(self, index: int, code: Code) -> EditableInstruction:
        value = replace(as_instruction(code), in_bundle=self._is_inside_bundle(index), address=None)
        item = EditableInstruction(self, self.function._admit(value))
        self._items.insert(index, item)
        return item

    def _finish(self) -> Block:
        values = tuple(item.value for item in self._items)
        return replace(
            self._original, instructions=values, successors=self.successors, live_ins=tuple(self.live_ins)
        )

    def __iter__(self) -> Iterator[EditableInstruction]:
        return iter(self.instructions)

    def __str__(self) -> str:
        return str(self._finish())

    def __repr__(self) -> str:
        return f"<EditableBlock {self._original.label}: {counted(len(self._items), 'instruction')}>"


Code = str | Instruction | EditableInstruction
Value = str | int | Operand | EditableInstruction | EditableBlock | tuple[str, str | None]
