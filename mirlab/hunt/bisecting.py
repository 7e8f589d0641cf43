"""`bisect`: a search over `-opt-bisect-limit`, and then each other pass left out in turn."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

from mirlab.capture import module_output
from mirlab.capture.live import LiveTrace
from mirlab.compile.description import Compile
from mirlab.compile.engines import Clang, Rustc
from mirlab.compile.options import UNGATED
from mirlab.diffing.ir import IrDiff
from mirlab.errors import MirlabError, NotFoundError, suggest, suppress_refusal
from mirlab.explain.combines.rows import Combine
from mirlab.history import History, Step, Trace, catalog
from mirlab.history.ir_steps import IrStep
from mirlab.history.optimizer import OptimizerStep, pipeline_name
from mirlab.hunt import combines, contrasts, halving, miscompiles, references, variants
from mirlab.hunt.contrasts import Contrast
from mirlab.hunt.oracles import Criterion, Flaky, Oracle, Test, Verdict, known, oracle_for
from mirlab.hunt.variants import Optional
from mirlab.mir.symbols import brief
from mirlab.runtime import files
from mirlab.runtime.progress import progress
from mirlab.tracing import trace

_ELSEWHERE = (
    "The fault may be in a pass that cannot be skipped, such as selection's lowering, the coalescer, the allocator or "
    "prologue insertion, or already in the input. trace(..., verify=True) may find it."
)
_UNDEFINED = (
    "Undefined behaviour in the program looks just the same, and so does floating point that may be rearranged. "
    "Rule those out before you blame the compiler."
)


@dataclass(frozen=True, eq=False)
class Case:
    """What it takes to see the fault again, on this program or on a smaller one."""

    criterion: Criterion
    compile: Compile
    """The backend's compile that goes wrong. Its program is IR or MIR, from before a guilty optimizer pass."""
    without_guilty: Callable[[Compile], Compile] | None = None
    """Turns such a compile into one that lacks the guilty pass, and that is right for this program."""


@dataclass(frozen=True, repr=False)
class Bisection:
    """The result of `bisect`: the first pass whose running makes a program go wrong.

    In a notebook it shows the right code beside the wrong code.

    Attributes:
        verdict: `found` if a pass is at fault, `right` if nothing is wrong, `mandatory` if the program is wrong without
            any optional pass, or `flaky` if the test does not give the same answer each time.
        evidence: What the program did, in words.
        pass_name, function: The pass at fault, and the function that it ran on. Both are None unless one was found.
        step: That run of the pass, in `history`, its `ir_steps` or its `optimizer_steps`.
        history: The history of that function, from the compile that goes wrong.
        suspects: The other passes whose removal alone also cures the program, in the order that they run.
        untried: The passes that changed the function, and that could not be left out alone.
        combine: If instruction selection is at fault, the one DAG combine to blame, as a row of `tables.combines`.
    """

    verdict: str
    evidence: str
    pass_name: str | None = None
    function: str | None = None
    step: Step | IrStep | None = None
    history: History | None = None
    suspects: list[str] = field(default_factory=list)
    untried: list[str] = field(default_factory=list)
    combine: Combine | None = None
    _contrasts: Sequence[Contrast] = ()
    _tried: str = ""
    _before: Compile | None = None
    """For a pass of the optimizer, the module that it was given, with the backend at -O0."""
    _case: Case | None = field(default=None, compare=False)

    @property
    def headline(self) -> str:
        """The answer in one line."""
        label = self.step.label if self.step else self.pass_name
        return {
            "found": f"It goes wrong once {label} runs on {brief(self.function or 'the module')}.",
            "right": f"Nothing is wrong with {self._tried}.",
            "mandatory": "No optional pass is at fault.",
            "flaky": "The test is flaky, so no pass can be blamed.",
        }[self.verdict]

    @property
    def paragraphs(self) -> list[str]:
        """The rest of the answer as paragraphs of text: the evidence, the suspects, and what to beware of."""
        said = [self.evidence]
        if self.suspects:
            said.append(
                f"Leaving out any one of these also cures it: {', '.join(self.suspects)}. "
                f"{self.pass_name} may only be trusting what an earlier pass left, or exposing a later one's fault."
            )
        elif self.verdict == "found" and self.history and not isinstance(self.step, OptimizerStep):
            said.append("No other pass that was left out cured it.")
        if self.untried:
            said.append(f"These could not be left out alone: {', '.join(self.untried)}.")
        return said + ([_UNDEFINED] if self.verdict in ("found", "mandatory") else [])

    @property
    def contrasts(self) -> list[Contrast]:
        """Pairs of right and wrong code, which `print` shows as diffs. If a combine is at fault, its nodes come first."""
        return list(self._contrasts)

    def reduce(self) -> Trace:
        """The smallest input found that the same pass still miscompiles, as a trace whose `source` has a RUN line.

        The build without that pass has to stay right, and the program has to pass checks for undefined behaviour.
        An interrupt gives the smallest found so far.
        """
        if self._case is None or self.verdict not in ("found", "mandatory"):
            raise MirlabError(f"there is no failure to keep. {self.headline} {self.evidence}")
        return miscompiles.reduced(self, self._case)

    def __str__(self) -> str:
        return "\n".join([self.headline, *self.paragraphs])

    def __repr__(self) -> str:
        return f"<Bisection: {self.headline}>"


