"""MachineLICM's rules for leaving an invariant instruction where it is, in the order that it applies them."""

from __future__ import annotations

import re
from functools import cache, cached_property

from mirlab.analysis.graph import graph
from mirlab.analysis.registers import register_file
from mirlab.analysis.vregs import vregs
from mirlab.explain.cse.decision import Reason, results
from mirlab.explain.cse.expressions import exclusion, flags_of, is_call
from mirlab.explain.hoisting.estimate import Estimate
from mirlab.explain.hoisting.invariants import Invariant, units
from mirlab.history import History, Step
from mirlab.mir import Instruction, Register
from mirlab.target.backends import backend_for
from mirlab.target.facts import facts_for

_LARGE_SWITCH = 25
_HOISTS_MORE = 18
"""The LLVM from which plain loads, and what is invariant only in an inner loop, are hoisted."""
_KEEPS_INLINE_ASM = 21
_CALL_FRAME = re.compile("ADJCALLSTACK|CALLSEQ_", re.I)
_OF_INLINE_ASM = {
    "sideeffect": "side-effects",
    "mayload": "load",
    "maystore": "store",
    "isconvergent": "convergent",
}
_MEANINGS = {
    "cheap": "It is as cheap as a move, which is not worth a register held through the loop.",
    "not-always-executed": "Registers are short, and bb.{block} does not run in every iteration.",
    "hotter-block": "By the profile, the loop's preheader runs far more often than bb.{block}.",
    "load": "Hoisting loads that are not marked invariant is switched off.",
}


