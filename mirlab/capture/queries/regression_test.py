"""The lit test for one pass: a RUN line, the input, and CHECK lines for what the pass makes of it."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, count

from mirlab.capture import splice
from mirlab.capture.captured import Captured
from mirlab.capture.partial_mir import documents_of
from mirlab.capture.queries import reproducer
from mirlab.compile import flags
from mirlab.compile.description import Compile
from mirlab.compile.inputs import from_llc
from mirlab.compile.isolation import IrModule, ir_of
from mirlab.compile.pipeline import Pipeline
from mirlab.errors import MirlabError
from mirlab.history import History, Step, catalog
from mirlab.history.ir_steps import IrStep
from mirlab.runtime.files import decode

_VERIFY = "-verify-machineinstrs"
_VREG = re.compile(r"(?<![\w.])%(\d+)\b")
_SPECIAL = re.compile(r"\{{2,}|\[{2,}")


def answer(captured: Captured, history: History, step: Step | IrStep) -> str:
    runner, pipeline = reproducer.on_llc(captured, "a lit test")
    compile_ = runner.compile
    data = from_llc.without_added_lines(compile_, runner.input_for(history.name, captured.isolated))
    if isinstance(step, IrStep) or (step.index == 0 and pipeline.begin == 0 and pipeline.selects(0)):
        return _of_ir(history.name, compile_, pipeline, data, step)

    if step.is_python:
        own = next(each for each in compile_.options.splices if each.name == step.name)
        given, command = reproducer.before_python_pass(history.name, runner, pipeline, data, own, step.run)
        alone = replace(compile_, options=replace(compile_.options, splices=(replace(own, run=None),)))
        after = _output(*splice.past_every_cut(alone, command, given))
        today = _output(compile_, command, given)
        about = f"It fails until {own.pass_name} does what the Python pass {step.name} does."
        lacking = f"{step.name} gives the same code as LLVM's {own.pass_name}"
    else:
        given, command = reproducer.repeated(history, runner, pipeline, data, step)[:2]
        after, today = _output(compile_, command, given), _output(compile_, _without_last(command), given)
        about, lacking = _what_it_did(compile_, step), f"{step.name} changes nothing in {history.name}"
    if not compile_.options.verify and compile_.run([*command, _VERIFY], given).ok:
        command = [*command, _VERIFY]
    new, old = (documents_of(output).get(history.name, "") for output in (after, today))
    checks = _mir_checks(new, old, lacking)
    return _test("#", compile_, command, about, checks, decode(reproducer.COMMENT.sub(b"", given)))


def _output(compile_: Compile, extra: Sequence[str], data: bytes) -> bytes:
    result = compile_.run(extra, data)
    if not result.ok:
        raise MirlabError(f"cannot write the test, since llc fails on its input:\n{result.complaint[:2000]}")
    return result.stdout


def _without_last(command: list[str]) -> list[str]:
    last = command[-1]
    if last.startswith("-stop-after"):
        return [*command[:-1], last.replace("after", "before", 1)]
    if last.startswith("-stop-before"):
        # llc has no name for the pass, which lies between two that it can name.
        return [*flags.without(command, flags.BOUNDS), "-run-pass=none"]
    return command[:-1] if len(flags.only(command, ["run-pass"])) > 1 else [*command[:-1], "-run-pass=none"]


def _what_it_did(compile_: Compile, step: Step | IrStep) -> str:
    return f"The checks are what {step.name} does in LLVM {compile_.tool.release}."


def _of_ir(function: str, compile_: Compile, pipeline: Pipeline, data: bytes, step: Step | IrStep) -> str:
    """The pass runs alone where that gives the same, and otherwise after those before it."""
    given = from_llc.printed(compile_, data)
    data = given.encode(errors="surrogateescape")
    names = [pipeline.address(0) or step.name] if isinstance(step, Step) else catalog.spellings(step.name)
    for name in names:
        place = f"{name},{step.run - 1}" if step.run > 1 else name
        command = [*pipeline.base, f"-stop-after={place}"]
        if (whole_way := compile_.run(command, data)).ok:
            break
    else:
        raise MirlabError(f"llc cannot stop after {step.name}:\n{whole_way.complaint[:2000]}")
    before = _output(compile_, _without_last(command), data)

    def result(output: bytes) -> str:
        if isinstance(step, Step):
            return documents_of(output).get(function, "")
        # The order in which a block's predecessors are listed does not outlive printing.
        return re.sub(r"(?m) +; preds = .*|^$", " ", IrModule(ir_of(output)).body(function))

    after = result(whole_way.stdout)
    alone, entering = [*pipeline.base, f"-start-before={place}", command[-1]], ir_of(before)
    again = compile_.run(alone, entering.encode(errors="surrogateescape"))
    is_alike = again.ok and result(again.stdout) == after
    command, given = (alone, entering) if is_alike else (command, given)
    lacking = f"{step.name} changes nothing in {function}"
    if isinstance(step, Step):
        checks = _mir_checks(after, "", lacking)
    elif after == result(before):
        raise MirlabError(f"{lacking}, so no test could tell whether it ran")
    else:
        first, *rest = _patterns(after.rstrip().split("\n"), result(before).split("\n"), names_vregs=False)
        checks = [f"-LABEL: {first}", *map(_next_line, rest)]
    given = re.sub(r"(?m)^(; ModuleID|source_filename).*\n", "", given)
    return _test(";", compile_, command, _what_it_did(compile_, step), checks, given)


def _patterns(lines: Sequence[str], others: Sequence[str], *, names_vregs: bool) -> Iterator[str]:
    """One for each of these consecutive lines. FileCheck takes part of a line, unless `others` make that unsafe."""
    blanked = [[_VREG.sub("%", " ".join(line.split())) for line in each] for each in (lines, others)]
    names_vregs &= blanked[0] != blanked[1]  # Two variables may well hold the same number.
    longer, named = "\n".join(set(blanked[1]) - set(blanked[0])), set[str]()

    def variable(vreg: re.Match[str]) -> str:
        is_new = vreg[1] not in named
        named.add(vreg[1])
        return f"[[V{vreg[1]}:%[0-9]+]]" if is_new else f"[[V{vreg[1]}]]"

    for line, blank in zip(lines, blanked[0], strict=True):
        pattern = _SPECIAL.sub(lambda found: f"{{{{{re.escape(found[0])}}}}}", line.rstrip())
        pattern = _VREG.sub(variable, pattern) if names_vregs else pattern
        if not blank:
            yield line and "{{^ +$}}"
        else:
            end = "" if blank.endswith(":") else "{{$}}"  # A comment may follow a label.
            yield "{{^ *}}" + pattern.lstrip() + end if blank in longer else pattern


def _next_line(pattern: str) -> str:
    """What follows the prefix."""
    return f"-NEXT: {pattern}" if pattern else "-EMPTY:"


def _split(document: str) -> tuple[list[str], list[str]]:
    head, _, body = document.partition("\nbody:")
    return head.split("\n")[1:], [line.removeprefix("  ") or line for line in body.rstrip().split("\n")[1:]]


def _mir_checks(after: str, today: str, lacking: str) -> list[str]:
    """The whole body. If the pass left that alone, also the lines above it that it changed, such as the frame's."""
    ((name, *head), body), (old_head, old_body) = _split(after), _split(today)
    fresh = [line for line in head if line not in old_head] if body == old_body else []
    if body == old_body and not fresh:
        raise MirlabError(f"{lacking}, so no test could tell whether it ran")
    return [
        f"-LABEL: {' '.join(name.split())}",
        *(f": {pattern}" for pattern in _patterns(fresh, old_head, names_vregs=False)),
        ": body: |",
        *map(_next_line, _patterns(body, old_body, names_vregs=True)),
    ]


def _test(
    comment: str, compile_: Compile, command: Sequence[str], about: str, checks: list[str], given: str
) -> str:
    """The input's own strings must not pass for directives."""
    prefixes = chain(["CHECK", "RESULT"], (f"RESULT{n}" for n in count(2)))
    prefix = next(each for each in prefixes if each not in given)
    words = shlex.join(compile_.engine.all_flags(command)).replace("%", "%%")
    checker = "FileCheck" if prefix == "CHECK" else f"FileCheck --check-prefix={prefix}"
    lines = [f"RUN: llc {words} -o - %s | {checker} %s"]
    if "RUN:" in given:
        lines.append("END.")
    lines += [about, "", *(prefix + check for check in checks)]
    return "".join(f"{comment} {line}\n" if line else "\n" for line in lines) + f"\n{given.strip()}\n"
