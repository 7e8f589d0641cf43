"""Checks that need no llc. They catch a few telling faults, and are not LLVM's verifier."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

from mirlab.analysis.checks import copies, names, operands, quoted, ssa
from mirlab.errors import MirlabError
from mirlab.mir import Instruction, MachineFunction, Module
from mirlab.runtime.memo import memoized

_RULES = (
    quoted.verifier_reports,
    names.incomplete_vregs,
    names.unknown_names,
    names.misplaced_names,
    ssa.phi_types,
    ssa.phi_predecessors,
    ssa.single_definitions,
    ssa.reaching_definitions,
    operands.operand_classes,
    operands.duplicate_implicits,
    copies.impossible_copies,
)
_OF_THE_WHOLE = (names.incomplete_vregs, ssa.phi_predecessors, ssa.reaching_definitions)
"""These complain of what is absent, which in a fragment may only be out of sight."""


@dataclass(frozen=True, slots=True, repr=False)
class Finding:
    """One thing that `verify` found wrong: its `rule`, `severity` and `message`, and where it is."""

    rule: str
    """The name of the check that failed."""
    severity: str
    """How serious the finding is, `error` or `warning`."""
    message: str
    """A sentence on what is wrong."""
    instruction: Instruction | None
    """The instruction at fault. It is None only for a fault in a vreg that no instruction mentions."""
    position: int | None
    """The instruction's index in `function.instructions`."""
    function: str
    """The name of the function."""

    def __str__(self) -> str:
        headline = f"{self.severity}: {self.message} [{self.rule}]"
        return f"{headline}\n    {self.instruction}" if self.instruction else headline

    def __repr__(self) -> str:
        message = self.message if len(self.message) <= 90 else f"{self.message[:87]}..."
        return f"<Finding {self.severity} {self.rule}: {message}>"


class _Step(Protocol):
    @property
    def after(self) -> MachineFunction: ...


@memoized
def _findings(function: MachineFunction) -> tuple[Finding, ...]:
    if "FailsVerification" in function.properties:
        return ()  # A pass has told LLVM's verifier to skip the function from here on.
    rules = [rule for rule in _RULES if not (function.is_fragment and rule in _OF_THE_WHOLE)]
    problems = dict.fromkeys(problem for rule in rules for problem in rule(function))
    return tuple(
        Finding(rule, severity, message, None if at is None else function.instructions[at], at, function.name)
        for rule, at, message, severity in sorted(problems, key=lambda p: p.position or 0)
    )


def verify(function: MachineFunction | Module | _Step) -> list[Finding]:
    """Check MIR against mirlab's rules, without llc, and list what is wrong in instruction order.

    Args:
        function: A function, a module, or a step, which stands for the function after it.
    """
    if isinstance(function, Module):
        return [finding for each in function.values() for finding in _findings(each)]
    subject = getattr(function, "after", function)
    if not isinstance(subject, MachineFunction):
        raise MirlabError(f"verify needs a function, a step or a module, not {type(function).__name__}")
    return list(_findings(subject))
