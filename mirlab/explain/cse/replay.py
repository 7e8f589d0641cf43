"""machine-cse's walk, done again with its outcome known.

llc's output says which instructions went. The walk restores what the pass saw when it reached each one: the
values in scope, who used them, and what had been erased so far.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from mirlab.analysis.graph import graph
from mirlab.explain.cse.decision import results
from mirlab.explain.cse.expressions import Expression, exclusion, expression, flags_of, is_computation
from mirlab.explain.cse.nodes import Node
from mirlab.mir import MachineFunction
from mirlab.target.facts import facts_for

_MOST_COPIES_TRIED = 4


class Users:
    """The instructions that read one vreg."""

    def __init__(self) -> None:
        self.nodes: dict[Node, None] = {}
        self.phis: dict[Node, None] = {}
        self.blocks: Counter[int] = Counter()

    def add(self, node: Node) -> None:
        if node not in self.nodes:
            self.nodes[node] = None
            self.blocks[node.block] += 1
            if node.instruction.is_phi:
                self.phis[node] = None

    def discard(self, node: Node) -> None:
        if node in self.nodes:
            del self.nodes[node]
            self.blocks[node.block] -= 1
            self.phis.pop(node, None)


class Match(NamedTuple):
    """`how` is `identical`, `copy-propagated`, `commuted`, `reordered`, `other-part` or `unknown`."""

    earlier: Node
    how: str
    through: tuple[str, ...] = ()
    """The COPY results that had to be looked through."""


class Replay:
    def __init__(
        self, before: MachineFunction, after: MachineFunction, blocks: dict[int, list[Node]]
    ) -> None:
        self.before, self.after, self.blocks = before, after, blocks
        self.facts, self.graph = facts_for(before.target), graph(before)
        self.replaced: dict[str, str] = {}
        self.erased: set[Node] = set()
        self.users: defaultdict[str, Users] = defaultdict(Users)
        self.definitions: dict[str, Node] = {}
        self._scope: defaultdict[tuple[str, Expression], list[Node]] = defaultdict(list)
        for node in self.nodes():
            self.definitions.update(dict.fromkeys(results(node.instruction), node))
            for r in () if node.instruction.is_debug else node.instruction.uses:
                if r.is_virtual:
                    self.users[r.name].add(node)

    def nodes(self) -> Iterator[Node]:
        return (node for nodes in self.blocks.values() for node in nodes)

    def walk(self) -> Iterator[tuple[Node, Match | None]]:
        """Each computation and its dominating twin. The state is that of the moment the pass decided."""
        edges = self.graph
        entered = [number for number, leaving in edges.walk(edges.successors) if not leaving]
        rank = {number: index for index, number in enumerate(entered)}
        # A block's number stands for entering it, and the list of its keys for leaving it.
        pending: list[int | list[tuple[str, Expression]]] = [*entered[:1]]
        while pending:
            item = pending.pop()
            if isinstance(item, list):
                for key in item:
                    self._scope[key].pop()
                continue
            opened: list[tuple[str, Expression]] = []
            pending += [opened, *sorted(edges.dominator_children[item], key=rank.__getitem__)]
            for node in self.blocks[item]:
                if node.final is None and not node.instruction.is_copy:
                    match = self._replacement(node)
                    yield node, match
                    self._eliminate(node, match)
                elif node.final:
                    self._follow(node, {r.name for r in node.final.uses})
                    if is_computation(node.final, self.facts):
                        yield node, self._twin(expression(node.final))
                        opened += self._enter(node)

    def _enter(self, node: Node) -> list[tuple[str, Expression]]:
        assert node.final
        key = expression(node.final)
        keys = [("any", key), ("reordered", key.in_any_order), ("other-part", key.in_any_part)]
        if not exclusion(node.instruction, self.facts):
            keys += [("identical", key), ("commuted", key.in_any_order)]
        for each in keys:
            self._scope[each].append(node)
        return keys

    def _nearest(self, table: str, key: Expression) -> Node | None:
        found = self._scope.get((table, key))
        return found[-1] if found else None

    def _twin(self, key: Expression) -> Match | None:
        if earlier := self._nearest("identical", key) or self._nearest("any", key):
            return Match(earlier, "identical")
        if earlier := self._nearest("reordered", key.in_any_order):
            return Match(earlier, "reordered")
        earlier = self._nearest("other-part", key.in_any_part)
        return Match(earlier, "other-part") if earlier else None

    def source_of(self, name: str) -> str | None:
        """The vreg that this one is a whole copy of."""
        node = self.definitions.get(name)
        if not node or not node.instruction.is_copy:
            return None
        dst, src = node.instruction.registers[:2]
        whole = src.is_virtual and not src.subreg and not dst.subreg
        return self.replaced.get(src.name, src.name) if whole else None

    def _propagations(self, key: Expression) -> Iterator[dict[str, str]]:
        """Every copy first. One whose classes clash is left alone, so then fewer."""
        sources = {name: source for name, _ in key.inputs if (source := self.source_of(name))}
        if sources:
            yield sources
        for size in range(len(sources) - 1, 0, -1) if len(sources) <= _MOST_COPIES_TRIED else ():
            yield from map(dict, combinations(sources.items(), size))

    def _replacement(self, node: Node) -> Match | None:
        """What an erased instruction gave way to."""
        key = expression(node.instruction).renamed(self.replaced)
        tries = [(key.renamed(sources), tuple(sources)) for sources in self._propagations(key)]
        # Another version of LLVM may take as a candidate what these facts exclude, hence the second round.
        for exact, loose in (("identical", "commuted"), ("any", "reordered")):
            for each, through in ((key, ()), *tries):
                if earlier := self._nearest(exact, each):
                    return Match(earlier, "copy-propagated" if through else "identical", through)
            seen = self._seen_in_users(node)
            for each, through in (*tries, (key, ())):
                if (earlier := self._nearest(loose, each.in_any_order)) and seen in (None, earlier):
                    return Match(earlier, "commuted", through)
        # Commuting can change an opcode or a condition code, as only the target knows.
        commutable = "commutable" in (flags_of(node.instruction, self.facts) or ())
        return Match(seen, "commuted" if commutable else "unknown") if seen else None

    def _seen_in_users(self, node: Node) -> Node | None:
        """The one value that a surviving user now reads in place of this one."""
        for name in results(node.instruction):
            for user in self.users[name].nodes:
                old = Counter(self.replaced.get(r.name, r.name) for r in user.instruction.uses)
                new = Counter(r.name for r in user.final.uses) if user.final else old
                if list(old - new) == [name] and len(new - old) == 1:
                    return self.definitions.get(next(iter(new - old)))
        return None

    def _follow(self, node: Node, now: set[str]) -> None:
        """Repeat the copy propagation that left `node` reading `now`."""
        if node.is_new or node.instruction is node.final:
            return
        for r in node.instruction.uses:
            name = self.replaced.get(r.name, r.name)
            if name not in now and (source := self.source_of(name)):
                self.users[name].discard(node)
                self.users[source].add(node)
                copy = self.definitions[name]
                if copy.final is None and not self.users[name].nodes:
                    self.erased.add(copy)
                    self.users[source].discard(copy)

    def _eliminate(self, node: Node, match: Match | None) -> None:
        kept = {r.name for r in match.earlier.final.uses} if match and match.earlier.final else set()
        self._follow(node, kept)
        self.erased.add(node)
        for name in kept.union(self.replaced.get(r.name, r.name) for r in node.instruction.uses):
            self.users[name].discard(node)
        if match:
            for old, new in zip(results(node.instruction), results(match.earlier.instruction), strict=False):
                self.replaced[old] = new
                for user in self.users.pop(old, Users()).nodes:
                    self.users[new].add(user)
