"""Where the C libraries, Zig and qemu that run a program are, and how to get those that are missing."""

from __future__ import annotations

import shutil
from pathlib import Path

from mirlab.errors import ToolError
from mirlab.toolchain.locate import home

GLIBC = {
    "x86_64": "sysroot_linux-64",
    "aarch64": "sysroot_linux-aarch64",
    "ppc64le": "sysroot_linux-ppc64le",
    "riscv64": "sysroot_linux-riscv64",
    "s390x": "sysroot_linux-s390x",
}
"""conda-forge's package for each architecture, by qemu's name for it."""
GLIBC_VERSION = "2.39"
QEMU = ("x86_64", "i386", "aarch64", "arm", "ppc64le", "ppc64", "riscv64", "riscv32", "s390x")


def glibc(architecture: str) -> Path | None:
    """The sysroot that `mirlab install` made."""
    return next((home() / f"glibc-{architecture}").glob("*/sysroot"), None)


def find_zig() -> Path:
    """Only mirlab's own, since its libraries must be those of the headers."""
    if (path := home() / "zig" / "bin" / "zig").exists():
        return path
    raise ToolError("Zig, which builds musl, libc++ and compiler-rt, is missing. Run `mirlab install zig`.")


def find_qemu(architecture: str) -> Path:
    name = f"qemu-{architecture}"
    installed = home() / name / "bin"
    for found in (
        shutil.which(name, path=installed),
        shutil.which(f"qemu-execve-{architecture}", path=installed),
        shutil.which(name),
        shutil.which(f"{name}-static"),
    ):
        if found:
            return Path(found)
    without_root = f", or run `mirlab install {name}`" if architecture == "aarch64" else ""
    raise ToolError(
        f"{name} is not on PATH. Install your system's qemu-user, as with `apt install qemu-user`{without_root}."
    )
