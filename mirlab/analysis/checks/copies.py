"""Copies that a backend has no instruction for. llc expands them to nonsense without a word."""

from __future__ import annotations

from functools import lru_cache

from mirlab.analysis.checks.problems import ERROR, WARNING, Problem, Problems, may_be_older
from mirlab.analysis.checks.ssa import is_ssa
from mirlab.mir import MachineFunction, Register
from mirlab.target.backends import backend_for
from mirlab.target.facts import Facts, facts_for


@lru_cache(maxsize=1 << 10)
def _kinds(facts: Facts, kinds: tuple[str, ...], held: str, subreg: str | None) -> frozenset[str]:
    possible = facts.candidates(held, subreg)
    known = [kind for kind in kinds if kind in facts.classes]
    return frozenset(kind for kind in known if not possible.isdisjoint(facts.classes[kind].members))


def _held(function: MachineFunction, r: Register) -> str:
    return (function.vregs[r.name].constraint or "") if r.is_virtual else r.name


def _described(function: MachineFunction, r: Register) -> str:
    return f"{r.spelling} ({_held(function, r)})" if r.is_virtual else r.name


def impossible_copies(function: MachineFunction) -> Problems:
    backend = backend_for(function.target)
    sources = backend.copy_sources
    if not backend.copy_fault or not (facts := facts_for(function.target)):
        return
    for position, copy in enumerate(function.instructions):
        if not copy.is_copy:
            continue
        dst, src = copy.registers[:2]
        into, out_of = (_kinds(facts, tuple(sources), _held(function, r), r.subreg) for r in (dst, src))
        if not (into and out_of) or "undef" in src.flags or any(out_of & {*sources[a]} for a in into):
            continue
        # TiedOpsRewritten came after LLVM 11.
        is_old = may_be_older(function) and "TiedOpsRewritten" not in function.properties
        has_vreg = dst.is_virtual or src.is_virtual
        if fault := backend.copy_fault(into, out_of, has_vreg, is_ssa(function), is_old):
            message = fault.message.format(f"{_described(function, src)} to {_described(function, dst)}")
            yield Problem(fault.rule, position, message, ERROR if fault.is_error else WARNING)
