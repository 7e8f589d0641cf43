"""What Unicorn needs to know of each processor, by the names of its own constants."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from mirlab.errors import CallError
from mirlab.mir import triples
from mirlab.running.emulator import expansions, instructions, s390x
from mirlab.running.emulator.listing import Listing
from mirlab.running.emulator.trampolines import Correction

Order = Literal["little", "big"]


@dataclass(frozen=True, kw_only=True)
class Machine:
    arch: str
    mode: str
    cpu: str
    word: int = 8
    pc: str = "PC"
    sp: str = "SP"
    above_stack: int = 0
    """What a function finds there on entry: a return address, or room to save registers."""
    scratch: tuple[str, ...]
    """General registers, which start out holding rubbish as they would in a real program."""
    switches: Mapping[str, int] = field(default_factory=dict)
    """The control registers that turn on floating point, vectors and 64-bit addresses."""
    thread_pointer: Callable[[int], Mapping[str, int]]
    thread_header: int | None
    """The bytes between the thread pointer and its variables. None where those lie below it."""
    thread_bias: int = 0
    traps: str
    exception_lag: int = 0
    """How far the program counter has moved on when an exception is reported."""
    checked: str
    """The name of its list of mnemonics that may run."""
    wrong: str = "(?!)"
    """Operands with which a listed mnemonic is wrong, or means something that was not checked."""
    illegal: bytes = b"\0\0"
    """What takes the place of an instruction that may not run."""
    mended: Mapping[str, Callable[[bytes], bytes]] = field(default_factory=dict)
    """Others that it gets wrong, each with a way to the encoding of an equivalent."""
    expanded: Callable[[str], str] = lambda line: line
    """A line of assembly, with longer equivalents for yet others."""
    corrections: Callable[[Listing], Iterable[tuple[int, Correction]]] = lambda _: ()
    """The lines that Python corrects as they run."""

    def runs(self, text: str) -> bool:
        """Whether a line of assembly is left for Unicorn to execute."""
        if re.match(self.traps, text):
            return True
        return instructions.is_checked(self.checked, text) and not re.match(self.wrong, text)

    @property
    def order(self) -> Order:
        return "big" if self.mode == "BIG_ENDIAN" else "little"

    @property
    def stack(self) -> int:
        """Its top. The thread's variables and the buffers follow, where a truncated pointer misses them."""
        return 0x7000_0000 if self.word == 4 else 0x12_7000_0000


def _numbered(prefix: str, *bounds: int) -> tuple[str, ...]:
    return tuple(f"{prefix}{number}" for number in range(*bounds))


def _as_risbgn(code: bytes) -> bytes:
    """Unicorn misplaces bits that are inserted in one word. It is right where some are zeroed, or they wrap around."""
    first, last, zeroes = code[2] & 31, code[3] & 31, code[3] & 128
    if first > last or (zeroes and (first, last) != (0, 31)):
        return code
    word = 32 if code[5] == 0x51 else 0
    return bytes([*code[:2], word + first, word + last, code[4], 0x59])


