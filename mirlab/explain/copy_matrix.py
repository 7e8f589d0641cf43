"""Asking llc how it copies between each pair of register classes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from mirlab.analysis.registers import why_no_registers
from mirlab.compile import options
from mirlab.compile.checks import check_target
from mirlab.compile.engines import Environment, Llc
from mirlab.errors import MirlabError, NotFoundError, ToolError, suggest
from mirlab.history import Words
from mirlab.mir import Instruction, triples
from mirlab.mir.code import opcodes, texts
from mirlab.mir.reader import parse_mir
from mirlab.runtime import process
from mirlab.runtime.files import decode
from mirlab.target.backends import backend_for
from mirlab.target.backends.base import Sample
from mirlab.target.facts import facts_for
from mirlab.toolchain.locate import Choice, find_llc

_COMPLAINT = re.compile(r"\*\*\* Bad machine code: (.*?) \*\*\*\n- function:.*\n- basic block: %bb\.(\d+)")


@dataclass(slots=True)
class Cell:
    dst: str
    """The kind of register that is copied to, such as `GR32`. It is the class's name if mirlab has no other name for it."""
    src: str
    """The kind of register that is copied from, named in the same way."""
    dst_class: str
    """The register class of the destination, such as `gr32bit`."""
    src_class: str
    """The register class of the source."""
    copy: str
    """The COPY that was tried, with one register of each kind."""
    legal: bool
    """Whether llc expanded the COPY and its verifier accepted the result."""
    lowered_to: str
    """The opcodes that the COPY became, separated by spaces. It is empty if llc stopped."""
    emitted: str
    """The instructions that the COPY became, separated by semicolons. It is empty if llc stopped."""
    verifier: str
    """`ok`, or the complaint of llc's verifier, or what llc said as it stopped."""


def _copy(dst: Sample, src: Sample) -> str:
    return f"{dst.dst} = COPY {src.src}"


def _cell(dst: Sample, src: Sample, made: Sequence[Instruction], problem: str | None) -> Cell:
    what = dst.name, src.name, dst.reg_class, src.reg_class, _copy(dst, src)
    return Cell(*what, not problem, opcodes(made), texts(made), problem or "ok")


def _kinds(target: str, classes: Sequence[str]) -> Sequence[Sample]:
    samples = backend_for(target).samples
    if not classes and samples:
        return samples
    facts = facts_for(target)
    if not facts:
        raise MirlabError(f"mirlab has no facts about {target}, so it does not know its register classes")
    if not classes:
        raise MirlabError(
            f"say which classes of {target} to try, as classes=[...]. {suggest('', facts.classes)}"
        )
    chosen = {name: kind for kind in samples for name in (kind.name, kind.reg_class)}
    for name in classes:
        if name not in chosen:
            if name not in facts.classes or not facts.classes[name].members:
                raise NotFoundError(
                    f"{target} has no register class {name!r}. {suggest(name, facts.classes)}"
                )
            members = facts.classes[name].members
            chosen[name] = Sample(name, name, members[0], members[:2][-1])
    return [chosen[name] for name in classes]


class _Oracle:
    def __init__(self, target: str, cpu: str | None, features: Words, llvm: Choice) -> None:
        llc, flags = find_llc(llvm), options.Options(target, cpu, options.features(features)).target_flags
        check_target(llc, flags)
        self._llc, self._target = Llc(llc, Environment(), ("-x=mir", *flags)), target

    def _run(self, lines: Sequence[str], *flags: str) -> process.Result:
        """Each line gets a block, so that both the output and the verifier say which one they mean."""
        body = "".join(f"  bb.{n}:\n    {line}\n" for n, line in enumerate(lines))
        return self._llc.run(flags, f"---\nname: f\nbody: |\n{body}...\n".encode())

    def known(self, kinds: Sequence[Sample]) -> Sequence[Sample]:
        """An older LLVM lacks some registers."""
        while kinds:
            result = self._run([_copy(kind, kind) for kind in kinds], "-run-pass=none")
            if result.ok:
                break
            unknown = re.search(r"unknown register name '(\w+)'", result.complaint)
            rest = [kind for kind in kinds if not unknown or f"${unknown[1]}" not in (kind.dst, kind.src)]
            if len(rest) == len(kinds):
                raise ToolError(f"{self._llc.tool} failed:\n{result.complaint}")
            kinds = rest
        return kinds

    def cells(self, pairs: Sequence[tuple[Sample, Sample]]) -> Iterator[Cell]:
        """All in one run, or pair by pair where an impossible copy stops llc."""
        lines = [_copy(dst, src) for dst, src in pairs]
        lowered = self._run(lines, "-run-pass=postrapseudos")
        if lowered.ok:
            blocks = parse_mir(decode(lowered.stdout), target=self._target)["f"].blocks
            checked = self._run(lines, "-run-pass=postrapseudos", "-verify-machineinstrs")
            problems = {int(n): said for said, n in reversed(_COMPLAINT.findall(decode(checked.stderr)))}
            if checked.ok or problems:
                for n, (pair, block) in enumerate(zip(pairs, blocks, strict=True)):
                    yield _cell(*pair, block.instructions, problems.get(n))
                return
            lowered = checked
        if len(pairs) > 1:
            for pair in pairs:
                yield from self.cells([pair])
        else:
            said = lowered.complaint.splitlines()[0]
            yield _cell(*pairs[0], (), "llc crashed" if said.startswith(("PLEASE", "Stack dump")) else said)


def copy_matrix(
    target: str = "s390x",
    *,
    cpu: str | None = None,
    features: Words = None,
    classes: Words = None,
    llvm: Choice = None,
) -> list[Cell]:
    """One row for each pair of register classes: what llc emits for a COPY, and whether that is legal.

    Args:
        target: A triple or an architecture.
        cpu, features: The CPU and the target features, as for llc's `-mcpu` and `-mattr`.
        classes: The names of the register classes to try. Only SystemZ has a default, which is one class for each kind
            of register.
        llvm: The LLVM to ask, as for `mirlab.trace`.
    """
    if not isinstance(target, str):
        raise MirlabError(f"copy_matrix needs a target such as 's390x', not {type(target).__name__}")
    triple = triples.normalize(target)
    if why := why_no_registers(triple):
        raise MirlabError(f"{why} So it has no copies between registers to try.")
    oracle = _Oracle(triple, cpu, features, llvm)
    kinds = oracle.known(_kinds(triple, options.names(classes)))
    return list(oracle.cells(list(product(kinds, kinds)))) if kinds else []