class LicmRules:
    """Of the function as the pass left it."""

    def __init__(self, history: History, step: Step) -> None:
        self._step, self._function = step, step.after
        self._graph, self._facts = graph(step.after), facts_for(step.after.target)
        self._is_old = bool(history.origin and 0 < history.origin.compile.tool.major < _HOISTS_MORE)
        self._keeps_asm = not (history.origin and 0 < history.origin.compile.tool.major < _KEEPS_INLINE_ASM)
        self._barrier, self._always_runs = cache(self._find_barrier), cache(self._dominates_exits)
        self._blocks = {block.number: block for block in step.after.blocks}

    def _flags(self, instruction: Instruction) -> frozenset[str]:
        if instruction.opcode.startswith("INLINEASM"):
            return frozenset(name for word, name in _OF_INLINE_ASM.items() if word in instruction.text)
        known = flags_of(instruction, self._facts)
        accesses = [
            (["load"] if m.is_load else []) + (["store"] if m.is_store else []) for m in instruction.memory
        ]
        return frozenset(name for each in accesses for name in each) if known is None else known

    def _find_barrier(self, header: int) -> str | None:
        """What in a loop may change what a load reads. A call stands also for the instructions that set it up."""
        code = [(n, each) for n in sorted(self._graph.loops[header]) for each in self._blocks[n].instructions]
        for number, each in code:
            if is_call(each, self._facts):
                return f"the call in bb.{number}"
        frames = [number for number, each in code if _CALL_FRAME.search(each.opcode)]
        for number, each in code:
            writes = self._flags(each) & {"store", "side-effects"} or _is_ordered(each)
            if writes and not _CALL_FRAME.search(each.opcode):
                return f"{each.opcode} in bb.{number}"
        # A call that is still a pseudo, as for thread-local storage, shows only by its frame. So does an alloca.
        return f"the call or stack allocation in bb.{frames[0]}" if frames else None

    def _dominates_exits(self, block: int, header: int) -> bool:
        body = self._graph.loops[header]
        exits = (n for n in body if not body.issuperset(self._graph.successors[n]))
        return all(self._graph.dominates(block, n) for n in exits)

    def _effects(self, each: Invariant) -> Reason | None:
        instruction, flags = each.instruction, self._flags(each.instruction)
        if instruction.opcode.startswith("INLINEASM") and self._keeps_asm:
            return Reason(
                "inline-asm",
                f"From LLVM {_KEEPS_INLINE_ASM}, inline assembly is never hoisted, since it may trap.",
            )
        if "store" in flags:
            return Reason("side-effects", "It may write to memory.")
        if _is_ordered(instruction):
            return Reason("side-effects", "It is a volatile or atomic access.")
        if "fp-exception" in flags and "nofpexcept" not in instruction.flags:
            return Reason("side-effects", "It may raise a floating-point exception.")
        return (
            Reason("side-effects", "It has side effects that LLVM does not model.")
            if "side-effects" in flags
            else None
        )

    def _load(self, each: Invariant) -> Reason | None:
        instruction = each.instruction
        if "load" not in self._flags(instruction):
            return None
        if not instruction.memory:
            return Reason("load", "It loads, and has no memory operand to say from where.")
        if exclusion(instruction, self._facts) and instruction.opcode != "LOAD_STACK_GUARD":
            if barrier := self._barrier(each.header):
                return Reason(
                    "load", f"It loads what {barrier} may change. The pass does not ask whether they alias."
                )
            if self._is_old:
                return Reason(
                    "load", f"Before LLVM {_HOISTS_MORE}, only a load that is marked invariant is hoisted."
                )
        if _cannot_trap(instruction):
            return None
        if not self._always_runs(each.block, each.header):
            return Reason("load", f"It may trap, and the loop can end without running bb.{each.block}.")
        if not self._always_runs(each.block, asked := self._loop_asked_about(each)):
            return Reason(
                "load",
                f"It may trap, and the outer loop at bb.{asked} can end without running bb.{each.block}. "
                "The pass asks that once for each block, and keeps the answer for the inner loops.",
            )
        return None

    def _loop_asked_about(self, each: Invariant) -> int:
        """The outermost loop that memory lets the block's first such load leave."""
        around = [header for header, body in self._graph.loops.items() if each.block in body]
        for load in self._blocks[each.block].instructions:
            flags = self._flags(load)
            if "load" in flags and "store" not in flags and not _is_ordered(load) and not _cannot_trap(load):
                is_invariant = not exclusion(load, self._facts)
                for header in around:
                    if is_invariant or not (self._is_old or self._barrier(header)):
                        return header
        return each.header

    @cached_property
    def _written(self) -> set[int | str]:
        named = {r.name for i in self._function.instructions for r in i.defs if r.is_physical}
        return {unit for name in named for unit in units(name, self._facts)}

    def _may_change(self, register: Register, user: Instruction) -> bool:
        facts, name = self._facts, register.name
        if facts and (
            facts.is_constant(name) or backend_for(self._function.target).cse_ignores(register, user)
        ):
            return False
        return not units(name, facts).isdisjoint(self._written | register_file(self._function).units)

    def _physreg(self, each: Invariant) -> Reason | None:
        live_in = {u for name in self._blocks[each.header].live_ins for u in units(name, self._facts)}
        for r in (r for r in each.instruction.registers if r.is_physical):
            if r.is_def and "dead" not in r.flags:
                return Reason("physreg", f"It sets {r.name}, which is not marked dead.")
            if r.is_def and not live_in.isdisjoint(units(r.name, self._facts)):
                return Reason("physreg", f"It overwrites {r.name}, which is live into the loop.")
            if not r.is_def and self._may_change(r, each.instruction):
                return Reason("physreg", f"It reads {r.name}, which is not constant.")
        return None

    def _unreached(self, each: Invariant) -> Reason | None:
        """The pass walks an outermost loop down its dominator tree."""
        edges = self._graph
        outer = next(header for header, body in edges.loops.items() if each.block in body)
        number = each.block
        while number != outer:
            number = edges.immediate_dominators[number]
            if len(edges.successors[number]) >= _LARGE_SWITCH:
                return Reason(
                    "not-always-executed",
                    f"It is under the large switch in bb.{number}, where the pass stops.",
                )
        has_one = self._has_preheader(outer, is_outermost=True)
        if not has_one or self._last_loop_tried(each) is None:
            header = each.header if has_one else outer
            return Reason(
                "no-preheader", f"The loop at bb.{header} has no single block before it to hoist into."
            )
        if self._is_old and each.header != outer and self._varies_in(each.instruction, outer):
            return Reason(
                "inner-loop", f"Before LLVM {_HOISTS_MORE}, only what leaves the outermost loop is hoisted."
            )
        return None

    def _has_preheader(self, header: int, is_outermost: bool) -> bool:
        """The pass splits an edge to make one, but only for an outermost loop."""
        edges = self._graph
        outside = [n for n in edges.predecessors[header] if n not in edges.loops[header]]
        is_plain = len(outside) == 1 and (is_outermost or len(edges.successors[outside[0]]) == 1)
        return is_plain and "landing-pad" not in self._blocks[header].attributes

    def _last_loop_tried(self, each: Invariant) -> int | None:
        """The innermost loop that it could leave. The pass tries each from the outermost in, if it has a preheader."""
        around = [header for header, body in self._graph.loops.items() if each.block in body]
        for header in reversed(around):
            if self._has_preheader(header, header == around[0]) and not self._varies_in(
                each.instruction, header
            ):
                return header
        return None

    def _varies_in(self, instruction: Instruction, header: int) -> bool:
        inputs = (p for r in instruction.uses if r.is_virtual for p in vregs(self._function)[r.name].defs)
        return any(self._function.block_at(p).number in self._graph.loops[header] for p in inputs)

    def barred(self, each: Invariant) -> Reason | None:
        """What keeps it whatever it would save."""
        converges = (
            "convergent" in self._flags(each.instruction) and "noconvergent" not in each.instruction.flags
        )
        return (
            self._effects(each)
            or self._load(each)
            or (Reason("convergent", "Which threads run it together must not change.") if converges else None)
            or self._physreg(each)
            or self._unreached(each)
        )

    def _feeds_phi(self, each: Invariant) -> bool:
        """Directly or through copies, in the loop or just after it."""
        header = self._last_loop_tried(each)
        function, body = self._function, self._graph.loops[each.header if header is None else header]
        near = body.union(*(self._graph.successors[n] for n in body))
        pending = results(each.instruction)
        while pending:
            for position in vregs(function)[pending.pop()].uses:
                user, block = function.instructions[position], function.block_at(position).number
                if user.is_phi and block in near:
                    return True
                pending += results(user) if user.is_copy and block in body else []
        return False

    @cached_property
    def _estimate(self) -> Estimate:
        return Estimate(self._step)

    def meaning(self, name: str, each: Invariant) -> str:
        return _MEANINGS[name].format(block=each.block)

    def unprofitable(self, each: Invariant) -> Reason:
        """Why one that could have moved did not, where no flag shows it."""
        if not self._facts:
            return Reason(
                "unexplained", f"There are no target facts for {self._function.target or 'this target'}."
            )
        is_cheap = "cheap" in self._flags(each.instruction) or re.match(
            "COPY|SUBREG_TO_REG", each.instruction.opcode
        )
        if is_cheap and self._feeds_phi(each):
            return Reason(
                "cheap", "It is as cheap as a move, and feeds a phi, so a copy would take its place."
            )
        if self._estimate.is_short(each):
            return Reason(
                "pressure", "Its result would hold a register, and the pass counts none free in the loop."
            )
        if is_cheap:
            return Reason("cheap", self.meaning("cheap", each))
        return Reason("unexplained", "None of the rules that mirlab knows keeps it.")


def _cannot_trap(load: Instruction) -> bool:
    return not load.memory or any((m.place or "").startswith(("got", "constant-pool")) for m in load.memory)


def _is_ordered(instruction: Instruction) -> bool:
    return any("volatile" in m.flags or m.ordering not in (None, "unordered") for m in instruction.memory)
