"""The lit test for one pass: a RUN line, the input, and CHECK lines for what the pass makes of it."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, count, pairwise

from mirlab.capture import opt, splice
from mirlab.capture.captured import Captured
from mirlab.capture.partial_mir import documents_of
from mirlab.capture.queries import reproducer
from mirlab.compile import flags
from mirlab.compile.description import Compile
from mirlab.compile.inputs import from_llc
from mirlab.compile.isolation import IrModule, ir_of
from mirlab.compile.pipeline import Pipeline
from mirlab.errors import MirlabError, TransientError
from mirlab.history import History, Step, catalog
from mirlab.history.ir_steps import IrStep
from mirlab.history.optimizer import OptimizerStep
from mirlab.runtime.files import decode

_VERIFY = "-verify-machineinstrs"
_VREG = re.compile(r"(?<![\w.])%(\d+)\b")
_SPECIAL = re.compile(r"\{{2,}|\[{2,}")


def answer(captured: Captured, history: History, step: Step | IrStep) -> str:
    if isinstance(step, OptimizerStep):
        return _of_optimizer(history.name, captured.compile, step)
    runner, pipeline = reproducer.on_llc(captured, "a lit test")
    compile_ = runner.compile
    data = from_llc.without_added_lines(compile_, runner.input_for(history.name, captured.isolated))
    if isinstance(step, IrStep):
        return _of_ir_pass(history, compile_, pipeline, from_llc.printed(compile_, data), step)
    if step.index == 0 and pipeline.begin == 0 and pipeline.selects(0):
        return _of_selection(history.name, compile_, pipeline, from_llc.printed(compile_, data), step)

    if step.is_python:
        own = next(each for each in compile_.options.splices if each.name == step.name)
        given, command = reproducer.before_python_pass(history.name, runner, pipeline, data, own, step.run)
        alone = replace(compile_, options=replace(compile_.options, splices=(replace(own, run=None),)))
        after = _output(*splice.past_every_cut(alone, command, given))
        today = _output(compile_, command, given)
        about = f"It fails until {own.pass_name} does what the Python pass {step.name} does."
        lacking = f"{step.name} gives the same code as LLVM's {own.pass_name}"
    else:
        try:
            given, command = reproducer.repeated(history, runner, pipeline, data, step)[:2]
        except MirlabError as error:
            is_from_ir = compile_.program.module is None and not compile_.options.splices
            if isinstance(error, TransientError) or not is_from_ir:
                raise
            return _from_the_start(history.name, compile_, pipeline, data, step, error)
        after, today = _output(compile_, command, given), _output(compile_, _without_last(command), given)
        about, lacking = _what_it_did(compile_, step), f"{step.name} changes nothing in {history.name}"
    if not compile_.options.verify and compile_.run([*command, _VERIFY], given).ok:
        command = [*command, _VERIFY]
    new, old = (documents_of(output).get(history.name, "") for output in (after, today))
    checks = _mir_checks(new, old, lacking)
    return _test("#", _llc(compile_, command), about, checks, decode(reproducer.COMMENT.sub(b"", given)))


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


def _from_the_start(
    function: str, compile_: Compile, pipeline: Pipeline, data: bytes, step: Step, refusal: MirlabError
) -> str:
    """For a machine pass that cannot be repeated on MIR: llc compiles the IR, and stops after it."""
    runs = pipeline.runs(step.name)
    if step.run > len(runs) or not (place := pipeline.address(runs[step.run - 1])):
        raise refusal
    given, command = from_llc.printed(compile_, data), [*pipeline.base, f"-stop-after={place}"]
    new, old = (
        documents_of(_output(compile_, each, _encoded(given))).get(function, "")
        for each in (command, _without_last(command))
    )
    checks = _mir_checks(new, old, f"{step.name} changes nothing in {function}")
    return _test(";", _llc(compile_, command), _what_it_did(compile_, step), checks, given)


def _of_selection(function: str, compile_: Compile, pipeline: Pipeline, given: str, step: Step) -> str:
    """It runs alone where that gives the same, and otherwise after the IR passes."""
    place = pipeline.address(0) or step.name
    command = [*pipeline.base, f"-stop-after={place}"]
    after = documents_of(_output(compile_, command, _encoded(given))).get(function, "")
    entering = ir_of(_output(compile_, _without_last(command), _encoded(given)))
    alone = [*pipeline.base, f"-start-before={place}", command[-1]]
    again = compile_.run(alone, _encoded(entering))
    if again.ok and documents_of(again.stdout).get(function) == after:
        command, given = alone, entering
    checks = _mir_checks(after, "", f"{step.name} changes nothing in {function}")
    return _test(";", _llc(compile_, command), _what_it_did(compile_, step), checks, given)


def _of_ir_pass(history: History, compile_: Compile, pipeline: Pipeline, given: str, step: IrStep) -> str:
    """It runs alone, in llc or else in opt, where that gives the same. Otherwise it runs after those before it."""
    function, steps = history.name, list(history.ir_steps)
    if not step.changed:
        raise MirlabError(f"{step.name} changes nothing in {function}, so no test could tell whether it ran")

    def first_stop(stops: Iterable[str]) -> tuple[str, str]:
        for stop in stops:
            if (result := compile_.run([*pipeline.base, stop], _encoded(given))).ok:
                return stop, ir_of(result.stdout)
        raise MirlabError(f"llc cannot stop between {step.name} and the other passes that change {function}")

    at = steps.index(step)
    selection = [f"-stop-before={pipeline.address(0)}"]
    _, entering = first_stop(_stops(steps[at::-1], "before", "after", []))
    stop, left = first_stop(_stops(steps[at:], "after", "before", selection))
    after, about = _body(left, function), _what_it_did(compile_, step)
    checks = _ir_checks(after, _body(entering, function), f"{step.name} changes nothing in {function}")
    if (place := stop.removeprefix("-stop-after=")) in _places(step):
        alone = [*pipeline.base, f"-start-before={place}", stop]
        again = compile_.run(alone, _encoded(entering))
        if again.ok and _body(ir_of(again.stdout), function) == after:
            return _test(";", _llc(compile_, alone), about, checks, entering)
    else:
        words = opt.words_for(compile_, step.name)
        again = opt.run(compile_, words, entering)
        if again.ok and _body(decode(again.stdout), function) == after:
            return _test(";", ["opt", *words], about, checks, entering)
    return _test(";", _llc(compile_, [*pipeline.base, stop]), about, checks, given)


def _of_optimizer(function: str, compile_: Compile, step: OptimizerStep) -> str:
    program = compile_.program
    if not program.opt_pass:
        raise MirlabError(
            f"{step.name} is a pass of the optimizer, and this trace lacks the module that it was given. "
            "The result of Bisection.reduce() has it."
        )
    given = re.sub(r"(?m)^; RUN:.*\n", "", decode(program.given.data))
    after, before = (_body(ir, function) for ir in (program.ir.text, given))
    checks = _ir_checks(after, before, f"{step.name} changes nothing in {function}")
    command = ["opt", *opt.words_for(compile_, program.opt_pass)]
    return _test(";", command, _what_it_did(compile_, step), checks, given)


def _places(step: IrStep) -> list[str]:
    return [f"{name},{step.run - 1}" if step.run > 1 else name for name in catalog.spellings(step.name)]


def _stops(steps: Sequence[IrStep], far: str, near: str, beyond: list[str]) -> Iterator[str]:
    """Flags that stop llc on the `far` side of the first step, before another has changed the function.

    llc knows only the passes that register themselves early, so a neighbour may have to mark the place.
    """
    yield from (f"-stop-{far}={place}" for place in _places(steps[0]))
    for step in steps[1:]:
        yield from (f"-stop-{near}={place}" for place in _places(step))
        if step.changed:
            return
    yield from beyond


def _encoded(ir: str) -> bytes:
    return ir.encode(errors="surrogateescape")


def _body(ir: str, function: str) -> list[str]:
    """The order in which a block's predecessors are listed does not outlive printing."""
    return re.sub(r"(?m) +; preds = .*", "", IrModule(ir).body(function)).rstrip().split("\n")


