"""The model of MIR, one reader for files and dumps, and the printer."""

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
