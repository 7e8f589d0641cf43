"""A builder that reuses what its block already computes, after GlobalISel's CSEMIRBuilder."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from mirlab.edit.builder import Builder, Place, Request, is_register
from mirlab.edit.editor import parse_kind, spell_kind
from mirlab.edit.handles import EditableInstruction
from mirlab.errors import MirlabError, suggest
from mirlab.history import Step
from mirlab.mir import Instruction, MachineFunction, Operand, Register
from mirlab.mir.code import result_count

if TYPE_CHECKING:
    import pandas as pd

_CONSTANTS = frozenset({"G_CONSTANT", "G_FCONSTANT", "G_IMPLICIT_DEF"})
_COMPUTATIONS = frozenset({
    "G_ADD", "G_SUB", "G_MUL", "G_SDIV", "G_UDIV", "G_SREM", "G_UREM", "G_PTR_ADD",
    "G_AND", "G_OR", "G_XOR", "G_SHL", "G_LSHR", "G_ASHR",
    "G_FADD", "G_FSUB", "G_FMUL", "G_FDIV", "G_FABS",
    "G_FMINNUM", "G_FMAXNUM", "G_FMINNUM_IEEE", "G_FMAXNUM_IEEE",
    "G_ANYEXT", "G_SEXT", "G_ZEXT", "G_SEXT_INREG", "G_TRUNC",
    "G_SELECT", "G_EXTRACT", "G_UNMERGE_VALUES", "G_BUILD_VECTOR", "G_BUILD_VECTOR_TRUNC",
})  # fmt: skip
CONFIGS = {"full": _CONSTANTS | _COMPUTATIONS, "constant-only": _CONSTANTS, "copy-only": frozenset({"COPY"})}
_DTYPES = {"block": "int64", "hit": "bool", "moved": "bool"}
_CONSTANT = re.compile(r"i(\d+) (-?\d+|true|false)")


class _Decision(NamedTuple):
    request: str
    block: int
    opcode: str
    key: str | None
    decision: str
    hit: bool
    result: str | None
    moved: bool


class CSEBuilder(Builder):
    """A `Builder` that reuses an equal instruction of the same block, as GlobalISel's CSEMIRBuilder does.

    Args:
        at: Where to build, as for `Builder`.
        config: Which opcodes may be reused: `full`, `constant-only` or `copy-only`.
        subregister_in_key: Whether subregisters tell instructions apart. False makes `COPY %x.lo` and `COPY %x.hi`
            merge, which is wrong.
        fold_constants: Whether integer arithmetic on two G_CONSTANTs gives a G_CONSTANT.
    """

    def __init__(
        self,
        at: Place | MachineFunction | Step,
        config: str = "full",
        *,
        subregister_in_key: bool = True,
        fold_constants: bool = True,
    ) -> None:
        super().__init__(at)
        if config not in CONFIGS:
            raise MirlabError(f"there is no CSE configuration {config!r}. {suggest(config, CONFIGS)}")
        self._covered = CONFIGS[config]
        self._subregister_in_key, self._folds = subregister_in_key, fold_constants
        self._decisions: list[_Decision] = []

    def decisions(self) -> pd.DataFrame:
        """A table with one row for each instruction that the builder was asked for.

        Its column `decision` is `hit` if an instruction was reused, `miss` if there was none to reuse, `folded` if the
        result is a constant, or `not-covered` if the builder does not look such instructions up.
        """
        import pandas as pd

        columns = list(_Decision._fields)
        frame = pd.DataFrame(self._decisions, columns=columns)
        return frame.astype({name: _DTYPES.get(name, "string") for name in columns})

    def _fulfil(self, request: Request) -> EditableInstruction:
        if (value := self._folded(request)) is not None:
            row = len(self._decisions)
            built = self.constant(request.results[0], value)
            self._decisions.insert(row, self._decision(request, None, "folded", built))
            return built
        key = self._key(request)
        # Looking at the block itself, not at a table, leaves nothing to go stale when a pass edits it.
        alike = (i for i in self.block if i.opcode == request.opcode and self._key(_request_for(i)) == key)
        found = next(alike, None) if key and self._can_reuse(request) else None
        if found is None:
            built = super()._fulfil(request)
            self._decisions.append(self._decision(request, key, "miss" if key else "not-covered", built))
            return built
        self._decisions.append(self._decision(request, key, "hit", found, self._make_dominate(found)))
        for result in found.defs:
            self.function.clear_kill_flags(result.name, dead=True)
        if is_register(request.results[0]) and request.results[0] != found.result:
            return super()._fulfil(Request("COPY", request.results, (Register(str(found.result)),)))
        return found

    def _decision(
        self, request: Request, key: str | None, decision: str, item: EditableInstruction, moved: bool = False
    ) -> _Decision:
        block = self.block.number
        return _Decision(
            str(request), block, request.opcode, key, decision, decision == "hit", item.result, moved
        )

    def _folded(self, request: Request) -> int | None:
        inputs = [self.function.definition(s) for s in request.sources if isinstance(s, Register)]
        if not self._folds or len(request.results) != 1 or request.results[0][0] == "$" or len(inputs) != 2:
            return None
        left, right = inputs
        return _fold(request.opcode, left.value, right.value) if left and right else None

    def _key(self, request: Request) -> str | None:
        """None for a request that is never looked up. A physical register may change between two reads."""
        physical = any(isinstance(s, Register) and s.is_physical for s in request.sources)
        partial = any(r[0] == "$" or (r[0] == "%" and "." in r) for r in request.results)
        if request.opcode not in self._covered or not request.results or physical or partial:
            return None
        kinds = tuple(spell_kind(*parse_kind(self._kind(result))) for result in request.results)
        sources = tuple(map(self._keyed, request.sources))
        return (
            f"bb.{self.block.number}: {Request(request.opcode, kinds, sources, tuple(sorted(request.flags)))}"
        )

    def _keyed(self, source: Operand) -> Operand:
        if not isinstance(source, Register):
            return source
        return Register(source.name, source.subreg if self._subregister_in_key else None)

    @staticmethod
    def _can_reuse(request: Request) -> bool:
        """One COPY can stand for one fixed result, but not for several."""
        return len(request.results) == 1 or not any(map(is_register, request.results))

    def _make_dominate(self, found: EditableInstruction) -> bool:
        """Whether the instruction had to move up to the insertion point."""
        order = self.block.instructions
        if not isinstance(self._at, EditableInstruction) or order.index(found) < order.index(self._at):
            return False
        if found is self._at:
            following = order[order.index(found) + 1 :]
            self.move_to(following[0] if following else self.block)
            return False
        found.move_before(self._at)
        return True


def _quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


_UNSIGNED: dict[str, Callable[[int, int], int]] = {
    "G_ADD": int.__add__,
    "G_SUB": int.__sub__,
    "G_MUL": int.__mul__,
    "G_AND": int.__and__,
    "G_OR": int.__or__,
    "G_XOR": int.__xor__,
    "G_SHL": int.__lshift__,
    "G_LSHR": int.__rshift__,
    "G_UDIV": int.__floordiv__,
    "G_UREM": int.__mod__,
    "G_UMIN": min,
    "G_UMAX": max,
}
_SIGNED: dict[str, Callable[[int, int], int]] = {
    "G_ASHR": int.__rshift__,
    "G_SDIV": _quotient,
    "G_SREM": lambda a, b: a - b * _quotient(a, b),
    "G_SMIN": min,
    "G_SMAX": max,
}


def _constant(definition: Instruction, signed: bool) -> tuple[int, int] | None:
    found = _CONSTANT.fullmatch(str(definition.operands[-1])) if definition.opcode == "G_CONSTANT" else None
    if not found:
        return None
    bits = int(found[1])
    value = int({"true": "1", "false": "0"}.get(found[2], found[2])) % (1 << bits)
    return bits, value - (1 << bits) if signed and value >> (bits - 1) else value


def _fold(opcode: str, left: Instruction, right: Instruction) -> int | None:
    """Integer arithmetic, given the definitions of both inputs. None where it is not a constant, or is undefined."""
    operation = _UNSIGNED.get(opcode) or _SIGNED.get(opcode)
    a, b = _constant(left, opcode in _SIGNED), _constant(right, opcode in _SIGNED)
    if not (operation and a and b):
        return None
    if opcode in ("G_SHL", "G_LSHR", "G_ASHR") and b[1] not in range(a[0]):
        return None
    return None if opcode.endswith(("DIV", "REM")) and b[1] == 0 else operation(a[1], b[1])


def _request_for(item: EditableInstruction) -> Request:
    """The request that would have built an instruction."""
    split = result_count(item.operands)
    results = tuple(r.spelling for r in item.registers[:split])
    return Request(item.opcode, results, item.operands[split:], item.flags)
