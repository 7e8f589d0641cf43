"""Fetching LLVM, clang and Graphviz from conda-forge."""

from __future__ import annotations

import asyncio
import shutil
from collections.abc import Callable
from pathlib import Path

import rattler
from filelock import FileLock
from rattler import exceptions

from mirlab.errors import ToolError
from mirlab.toolchain.locate import home
from mirlab.toolchain.process import run

# rattler's errors share no base class.
_FAILURES: tuple[type[Exception], ...] = (
    OSError,
    *(e for e in vars(exceptions).values() if isinstance(e, type) and issubclass(e, Exception)),
)


def install_llvm(version: int) -> Path:
    """Install llc and clang, unless they are there already, and return their folder."""

    def check(staging: Path) -> None:
        _must_run(staging / "bin" / "llc", "--version")
        _must_run(staging / "bin" / f"clang-{version}", "--version")

    clang = f"clang-{version}" if version > 10 else f"clang={version}"
    return _install(f"llvm-{version}", [f"llvm-tools={version}", clang], check)


def install_graphviz() -> Path:
    def register_plugins(staging: Path) -> None:
        _must_run(staging / "bin" / "dot", "-c", GVBINDIR=str(staging / "lib" / "graphviz"))

    return _install("graphviz", ["graphviz"], register_plugins)


def _must_run(program: Path, argument: str, **env: str) -> None:
    result = run([program, argument], env=env)
    if not result.ok:
        raise ToolError(f"the downloaded {program.name} does not run here: {result.complaint}")


def _install(name: str, specs: list[str], finish: Callable[[Path], None]) -> Path:
    """Build the folder under a hidden name and rename it last, so it is whole or absent."""
    prefix, staging = home() / name, home() / f".{name}.partial"
    if prefix.is_dir():
        return prefix
    try:
        home().mkdir(parents=True, exist_ok=True)
        with FileLock(home() / ".lock"):
            if not prefix.is_dir():
                shutil.rmtree(staging, ignore_errors=True)
                try:
                    asyncio.run(_fetch(specs, staging, prefix))
                    finish(staging)
                    staging.rename(prefix)
                finally:
                    shutil.rmtree(staging, ignore_errors=True)
    except _FAILURES as error:
        raise ToolError(f"cannot install {' and '.join(specs)} into {prefix}: {error}") from None
    return prefix


async def _fetch(specs: list[str], staging: Path, prefix: Path) -> None:
    downloads = home() / "downloads"
    records = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=downloads / "index", show_progress=True),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        records,
        staging,
        cache_dir=downloads / "packages",
        alternative_target_prefix=prefix,
        show_progress=True,
    )