_ARM = Machine(
    arch="ARM",
    mode="ARM",
    cpu="ARM_MAX",
    word=4,
    scratch=_numbered("R", 13),
    switches={"C1_C0_2": 0xF << 20, "FPEXC": 1 << 30},
    thread_pointer=lambda address: {"C13_C0_3": address},
    thread_header=8,
    traps=r"udf|trap|bkpt|\.inst\S* 0x(e7ff)?defe$",
    checked="arm",
    # M-profile vectors reuse other instructions' encodings. Only the thread pointer is read from a coprocessor.
    wrong=r"v(ld|st)r[bhwd]\S* q|vm(sr|rs (?!APSR_nzcv))|mrc (?!p15, #0, \w+, c13, c0, #3)",
    illegal=b"\xf0\xde\xf0\xe7",  # Its first half is illegal in Thumb.
)
_MACHINES = {
    "x86_64": Machine(
        arch="X86",
        mode="64",
        cpu="X86_BROADWELL",
        pc="RIP",
        sp="RSP",
        above_stack=8,
        scratch=("RAX", "RBX", "RCX", "RDX", "RSI", "RDI", "RBP", *_numbered("R", 8, 16)),
        switches={"FPCW": 0x37F, "FPTAG": 0xFFFF, "MXCSR": 0x1F80},
        thread_pointer=lambda address: {"FS_BASE": address},
        thread_header=None,
        traps=r"ud[12]|int3|hlt",
        checked="x86_64",
        wrong=r"ph(add|sub)\w+\s+(?P<twice>%?xmm\d+), (?P=twice)\b|.*%([cd]r\d|[c-gs]s\b(?!:))",
        illegal=b"\6",
        expanded=expansions.x86,
    ),
    "aarch64": Machine(
        arch="ARM64",
        mode="ARM",
        cpu="ARM64_MAX",
        scratch=_numbered("X", 30),
        switches={"CPACR_EL1": 3 << 20},
        thread_pointer=lambda address: {"TPIDR_EL0": address},
        thread_header=16,
        traps=r"brk|udf|hlt",
        checked="aarch64",
        wrong=r"(ld|st)sm(ax|in)\w* w|fcvtz[su] h\d+, h\d+, #|(?i:m(rs|sr) (?!.*\b(tpidr_el0|nzcv|fpcr$)\b))",
        illegal=bytes(4),
    ),
    "s390x": Machine(
        arch="S390X",
        mode="BIG_ENDIAN",
        cpu="S390X_QEMU",
        sp="R15",
        above_stack=160,
        scratch=_numbered("R", 14),
        switches={"CR0": 0x60000, "PSWM": 3 << 31},
        thread_pointer=lambda address: {"A0": address >> 32, "A1": address & 0xFFFFFFFF},
        thread_header=None,
        traps=r"j\w*\s+\.Ltmp\d+\+2|cl?[gf]?[ir]?t\w*\s|l\w+at\s",
        checked="s390x",
        wrong=r"r[nox]sbg \S+ \S+ (12[89]|1[3-9]\d|2\d\d)",
        mended={"risbhg": _as_risbgn, "risblg": _as_risbgn},
        expanded=expansions.s390x,
        corrections=s390x.corrections,
    ),
    "riscv64": Machine(
        arch="RISCV",
        mode="RISCV64",
        cpu="RISCV64_ANY",
        scratch=_numbered("X", 5, 32),
        switches={"MSTATUS": 3 << 13},
        thread_pointer=lambda address: {"TP": address},
        thread_header=0,
        thread_bias=0x800,
        traps=r"unimp|ebreak",
        exception_lag=4,
        checked="riscv64",
        # Zfinx gives new meanings to the encodings of floating-point instructions.
        wrong=r"f\w+\.[\w.]+\s(?!.*\bf[ats]\d)(?<!fence\.i\s)(?<!fence\.tso\s)",
        expanded=expansions.riscv,
    ),
    "arm": _ARM,
    "thumb": _ARM,
}
_OTHER_ORDER_OR_WIDTH = r"^(aarch64_(be|32)|arm64_32|(arm|thumb)\w*eb|riscv64be)\b|x32|ilp32"
_NOT_ELF = r"apple|darwin|macos|ios|windows|win32|mingw|cygwin|uefi|zos|-(coff|macho)$"


def machine_for(target: str) -> Machine:
    name = triples.architecture(target)
    if name not in _MACHINES or re.search(_OTHER_ORDER_OR_WIDTH, target):
        raise CallError(
            f"code for {target} cannot be run: the emulator has x86-64, AArch64, s390x, riscv64 and ARM. "
            "Trace.save_object writes the object file, for a machine that can."
        )
    if re.search(_NOT_ELF, target):
        raise CallError(
            f"only ELF code can be run, and that for {target} is not. Trace it with target={name!r}."
        )
    return _MACHINES[name]
