"""`bisect`: a search over `-opt-bisect-limit`, and then each other pass left out in turn."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from mirlab.capture import assembly, module_output
from mirlab.capture.live import LiveTrace
from mirlab.compile.description import Compile
from mirlab.errors import MirlabError, suppress_refusal
from mirlab.history import History, Step, Trace
from mirlab.history.ir_steps import IrStep
from mirlab.hunt import miscompiles, variants
from mirlab.hunt.oracles import Criterion, Flaky, Oracle, Test, Verdict, known, oracle_for
from mirlab.hunt.variants import Optional
from mirlab.mir.symbols import brief
from mirlab.runtime import files
from mirlab.runtime.progress import progress
from mirlab.tracing import trace

_ELSEWHERE = (
    "The fault may be in a pass that cannot be skipped, such as selection's lowering, the coalescer, the allocator or "
    "prologue insertion, or already in the IR. trace(..., verify=True) may find it."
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
    """The backend's compile that goes wrong. Its program is IR or MIR."""
    without_guilty: Callable[[Compile], Compile] | None = None
    """Turns such a compile into one that lacks the guilty pass, and that is right for this program."""


@dataclass(frozen=True, repr=False)
class Bisection:
    """The first optional pass whose running makes a program go wrong. In a notebook it shows that pass's diff.

    Attributes:
        verdict: `found`; `right` if nothing is wrong; `mandatory` if it is wrong without any optional pass; `flaky`.
        evidence: What the program did, in words.
        pass_name, function: The pass and what it ran on. None unless one was found.
        step: That run of the pass, in `history` or its `ir_steps`.
        history: The function's, from the compile that goes wrong.
        suspects: The other passes whose removal alone also cures it, in the order that they run.
        untried: Passes that changed the function, and that could not be left out alone.
    """

    verdict: str
    evidence: str
    pass_name: str | None = None
    function: str | None = None
    step: Step | IrStep | None = None
    history: History | None = None
    suspects: list[str] = field(default_factory=list)
    untried: list[str] = field(default_factory=list)
    _case: Case | None = field(default=None, compare=False)

    @property
    def headline(self) -> str:
        """The answer in one line."""
        label = self.step.label if self.step else self.pass_name
        return {
            "found": f"It goes wrong once {label} runs on {brief(self.function or 'the module')}.",
            "right": "Nothing is wrong.",
            "mandatory": "No optional pass is at fault.",
            "flaky": "The test is flaky, so no pass can be blamed.",
        }[self.verdict]

    @property
    def paragraphs(self) -> list[str]:
        """The evidence, the suspects, and what to beware of."""
        said = [self.evidence]
        if self.suspects:
            said.append(
                f"Leaving out any one of these also cures it: {', '.join(self.suspects)}. "
                f"{self.pass_name} may only be trusting what an earlier pass left, or exposing a later one's fault."
            )
        elif self.verdict == "found":
            said.append("No other pass that was left out cured it.")
        if self.untried:
            said.append(f"These could not be left out alone: {', '.join(self.untried)}.")
        return said + ([_UNDEFINED] if self.verdict in ("found", "mandatory") else [])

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
    **trace_options: Any,
) -> Bisection:
    """Find the backend pass that miscompiles a program. The other options are those of `trace`.

    Args:
        call, args: The function to run in the emulator, and its arguments, as for `History.call`.
        expect: The right result. By default right is the result and the buffers that the same IR gives at -O0.
        test: In place of those, a function that is handed an object file's path and returns True if it is right. Or a
            command, which gets the path as its last word or for `{}`, and exits with 0 if it is right.

    Example:
        >>> found = mirlab.bisect("sum.c", call="sum", args=[b"123", 3], target="s390x")
        >>> found.pass_name, found.suspects
    """
    criterion = Criterion(call, args, expect, test)
    run = trace(path, **trace_options)
    assert isinstance(run, LiveTrace)
    if test is None:
        criterion = replace(criterion, call=run.resolve(call))
    backend = variants.backend_of(run.compile)
    oracle = oracle_for(backend, criterion)
    found = _bisected(run, backend, oracle)
    return replace(found, _case=Case(criterion, backend, _remedy(found, backend, oracle)))


def _bisected(run: LiveTrace, backend: Compile, oracle: Oracle) -> Bisection:
    if oracle.reference and not oracle.reference.is_right:
        return Bisection("mandatory", f"It goes wrong even at -O0: {oracle.reference.said}. {_ELSEWHERE}")
    try:
        verdict = known(oracle.confirmed(module_output.output(run.compile, as_object=oracle.as_object)))
        if verdict.is_right:
            return Bisection("right", f"With every pass, {verdict.said}.")
        return _among_python_passes(run, backend, oracle, verdict) or _among_llvms(
            run, backend, oracle, verdict
        )
    except Flaky as error:
        return Bisection("flaky", str(error))


