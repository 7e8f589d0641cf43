"""What became of each instruction in a run of machine-cse.

The pass never reorders and never renames a definition. That makes an exact answer possible, where the general
diff would pair an erased instruction with its hoisted twin.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from mirlab.diff.matching import spans
from mirlab.explain.cse.decision import result
from mirlab.mir.model import Instruction, MachineFunction


@dataclass(slots=True, eq=False)
class Node:
    block: int
    index: int
    """Its place among the nodes of its block."""
    instruction: Instruction
    """As the pass found it, or as it left one that it made."""
    position: int
    """In the function before the pass, or after it for one that it made."""
    final: Instruction | None
    """None if the pass erased it."""
    is_new: bool = False

    @property
    def label(self) -> str:
        return result(self.instruction) or self.instruction.opcode


def align(before: MachineFunction, after: MachineFunction) -> dict[int, list[Node]] | None:
    """Each block's instructions, old and new. None if the change is not of a kind that machine-cse makes."""
    if [(b.number, b.successors) for b in before.blocks] != [(b.number, b.successors) for b in after.blocks]:
        return None
    old, new = before.instructions, after.instructions
    had, has = set(map(result, old)), set(map(result, new))
    blocks: dict[int, list[Node]] = {}
    for block, left, right in zip(before.blocks, spans(before), spans(after), strict=True):
        erased = {a for a in left if (name := result(old[a])) and name not in has}
        made = [b for b in right if (name := result(new[b])) and name not in had]
        stayed = sorted(set(right).difference(made))
        pairs = dict(_paired(old, new, [a for a in left if a not in erased], stayed))
        if len(pairs) != len(stayed) or any(result(old[a]) != result(new[b]) for a, b in pairs.items()):
            return None
        nodes = blocks[block.number] = []
        made.reverse()
        for a in (*left, None):
            while made and (a is None or made[-1] < pairs.get(a, -1)):
                b = made.pop()
                nodes.append(Node(block.number, len(nodes), new[b], b, new[b], True))
            if a is not None:
                nodes.append(Node(block.number, len(nodes), old[a], a, new[pairs[a]] if a in pairs else None))
    return blocks


def _paired(
    old: tuple[Instruction, ...], new: tuple[Instruction, ...], left: list[int], right: list[int]
) -> Iterator[tuple[int, int]]:
    """`right` is `left` less a few instructions that define no vreg."""
    done = 0
    for index, a in enumerate(left):
        if done == len(right):
            return
        spare = len(left) - index > len(right) - done
        if not spare or result(old[a]) or _is_same(old[a], new[right[done]], old[left[index + 1]]):
            yield a, right[done]
            done += 1


def _is_same(was: Instruction, now: Instruction, following: Instruction) -> bool:
    if was.address is not None and now.address is not None:
        return was.address == now.address
    if was.opcode != now.opcode or result(now):
        return False
    return following.opcode != now.opcode or _shared(was, now) >= _shared(following, now)


def _shared(a: Instruction, b: Instruction) -> int:
    pairs = zip(a.operands, b.operands, strict=False)
    return sum(getattr(x, "name", x) == getattr(y, "name", y) for x, y in pairs)
