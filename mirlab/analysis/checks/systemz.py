"""Copies that SystemZ has no instruction for. llc expands them to nonsense without a word."""

from __future__ import annotations

from functools import lru_cache
from itertools import product

from mirlab import triples
from mirlab.analysis.checks.problems import ERROR, WARNING, Problem, Problems, may_be_older
from mirlab.analysis.checks.ssa import is_ssa
from mirlab.mir.model import MachineFunction
from mirlab.mir.operands import Register
from mirlab.target.facts import Facts, facts_for

_LOW, _HIGH, _ACCESS, _CC = "gr32bit", "grh32bit", "ar32bit", "ccr"
_WIDE = ("gr128bit", "fp128bit", "vr128bit")
# For each kind of destination, the kinds of source that can be copied to it.
_SOURCES = {
    _LOW: (_LOW, _HIGH),
    _HIGH: (_LOW, _HIGH),
    "gr64bit": ("gr64bit", "fp64bit"),
    "gr128bit": ("gr128bit", "vr128bit"),
    "vr16bit": ("vr16bit",),
    "vr32bit": ("vr32bit",),
    "fp64bit": ("gr64bit", "vr64bit"),
    "vr64bit": ("vr64bit",),
    "fp128bit": _WIDE,
    "vr128bit": _WIDE,
    _ACCESS: (_ACCESS,),
    _CC: (_LOW, _HIGH, _CC),
}
# What systemz-copy-physregs rewrites, as (destination, source). Before LLVM 11, expansion did it.
_THROUGH_LOW_WORD = {(_LOW, _ACCESS), (_LOW, _CC), (_ACCESS, _LOW)}


@lru_cache(maxsize=1 << 10)
def _kinds(facts: Facts, held: str, subreg: str | None) -> frozenset[str]:
    possible = facts.candidates(held, subreg)
    known = [kind for kind in _SOURCES if kind in facts.classes]
    return frozenset(kind for kind in known if not possible.isdisjoint(facts.classes[kind].members))


def _held(function: MachineFunction, r: Register) -> str:
    return (function.vregs[r.name].constraint or "") if r.is_virtual else r.name


def _described(function: MachineFunction, r: Register) -> str:
    return f"{r.spelling} ({_held(function, r)})" if r.is_virtual else r.name


def copies(function: MachineFunction) -> Problems:
    facts = facts_for(function.target) if triples.backend(function.target) == "SystemZ" else None
    if not facts:
        return
    for position, copy in enumerate(function.instructions):
        if not copy.is_copy:
            continue
        dst, src = copy.registers[:2]
        into, out_of = (_kinds(facts, _held(function, r), r.subreg) for r in (dst, src))
        pairs = set(product(into, out_of))
        if not pairs or "undef" in src.flags or any(b in _SOURCES[a] for a, b in pairs):
            continue
        what = f"{_described(function, src)} to {_described(function, dst)}"
        special = _ACCESS in into | out_of or _CC in out_of
        if special and (dst.is_virtual or src.is_virtual) and (into | out_of) & {_LOW, _HIGH}:
            # systemz-copy-physregs is the last pass to see SSA form.
            if _HIGH in into | out_of and not is_ssa(function):
                message = (
                    f"the copy from {what} may get a high word, and EAR, SAR and IPM take only low words"
                )
                yield Problem("unconstrained-copy", position, message, WARNING)
        elif pairs & _THROUGH_LOW_WORD:
            # TiedOpsRewritten is newer than the pass, so a dump that has it is not from LLVM 10.
            old = may_be_older(function) and "TiedOpsRewritten" not in function.properties
            message = f"since LLVM 11 a copy from {what} must be rewritten before allocation"
            yield Problem("impossible-copy", position, message, WARNING if old else ERROR)
        else:
            yield Problem("impossible-copy", position, f"SystemZ has no instruction that copies {what}")
