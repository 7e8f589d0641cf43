"""What a program was compiled for, and whether this machine or qemu can run that."""

from __future__ import annotations

import platform
import re
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from mirlab.errors import ToolError
from mirlab.mir import triples
from mirlab.runtime import process
from mirlab.runtime.files import decode
from mirlab.toolchain import libraries, locate

# A triple's spellings, then qemu's name and Zig's.
_ARCHITECTURES = (
    (r"x86_64|amd64", "x86_64", "x86_64"),
    (r"i\d86", "i386", "x86"),
    (r"aarch64|arm64", "aarch64", "aarch64"),
    (r"(arm|thumb)(v[4-9](?!.*eb$)(?!e?m|\.1m).*)?", "arm", "arm"),
    (r"(powerpc|ppc)64le", "ppc64le", "powerpc64le"),
    (r"(powerpc|ppc)64", "ppc64", "powerpc64"),
    (r"riscv64", "riscv64", "riscv64"),
    (r"riscv32", "riscv32", "riscv32"),
    (r"s390x|systemz", "s390x", "s390x"),
)
_LINUX_OR_BARE = re.compile(
    r"[^-]+(-(unknown|none|pc|ibm|elf|eabi|eabihf)?)*|.*-linux(-(gnu|musl)(eabi(hf)?)?)?"
)


class Subtarget(NamedTuple):
    """What a function is compiled for."""

    cpu: str = ""
    features: str = ""
    """Those of the processor's that are turned on or off, as `+avx2,-sgx`."""

    @property
    def clang_flags(self) -> tuple[str, ...]:
        words = [] if self.cpu in ("", "generic", "native") else ["-target-cpu", self.cpu]
        words += [word for each in self.features.split(",") if each for word in ("-target-feature", each)]
        return tuple(flag for word in words for flag in ("-Xclang", word))


@dataclass(frozen=True)
class Platform:
    """
    Attributes:
        subtargets: Those of the module's functions.
        vscale: The least and greatest `vscale` that its scalable vectors may have. 0 is no bound.
    """

    triple: str
    subtargets: tuple[Subtarget, ...] = (Subtarget(),)
    vscale: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        if sys.platform != "linux":
            raise ToolError("running a program as a process needs Linux")
        if not (self._names and _LINUX_OR_BARE.fullmatch(triples.normalize(self.triple))):
            raise ToolError(
                f"cannot run a program for {self.triple}. It must be for Linux, on {', '.join(libraries.QEMU)}."
            )

    @property
    def _names(self) -> tuple[str, ...]:
        first = self.triple.partition("-")[0]
        return next((row[1:] for row in _ARCHITECTURES if re.fullmatch(row[0], first)), ())

    @property
    def architecture(self) -> str:
        """By qemu's name."""
        return self._names[0]

    @property
    def features(self) -> list[str]:
        """Those that any function turns on."""
        return sorted({name for each in self.subtargets for name in re.findall(r"\+[^,]+", each.features)})

    @property
    def is_host(self) -> bool:
        return self.architecture == platform.machine()

    @property
    def uses_glibc(self) -> bool:
        """As the headers that it is given do. A triple with no system gets musl's."""
        return "linux" in self.triple and "musl" not in self.triple

    @property
    def zig_target(self) -> str:
        eabi = ("eabihf" if self.triple.endswith("hf") else "eabi") if self.architecture == "arm" else ""
        library = f"gnu{eabi}.{libraries.GLIBC_VERSION}" if self.uses_glibc else f"musl{eabi}"
        return f"{self._names[1]}-linux-{library}"

    def emulator(self) -> list[str]:
        """The start of a command that runs a program under qemu. Empty if this machine can run it."""
        why = self._why_not_natively()
        if not why:
            return []
        try:
            qemu = libraries.find_qemu(self.architecture)
        except ToolError as error:
            raise ToolError(f"{why}, and {error}") from None
        return [str(qemu), "-cpu", self._qemu_cpu(qemu)]

    def _why_not_natively(self) -> str:
        if not self.is_host:
            return f"this machine is not {self.architecture}"
        if self.vscale and self.vscale != (1, 16):
            return "the program assumes a vector length"
        # Waiting for SIGILL would not do: a processor without LZCNT runs it as BSR.
        native = _feature_macros(
            self.triple, ("-march=native" if "86" in self.architecture else "-mcpu=native",)
        )
        for subtarget in self.subtargets:
            needed = _feature_macros(self.triple, subtarget.clang_flags)
            if needed is None or native is None:
                return "clang cannot tell whether this processor has the program's features"
            if needed - native:
                return f"this processor lacks {', '.join(sorted(needed - native))}"
        return ""

    def _qemu_cpu(self, qemu: Path) -> str:
        least, most = self.vscale or (1, 0)
        if self.architecture == "aarch64":
            vscale = max(least, min(4, most or 4))
            return f"max,pauth-impdef=on,sve-default-vector-length={16 * vscale}"
        if self.architecture.startswith("riscv"):
            promised = re.findall(r"\+zvl(\d+)b", ",".join(self.features))
            bits = max(128, 64 * least, *map(int, promised))
            if re.search(r"\bmax\b", decode(process.run([qemu, "-cpu", "help"]).stdout)):
                return f"max,vlen={bits}"
            return f"rv{self.architecture[-2:]},v=true,vext_spec=v1.0,vlen={bits},Zfh=true"
        return "power10" if self.architecture.startswith("ppc") else "max"


def newest_clang() -> Path:
    """It knows the most processors, whichever LLVM compiled the program."""
    if clang := locate.newest("clang"):
        return clang.path
    raise ToolError("running a program needs clang, which was not found. Run `mirlab install`.")


def llvm_program(name: str) -> Path:
    if path := locate.companion(locate.newest("llc") or locate.find_llvm(), name):
        return path
    raise ToolError(f"running this program needs {name}, which was not found. Run `mirlab install`.")


@cache
def _feature_macros(triple: str, flags: tuple[str, ...]) -> frozenset[str] | None:
    """The instruction sets that clang says these flags turn on, as `AVX2`."""
    result = process.run([newest_clang(), f"--target={triple}", *flags, "-xc", "-dM", "-E", "-"])
    names = re.findall(
        r"^#define __(ARM_FEATURE_\w+|[A-Z0-9][A-Z0-9_]*(?=__ 1$))", decode(result.stdout), re.M
    )
    return frozenset(names) if result.ok else None
