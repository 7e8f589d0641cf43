"""Asking llc how it copies between each pair of register classes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from mirlab import triples
from mirlab.capture import options
from mirlab.capture.checks import check_target
from mirlab.errors import MirlabError, NotFoundError, ToolError, suggest
from mirlab.files import decode
from mirlab.mir.model import Instruction
from mirlab.mir.reader import parse_mir
from mirlab.target.facts import facts_for
from mirlab.toolchain import process
from mirlab.toolchain.locate import Choice, find_llc


class Kind(NamedTuple):
    """A class, and the two of its registers that stand for it."""

    name: str
    reg_class: str
    dst: str
    src: str


# The VR classes contain the FP ones, so they are sampled above register 15, where no FP instruction reaches.
_SYSTEMZ = (
    Kind("GR32", "gr32bit", "$r2l", "$r4l"),
    Kind("GRH32", "grh32bit", "$r2h", "$r4h"),
    Kind("GR64", "gr64bit", "$r2d", "$r4d"),
    Kind("GR128", "gr128bit", "$r2q", "$r4q"),
    Kind("FP16", "fp16bit", "$f0h", "$f4h"),
    Kind("FP32", "fp32bit", "$f0s", "$f4s"),
    Kind("FP64", "fp64bit", "$f0d", "$f4d"),
    Kind("FP128", "fp128bit", "$f0q", "$f4q"),
    Kind("VR16", "vr16bit", "$f16h", "$f20h"),
    Kind("VR32", "vr32bit", "$f16s", "$f20s"),
    Kind("VR64", "vr64bit", "$f16d", "$f20d"),
    Kind("VR128", "vr128bit", "$v16", "$v20"),
    Kind("AR32", "ar32bit", "$a2", "$a4"),
    Kind("CR64", "cr64bit", "$c2", "$c4"),
    Kind("CC", "ccr", "$cc", "$cc"),
)
_COMPLAINT = re.compile(r"\*\*\* Bad machine code: (.*?) \*\*\*\n- function:.*\n- basic block: %bb\.(\d+)")


class Cell(NamedTuple):
    dst: Kind
    src: Kind
    emitted: tuple[Instruction, ...]
    problem: str | None
    """What llc's verifier says of the result, or what llc said as it stopped."""


def _kinds(target: str, classes: Sequence[str]) -> Sequence[Kind]:
    is_systemz = triples.architecture(target) == "s390x"
    if not classes and is_systemz:
        return _SYSTEMZ
    facts = facts_for(target)
    if not facts:
        raise MirlabError(f"mirlab has no facts about {target}, so it does not know its register classes")
    if not classes:
        raise MirlabError(
            f"say which classes of {target} to try, as classes=[...]. {suggest('', facts.classes)}"
        )
    chosen = {name: kind for kind in _SYSTEMZ if is_systemz for name in (kind.name, kind.reg_class)}
    for name in classes:
        if name not in chosen:
            if name not in facts.classes or not facts.classes[name].members:
                raise NotFoundError(
                    f"{target} has no register class {name!r}. {suggest(name, facts.classes)}"
                )
            members = facts.classes[name].members
            chosen[name] = Kind(name, name, members[0], members[:2][-1])
    return [chosen[name] for name in classes]


class _Oracle:
    def __init__(self, target: str, cpu: str | None, features: options.Words, llvm: Choice) -> None:
        self._llc, self._target = find_llc(llvm), target
        self._options = options.Options(target, cpu, options.features(features))
        check_target(self._llc, self._options.target_flags)

    def _run(self, lines: Sequence[str], *flags: str) -> process.Result:
        """Each line gets a block, so that both the output and the verifier say which one they mean."""
        body = "".join(f"  bb.{n}:\n    {line}\n" for n, line in enumerate(lines))
        command = [str(self._llc.path), "-x=mir", *self._options.target_flags, *flags, "-o=-"]
        return process.run(command, f"---\nname: f\nbody: |\n{body}...\n".encode())

    def known(self, kinds: Sequence[Kind]) -> Sequence[Kind]:
        """An older LLVM lacks some registers."""
        while kinds:
            result = self._run([f"{kind.dst} = COPY {kind.src}" for kind in kinds], "-run-pass=none")
            if result.ok:
                break
            unknown = re.search(r"unknown register name '(\w+)'", result.complaint)
            rest = [kind for kind in kinds if not unknown or f"${unknown[1]}" not in (kind.dst, kind.src)]
            if len(rest) == len(kinds):
                raise ToolError(f"llc {self._llc.release} failed:\n{result.complaint}")
            kinds = rest
        return kinds

    def cells(self, pairs: Sequence[tuple[Kind, Kind]]) -> Iterator[Cell]:
        """All in one run, or pair by pair where an impossible copy stops llc."""
        lines = [f"{dst.dst} = COPY {src.src}" for dst, src in pairs]
        lowered = self._run(lines, "-run-pass=postrapseudos")
        if lowered.ok:
            blocks = parse_mir(decode(lowered.stdout), target=self._target)["f"].blocks
            checked = self._run(lines, "-run-pass=postrapseudos", "-verify-machineinstrs")
            problems = {int(n): said for said, n in reversed(_COMPLAINT.findall(decode(checked.stderr)))}
            if checked.ok or problems:
                for n, (pair, block) in enumerate(zip(pairs, blocks, strict=True)):
                    yield Cell(*pair, block.instructions, problems.get(n))
                return
            lowered = checked
        if len(pairs) > 1:
            for pair in pairs:
                yield from self.cells([pair])
        else:
            said = lowered.complaint.splitlines()[0]
            yield Cell(*pairs[0], (), "llc crashed" if said.startswith(("PLEASE", "Stack dump")) else said)


def copy_matrix(
    target: str, cpu: str | None, features: options.Words, classes: options.Words, llvm: Choice
) -> list[Cell]:
    if not isinstance(target, str):
        raise MirlabError(f"copy_matrix needs a target such as 's390x', not {type(target).__name__}")
    triple = triples.normalize(target)
    oracle = _Oracle(triple, cpu, features, llvm)
    kinds = oracle.known(_kinds(triple, options.names(classes)))
    return list(oracle.cells(list(product(kinds, kinds)))) if kinds else []
