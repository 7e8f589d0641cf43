"""What the scheduler's heuristics and the kinds of edge mean."""

from __future__ import annotations

import re

from mirlab.explain.decisions.locating import plain
from mirlab.explain.scheduling.reading import Edge
from mirlab.mir import Instruction

HEURISTICS = {
    "ONLY1": "It was the only instruction available.",
    "PHYS-REG": "Copies to and from physical registers are kept next to where the register is written or read, "
    "so that it is tied up briefly.",
    "REG-EXCESS": "It was better for a kind of register whose pressure is at or over the limit.",
    "REG-CRIT": "It was better for the peak pressure of a kind of register that is scarce in this region.",
    "REG-MAX": "It was better for the region's peak register pressure.",
    "STALL": "Another candidate would have stalled the processor for longer.",
    "CLUSTER": "It belongs beside the instruction placed just before, so that the two can be paired or fused.",
    "WEAK": "It left fewer weak edges unmet. These ask for an order that lets a copy vanish or keeps a cluster whole.",
    "RES-REDUCE": "It makes less use of the execution unit that is the bottleneck.",
    "RES-DEMAND": "It makes more use of an execution unit that the rest of the region is short of.",
    "TOP-DEPTH": "Its operands are ready sooner: it has a smaller depth than another candidate.",
    "TOP-PATH": "A longer chain of latencies waits for it: it has a greater height than another candidate.",
    "BOT-HEIGHT": "Its result is needed later: it has a smaller height than another candidate.",
    "BOT-PATH": "It ends a longer chain of latencies: it has a greater depth than another candidate.",
    "ORDER": "No heuristic preferred another candidate, so the original order decided.",
    "FIRST": "It was the first candidate in the queue, and no other was better.",
    "only one": "It was the only instruction available.",
    "Best so far": "SystemZ took the candidate that best fits the decoder group, then the one that spares busy "
    "units, then the highest, then the earliest. The costs that it compared are in `said`.",
}

_EDGES = {
    "data": "{target} reads {register}, which {source} writes.",
    "anti": "{target} overwrites {register}, whose old value {source} reads.",
    "output": "{source} and {target} both write {register}, and the later value must be the one that remains.",
    "memory": "{source} stays above {target}, because they may access the same memory and LLVM has not shown "
    "that they do not.",
    "barrier": "{source} stays above {target}, because one of them keeps its place among memory accesses, as a "
    "call, a volatile or atomic access, or an instruction that may trap or has side effects does. In a huge region "
    "LLVM also makes an ordinary access a barrier, to save time.",
    "artificial": "The scheduler or the target added this edge to keep {source} above {target}. LLVM does not say why.",
    "weak": "The scheduler would like {source} above {target}, usually so that a copy can vanish. It need not obey.",
    "cluster": "The scheduler would like {source} directly above {target}, to pair or fuse them. It need not obey.",
}
_LEAVES = "{source} has a result that may be needed after the region, which ends at {target}."


def brief(text: str) -> str:
    """An instruction without its flags, register classes, memory operands and implicit operands."""
    return re.sub(r",? implicit(?:-def)? [^\s,]+|,? :: .*|\(tied-def \d+\)", "", plain(text))


def shared_register(edge: Edge, source: Instruction | None, target: Instruction | None) -> str | None:
    """LLVM names it only for a data edge. For the others it is known if both instructions spell just one alike."""
    if edge.register or edge.kind not in ("anti", "output") or not source or not target:
        return edge.register
    earlier = source.defs if edge.kind == "output" else source.uses
    names = {each.name for each in earlier} & {each.name for each in target.defs}
    return names.pop() if len(names) == 1 else None


def edge_sentence(edge: Edge, source: str, target: str | None, register: str | None, *, leaves: bool) -> str:
    unknown = f"LLVM orders {{source}} above {{target}} by an edge of the kind `{edge.kind}`."
    sentence = _EDGES.get(edge.kind, unknown)
    if leaves and edge.kind in ("data", "artificial") and not (register and target and register in target):
        sentence = _LEAVES if edge.kind == "data" or edge.latency else sentence
    return sentence.format(
        source=f"`{brief(source)}`",
        target=f"`{brief(target)}`" if target else "the end of the block",
        register=register or "a register",
    )
