"""Building instructions at an insertion point, after GlobalISel's MachineIRBuilder."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

from mirlab.edit.editor import Editor, checked_kind, parse_kind
from mirlab.edit.handles import (
    EditableBlock,
    EditableInstruction,
    Value,
    as_instruction,
    as_operand,
    as_register,
)
from mirlab.errors import MirlabError
from mirlab.history import Step
from mirlab.mir import Instruction, MachineFunction, Operand, Register

Place = Editor | EditableBlock | EditableInstruction


@dataclass(frozen=True, slots=True)
class Request:
    opcode: str
    results: tuple[str, ...]
    """Each is a register to write, or the kind of vreg to create."""
    sources: tuple[Operand, ...]
    flags: tuple[str, ...] = ()

    def __str__(self) -> str:
        right = " ".join([*self.flags, self.opcode, ", ".join(map(str, self.sources))]).strip()
        return f"{', '.join(self.results)} = {right}" if self.results else right


def is_register(result: str) -> bool:
    return result.startswith(("%", "$"))


def constant_operand(bits: int, value: int) -> Operand:
    """Wrapped to its width, and spelled as llc prints it."""
    half = 1 << (bits - 1)
    signed = (value + half) % (2 * half) - half
    return as_operand(f"i1 {'true' if signed else 'false'}" if bits == 1 else f"i{bits} {signed}")


class Builder:
    """Builds instructions at an insertion point, as GlobalISel's MachineIRBuilder does.

    Args:
        at: Where to build: before an instruction, or before a block's terminators. An `Editor` stands for its entry
            block. Given a `MachineFunction` or a `Step`, the builder makes its own `Editor`, `builder.function`.
    """

    def __init__(self, at: Place | MachineFunction | Step) -> None:
        self.move_to(at if isinstance(at, Place) else Editor(at))

    def move_to(self, at: Place) -> None:
        """Move the insertion point to just before the instruction `at`, or before the terminators of the block `at`."""
        if isinstance(at, Editor):
            at = at.blocks[0] if at.blocks else at.create_block()
        if not isinstance(at, EditableBlock | EditableInstruction):
            raise MirlabError(
                f"a builder works at a block or instruction of an Editor, not {type(at).__name__}"
            )
        self._at = at
        self.function = cast(Editor, self.block.function)

    @property
    def block(self) -> EditableBlock:
        """The block that holds the insertion point."""
        return self._at if isinstance(self._at, EditableBlock) else self._at.block

    def build(
        self,
        opcode: str,
        results: str | Sequence[str] | None,
        *sources: Value,
        flags: str | Sequence[str] = (),
    ) -> EditableInstruction:
        """Insert `results = opcode sources`, with the implicit operands that the target declares for it, and return it.

        Args:
            opcode: The opcode, such as `"G_ADD"`.
            results: One result, several, or None. Each is an existing register, or the kind of a new vreg, such as
                `"s32"` or `"gr32"`.
            sources: The inputs. Each is a register with an optional subregister (`"%x"`, `"%x.sub_32"`,
                `("%x", "sub_32")`), an instruction, which stands for its result, an integer, a block, or any operand as
                MIR text.
            flags: The instruction's flags, such as `"nsw"`.
        """
        if as_instruction(opcode).opcode != opcode:
            raise MirlabError(f"{opcode!r} is not an opcode. To insert MIR text, use insert_before.")
        wanted = (
            tuple(results) if isinstance(results, list | tuple) else () if results is None else (results,)
        )
        words = tuple(flags.split() if isinstance(flags, str) else flags)
        request = Request(opcode, tuple(map(self._result, wanted)), tuple(map(self._source, sources)), words)
        return self._fulfil(request)

    def constant(self, result: str, value: int) -> EditableInstruction:
        """Build a G_CONSTANT of the integer `value`. `result` is a vreg, or the type of a new one, such as `"s32"`."""
        _, type_ = parse_kind(self._kind(result))
        if not isinstance(value, int) or not (scalar := re.fullmatch(r"[si]([1-9]\d*)", type_ or "")):
            raise MirlabError(f"a G_CONSTANT is an integer of a type like 's32', not {value!r} of {result!r}")
        return self.build("G_CONSTANT", result, constant_operand(int(scalar[1]), value))

    def copy(self, result: str, source: Value) -> EditableInstruction:
        """Build a COPY of the register `source`. `result` is a register, or the kind of a new vreg."""
        return self.build("COPY", result, as_register(source))

    def finish(self) -> MachineFunction:
        """Return the function as it is now, as an immutable `MachineFunction`."""
        return self.function.finish()

    def _kind(self, result: str) -> str:
        return self.function.kind_of(result) if is_register(result) else result

    def _result(self, given: object) -> str:
        result = given.spelling if isinstance(given, Register) else str(given)
        if not is_register(result):
            checked_kind(self.function, result)
        elif result.startswith("%"):
            self.function.kind_of(result)
        return result

    def _source(self, given: Value) -> Operand:
        operand = as_operand(given)
        if isinstance(operand, Register) and operand.is_virtual:
            self.function.kind_of(operand)
        if isinstance(operand, Register) and not isinstance(given, str) and not operand.is_implicit:
            # An operand borrowed from another instruction brings the value, not its role there.
            undefined = ("undef",) if "undef" in operand.flags and not operand.is_def else ()
            return Register(operand.name, operand.subreg, flags=undefined)
        return operand

    def _implicit_operands(self, request: Request) -> list[Register]:
        described = self.function.facts.opcode(request.opcode) if self.function.facts else None
        given = {(o.name, o.is_def) for o in request.sources if isinstance(o, Register) and o.is_implicit}
        declared = [(n, True) for n in described.implicit_defs] if described else []
        declared += [(n, False) for n in described.implicit_uses] if described else []
        return [Register(n, is_def=d, is_implicit=True) for n, d in declared if (n, d) not in given]

    def _fulfil(self, request: Request) -> EditableInstruction:
        written = [r if is_register(r) else self.function.create_vreg(r) for r in request.results]
        results = [replace(as_register(name), is_def=True) for name in written]
        operands = (*results, *request.sources, *self._implicit_operands(request))
        value = Instruction(request.opcode, operands, request.flags)
        for source in request.sources:
            if isinstance(source, Register) and source.is_virtual:
                self.function.clear_kill_flags(source.name, dead=True)
        if isinstance(self._at, EditableInstruction):
            return self._at.insert_before(value)
        item = self._at.insert_at_end(value)
        if item.is_terminator:
            item.erase()
            return self._at.append(value)
        return item
