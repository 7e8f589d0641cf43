"""Asking llvm-mca about the likeliest way round a loop."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from heapq import heappop, heappush
from pathlib import Path

from mirlab.analysis.frequency import chances
from mirlab.analysis.graph import graph
from mirlab.explain.emitted import emitted
from mirlab.history import History
from mirlab.mir import MachineFunction
from mirlab.toolchain import locate
from mirlab.toolchain.mca import Estimate, estimates

_GENERIC = "generic"


def likeliest_path(function: MachineFunction, header: int, body: Collection[int]) -> list[int]:
    """The blocks of one iteration, from the header to the branch back to it."""
    blocks = graph(function).blocks
    queue: list[tuple[float, tuple[int, ...]]] = [(-1.0, (header,))]
    seen = set()
    while True:
        odds, path = heappop(queue)
        if path[-1] == header and len(path) > 1:
            return list(path[:-1])
        if path[-1] not in seen:
            seen.add(path[-1])
            for number, chance in chances(blocks[path[-1]]).items():
                if number in body:
                    heappush(queue, (odds * chance, (*path, number)))


def _lines_by_block(function: MachineFunction, assembly: str) -> dict[int, list[str]]:
    lines, found, block = assembly.split("\n"), defaultdict(list), function.blocks[0].number
    for number, source in emitted(function, assembly).items():
        block = function.block_at(source.position).number if source.position >= 0 else block
        found[block].append(lines[number].replace("LLVM-MCA-", ""))  # Such a comment would end the region.
    return found


def mca_of(history: History) -> Path | None:
    return locate.companion(history.origin.compile.tool, "llvm-mca") if history.origin else None


def cpu_of(history: History) -> str | None:
    """The one that the code was tuned for."""
    if not history.origin:
        return None
    tuned = re.search(r'"tune-cpu"="([^"]+)"', history.origin.compile.program.ir.attributes(history.name))
    if tuned and tuned[1] != _GENERIC:
        return tuned[1]
    return history.origin.compile.processor(history.name)[0] or _GENERIC


def cycles(history: History, paths: Sequence[Sequence[int]], mca: Path | None, *more: str) -> list[Estimate]:
    """For each path through the final code, with `more` flags for llvm-mca."""
    cpu = cpu_of(history)
    if not paths or not history.origin or not cpu:
        return [Estimate(None, None, "a log holds no assembly")] * len(paths)
    if not history.assembly:
        return [Estimate(None, None, "there is no assembly")] * len(paths)
    if not mca:
        return [Estimate(None, None, "llvm-mca was not found. Run `mirlab install`")] * len(paths)
    lines = _lines_by_block(history[-1].after, history.assembly)
    compile_ = history.origin.compile
    dialect = [flag for flag in compile_.all_flags if flag.startswith("-x86-asm-syntax")]
    flags = [f"-mtriple={history.target}", f"-mattr={compile_.processor(history.name)[1]}", *dialect]
    bodies = ["\n".join(line for n in path for line in lines[n]) for path in paths]
    return estimates(mca, cpu, [*flags, *more], bodies)
