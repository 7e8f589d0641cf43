"""The operands of a machine instruction. `str()` of each is its MIR."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import lru_cache

NO_REGISTER = "$noreg"


@dataclass(frozen=True, slots=True)
class Register:
    """A use or a definition of `%3`, `%sum` or `$esi`."""

    name: str
    """The register's name with its sigil, such as `%3` or `$esi`."""
    subreg: str | None = None
    """The subregister index, such as `sub_32bit`. None for the whole register."""
    is_def: bool = False
    """Whether the instruction writes the register."""
    is_implicit: bool = False
    """Whether the operand is `implicit` or `implicit-def`."""
    flags: tuple[str, ...] = ()
    """Of `internal`, `dead`, `killed`, `undef`, `early-clobber`, `renamable` and `debug-use`."""
    constraint: str | None = None
    """The class or bank written on this operand; `_` for a generic vreg with neither."""
    type: str | None = None
    """The GlobalISel type written on this operand, such as `s32`. None if there is none."""
    tied_to: int | None = None
    """The index of the operand that this one is tied to. None if the MIR shows no tie."""
    is_virtual: bool = field(init=False, repr=False, compare=False)
    """Whether it is a vreg."""
    is_physical: bool = field(init=False, repr=False, compare=False)
    """Whether it is a physical register."""
    spelling: str = field(init=False, repr=False, compare=False)
    """The name with its subregister index."""

    def __post_init__(self) -> None:
        virtual = self.name.startswith("%")
        object.__setattr__(self, "is_virtual", virtual)
        object.__setattr__(self, "is_physical", not virtual and self.name != NO_REGISTER)
        object.__setattr__(self, "spelling", f"{self.name}.{self.subreg}" if self.subreg else self.name)

    @property
    def reads(self) -> bool:
        """Writing one subregister keeps, and so reads, the rest."""
        return (not self.is_def or self.subreg is not None) and not (
            "undef" in self.flags or "internal" in self.flags
        )

    def __str__(self) -> str:
        text = self.spelling
        if self.constraint:
            text += f":{self.constraint}"
        if self.tied_to is not None:
            text += f"(tied-def {self.tied_to})"
        if self.type:
            text += f"({self.type})"
        if self.flags:
            text = f"{' '.join(self.flags)} {text}"
        if self.is_implicit:
            return f"implicit-def {text}" if self.is_def else f"implicit {text}"
        return text


@dataclass(frozen=True, slots=True)
class Immediate:
    """An integer operand."""

    value: int
    """The integer."""

    def __str__(self) -> str:
        return str(self.value)


@dataclass(frozen=True, slots=True)
class BlockRef:
    """A block as an operand, such as `%bb.3`."""

    number: int
    """The number of the block."""
    target_flags: str = ""
    """The operand's target flags, as written. Empty if it has none."""

    def __str__(self) -> str:
        return f"{self.target_flags} %bb.{self.number}".lstrip()


@dataclass(frozen=True, slots=True)
class RegMask:
    """The registers a call preserves: named in .mir, and listed (often only in part) in dumps."""

    text: str
    """The operand, as written."""

    @property
    def listed(self) -> tuple[str, ...]:
        """The registers that its text names."""
        return tuple(re.findall(r"\$\w+", self.text))

    @property
    def unlisted(self) -> int:
        """How many more it preserves, which a dump only counts."""
        more = re.search(r"and (\d{1,9}) more", self.text)
        return int(more[1]) if more else 0

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True, slots=True)
class Verbatim:
    """Any other operand, as written.

    `kind` is `global`, `symbol`, `stack`, `constant-pool`, `jump-table`, `subreg`, `constant`, `predicate`,
    `intrinsic`, `metadata`, `cfi` or `unknown`.
    """

    text: str
    """The operand, as written."""
    kind: str = "unknown"
    """What sort of operand it is, from the list above."""

    def __str__(self) -> str:
        return self.text


Operand = Register | Immediate | BlockRef | RegMask | Verbatim

_ACCESS = re.compile(
    r'\(\s*(?P<flags>(?:(?:"[^"]*"|(?!load\b|store\b)[\w-]+)\s+)*)(?P<load>load\b\s*)?(?P<store>store\b\s*)?'
    r'(?:syncscope\("[^"]*"\)\s*)?(?P<order>(?:(?:unordered|monotonic|acquire|release|acq_rel|seq_cst)\s+)*)'
    r"(?P<size>\([^()]*\)|[\w-]+)?"
    r'(?:\s+(?:from|into|on)\s+(?P<place>(?:"[^"]*"|`[^`]*`|[^,"`])*?)(?:,|\)$))?'
)
_parsed_access = lru_cache(maxsize=1 << 12)(_ACCESS.match)


@dataclass(frozen=True, slots=True)
class MemoryOperand:
    """One access after `::`, such as `(volatile load (s32) from %ir.p)`."""

    text: str
    """The operand, as written."""

    def _part(self, name: str) -> str:
        access = _parsed_access(self.text)
        return (access[name] or "").strip() if access else ""

    @property
    def flags(self) -> tuple[str, ...]:
        """Such as `volatile` and `invariant`."""
        return tuple(self._part("flags").split())

    @property
    def is_load(self) -> bool:
        """Whether it reads memory."""
        return bool(self._part("load"))

    @property
    def is_store(self) -> bool:
        """Whether it writes memory."""
        return bool(self._part("store"))

    @property
    def ordering(self) -> str | None:
        """Of an atomic access, such as `acquire`."""
        return self._part("order") or None

    @property
    def size(self) -> str:
        """A type such as `s32`, or bytes before LLVM 13."""
        return self._part("size").strip("()")

    @property
    def place(self) -> str | None:
        """What it accesses, such as `%ir.p` or `%stack.0`."""
        return self._part("place") or None

    def __str__(self) -> str:
        return self.text