def bisect(
    path: files.PathLike | None = None,
    *,
    call: str = "main",
    args: Sequence[object] = (),
    expect: object = None,
    test: Test | None = None,
    limit: float | None = None,
    process: bool = False,
    stdin: bytes | str = b"",
    link: Sequence[files.PathLike] = (),
    **trace_options: Any,
) -> Bisection:
    """Find the pass that miscompiles a program, by running the program with fewer and fewer passes.

    Args:
        path: The program, as for `trace`.
        call, args: The function to run in the emulator, and its arguments, as for `History.call`.
        expect: The right result. By default, the result and the buffers that the program gives at -O0 count as right.
        test: Your own check, in place of `call` and `expect`. It is a function that takes an object file's path and
            returns True if the code is right. Or it is a command, which gets the path as its last word or in place of
            `{}`, and exits with 0 if the code is right.
        limit: How many instructions each call may take, or how many seconds each process may take.
        process, stdin, link: With `process=True`, judge the program by the output and status of `Trace.run`, which is
            no sandbox. `args` are then the program's arguments, and `expect` is its output as text or its status as a
            number.
        trace_options: The options of `trace`, such as `target`.

    Raises:
        CallError: If the code cannot be judged.

    Examples:
        >>> found = mirlab.bisect("sum.c", call="sum", args=[b"123", 3], target="s390x")
        >>> found.pass_name, found.suspects
    """
    criterion = Criterion(call, args, expect, test, limit, process, stdin, link)
    run = trace(path, **trace_options)
    assert isinstance(run, LiveTrace)
    backend = variants.backend_of(run.compile)
    optimizer = references.optimizer_of(run.compile)
    if test is None and not process:
        if call == "main" and call not in run:
            raise NotFoundError(
                "this input has no main to run. Give a test, or name another function with call= "
                f"(--call on the command line). {suggest(call, run)}"
            )
        criterion = replace(criterion, call=run.resolve(call))
        if (
            criterion.call == "main"
            and not args
            and re.search(r"@main\([^)]", backend.program.ir.body("main"))
        ):
            raise MirlabError(
                "main takes arguments. Pass process=True to run it as a real process, or give them as args=."
            )
        # The optimizer may fit a static function to its callers, and so to other arguments than these.
        if re.match(r"\s*define (internal|private) ", backend.program.ir.body(criterion.call)):
            optimizer = None
    oracle = oracle_for(backend, criterion, optimizer)
    found = _bisected(run, backend, oracle, criterion.call)
    if references.optimizer_of(run.compile) and not oracle.optimizer and found.verdict == "right":
        why = "the source does not run here without it" if optimizer else "the function is static"
        found = replace(found, evidence=f"{found.evidence} The optimizer was not judged, since {why}.")
    start = found._before or backend  # noqa: SLF001
    case = Case(criterion, start, _remedy(found, backend, oracle))
    return replace(found, _tried=_described(run.compile), _case=case)


def _described(compile_: Compile) -> str:
    functions = compile_.program.functions
    cpu = compile_.processor(functions[0])[0] if functions else ""
    return f"LLVM {compile_.tool.major} ({compile_.tool}) for {compile_.program.target}{cpu and f', {cpu}'}"


def _bisected(run: LiveTrace, backend: Compile, oracle: Oracle, entry: str) -> Bisection:
    if oracle.reference and not oracle.reference.is_right:
        return Bisection("mandatory", f"It goes wrong even at -O0: {oracle.reference.said}. {_ELSEWHERE}")
    try:
        verdict = known(oracle.confirmed(module_output.output(run.compile, as_object=oracle.as_object)))
        if verdict.is_right:
            return Bisection("right", f"With every pass, {verdict.said}.")
        return _among_python_passes(run, backend, oracle, verdict) or _among_llvms(
            run, variants.with_splices(backend), oracle, verdict, entry
        )
    except Flaky as error:
        return Bisection("flaky", str(error))


