"""Why machine-cse kept a repeated computation. The tests come in the order the pass makes them."""

from __future__ import annotations

from mirlab.explain.cse.decision import Reason, results
from mirlab.explain.cse.expressions import COPY_LIKE, exclusion, expression, flags_of, reads_argument
from mirlab.explain.cse.nodes import Node
from mirlab.explain.cse.physregs import Physregs
from mirlab.explain.cse.replay import Match, Replay


class CseRules:
    def __init__(self, replay: Replay, optnone: bool) -> None:
        self._replay, self._facts, self._optnone = replay, replay.facts, optnone
        self._physregs = Physregs(replay)

    def dominated(self, node: Node, match: Match) -> Reason:
        earlier = match.earlier
        if match.how == "other-part":
            return self._other_part(node, earlier)
        if reason := self._passed_over(node):
            return reason
        if reason := exclusion(earlier.instruction, self._facts):
            return Reason(reason.name, f"{earlier.label} cannot be reused: {reason.detail}")
        if match.how == "reordered":
            return self._reordered(node, earlier)
        rules = (self._physreg, self._convergent, self._unprofitable, self._class_conflict, self._argument)
        return next(filter(None, (rule(node, earlier) for rule in rules)), None) or self._unexplained(node)

    def not_dominated(self, node: Node, other: Node) -> Reason:
        where = f"{other.label} is in bb.{other.block}, which does not dominate bb.{node.block}"
        return self._passed_over(node) or Reason("not-dominated", where)

    def _flags(self, node: Node) -> frozenset[str]:
        return flags_of(node.instruction, self._facts) or frozenset()

    def _passed_over(self, node: Node) -> Reason | None:
        if self._optnone:
            return Reason("optnone", f"{self._replay.before.name} is optnone, so the pass skips it")
        return exclusion(node.instruction, self._facts)

    def _other_part(self, node: Node, earlier: Node) -> Reason:
        inputs = (expression(n.final or n.instruction).inputs for n in (node, earlier))
        mine, theirs = next((a, b) for a, b in zip(*inputs, strict=True) if a != b)
        this, that = (f"{name}.{part}" if part else f"all of {name}" for name, part in (mine, theirs))
        return Reason("different-subregister", f"it reads {this}, where {earlier.label} reads {that}")

    def _reordered(self, node: Node, earlier: Node) -> Reason:
        opcode, flags = node.instruction.opcode, flags_of(node.instruction, self._facts)
        if flags is None:
            return self._unexplained(node)
        why = (
            f"commuting {opcode} does not give that form"
            if "commutable" in flags
            else f"LLVM does not mark {opcode} as commutable"
        )
        return Reason("not-commutable", f"{earlier.label} has the same inputs in another order, and {why}")

    def _physreg(self, node: Node, earlier: Node) -> Reason | None:
        obstacle = self._physregs.obstacle(node, earlier)
        return Reason("physreg", obstacle) if obstacle else None

    def _convergent(self, node: Node, earlier: Node) -> Reason | None:
        convergent = "convergent" in self._flags(node) and "noconvergent" not in node.instruction.flags
        if not convergent or node.block == earlier.block:
            return None
        where = f"{earlier.label} is in another block, bb.{earlier.block}"
        return Reason("convergent", f"{node.instruction.opcode} is convergent, and {where}")

    def _unprofitable(self, node: Node, earlier: Node) -> Reason | None:
        users = self._replay.users
        for mine, theirs in zip(results(node.instruction), results(earlier.instruction), strict=True):
            if all(user in users[theirs].nodes for user in users[mine].nodes):
                continue  # The earlier value would live no longer than it does.
            # The pass asks about cheapness first, but the opcode's flag only suggests the target's answer.
            why = self._only_copied(node, mine) or self._feeds_phi(node, theirs) or self._cheap(node, earlier)
            if why:
                return Reason("unprofitable", why)
        return None

    def _only_copied(self, node: Node, name: str) -> str | None:
        if any(r.is_virtual for r in node.instruction.uses):
            return None
        if any(user.instruction.opcode not in COPY_LIKE for user in self._replay.users[name].nodes):
            return None
        return f"{node.instruction.opcode} reads no vreg, and only copies use {name}"

    def _feeds_phi(self, node: Node, name: str) -> str | None:
        users = self._replay.users[name]
        if not users.phis or users.blocks[node.block]:
            return None
        phi = next(iter(users.phis))
        return f"{name} feeds the phi {phi.label} in bb.{phi.block}, and has no use in bb.{node.block}"

    def _cheap(self, node: Node, earlier: Node) -> str | None:
        if "cheap" not in self._flags(node) or not self.is_far(node, earlier):
            return None
        where = f"{earlier.label} is in bb.{earlier.block}, not in bb.{node.block} or a predecessor of it"
        return f"{node.instruction.opcode} is as cheap as a move, and {where}"

    def is_far(self, node: Node, earlier: Node) -> bool:
        return (
            node.block != earlier.block and earlier.block not in self._replay.graph.predecessors[node.block]
        )

    def _class_conflict(self, node: Node, earlier: Node) -> Reason | None:
        # Earlier eliminations may have narrowed the survivor, so its class is read after the pass.
        before, after = self._replay.before.vregs, self._replay.after.vregs
        for mine, theirs in zip(results(node.instruction), results(earlier.instruction), strict=True):
            a, b = before.get(mine) or after[mine], after[theirs]
            if a.type and b.type and a.type != b.type:
                return Reason("class-conflict", f"{mine} has type {a.type}, and {theirs} has type {b.type}")
            if a.constraint and b.constraint and self._clash(a.constraint, b.constraint):
                both = f"{mine} is {a.constraint} and {theirs} is {b.constraint}"
                return Reason("class-conflict", f"{both}, which have no class in common")
        return None

    def _clash(self, a: str, b: str) -> bool:
        facts = self._facts
        if not facts or a == b or not all(c in facts.classes or c in facts.banks for c in (a, b)):
            return False
        return facts.common_subclass(a, b) is None

    def _argument(self, node: Node, earlier: Node) -> Reason | None:
        for access in (*node.instruction.memory, *earlier.instruction.memory):
            if reads_argument(access) and "invariant" not in access.flags:
                return Reason("load", f"{access.place} is not known to be immutable")
        return None

    def _unexplained(self, node: Node) -> Reason:
        if not self._facts:
            why = f"mirlab has no facts about {self._replay.before.target or 'this target'}"
        elif not self._facts.opcode(node.instruction.opcode):
            why = f"the facts, from LLVM {self._facts.llvm}, do not describe {node.instruction.opcode}"
        else:
            why = "none of the rules that mirlab models applies"
        return Reason("unexplained", why)
