"""The model of MIR, which prints itself, and one reader for files and dumps."""

from mirlab.mir.code import Block, Instruction, VirtualRegister, counted
from mirlab.mir.model import MachineFunction, Module, listed
from mirlab.mir.operands import (
    NO_REGISTER,
    BlockRef,
    Immediate,
    MemoryOperand,
    Operand,
    Register,
    RegMask,
    Verbatim,
)

__all__ = [
    "NO_REGISTER",
    "Block",
    "BlockRef",
    "Immediate",
    "Instruction",
    "MachineFunction",
    "MemoryOperand",
    "Module",
    "Operand",
    "RegMask",
    "Register",
    "Verbatim",
    "VirtualRegister",
    "counted",
    "listed",

]  # fmt: skip
