"""Which block became which. Numbers cannot tell, because passes renumber blocks."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Container, Hashable, Sequence
from functools import cache

from mirlab.diffing import weights
from mirlab.diffing.forms import form
from mirlab.diffing.sequences import grouped
from mirlab.mir import Block, MachineFunction
from mirlab.mir.code import UNLABELLED


class References:
    """What each `%bb.N` of one function is called in another, given which blocks are paired.

    A block that a fragment names and does not show is taken to keep its number.
    """

    def __init__(self, before: MachineFunction, after: MachineFunction, blocks: dict[int, int]) -> None:
        pairs = [(before.blocks[a], after.blocks[b]) for a, b in blocks.items()]
        self._paired = {a.number: b.number for a, b in pairs if not _either_unlabelled(a, b)}
        # The number of an unlabelled block means nothing, so its partner is as good as not shown.
        unshown = {block.number for block in after.missing}
        unshown |= {a.number for a, b in pairs if _either_unlabelled(a, b)}
        shown = {block.number for block in before.blocks if block.name != UNLABELLED}
        self._lost = (shown - unshown) | set(self._paired.values())

    def after(self, number: int) -> int | None:
        """None if the block is gone."""
        return self._paired.get(number, None if number in self._lost else number)


def match_blocks(before: Sequence[Block], after: Sequence[Block], addresses: bool) -> dict[int, int]:
    """Indexes in `before` to indexes in `after`."""
    if _same_layout(before, after):
        return {index: index for index in range(len(before))}
    matched: dict[int, int] = {}
    taken: set[int] = set()
    is_one_block = len(before) == len(after) == 1

    def may_pair(a: Block, b: Block) -> bool:
        """A machine block keeps its IR block for life, but one of two texts may not say which that is."""
        if a.ir_block == b.ir_block or _either_unlabelled(a, b):
            return True
        return not addresses and None in (a.ir_block, b.ir_block) and (a.number == b.number or is_one_block)

    def take(candidates: Sequence[tuple[int, int]]) -> bool:
        count = len(matched)
        for a, b in candidates:
            if a not in matched and b not in taken and may_pair(before[a], after[b]):
                matched[a] = b
                taken.add(b)
        return len(matched) > count

    old = grouped(range(len(before)), lambda i: before[i].ir_block)
    new = grouped(range(len(after)), lambda i: after[i].ir_block)
    take([(a[0], new[name][0]) for name, a in old.items() if name and len(a) == len(new.get(name, ())) == 1])

    if len(matched) == min(len(before), len(after)):
        return matched
    votes = _shared_instructions(before, after, addresses, matched)
    take(sorted(votes, key=lambda p: (before[p[0]].number != after[p[1]].number, -votes[p])))

    graphs = _neighbours(before), _neighbours(after)
    by_number = {block.number: index for index, block in enumerate(after)}
    contents = cache(lambda a: _content(before[a])), cache(lambda b: _content(after[b]))
    while True:
        evidence: dict[tuple[int, int], float] = defaultdict(float)
        for a in range(len(before)):
            if a in matched:
                continue
            for old_edges, new_edges in zip(*graphs, strict=True):
                near = {b for n in old_edges[0][a] if n in matched for b in new_edges[1][matched[n]]}
                for b in near - taken:
                    evidence[a, b] += 1
            same = by_number.get(before[a].number)
            if same is not None and not _either_unlabelled(before[a], after[same]):
                evidence[a, same] += weights.SAME_NUMBER
        for a, b in evidence:
            if contents[0](a) == contents[1](b):
                evidence[a, b] += weights.SAME_CONTENT
        likely = [pair for pair, weight in evidence.items() if weight > weights.ENOUGH_FOR_BLOCKS]
        if not take(sorted(likely, key=lambda pair: -evidence[pair])):
            break

    left = grouped((a for a in range(len(before)) if a not in matched), contents[0])
    right = grouped((b for b in range(len(after)) if b not in taken), contents[1])
    take([(a[0], right[key][0]) for key, a in left.items() if len(a) == len(right.get(key, ())) == 1])
    take([(0, 0)] if is_one_block and not addresses else _for_unlabelled(before, after))
    if all(
        before[a].number == after[b].number or _either_unlabelled(before[a], after[b])
        for a, b in matched.items()
    ):
        take([(a, by_number[block.number]) for a, block in enumerate(before) if block.number in by_number])
    return matched


def _either_unlabelled(a: Block, b: Block) -> bool:
    return UNLABELLED in (a.name, b.name)


def _for_unlabelled(before: Sequence[Block], after: Sequence[Block]) -> list[tuple[int, int]]:
    """The partners that an unlabelled block could have, those with most opcodes in common first."""
    pairs = [(0, b) for b in range(len(after)) if before[0].name == UNLABELLED]
    pairs += [(a, 0) for a in range(len(before)) if after[0].name == UNLABELLED]

    def opcodes(block: Block) -> Counter[str]:
        return Counter(i.opcode for i in block.instructions)

    return sorted(pairs, key=lambda pair: -(opcodes(before[pair[0]]) & opcodes(after[pair[1]])).total())


def _content(block: Block) -> tuple[str, ...]:
    return tuple([form(i).core for i in block.instructions])


def _same_layout(before: Sequence[Block], after: Sequence[Block]) -> bool:
    if len(before) != len(after):
        return False
    changed = [(a, b) for a, b in zip(before, after, strict=True) if a is not b]
    if any((a.number, a.ir_block, a.successors) != (b.number, b.ir_block, b.successors) for a, b in changed):
        return False
    # Two arms of a diamond can trade numbers and leave the same graph.
    namesakes = Counter(a.ir_block for a, _ in changed)
    contents = [(a.ir_block, _content(a), _content(b)) for a, b in changed if namesakes[a.ir_block] > 1]
    departed = {(name, old) for name, old, new in contents if old != new and len(old) > 0}
    return sum((name, new) in departed for name, old, new in contents if old != new) < 2


def _shared_instructions(
    before: Sequence[Block], after: Sequence[Block], addresses: bool, matched: dict[int, int]
) -> Counter[tuple[int, int]]:
    """Between the blocks that are not matched yet. An instruction that two blocks have says nothing."""

    def homes(blocks: Sequence[Block], settled: Container[int]) -> dict[Hashable, int]:
        found: dict[Hashable, int] = {}
        for index, block in enumerate(blocks):
            for instruction in () if index in settled else block.instructions:
                shape = form(instruction)
                if not shape.is_branch:
                    found[shape.core] = index if found.get(shape.core, index) == index else -1
                    if addresses and instruction.address:
                        found[instruction.address, shape.shape] = index
        opcodes = {key.partition(" ")[0] for key in found if type(key) is str}
        others = (i for index, block in enumerate(blocks) if index in settled for i in block.instructions)
        return found | {core: -1 for i in others if i.opcode in opcodes and (core := form(i).core) in found}

    old, new = homes(before, matched), homes(after, set(matched.values()))
    return Counter((a, new[key]) for key, a in old.items() if a >= 0 and new.get(key, -1) >= 0)


_Edges = list[list[int]]


def _neighbours(blocks: Sequence[Block]) -> tuple[tuple[_Edges, _Edges], tuple[_Edges, _Edges]]:
    """Each direction of travel through the graph, paired with the way back."""
    place = {block.number: index for index, block in enumerate(blocks)}
    successors = [[place[s] for s in block.successors if s in place] for block in blocks]
    predecessors: _Edges = [[] for _ in blocks]
    for index, targets in enumerate(successors):
        for target in targets:
            predecessors[target].append(index)
    return (predecessors, successors), (successors, predecessors)
