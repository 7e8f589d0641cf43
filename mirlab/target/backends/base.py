"""What mirlab assumes of a backend that says nothing else."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from mirlab.mir import Instruction, MachineFunction, Register
from mirlab.target.conditions import Conditions


class Sample(NamedTuple):
    """A register class, and the two of its registers that stand for it."""

    name: str
    reg_class: str
    dst: str
    src: str


class CopyFault(NamedTuple):
    rule: str
    message: str
    """With `{}` for the two registers."""
    is_error: bool


@dataclass(frozen=True, kw_only=True)
class Backend:
    titles: Mapping[str, str] = field(default_factory=dict)
    """The first word of its passes' titles, and the target that this suggests."""
    allocates_registers: bool = True
    """False where the output names vregs. LLVM's classes then hold only a few stand-ins for registers."""
    register_kinds: Mapping[str, str] = field(default_factory=lambda: {".*GPR|GR|IntRegs": "general"})
    """What people call the registers of the pressure sets whose names start with each pattern."""
    address: tuple[str, ...] = ()
    """The operands that make up an address."""
    conditions: Conditions = lambda instruction: {}
    cpu_flag: str = "-mcpu"
    clang_flags: tuple[str, ...] = ()
    can_isolate: bool = False
    """Whether its module passes are understood."""
    reads_call_graph: bool = False
    """Whether a function's code depends on its callers and callees, as where they pass on register counts."""
    shared_by_kernels: str = ""
    """What marks a variable that is laid out for the whole module once anything but a kernel uses it."""
    merges: tuple[str, ...] = ()
    """Whether global merge groups `global` variables, and `constant` ones."""
    outlines_for_size: bool = False
    has_stable_classes: bool = False
    """Whether its operands have kept their classes from release to release."""
    placeholders: frozenset[str] = frozenset()
    """Registers in no class, which stand for real ones until instruction selection is finalized."""
    samples: tuple[Sample, ...] = ()
    """One for each kind of register, for `copy_matrix`."""
    copy_sources: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For a backend that expands an impossible copy without a word, the classes that each can be copied from."""
    copy_fault: Callable[[frozenset[str], frozenset[str], bool, bool, bool], CopyFault | None] | None = None
    """Of any other copy, given its ends' classes, and whether it has a vreg, is in SSA form, and may predate LLVM 11."""
    cse_ignores: Callable[[Register, Instruction], bool] = lambda register, user: False
    """Whether machine-cse waives its check of this physical register."""
    also_allocates: Callable[[MachineFunction, set[str]], frozenset[str]] = lambda *_: frozenset()
    """Registers that the facts reserve and this function's CPU has, given those seen to be allocated."""
