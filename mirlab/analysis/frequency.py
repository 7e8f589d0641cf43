"""How often each block runs in one call, by the branch probabilities."""

from __future__ import annotations

from collections import defaultdict

from mirlab.analysis.graph import graph
from mirlab.mir import Block, MachineFunction
from mirlab.runtime.memo import memoized

_MOST_ITERATIONS = 4096
"""What LLVM assumes of a loop that never ends."""
_CALLER = -1


def chances(block: Block) -> dict[int, float]:
    """Of going to each successor. Where MIR gives none, they are equal."""
    found: dict[int, float] = defaultdict(float)
    for number, chance in zip(block.successors, block.probabilities, strict=True):
        found[number] += 1 / len(block.successors) if chance is None else chance
    return found


@memoized
def frequencies(function: MachineFunction) -> dict[int, float]:
    """By block number. Blocks are taken out one by one, and the flow through each is given to edges around it."""
    order = graph(function).reverse_postorder
    into: dict[int, dict[int, float]] = {number: defaultdict(float) for number in order}
    onward: dict[int, set[int]] = defaultdict(set)
    edges = [(b.number, to, chance) for b in function.blocks for to, chance in chances(b).items()]
    for source, target, chance in [*((_CALLER, entry, 1.0) for entry in order[:1]), *edges]:
        if target in into and (source in into or source == _CALLER):
            into[target][source] = chance
            onward[source].add(target)
    for number in reversed(order):
        staying = into[number].pop(number, 0.0)
        iterations = 1 / (1 - staying) if staying < 1 - 1e-12 else _MOST_ITERATIONS
        targets = {target: into[target].pop(number) for target in onward[number] - {number}}
        for source in into[number]:
            into[number][source] *= iterations
            onward[source] = (onward[source] | targets.keys()) - {number}
            for target, chance in targets.items():
                into[target][source] += into[number][source] * chance
    found = {_CALLER: 1.0}
    for number in order:
        found[number] = sum(found[source] * share for source, share in into[number].items())
    return {block.number: found.get(block.number, 0.0) for block in function.blocks}
