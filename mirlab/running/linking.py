"""Linking an object file with the C and C++ libraries that fit the headers it was compiled with."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from mirlab.errors import MirlabError, ToolError
from mirlab.running.platforms import Platform, llvm_program, newest_clang
from mirlab.runtime import files, process, progress
from mirlab.runtime.files import PathLike, decode
from mirlab.toolchain import headers, libraries, locate

_SOURCES = (".c", ".cc", ".cpp", ".cxx", ".s", ".S", ".ll")
_SYSTEM_LIBRARIES = ("-lm", "-lpthread", "-ldl")
_LIBCXX = re.compile(rb"_Z\w*St3__1")
_RISCV_FLOAT_ABIS = {"soft": ["-mcpu=baseline-d-f"], "single": ["-mcpu=baseline-d"]}
"""Those that are not the usual one, each with what makes Zig choose it."""
_UNDEFINED = re.compile(r"undefined (?:hidden )?symbol: (.*)")
_FROM_ZIG = re.compile(r"__|_Unwind_|operator |.*\bstd::|.*__cxxabiv1|typeinfo for ")
"""How the names of compiler-rt, libunwind and libc++ start."""


def link(code: bytes, platform: Platform, extra: Sequence[PathLike], program: Path) -> list[str]:
    """Write `program`, at a fixed address, and return the words that go before its name to start it."""
    module = program.with_name("module.o")
    module.write_bytes(code)
    inputs = [str(module)]
    inputs += [_input(each, platform, program.with_name(f"extra{n}.o")) for n, each in enumerate(extra)]
    shared = [str(Path(each).parent) for each in inputs if re.search(r"^/.*\.so(\.\d+)*$", each)]
    shared += [each[2:] for each in inputs if each.startswith("-L")]
    uses_libcxx = any(
        _LIBCXX.search(Path(each).read_bytes()) for each in inputs if re.match(r"/.*\.o$", each)
    )
    float_abi = _riscv_float_abi(code) if platform.architecture.startswith("riscv") else ""

    if not platform.uses_glibc:
        _check(_with_zig(platform, [*inputs, *_RISCV_FLOAT_ABIS.get(float_abi, [])], program))
        return []
    if float_abi in _RISCV_FLOAT_ABIS:
        raise ToolError(
            "RISC-V's glibc passes doubles in floating-point registers, and this module does not. Compile it with "
            f"features='+d' and the ABI lp64d, or for {platform.architecture}-linux-musl."
        )
    system = _system_file(platform, "libc.so.6") if _system_file(platform, "crt1.o") else None
    if system and not uses_libcxx:
        cxx = _system_file(platform, "libstdc++.so")
        _check(_with_clang(platform, [*inputs, *(f"-Wl,-rpath,{each}" for each in shared)], program, cxx))
        return [] if platform.is_host else _loader_command([system.parent], shared)
    sysroot = libraries.glibc(platform.architecture)
    if not sysroot:
        raise ToolError(_no_glibc(platform))
    # Zig takes long to build its libraries for a target, and most C programs need none of them.
    result = _with_lld(sysroot, inputs, program)
    if any(_FROM_ZIG.match(name) for name in _UNDEFINED.findall(decode(result.stderr))):
        result = _with_lld(sysroot, [*inputs, *_zigs_libraries(platform, inputs, program)], program)
    _check(result)
    return _loader_command(_library_folders(sysroot), shared)


def _riscv_float_abi(code: bytes) -> str:
    flags = code[48 if code[4] == 2 else 36]  # The low byte of the ELF header's e_flags.
    return ("soft", "single", "double", "quad")[flags >> 1 & 3]


def _input(given: PathLike, platform: Platform, compiled: Path) -> str:
    if isinstance(given, str) and re.fullmatch(r"-l[^\0]+", given):
        return given
    if isinstance(given, str) and re.fullmatch(r"-L[^\0]+", given):
        return f"-L{files.path_of(given[2:]).absolute()}"
    path = files.path_of(given).absolute()
    if not os.path.isfile(path):  # noqa: PTH113 (pathlib raises on a name that is too long)
        raise MirlabError(f"cannot link {str(given)[:200]}: it is not a file, `-lNAME` or `-LFOLDER`")
    if path.suffix not in _SOURCES:
        return str(path)
    clang = newest_clang()
    command: list[PathLike] = [clang, f"--target={platform.triple}", "-c", path, "-o", compiled]
    result = process.run(command)
    for flags in headers.alternatives(platform.triple, clang, is_cxx=path.suffix != ".c"):
        if b"file not found" in result.stderr:
            result = process.run([*command, *flags])
    if not result.ok:
        raise ToolError(f"clang cannot compile {given}:\n{result.complaint[:2000]}")
    return str(compiled)


def _system_file(platform: Platform, name: str) -> Path | None:
    """A file of the toolchain whose headers clang finds by itself: the host's, or a cross toolchain's."""
    result = process.run([newest_clang(), f"--target={platform.triple}", f"-print-file-name={name}"])
    path = Path(decode(result.stdout).strip())
    # For a target that it has no toolchain for, clang offers what is in the host's /usr/lib.
    family = platform.zig_target.partition("-")[0].replace("x86", "86")
    return path if path.is_absolute() and (platform.is_host or family in str(path)) else None


def _with_clang(platform: Platform, inputs: list[str], program: Path, cxx: Path | None) -> process.Result:
    driver: list[PathLike] = [
        newest_clang(),
        f"--target={platform.triple}",
        f"-fuse-ld={locate.find_linker()}",
        "-w",
    ]
    needed = [*(["-lstdc++"] if cxx else []), *_SYSTEM_LIBRARIES]
    needed += ["-latomic"] if _system_file(platform, "libatomic.so") else []
    return process.run([*driver, "-no-pie", "-o", program, *inputs, "-Wl,--as-needed", *needed])


def _library_folders(sysroot: Path) -> list[Path]:
    folders = (
        sysroot / name for name in ("lib64", "usr/lib64", "lib64/lp64d", "usr/lib64/lp64d", "lib", "usr/lib")
    )
    return [each for each in folders if each.is_dir()]


def _with_lld(sysroot: Path, inputs: list[str], program: Path) -> process.Result:
    folders = _library_folders(sysroot)
    start, first, last = (_first(folders, name) for name in ("crt1.o", "crti.o", "crtn.o"))
    options = [
        f"--sysroot={sysroot}",
        f"--dynamic-linker={_loader(folders)}",
        "--eh-frame-hdr",
        "--error-limit=0",
    ]
    search = [f"-L{each}" for each in folders]
    return process.run(
        [locate.find_linker(), *options, "-o", program, start, first, *inputs, *search, "-lm", "-lc", last]
    )


def _with_zig(platform: Platform, inputs: list[str], program: Path) -> process.Result:
    cache = str(_zig_cache(platform))
    is_cxx = any(
        re.search(rb"\0_Z|\0__cxa_|\0__gxx_", Path(each).read_bytes())
        for each in inputs
        if each.startswith("/")
    )
    driver: list[PathLike] = [libraries.find_zig(), "c++" if is_cxx else "cc", "-target", platform.zig_target]
    if not any(Path(cache).glob("o/*/libc++.a" if is_cxx else "o/*/libcompiler_rt.a")):
        progress.announce(
            f"Zig is building its {'C++' if is_cxx else 'C'} libraries for {platform.zig_target}. "
            "This happens once, and may take minutes."
        )
    return process.run(
        [*driver, "-O2", "-w", "-fno-sanitize=undefined", "-no-pie", "-o", program, *inputs],
        env={"ZIG_GLOBAL_CACHE_DIR": cache, "ZIG_LOCAL_CACHE_DIR": cache},
        timeout=1800,
    )


def _zig_cache(platform: Platform) -> Path:
    return locate.home() / "zig-cache" / platform.zig_target


def _zigs_libraries(platform: Platform, inputs: list[str], program: Path) -> list[str]:
    """Zig builds them to link. Its own link is of no use: it replaces much of libm, and fails for PowerPC."""
    result, cache = _with_zig(platform, inputs, program), _zig_cache(platform)
    builtins = next(cache.glob("o/*/libcompiler_rt.a"), None)
    if not builtins:
        raise ToolError(f"Zig cannot build compiler-rt for {platform.zig_target}:\n{result.complaint[:2000]}")
    helpers = program.with_name("builtins.a")
    _check(
        process.run(
            [llvm_program("llvm-objcopy"), "--wildcard", "--keep-global-symbol=__*", builtins, helpers]
        )
    )
    cxx = (path for name in ("c++", "c++abi", "unwind") for path in cache.glob(f"o/*/lib{name}.a"))
    return [*map(str, cxx), str(helpers)]


def _first(folders: list[Path], pattern: str) -> Path:
    for folder in folders:
        for path in sorted(folder.glob(pattern)):
            return path
    raise ToolError(f"the C library in {folders[0]} has no {pattern}")


def _loader(folders: list[Path]) -> Path:
    return _first(folders, "ld*.so.[0-9]")


def _loader_command(folders: list[Path], shared: list[str]) -> list[str]:
    """That glibc's own loader, which must not read the host's list of libraries."""
    search = ":".join(map(str, [*shared, *folders]))
    return [str(_loader(folders)), "--inhibit-cache", "--library-path", search]


def _no_glibc(platform: Platform) -> str:
    if platform.architecture in libraries.GLIBC:
        return f"there is no glibc for {platform.triple}. Run `mirlab install glibc-{platform.architecture}`."
    musl = platform.triple.replace("gnu", "musl") if "gnu" in platform.triple else f"{platform.triple}-musl"
    return (
        f"there is no glibc for {platform.triple}, and conda-forge has none. Install your system's cross "
        f"toolchain for it, or compile for {musl} and run `mirlab install zig`."
    )


def _check(result: process.Result) -> None:
    if result.ok:
        return
    undefined = list(dict.fromkeys(_UNDEFINED.findall(decode(result.stderr))))
    if undefined:
        raise ToolError(
            f"cannot link the program: nothing defines {', '.join(undefined[:10])}. "
            "Give the files or libraries that do in `link`."
        )
    raise ToolError(f"cannot link the program:\n{result.complaint[:2000]}")
