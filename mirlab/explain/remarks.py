"""LLVM's remarks, each with the block that it is about. Its record of a remark does not name one."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from mirlab.analysis.graph import graph
from mirlab.diffing import grouped
from mirlab.explain.allocation.slots import accesses
from mirlab.history import History, Step
from mirlab.history.remarks import Remark

_OF_THE_FUNCTION = re.compile(r"in function|^Function: ")


@dataclass(slots=True)
class RemarkRow:
    pass_name: str
    """The pass that made the remark."""
    kind: str | None
    """`passed`, `missed` or `analysis`. It is missing if the remark was read from a log that does not say which."""
    name: str | None
    """LLVM's name for the remark, such as `StackSize`. It is missing for a remark that was read from a log."""
    message: str
    """The text of the remark."""
    block: int | None
    """The number of the block that the remark is about. LLVM names no block, so this is missing unless the remark's
    source line or its counts fit just one."""
    location: str | None
    """The place in the source that the remark names, as `file:line:column`. It is missing if the remark names none."""
    source: str | None
    """The name to give `-Rpass=` to ask for this remark. It is missing if a log does not say."""
    step: int | None
    """The index of the pass in the history. It is missing for an IR pass, and is the last step for the assembly printer."""
    position: int | None
    """The index of the block's first instruction in `history[step].after.instructions`. It is missing wherever `block`
    is."""


def _loops(step: Step, said: list[Remark]) -> Iterator[tuple[Remark, int]]:
    """The allocator counts each loop's spill code, the inner loops' first."""
    edges = graph(step.after)
    blocks = [step.after.block_at(each.position).number for each in accesses(step.before, step.after)]
    loops = grouped(reversed(edges.loops), lambda header: sum(n in edges.loops[header] for n in blocks))
    counted = r"(\d+) (?:zero cost )?(?:folded )?(?:spills|reloads)"
    for count, group in grouped(said, lambda each: sum(map(int, re.findall(counted, each.message)))).items():
        headers = loops.get(count, [])
        if len(headers) == len(group) and all(a in edges.loops[b] for a, b in pairwise(headers)):
            yield from zip(group, headers, strict=True)


def _blocks(step: Step, said: list[Remark]) -> Iterator[tuple[Remark, int]]:
    mixes = [each for each in said if each.message.startswith("BasicBlock:")]
    filled = [block.number for block in step.after.blocks if block.instructions]
    if len(mixes) == len(filled):
        yield from zip(mixes, filled, strict=True)
    if in_loops := [each for each in said if each.message.endswith("generated in loop")]:
        yield from _loops(step, in_loops)
    for remark in said:
        if remark.location and remark not in mixes + in_loops and not _OF_THE_FUNCTION.search(remark.message):
            code = step.before.blocks
            blocks = {b.number for b in code for i in b.instructions if i.location == remark.location}
            if len(blocks) == 1:
                yield remark, blocks.pop()


def remarks(history: History) -> Iterator[RemarkRow]:
    """One row for each of LLVM's optimization remarks about the function.

    Args:
        history: The history of one function, or a `Trace` to cover all of its functions.
    """
    for said in grouped(history.remarks, lambda each: (each.step, each.source == "asm-printer")).values():
        # The printer is no step. It speaks of the last one's result.
        index = len(history) - 1 if history and said[0].source == "asm-printer" else said[0].step
        blocks = {} if index is None else {id(r): block for r, block in _blocks(history[index], said)}
        for r in said:
            block = blocks.get(id(r))
            span = (
                history[index].after.span_of.get(block, ()) if index is not None and block is not None else ()
            )
            fields = r.pass_name, r.kind, r.name, r.message, block, r.location, r.source
            yield RemarkRow(*fields, index, next(iter(span), None))
