"""Why a physical register stands between an instruction and its twin."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from itertools import chain, islice

from mirlab.explain.cse.nodes import Node
from mirlab.explain.cse.replay import Replay
from mirlab.mir import Instruction, Register, RegMask
from mirlab.target.backends import backend_for

_USUAL_LOOK_AHEAD = 5
_SEARCHED_FOR_A_CULPRIT = 60


class Physregs:
    def __init__(self, replay: Replay) -> None:
        self._replay, self._facts = replay, replay.facts
        self._look_ahead = self._facts.cse_look_ahead if self._facts else _USUAL_LOOK_AHEAD
        self._backend = backend_for(replay.before.target)
        self._varies: dict[str, bool] = {}

    def obstacle(self, node: Node, earlier: Node) -> str | None:
        reads = [
            r.name for r in node.instruction.uses if r.is_physical and self._matters(r, node.instruction)
        ]
        written = [r for r in node.instruction.defs if r.is_physical]
        if both := next((r.name for r in written if self._among(r.name, reads)), None):
            return f"{node.instruction.opcode} both reads and writes {both}"
        live = [r.name for r in written if "dead" not in r.flags and not self._soon_overwritten(r.name, node)]
        if not reads and not live:
            return None
        role = f"it reads {reads[0]}" if reads else f"it sets {live[0]}, which is not known to be dead"
        if earlier.block != node.block:
            if self._replay.graph.predecessors[node.block] != [earlier.block]:
                where = f"bb.{earlier.block}, which is not the sole predecessor of bb.{node.block}"
                return f"{role}, and the earlier {earlier.instruction.opcode} is in {where}"
            if held := next((r for r in live if self._is_allocatable_or_reserved(r)), None):
                return f"{held} would have to stay live from bb.{earlier.block} into bb.{node.block}"
        return self._in_between(node, earlier, reads + live, role)

    def _in_between(self, node: Node, earlier: Node, registers: list[str], role: str) -> str | None:
        most = max(self._look_ahead, _SEARCHED_FOR_A_CULPRIT)
        between = list(islice(self._between(earlier, node), most))
        for other in between:
            if any(type(o) is RegMask for o in other.operands):
                return f"{role}, and {other.opcode} lies in between with a regmask"
            for r in other.defs:
                if r.is_physical and (hit := self._among(r.name, registers)):
                    return f"{hit} is redefined by {other.opcode} in between"
        if self._facts and len(between) >= self._look_ahead:
            count = f"{len(between)}{' or more' if len(between) == most else ''}"
            return (
                f"{role}, and {count} instructions lie in between; the pass looks past {self._look_ahead - 1}"
            )
        return None

    def _present(self, block: int, start: int, stop: int | None = None) -> Iterator[Instruction]:
        nodes, erased = self._replay.blocks[block], self._replay.erased
        for index in range(start, len(nodes) if stop is None else stop):
            if nodes[index] not in erased and not nodes[index].instruction.is_debug:
                yield nodes[index].instruction

    def _between(self, earlier: Node, node: Node) -> Iterator[Instruction]:
        if earlier.block == node.block:
            return self._present(node.block, earlier.index + 1, node.index)
        return chain(
            self._present(earlier.block, earlier.index + 1), self._present(node.block, 0, node.index)
        )

    def _among(self, register: str, others: list[str]) -> str | None:
        facts = self._facts
        return next((r for r in others if r == register or (facts and facts.overlap(r, register))), None)

    def _soon_overwritten(self, register: str, node: Node) -> bool:
        """Dead flags are incomplete this early, so the pass looks a few instructions on."""
        for other in islice(self._present(node.block, node.index + 1), self._look_ahead):
            touching = [r for r in other.registers if r.is_physical and self._among(r.name, [register])]
            if any(not r.is_def for r in touching):
                return False
            masks = [o for o in other.operands if type(o) is RegMask]
            if touching or any(register not in self._preserved(mask) for mask in masks):
                return True
        return False

    def _preserved(self, mask: RegMask) -> frozenset[str]:
        return (self._facts and self._facts.preserved_by(mask)) or frozenset(mask.listed)

    @cached_property
    def _written(self) -> list[str]:
        return list({r.name for i in self._replay.before.instructions for r in i.defs if r.is_physical})

    @cached_property
    def _allocatable(self) -> frozenset[str]:
        facts = self._facts
        if not facts:
            return frozenset()
        members = {r for c in facts.classes.values() if c.allocatable for r in c.members}
        return frozenset(r for r in members if not facts.is_reserved(r))

    def _is_allocatable_or_reserved(self, register: str) -> bool:
        return register in self._allocatable or bool(self._facts and self._facts.is_reserved(register))

    def _matters(self, r: Register, user: Instruction) -> bool:
        """A register that nothing can write holds the same value everywhere."""
        if self._backend.cse_ignores(r, user) or (self._facts and self._facts.is_constant(r.name)):
            return False
        if r.name not in self._varies:
            written = bool(self._among(r.name, self._written))
            self._varies[r.name] = written or r.name in self._allocatable
        return self._varies[r.name]
