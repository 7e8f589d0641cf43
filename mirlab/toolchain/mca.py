"""llvm-mca's estimate of what a loop's body costs."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from mirlab.runtime import process
from mirlab.runtime.files import decode

_ITERATIONS = 100
_SLACK = 1.1
"""Filling and draining the pipeline makes a run this much longer than its bound."""
_CAUSES = ("Register Dependencies", "Memory Dependencies")


class Estimate(NamedTuple):
    cycles: float | None
    bottleneck: str | None
    why_not: str = ""


def _number(label: str, report: str) -> float:
    found = re.search(rf"^{label}: +([\d.]+)", report, re.M)
    return float(found[1]) if found else 0.0


def _busiest(report: str) -> list[str]:
    names = re.findall(r"^\[[\d.]+\] *- (\S+)", report, re.M)
    row = re.search(r"^Resource pressure per iteration:\n.*\n(.*)", report, re.M)
    loads = [0.0 if cell == "-" else float(cell) for cell in row[1].split()] if row else []
    return [name for name, load in zip(names, loads, strict=False) if load * _SLACK >= max(loads) > 0]


def _bottleneck(report: str, cycles: float) -> str:
    """mca names only what held its scheduler up, and nothing for an in-order CPU. Then the bounds tell."""
    shares = {
        name: float(share) for name, share in re.findall(r"^  - (\S.*?) +\[ ([\d.]+)% \]", report, re.M)
    }
    if _number("uOps Per Cycle", report) * _SLACK >= _number("Dispatch Width", report):
        return "dispatch width"
    if cycles > _SLACK * _number("Block RThroughput", report):
        waits = [name for name in _CAUSES if shares.get(name)]
        return max(waits, key=shares.__getitem__).lower() if waits else "latency"
    return f"resources: {', '.join(dict.fromkeys(_busiest(report)))}"


def _refusal(said: str, cpu: str) -> str:
    if re.search("scheduling information|not a recognized processor|in-order cpu|target's scheduling", said):
        return f"llvm-mca has no model of the CPU {cpu}; cpu= can name another"
    found = re.search(r"error: (.*?)\.?\n(?:note: instruction: )?\s*(\w.*)?", f"{said}\n")
    reason = ": ".join(filter(None, found.groups())) if found else said.partition("\n")[0]
    return f"llvm-mca refused it for the CPU {cpu}: {' '.join(reason.split())}"


def estimates(mca: Path, cpu: str, flags: Sequence[str], bodies: Sequence[str]) -> list[Estimate]:
    """One for each body of assembly. They share a run, unless one of them spoils it."""
    text = "".join(f"# LLVM-MCA-BEGIN\n{body}\n# LLVM-MCA-END\n" for body in bodies)
    # For Mach-O, the assembler insists that local labels exist.
    text += "".join(
        f"{label}:\n" for label in sorted(set(re.findall(r"(?<![\w.$])L[\w.$]+", text)) - {"LLVM"})
    )
    asked = [
        f"-mcpu={cpu}",
        *flags,
        f"-iterations={_ITERATIONS}",
        "-bottleneck-analysis",
        "-instruction-info=0",
    ]
    result = process.run([mca, *asked], text.encode())
    reports = re.split(r"^(?=Iterations:)", decode(result.stdout), flags=re.M)[1:]
    said = decode(result.stderr)
    if result.ok and len(reports) == len(bodies) and not re.search("error: |recognized processor", said):
        costs = [_number("Total Cycles", report) / _ITERATIONS for report in reports]
        return [Estimate(c, _bottleneck(report, c)) for c, report in zip(costs, reports, strict=True)]
    why_not = _refusal(result.complaint, cpu)
    if len(bodies) == 1 or "no model" in why_not:
        return [Estimate(None, None, why_not)] * len(bodies)
    half = len(bodies) // 2
    return estimates(mca, cpu, flags, bodies[:half]) + estimates(mca, cpu, flags, bodies[half:])
