"""What LLVM's verifier said of a function, with the cause where it names only the victim."""

from __future__ import annotations

from mirlab.analysis.checks.problems import Problem, Problems
from mirlab.mir import MachineFunction, RegMask
from mirlab.target.facts import facts_for

_NOT_LIVE = ("Using an undefined physical register", "Using a killed virtual register")


def verifier_reports(function: MachineFunction) -> Problems:
    for position, message in function.objections:
        causes = []
        if position is not None and message in _NOT_LIVE:
            read = dict.fromkeys(r.name for r in function.instructions[position].registers if r.reads)
            causes = [cause for name in read if (cause := _ended_by(function, position, name))]
        yield Problem("llvm-verifier", position, ". ".join([message, *causes]))


def _ended_by(function: MachineFunction, position: int, name: str) -> str:
    """The `killed` or `dead` earlier in the block after which nothing writes the register again."""
    facts = facts_for(function.target) if name.startswith("$") else None
    for at in reversed(range(position)):
        if function.block_at(at) is not function.block_at(position):
            break
        instruction = function.instructions[at]
        same = [r for r in instruction.registers if r.name == name or (facts and facts.overlap(r.name, name))]
        if any(r.is_def and "dead" not in r.flags for r in same):
            break
        for register in same:
            if flag := next((each for each in ("dead", "killed") if each in register.flags), None):
                return f"`{flag} {register.name}` in `{instruction.text}` ends the life of {name} before this use"
        if any(type(operand) is RegMask for operand in instruction.operands):
            break
    return ""