def _remedy(found: Bisection, backend: Compile, oracle: Oracle) -> Callable[[Compile], Compile] | None:
    """The smallest change that cures it: the guilty pass left out, or else every optional pass from it on."""
    if found.pass_name is None:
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
    name, function = splices[at].name, _changed_function(some[at], some[at + 1])
    history = run[function] if function else None
    step = max(
        (each for each in history or () if each.name == name), key=lambda each: each.changed, default=None
    )
    return Bisection(
        "found", f"With it, {wrong.said}. LLVM's own passes get it right.", name, function, step, history
    )


def _among_llvms(run: LiveTrace, backend: Compile, oracle: Oracle, wrong: Verdict) -> Bisection:
    backend = variants.with_splices(backend)
    passes = variants.optional_passes(backend, list(module_output.flags_of(backend)))
    if oracle(variants.limited(backend, len(passes)), confirm=True).is_right:
        raise MirlabError(
            f"from the source {wrong.said}, yet from its IR {backend.tool} makes code that is right, "
            "so its passes cannot be bisected"
        )
    good, bad, unknown = _search(backend, oracle, len(passes))
    before = oracle(variants.limited(backend, good), confirm=True) if good >= 0 else None
    after = oracle(variants.limited(backend, bad), confirm=True)
    if before is None:
        if unknown:
            known(oracle(variants.limited(backend, 0)))
        at_zero = oracle(variants.unoptimized(backend))
        level = "" if at_zero.is_right is None else f" At -O0, {at_zero.said}."
        return Bisection("mandatory", f"With every optional pass skipped, {after.said}.{level} {_ELSEWHERE}")

    guilty = passes[bad - 1]
    evidence = f"With it, {after.said}. Up to the pass before it, {before.said}. It is {bad} of {len(passes)} optional runs."
    if unknown:
        names = ", ".join(dict.fromkeys(each.name for each in passes[good : bad - 1]))
        evidence += f" The code could not be judged just before it, so the fault may also be in {names}."
    function = guilty.function or _changed_function(*(variants.limited(backend, n) for n in (good, bad)))
    if function is None or function not in run:
        return Bisection("found", evidence, guilty.name, function)
    history = run[function]
    step = _step_of(history, guilty, passes[:bad].count(guilty))
    suspects, untried = _suspects(
        backend, oracle, history, [each for each in passes if each.listed != guilty.listed]
    )
    return Bisection(
        "found", evidence, step.name if step else guilty.name, function, step, history, suspects, untried
    )


def _search(backend: Compile, oracle: Oracle, total: int) -> tuple[int, int, bool]:
    """The last right limit, or -1, and the first wrong one. And whether some between them cannot be judged."""
    good, bad, unknown = -1, total, set[int]()

    def narrow(toward: float) -> None:
        nonlocal good, bad
        for limit in sorted(set(range(good + 1, bad)) - unknown, key=lambda n: abs(n - toward)):
            is_right = oracle(variants.limited(backend, limit)).is_right
            if is_right is not None:
                good, bad = (limit, bad) if is_right else (good, limit)
                return
            unknown.add(limit)

    narrow(0)
    for _ in progress(range(total.bit_length()), total.bit_length(), "halving"):
        narrow((good + bad) / 2)
    while set(range(good + 1, bad)) - unknown:
        narrow((good + bad) / 2)
    return good, bad, bad > good + 1


def _changed_function(a: Compile, b: Compile) -> str | None:
    functions = a.program.functions
    old, new = (
        assembly.by_function(files.decode(module_output.by_backend(each)), functions) for each in (a, b)
    )
    symbols = zip(functions, map(assembly.symbol, functions), strict=True)
    return next(
        (name for name, s in symbols if s in new and not assembly.same_code(old.get(s), new[s])), None
    )


def _runs(history: History, optional: Optional) -> list[Step | IrStep]:
    def among(steps: Sequence[Step | IrStep]) -> list[Step | IrStep]:
        return [step for step in steps if optional.listed == step.title or optional.name == step.name]

    return among(history) or among(history.ir_steps)


def _step_of(history: History, optional: Optional, run: int) -> Step | IrStep | None:
    """A loop pass is listed once for each loop, and may have one step for them all."""
    steps = _runs(history, optional)
    return steps[min(run, len(steps)) - 1] if steps else None


def _suspects(
    backend: Compile, oracle: Oracle, history: History, others: list[Optional]
) -> tuple[list[str], list[str]]:
    """Only a pass that changed the function can cure it by its absence."""
    changing = {
        steps[0].name: each
        for each in {each.listed: each for each in others}.values()
        if (steps := _runs(history, each)) and any(step.changed for step in steps)
    }
    suspects, untried = [], []
    for name, each in progress(changing.items(), len(changing), "suspect"):
        compile_, control = variants.without(backend, each) or (None, None)
        is_cured = compile_ and oracle(compile_).is_right
        if is_cured and not (control and oracle(control).is_right):
            suspects.append(name)
        elif is_cured is not False:
            untried.append(name)
    return suspects, untried