def _remedy(found: Bisection, backend: Compile, oracle: Oracle) -> Callable[[Compile], Compile] | None:
    """The smallest change that cures it: the guilty pass left out, or else every optional pass from it on."""
    if found.pass_name is None or isinstance(found.step, OptimizerStep):
        return None
    ways = (partial(way, name=found.pass_name) for way in (variants.without_pass, variants.up_to_pass))
    for way in ways:
        with suppress_refusal():
            if oracle(way(backend)).is_right:
                return way
    return None


def _among_python_passes(
    run: LiveTrace, backend: Compile, oracle: Oracle, wrong: Verdict
) -> Bisection | None:
    """They split the compile into several runs of llc, which no one limit spans."""
    splices = backend.options.splices
    if not splices or not oracle(variants.with_splices(backend), confirm=True).is_right:
        return None
    some = [variants.with_splices(backend, *splices[:count]) for count in range(len(splices) + 1)]
    at = next((n for n in range(len(splices)) if not oracle(some[n + 1]).is_right), len(splices) - 1)
    name = splices[at].name
    function, shown = contrasts.of_assembly(some[at], some[at + 1], (f"without {name}", "with it"))
    history = run[function] if function else None
    step = max(
        (each for each in history or () if each.name == name), key=lambda each: each.changed, default=None
    )
    evidence = f"With it, {wrong.said}. LLVM's own passes get it right."
    return Bisection("found", evidence, name, function, step, history, _contrasts=shown)


def _evidence(
    oracle: Oracle, after: Callable[[int], Compile], names: Sequence[str], good: int, bad: int
) -> str:
    right, wrong = (oracle(after(count), confirm=True).said for count in (good, bad))
    said = f"With it, {wrong}. Up to the pass before it, {right}. It is {bad} of {len(names)} optional runs."
    if unknown := ", ".join(dict.fromkeys(names[good : bad - 1])):
        said += f" The code could not be judged just before it, so the fault may also be in {unknown}."
    return said


def _among_llvms(run: LiveTrace, backend: Compile, oracle: Oracle, wrong: Verdict, entry: str) -> Bisection:
    passes = variants.optional_passes(backend, list(module_output.flags_of(backend)))
    after = partial(variants.limited, backend)
    if oracle(after(len(passes)), confirm=True).is_right:
        raise MirlabError(
            f"from the source {wrong.said}, yet from its IR {backend.tool} makes code that is right, "
            "so its passes cannot be bisected"
        )
    good, bad = halving.search(oracle, after, len(passes))
    if good < 0:
        return _beyond_the_limit(run, backend, oracle, passes, entry)

    guilty = passes[bad - 1]
    evidence = _evidence(oracle, after, [each.name for each in passes], good, bad)
    titles = f"up to {guilty.name}", "with it"
    changed, shown = contrasts.of_assembly(after(good), after(bad), titles, guilty.function)
    function = guilty.function or changed
    if function is None or function not in run:
        return Bisection("found", evidence, guilty.name, function, _contrasts=shown)
    history, combine = run[function], None
    step = _step_of(history, guilty, passes[:bad].count(guilty))
    if isinstance(step, Step) and catalog.selects(step.title):
        said, combine, finer = combines.narrowed(backend, oracle, bad, history)
        evidence, shown = f"{evidence} {said}".strip(), list(finer) or shown
    suspects, untried = _suspects(backend, oracle, history, passes, guilty)
    name = step.name if step else guilty.name
    return Bisection("found", evidence, name, function, step, history, suspects, untried, combine, shown)


