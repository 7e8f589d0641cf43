"""Choosing packages from conda-forge and unpacking them, with rattler."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import closing
from pathlib import Path

import rattler
from rattler import exceptions

from mirlab.errors import ToolError
from mirlab.runtime.workers import Workers
from mirlab.toolchain import mirrors

# rattler's errors share no base class.
_FAILURES: tuple[type[Exception], ...] = tuple(
    each for each in vars(exceptions).values() if isinstance(each, type) and issubclass(each, Exception)
)
Records = list[rattler.RepoDataRecord]


class Source:
    """conda-forge, or the mirror of it that conda, mamba or pixi is set to use."""

    def __init__(self, downloads: Path) -> None:
        self.channel = mirrors.conda_forge()
        self.client = rattler.Client.from_config(rattler.Config.load_from_default_locations("pixi"))
        self._gateway = rattler.Gateway(downloads / "index", client=self.client, show_progress=True)

    async def offers(self, spec: str, platform: str | None = None) -> Records:
        subdir = rattler.Subdir(platform) if platform else rattler.Subdir.current()
        found = await self._gateway.query([self.channel], [subdir], [spec], recursive=False)
        return [record for records in found for record in records]

    async def solve(self, specs: list[str]) -> Records:
        virtual = rattler.VirtualPackage.detect()
        return await rattler.solve([self.channel], specs, gateway=self._gateway, virtual_packages=virtual)


Choose = Callable[[Source], Awaitable[Records]]


def fetch(choose: Choose, downloads: Path, staging: Path, prefix: Path) -> None:
    """Unpack the chosen packages into `staging`, set up to run from `prefix`.

    rattler's threads cannot be stopped or joined, and crash an interpreter that shuts down while they still hold
    its objects. So it runs in a worker, which exits without shutting down, and `choose` must pickle.
    """
    with closing(Workers(choose)) as workers:
        workers.call(_fetch_here, downloads, staging, prefix)


def _fetch_here(choose: Choose, downloads: Path, staging: Path, prefix: Path) -> None:
    async def unpack() -> None:
        source = Source(downloads)
        await rattler.install(
            await choose(source),
            staging,
            cache_dir=downloads / "packages",
            alternative_target_prefix=prefix,
            client=source.client,
            show_progress=True,
        )

    try:
        asyncio.run(unpack())
    except _FAILURES as error:
        raise ToolError(str(error)) from None
