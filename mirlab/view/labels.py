"""What is written on and beside instructions and blocks. The explorer, listings and `cfg` all take it from here."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping
from math import log1p

from mirlab.analysis.graph import graph
from mirlab.analysis.verify import verify
from mirlab.dag import Dag, DagDiff
from mirlab.diffing.alignment import Alignment, BlockPair
from mirlab.diffing.ir import IrRow
from mirlab.history import Failure
from mirlab.mir import Block, MachineFunction
from mirlab.mir.paste.verifier_errors import position_of
from mirlab.view.tokens import BLOCK, differences, tokens

SIGNS = {"added": "+", "removed": "−", "modified": "~", "moved": "↕", "": " "}
_MOST_EDGE_LABELS = 4
"""Under a switch, more labels would overlap."""

_LEAF = re.compile(r"(?:Target|Opaque|OpaqueTarget)?Constant(?:FP)?:(\w+)<(.*)>|Register:\w+ (.*)")
_NOISE = re.compile(r"^Target(?=[A-Z])|(?<=\w):ch\b|(?<=[^<]) 0x[0-9a-f]+(?=>$)")
"""A block keeps its address only if it has no name."""


def _renumbered(token: str, pairs: Alignment) -> str:
    flags, _, number = token.rpartition("%bb.")
    return f"{flags}%bb.{pairs.numbers.get(int(number))}"


def changed_tokens(pairs: Alignment, position: int) -> tuple[list[int], list[int]]:
    """Which tokens of an instruction differ, before and after. A block that was only renumbered does not."""
    old = tokens(pairs.before.instructions[position])
    if pairs.is_renumbered:
        old = tuple(_renumbered(token, pairs) if token[0] == BLOCK else token for token in old)
    return differences(old, tokens(pairs.after.instructions[pairs.forward[position]]))


def ir_change(row: IrRow) -> str:
    if not row.differs:
        return ""
    return "modified" if row.before and row.after else "removed" if row.before else "added"


def probabilities(block: Block) -> dict[int, str]:
    """By successor, where there is a choice."""
    known = zip(block.successors, block.probabilities, strict=True) if len(block.successors) > 1 else ()
    return {n: f"{p:.0%}" for n, p in known if p is not None}


def edge_labels(block: Block) -> dict[int, str]:
    return probabilities(block) if len(block.successors) <= _MOST_EDGE_LABELS else {}


def block_details(block: Block) -> str:
    """What follows its label in a listing."""
    known = probabilities(block)
    edges = ", ".join(f"bb.{n} ({known[n]})" if n in known else f"bb.{n}" for n in block.successors)
    live_ins = " ".join(block.live_ins)
    attributes = ", ".join(a for a in block.attributes if not a.startswith("%ir-block."))
    return " · ".join(filter(None, [edges and f"→ {edges}", live_ins and f"live in: {live_ins}", attributes]))


def block_changes(pairs: Alignment, pair: BlockPair) -> list[str]:
    """What a pass did to a block, other than to its instructions."""
    if pair.before < 0 or pair.after < 0:
        return ["new block" if pair.before < 0 else "block removed"]
    changes = [f"{what} changed" for what in pairs.header_changes(pair)]
    return [*changes, "block moved"] if pair.moved else changes


def box_notes(function: MachineFunction) -> list[str]:
    """For the corner of each box in the CFG of `function.with_stubs`."""
    drawn = function.with_stubs
    loop_depth = graph(drawn).loop_depth
    depths = [loop_depth[block.number] for block in function.blocks]
    stubs = drawn.blocks[len(function.blocks) :]
    return [f"loop {depth}" if depth else "" for depth in depths] + ["not shown" for _ in stubs]


def box_changes(pairs: Alignment) -> dict[int, str]:
    """For the corner too, by a block's index afterwards: that it is new, or how many instructions it lost."""
    changes = dict.fromkeys(range(len(pairs.after.blocks)), "new") if pairs.before.blocks else {}
    for before, after in pairs.blocks.items():
        span = pairs.before.spans[before]
        erased = pairs.forward[span.start : span.stop].count(-1)
        changes[after] = f"−{erased}" if erased else ""
    return {index: change for index, change in changes.items() if change}


def problems(function: MachineFunction) -> dict[int, tuple[str, str]]:
    """By position, the worst severity and the messages of `verify`."""
    found: dict[int, tuple[str, str]] = {}
    for finding in verify(function):
        if finding.position is not None:
            severity, earlier = found.get(finding.position, ("warning", ""))
            message = f"{earlier}\n{finding.rule}: {finding.message}".strip()
            found[finding.position] = (
                "error" if "error" in (severity, finding.severity) else "warning",
                message,
            )
    return found


def failing_position(failure: Failure, function: MachineFunction) -> int | None:
    """The position of the instruction that llc's message names, if only one fits."""
    block = re.search(r"- basic block:\s+(?:%bb\.|BB#)(\d{1,9})", failure.message)
    return position_of(failure.instruction or "", function, int(block[1]) if block else None)


def heats(function: MachineFunction, runs: Mapping[int, float]) -> list[tuple[str, float]]:
    """For each block, how often it runs in words, and from 0 to 1 on a logarithmic scale."""
    counts = [runs.get(block.number, 0) for block in function.blocks]
    hottest = log1p(max(counts, default=0)) or 1
    return [(f"{n:,.0f}×" if 10 <= n < 1e6 else f"{n:.2g}×", round(log1p(n) / hottest, 2)) for n in counts]


def brief_leaf(text: str) -> str:
    """A leaf in few words. Its user's tooltip has all of them."""
    if found := _LEAF.fullmatch(text):
        return found[3] or f"{found[1]} {found[2]}"
    return _NOISE.sub("", text)


def node_marks(dag: Dag, diff: DagDiff) -> dict[str, tuple[str, str]]:
    """Each changed node's kind of change, and a note on it."""
    found = {node.name: ("added", "") for node in diff.added}
    found |= {new.name: ("modified", "") for _, new in diff.modified}
    replaced = defaultdict(list)
    for old, new in diff.replaced:
        replaced[new.name].append(old.opcode if old.name == new.name else f"{old.name}: {old.opcode}")
    found |= {name: ("replaced", f"replaces {', '.join(olds)}") for name, olds in replaced.items()}
    if dag.unselected:
        found[dag.unselected.name] = "unselected", "cannot select"
    return found