def _beyond_the_limit(
    run: LiveTrace, backend: Compile, oracle: Oracle, passes: list[Optional], entry: str
) -> Bisection:
    """It is wrong with every optional pass skipped. That leaves the optimizer, and passes that ignore the limit."""
    bare, unoptimized = variants.limited(backend, 0), variants.unoptimized(backend)
    wrong, at_zero = known(oracle(bare, confirm=True)), oracle(unoptimized, confirm=True)
    evidence = f"With every optional pass skipped, {wrong.said}."
    if not at_zero.is_right:
        optimizer = oracle.optimizer if at_zero.is_right is False else None
        if optimizer and (found := _in_optimizer(run, backend, oracle, optimizer)):
            return found
        level = "" if at_zero.is_right is None else f" With the backend at -O0, {at_zero.said}."
        return Bisection("mandatory", f"{evidence}{level} {_ELSEWHERE}")

    optimizing = variants.pipeline_of(backend) - variants.pipeline_of(unoptimized)
    optimizing -= {name for each in passes for name in each if name} | {each.name for each in passes}
    # A pass's own switch is surer than cutting it out, and much quicker.
    names = sorted(optimizing, key=lambda name: (not variants.switch_for(backend, name), name))
    for name in progress(names, len(names), "pass"):
        cured, control = variants.forced_out(bare, name) or (None, None)
        if not cured or not oracle(cured).is_right or (control and oracle(control).is_right is not False):
            continue
        how = variants.switch_for(backend, name) or "it cut out"
        evidence += f" {name} runs all the same, and with {how}, {oracle(cured, confirm=True).said}."
        function, shown = contrasts.of_assembly(cured, bare, (f"without {name}", "with it"), entry)
        if function is None or function not in run:
            return Bisection("found", evidence, name, function, _contrasts=shown)
        history = run[function]
        step = max(_runs(history, Optional(name, function)), key=lambda each: each.changed, default=None)
        suspects, untried = _suspects(backend, oracle, history, passes, Optional(name, function))
        return Bisection("found", evidence, name, function, step, history, suspects, untried, None, shown)
    shown = contrasts.of_assembly(unoptimized, bare, ("at -O0", "with no optional pass"), entry)[1]
    return Bisection(
        "mandatory", f"{evidence} With the backend at -O0 it is right. {_ELSEWHERE}", _contrasts=shown
    )


def _in_optimizer(
    run: LiveTrace, backend: Compile, oracle: Oracle, optimizer: Clang | Rustc
) -> Bisection | None:
    """The optimizer's IR is wrong even from a backend at -O0. None if it was before the optimizer too."""
    listed = variants.listed_in(references.run_optimizer(optimizer, -1).stderr)
    names = [pipeline_name(each.listed) for each in listed]
    after = cache(partial(references.partly_optimized, backend, optimizer))
    good, bad = halving.search(oracle, after, len(names))
    if good < 0 or oracle(after(bad)).is_right is not False:
        return None
    name, old, new = names[bad - 1], after(good).program.ir, after(bad).program.ir
    evidence = f"It is a pass of the optimizer, judged with the backend at -O0. {_evidence(oracle, after, names, good, bad)}"
    changed = (each for each in new.functions if IrDiff(old.body(each), new.body(each)))
    function = next(changed, None)
    bodies = (old.body(function), new.body(function)) if function else (old.text, new.text)
    step: IrStep = OptimizerStep(listed[bad - 1].listed, function or "[module]", *bodies)
    history = run[function] if function and function in run else None
    with suppress_refusal():
        runs = [each for each in history.optimizer_steps if each.name == name] if history else []
        step = next((each for each in runs if each.changed and not IrDiff(each.after, bodies[1])), step)
    return Bisection("found", evidence, name, function, step, history, _before=after(good))


def _runs(history: History, optional: Optional) -> list[Step | IrStep]:
    def among(steps: Sequence[Step | IrStep]) -> list[Step | IrStep]:
        return [step for step in steps if optional.listed == step.title or optional.name == step.name]

    return among(history) or among(history.ir_steps)


def _step_of(history: History, optional: Optional, run: int) -> Step | IrStep | None:
    """A loop pass is listed once for each loop, and may have one step for them all."""
    steps = _runs(history, optional)
    return steps[min(run, len(steps)) - 1] if steps else None


def _suspects(
    backend: Compile, oracle: Oracle, history: History, passes: list[Optional], guilty: Optional
) -> tuple[list[str], list[str]]:
    """Only a pass that changed the function can cure it by its absence."""
    distinct = {each.listed: each for each in passes}.values()
    optional = {step.name: each for each in distinct for step in _runs(history, each)}
    changing = dict.fromkeys(step.name for step in (*history.ir_steps, *history) if step.changed)
    own = {step.name for step in _runs(history, guilty)}
    names = [n for n in changing if n not in own and (n in optional or n in UNGATED)]
    suspects, untried = [], []
    for name in progress(names, len(names), "suspect"):
        found = (
            variants.without(backend, optional[name])
            if name in optional
            else variants.forced_out(backend, name)
        )
        compile_, control = found or (None, None)
        is_cured = compile_ and oracle(compile_).is_right
        if is_cured and not (control and oracle(control).is_right):
            suspects.append(name)
        elif is_cured is not False:
            untried.append(name)
    return suspects, untried
