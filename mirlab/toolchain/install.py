"""Fetching LLVM, clang, Graphviz and headers from conda-forge."""

from __future__ import annotations

import asyncio
import shutil
from collections.abc import Awaitable, Callable
from pathlib import Path

import rattler
from filelock import FileLock
from rattler import exceptions

from mirlab.errors import ToolError
from mirlab.toolchain import headers, mirrors
from mirlab.toolchain.locate import home
from mirlab.toolchain.process import run
from mirlab.toolchain.tools import DEFAULT_VERSION

# rattler's errors share no base class.
_FAILURES: tuple[type[Exception], ...] = (
    OSError,
    *(e for e in vars(exceptions).values() if isinstance(e, type) and issubclass(e, Exception)),
)
Records = list[rattler.RepoDataRecord]


class _Source:
    """conda-forge, or the mirror of it that conda, mamba or pixi is set to use."""

    def __init__(self) -> None:
        self.channel = mirrors.conda_forge()
        self.client = rattler.Client.from_config(rattler.Config.load_from_default_locations("pixi"))
        self._gateway = rattler.Gateway(
            home() / "downloads" / "index", client=self.client, show_progress=True
        )

    async def offers(self, spec: str, platform: str | None = None) -> Records:
        subdir = rattler.Subdir(platform) if platform else rattler.Subdir.current()
        found = await self._gateway.query([self.channel], [subdir], [spec], recursive=False)
        return [record for records in found for record in records]

    async def solve(self, specs: list[str]) -> Records:
        virtual = rattler.VirtualPackage.detect()
        return await rattler.solve([self.channel], specs, gateway=self._gateway, virtual_packages=virtual)


Choose = Callable[[_Source], Awaitable[Records]]


def install_llvm(version: int) -> Path:
    """Install clang, and llc if conda-forge has it, unless they are there already, and return their folder."""
    clang = f"clang-{version}" if version > 10 else f"clang={version}"

    async def choose(source: _Source) -> Records:
        tools = f"llvm-tools={version}"
        return await source.solve([tools, clang] if await source.offers(tools) else [clang])

    def check(staging: Path) -> None:
        for program in (*staging.glob("bin/llc"), staging / "bin" / f"clang-{version}"):
            _must_run(program, "--version")

    return _install(home() / f"llvm-{version}", choose, check)


def install_graphviz() -> Path:
    def register_plugins(staging: Path) -> None:
        _must_run(staging / "bin" / "dot", "-c", GVBINDIR=str(staging / "lib" / "graphviz"))

    return _install(home() / "graphviz", lambda source: source.solve(["graphviz"]), register_plugins)


def install_linker() -> Path:
    """One lld serves every LLVM, and only a recent one links s390x."""
    return install_packages("lld", f"lld={DEFAULT_VERSION}")


def install_packages(name: str, *specs: str) -> Path:
    return _install(home() / name, lambda source: source.solve(list(specs)), lambda _: None)


def install_headers() -> Path:
    async def choose(source: _Source) -> Records:
        if offered := await source.offers(headers.PACKAGE, "linux-64"):
            return [max(offered)]
        raise ToolError(f"cannot install the headers: {source.channel} does not have {headers.PACKAGE}")

    def keep_headers(staging: Path) -> None:
        unwanted = list(staging.iterdir())
        for name in headers.KEPT:
            shutil.move(staging / "lib" / "zig" / name, staging / name)
        for path in filter(Path.is_dir, unwanted):
            shutil.rmtree(path)

    return _install(headers.folder(), choose, keep_headers)


def _must_run(program: Path, argument: str, **env: str) -> None:
    result = run([program, argument], env=env)
    if not result.ok:
        raise ToolError(f"the downloaded {program.name} does not run here: {result.complaint}")


def _install(prefix: Path, choose: Choose, finish: Callable[[Path], None]) -> Path:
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
                    asyncio.run(_fetch(choose, staging, prefix))
                    finish(staging)
                    staging.rename(prefix)
                finally:
                    shutil.rmtree(staging, ignore_errors=True)
    except _FAILURES as error:
        raise ToolError(f"cannot install {prefix.name} into {prefix.parent}: {error}") from None
    return prefix


async def _fetch(choose: Choose, staging: Path, prefix: Path) -> None:
    source = _Source()
    await rattler.install(
        await choose(source),
        staging,
        cache_dir=home() / "downloads" / "packages",
        alternative_target_prefix=prefix,
        client=source.client,
        show_progress=True,
    )
