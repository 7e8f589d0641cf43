"""The backend's pipeline as a list of passes, and the flags that run any stretch of it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile

from mirlab.compile import flags
from mirlab.compile.engines import Engine
from mirlab.errors import MirlabError, NotFoundError, suggest
from mirlab.history import catalog
from mirlab.mir import counted
from mirlab.runtime.files import decode

ALWAYS_RUN = "Stack Frame Layout Analysis"
"""llc runs this pass, which only reports, wherever it is told to start and stop."""
_DEFERRING_ALLOCATORS = frozenset(catalog.ALLOCATORS) - {"regallocfast"}


@lru_cache(maxsize=512)
def pipeline_titles(engine: Engine, extra: tuple[str, ...]) -> list[str]:
    """The passes that would run with these flags, from instruction selection on."""
    titles = decode(engine.probe([*extra, "-debug-pass=Structure"]).stderr).splitlines()
    start = next((i for i, title in enumerate(titles) if catalog.selects(title.strip())), len(titles))
    # The pipeline is followed by those of analyses that run on the side, each headed by its arguments.
    machine = takewhile(lambda title: not title.startswith("Pass Arguments"), titles[start:])
    return [title.strip() for title in machine if title.startswith(" ") and catalog.transforms(title)]


@lru_cache(maxsize=512)
def pipeline_names(engine: Engine, extra: tuple[str, ...]) -> frozenset[str]:
    listing = engine.probe([*extra, "-debug-pass=Arguments"])
    return frozenset(re.findall(r" -(\S+)", decode(listing.stderr)) if listing.ok else ())


@lru_cache(maxsize=512)
def first_dumped(engine: Engine, extra: tuple[str, ...]) -> str | None:
    """The first machine pass that `-print-before-all` would print before. It may be one that a later pass asks for."""
    # With a function in the module, a pipeline that starts after selection would crash.
    language = ["-x=mir"] if flags.only(engine.all_flags(extra), ["run-pass"]) else []
    listing = engine.probe([*language, *extra, "-print-before-all", "-debug-pass=Arguments"], ir=b"")
    found = re.search(r" -machineinstr-printer -(\S+)", decode(listing.stderr))
    return found[1] if found else None


def respelled(engine: Engine, given: Sequence[str]) -> list[str]:
    """With each renamed pass called as this LLVM calls it."""

    def here(name: re.Match[str]) -> str:
        spellings, whole = catalog.spellings(catalog.canonical(name[0])), engine.unbounded()
        if len(spellings) == 1:
            return name[0]
        known = pipeline_names(whole, ()) | pipeline_names(whole, ("-global-isel",))
        return next((each for each in spellings if each in known), name[0])

    return [re.sub(r"(?<=[=,])[\w-]+", here, f) if flags.name_of(f) in flags.BOUNDS else f for f in given]


class Pipeline:
    """The passes that some flags run are `names[begin:end]`. Cut k lies just before `names[k]`.

    Its own flags are for `engine`, whose settings no longer say where to start or stop.
    """

    def __init__(self, engine: Engine, extra: Sequence[str]) -> None:
        self.engine, given = engine.unbounded(), engine.all_flags(extra)
        self.base = flags.without(extra, flags.BOUNDS)
        self._start, self._stop = flags.only(given, flags.STARTS), flags.only(given, flags.STOPS)
        self._listed = [
            name for names in flags.values(given, *flags.LISTS_PASSES) for name in names.split(",")
        ]
        self._titles = [] if self._listed else self._probe()
        self.names = [*map(catalog.canonical, self._listed), *map(catalog.pass_name, self._titles)]
        self.begin = len(self._probe(self._start[0].replace("start", "stop", 1))) if self._start else 0
        self.end = len(self._probe(*self._stop)) if self._stop else len(self.names)

    def _probe(self, *bounds: str) -> list[str]:
        return [title for title in pipeline_titles(self.engine, (*self.base, *bounds)) if title != ALWAYS_RUN]

    def runs(self, name: str) -> list[int]:
        """Where a pass is, each time it runs."""
        name = catalog.canonical(name)
        if name not in self.names and not self._listed:
            # The catalog does not know an out-of-tree pass by its title, but llc knows it by its name.
            reached = self._probe(f"-stop-after={name}")
            if reached and reached != self._probe(f"-stop-after={name},1000"):
                pairs = zip(self._titles, self.names, strict=True)
                self.names = [name if title == reached[-1] else old for title, old in pairs]
        return [index for index in range(self.begin, self.end) if self.names[index] == name]

    def expect(self, name: str, run: int | None) -> None:
        runs = self.runs(name)
        if not runs:
            near = suggest(name, self.names[self.begin : self.end])
            raise NotFoundError(f"no machine pass named {name!r} is in this pipeline. {near}")
        if run is not None and run not in range(1, len(runs) + 1):
            times = counted(len(runs), "time")
            raise NotFoundError(f"{name} runs {times}, counting from 1, so there is no run {run!r}")

    def _spellings(self, index: int) -> list[str]:
        name = self.names[index]
        earlier = self.names[:index].count(name)
        old_selector = ["amdgpu-isel"] if name.endswith("-isel") and self.selects(index) else []
        return [f"{s},{earlier}" if earlier else s for s in [*catalog.spellings(name), *old_selector]]

    def address(self, index: int) -> str | None:
        """What `-start-after=` and its kin call this run of the pass, if they can name it."""
        if self._listed:
            return self._listed[index]
        wanted = self._titles[: index + 1]
        return next((s for s in self._spellings(index) if self._probe(f"-stop-after={s}") == wanted), None)

    def selects(self, index: int) -> bool:
        return not self._listed and catalog.selects(self._titles[index])

    def is_on_demand(self, index: int) -> bool:
        """llc knows the name, yet does not stop there: the pass runs only because a later one asks for it."""
        return not self.address(index) and any(
            self._probe(f"-stop-after={s}") for s in self._spellings(index)
        )

    def pending_allocator(self, cut: int) -> int | None:
        """The allocator whose picks, at this cut, are still only in llc's memory."""
        for index in reversed(range(self.begin, cut)):
            if self.names[index] == "virtregrewriter":
                break
            if self.names[index] in _DEFERRING_ALLOCATORS and "virtregrewriter" in self.names[cut:]:
                return index
        return None

    def _cut(self, verb: str, cut: int) -> str:
        if cut > 0 and (previous := self.address(cut - 1)):
            return f"-{verb}-after={previous}"
        if cut < len(self.names) and (following := self.address(cut)):
            return f"-{verb}-before={following}"
        between = " and ".join(self.names[max(cut - 1, 0) : cut + 1])
        raise MirlabError(
            f"{self.engine.tool} cannot {verb} between {between}: "
            "its command line accepts neither name as a place in the pipeline."
        )

    def stretch(self, start: int, stop: int | None = None) -> list[str]:
        """Run from cut `start` to cut `stop` and write MIR, or without `stop` go as far as the pipeline does."""
        if self._listed:
            return [*self.base, *(f"-run-pass={name}" for name in self._listed[start:stop] or ["none"])]
        opening = self._start if start == self.begin else [self._cut("start", start)]
        return [*self.base, *opening, *(self._stop if stop is None else [self._cut("stop", stop)])]

    def is_spent(self, cut: int) -> bool:
        """Nothing is left to run from here, not even the assembly printer."""
        return cut >= self.end and bool(self._listed or self._stop)
