"""C and C++ headers for targets that this machine has none for. They are those that Zig collects."""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from mirlab.mir import triples
from mirlab.runtime import process
from mirlab.runtime.files import decode
from mirlab.toolchain.locate import home

ZIG_VERSION = "0.15"
PACKAGE = f"zig_impl_linux-64 {ZIG_VERSION}.*"
"""Only headers are kept, so this one serves every host. The folders and macros below are of this version."""
KEPT = ("libc/include", "libcxx/include", "libcxxabi/include")

_NAMES = (
    (r"x86_64h?|amd64", "x86_64"), (r"i\d86", "x86"), (r"(aarch64|arm64).*", "aarch64"), (r"(arm|thumb).*", "arm"),
    (r"(powerpc|ppc)64.*", "powerpc64"), (r"(powerpc|ppc).*", "powerpc"), (r"mips\w*64.*", "mips64"),
    (r"mips.*", "mips"), (r"sparc(v9|64)", "sparc64"), (r"sparc.*", "sparc"), (r"wasm.*", "wasm"),
)  # fmt: skip
_LIBCXX_HAS = (
    "MONOTONIC_CLOCK", "TERMINAL", "RANDOM_DEVICE", "LOCALIZATION", "UNICODE", "WIDE_CHARACTERS", "FILESYSTEM",
)  # fmt: skip


def folder() -> Path:
    return home() / "headers"


def alternatives(triple: str, clang: Path, is_cxx: bool = False) -> Iterator[list[str]]:
    """Flags for clang's driver that give it more headers, the nearest to the user's own first."""
    if "apple" in triple and (xcrun := shutil.which("xcrun")):
        sdk = process.run([xcrun, "--show-sdk-path"], timeout=60)
        if sdk.ok:
            yield ["-isysroot", decode(sdk.stdout).strip()]
    if folder().is_dir() and (library := _c_library(triple, clang)):
        # libc++ needs the extensions, which clang turns on for it only on Linux.
        yield [*_flags(library), *(["-D_GNU_SOURCE"] if is_cxx else [])]


def _c_library(triple: str, clang: Path) -> list[str]:
    """The folders of the target's own C library. A target that has none gets musl's, which asks least of an OS."""
    first = triples.normalize(triple).partition("-")[0]
    arch = next((name for pattern, name in _NAMES if re.fullmatch(pattern, first)), first)
    family = arch if arch == "aarch64" else re.sub(r"_?(32|64)$", "", arch)
    kernel = [f"{family}-linux-any", "any-linux-any"]
    choices = {
        "apple|darwin": ["any-macos-any"],
        "windows|mingw": ["any-windows-any"],
        "^wasm": ["wasm-wasi-musl", "generic-musl"],
        "freebsd": [f"{arch}-freebsd-none", "generic-freebsd"],
        "netbsd": [f"{arch}-netbsd-none", "generic-netbsd"],
        "linux(?!-musl|-android)": [f"{family}-linux-gnu", "generic-glibc", *kernel],
        "": [f"{arch}-linux-musl", "generic-musl", *kernel],
    }
    for pattern, names in choices.items():
        if re.search(pattern, triple) and (folder() / KEPT[0] / names[0]).is_dir():
            return names
    macros = decode(process.run([clang, f"--target={triple}", "-nogpulib", "-xc", "-dM", "-E", "-"]).stdout)
    sizes = dict(re.findall(r"__SIZEOF_(INT|LONG|POINTER)__ (\d+)", macros))
    # Another architecture's headers are right about the types only where these sizes agree.
    twin = {("4", "4", "4"): "riscv32", ("4", "8", "8"): "riscv64"}.get(
        (sizes.get("INT", ""), sizes.get("LONG", ""), sizes.get("POINTER", ""))
    )
    return [f"{twin}-linux-musl", "generic-musl", "riscv-linux-any", "any-linux-any"] if twin else []


def _flags(library: list[str]) -> list[str]:
    macros = [
        *(f"HAS_{feature}=1" for feature in _LIBCXX_HAS),
        f"HAS_THREADS={int('wasi' not in library[0])}",
        f"HAS_THREAD_API_PTHREAD={int(not re.search('wasi|windows', library[0]))}",
        f"HAS_MUSL_LIBC={int('generic-musl' in library)}",
        "HAS_VENDOR_AVAILABILITY_ANNOTATIONS=0",
        "ABI_VERSION=1",
        "ABI_NAMESPACE=__1",
        "PSTL_BACKEND_SERIAL",
        "HARDENING_MODE=_LIBCPP_HARDENING_MODE_NONE",
    ]
    # The host's folders come last, for libraries that are only headers.
    after = [*(folder() / KEPT[0] / name for name in library), "/usr/local/include", "/usr/include"]
    return [
        "-nostdlibinc",
        *(word for name in KEPT[1:] for word in ("-Xclang", "-cxx-isystem", "-Xclang", str(folder() / name))),
        *(word for each in after for word in ("-idirafter", str(each))),
        *(f"-D_LIBCPP_{macro}" for macro in macros),
        *(["-D__GLIBC_MINOR__=36"] if "generic-glibc" in library else []),
    ]
