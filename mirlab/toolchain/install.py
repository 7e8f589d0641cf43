"""Fetching LLVM, clang, Graphviz, headers and libraries from conda-forge, and llvmlite with pip."""

from __future__ import annotations

import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from filelock import FileLock

from mirlab.errors import ToolError
from mirlab.runtime.process import run
from mirlab.toolchain import assertions, compiler_rt, conda, headers, libraries
from mirlab.toolchain.locate import home
from mirlab.toolchain.tools import DEFAULT_VERSION


def install_llvm(version: int) -> Path:
    """Install clang, and llc if conda-forge has it, unless they are there already, and return their folder."""

    def check(staging: Path) -> None:
        for program in (*staging.glob("bin/llc"), staging / "bin" / f"clang-{version}"):
            _must_run(program, "--version")

    return _install(home() / f"llvm-{version}", partial(_llvm, version), check)


async def _llvm(version: int, source: conda.Source) -> conda.Records:
    tools, clang = f"llvm-tools={version}", f"clang-{version}" if version > 10 else f"clang={version}"
    return await source.solve([tools, clang] if await source.offers(tools) else [clang])


def install_graphviz() -> Path:
    def register_plugins(staging: Path) -> None:
        _must_run(staging / "bin" / "dot", "-c", GVBINDIR=str(staging / "lib" / "graphviz"))

    return _install(home() / "graphviz", partial(conda.Source.solve, specs=["graphviz"]), register_plugins)


def install_linker() -> Path:
    """One lld serves every LLVM, and only a recent one links s390x."""
    return install_packages("lld", f"lld={DEFAULT_VERSION}")


def install_compiler_rt() -> Path:
    if not compiler_rt.folder().is_dir():
        install_zig()
    return _whole(compiler_rt.folder(), compiler_rt.build)


def install_packages(name: str, *specs: str) -> Path:
    return _install(home() / name, partial(conda.Source.solve, specs=list(specs)), lambda _: None)


def install_headers() -> Path:
    def keep_headers(staging: Path) -> None:
        unwanted = list(staging.iterdir())
        for name in headers.KEPT:
            shutil.move(staging / "lib" / "zig" / name, staging / name)
        for path in filter(Path.is_dir, unwanted):
            shutil.rmtree(path)

    return _install(headers.folder(), partial(_alone, headers.PACKAGE, "linux-64"), keep_headers)


def install_glibc(architecture: str) -> Path:
    spec = f"{libraries.GLIBC[architecture]} {libraries.GLIBC_VERSION}.*"
    return _install(home() / f"glibc-{architecture}", partial(_alone, spec, "noarch"), lambda _: None)


def install_zig() -> Path:
    return install_packages("zig", f"zig {headers.ZIG_VERSION}.*")


def install_qemu(architecture: str) -> Path:
    return install_packages(f"qemu-{architecture}", f"qemu-execve-{architecture}")


async def _alone(spec: str, platform: str, source: conda.Source) -> conda.Records:
    """The newest such package, without those that it depends on."""
    if offered := await source.offers(spec, platform):
        return [max(offered)]
    raise ToolError(f"{source.channel} does not have {spec}")


def install_assertions(version: int) -> Path:
    """Only the wheels have assertions: conda-forge's llvmlite is built on its own LLVM, which has none."""

    def fill(staging: Path) -> None:
        wheel = f"llvmlite=={assertions.LLVMLITE[version]}"
        pip = [
            sys.executable,
            "-m",
            "pip",
            "install",
            "--quiet",
            "--disable-pip-version-check",
            "--no-compile",
            "--python-version=3.12",
        ]
        result = run([*pip, "--no-deps", "--only-binary=:all:", "--no-user", "--target", staging, wheel])
        if not result.ok:
            raise ToolError(f"pip could not fetch {wheel}: {result.complaint}")

    return _whole(assertions.folder(version), fill)


def _must_run(program: Path, argument: str, **env: str) -> None:
    result = run([program, argument], env=env)
    if not result.ok:
        raise ToolError(f"the downloaded {program.name} does not run here: {result.complaint}")


def _install(prefix: Path, choose: conda.Choose, finish: Callable[[Path], None]) -> Path:
    def fill(staging: Path) -> None:
        conda.fetch(choose, home() / "downloads", staging, prefix)
        finish(staging)

    return _whole(prefix, fill)


def _whole(prefix: Path, fill: Callable[[Path], None]) -> Path:
    """Build the folder under a hidden name and rename it last, so it is whole or absent."""
    staging = prefix.with_name(f".{prefix.name}.partial")
    if prefix.is_dir():
        return prefix
    try:
        home().mkdir(parents=True, exist_ok=True)
        with FileLock(home() / ".lock"):
            if not prefix.is_dir():
                shutil.rmtree(staging, ignore_errors=True)
                try:
                    fill(staging)
                    staging.rename(prefix)
                finally:
                    shutil.rmtree(staging, ignore_errors=True)
    except (OSError, ToolError) as error:
        raise ToolError(f"cannot install {prefix.name} into {prefix.parent}: {error}") from None
    return prefix