def _ir_checks(after: list[str], before: list[str], lacking: str) -> list[str]:
    if after == before:
        raise MirlabError(f"{lacking}, so no test could tell whether it ran")
    first, *rest = _patterns(after, before, names_vregs=False)
    # FileCheck has no one directive for both an empty line, as opt prints, and llc's line of spaces.
    following = (
        f"-NEXT: {pattern}" if previous else f": {pattern}"
        for previous, pattern in pairwise([first, *rest])
        if pattern
    )
    return [f"-LABEL: {first}", *following]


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


def _llc(compile_: Compile, extra: Sequence[str]) -> list[str]:
    return ["llc", *compile_.engine.all_flags(extra)]


def _test(comment: str, command: Sequence[str], about: str, checks: list[str], given: str) -> str:
    """The input's own strings must not pass for directives."""
    given = re.sub(r"(?m)^(; ModuleID|source_filename).*\n", "", given)
    prefixes = chain(["CHECK", "RESULT"], (f"RESULT{n}" for n in count(2)))
    prefix = next(each for each in prefixes if each not in given)
    words = shlex.join(command).replace("%", "%%")
    checker = "FileCheck" if prefix == "CHECK" else f"FileCheck --check-prefix={prefix}"
    lines = [f"RUN: {words} -o - %s | {checker} %s"]
    if "RUN:" in given:
        lines.append("END.")
    lines += [about, "", *(prefix + check for check in checks)]
    return "".join(f"{comment} {line}\n" if line else "\n" for line in lines) + f"\n{given.strip()}\n"
