"""`reduce`: what to keep of an input while it shrinks."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any

from mirlab.capture import module_output
from mirlab.capture.live import LiveTrace
from mirlab.compile.description import Compile
from mirlab.compile.inputs import from_llc
from mirlab.errors import MirlabError, suppress_refusal
from mirlab.history import Trace
from mirlab.history.optimizer import OptimizerStep
from mirlab.hunt import llvm_reduce, variants
from mirlab.hunt.bisecting import Bisection, Case, bisect
from mirlab.hunt.oracles import ByTest, Criterion, Flaky, Test, oracle_for
from mirlab.runtime import files
from mirlab.tracing import trace

JUDGING = tuple(each.name for each in fields(Criterion))
"""The arguments of `bisect` that are not those of `trace`."""


def reduce(path: files.PathLike | None = None, *, test: Test | None = None, **options: Any) -> Trace:
    """Shrink an input with llvm-reduce, keeping its crash, its error or its miscompile.

    A miscompile is bisected first, and then reduced as by `Bisection.reduce`. The result's `source` is the small input,
    with a RUN line. If you interrupt the call, it returns the smallest input found so far.

    Args:
        path: The input, as for `trace`.
        test: Your own check of each object file, as for `bisect`. The small input gets the same verdict from it as the
            whole input does.
        options: The arguments of `bisect`, such as `call`, `args`, `expect` and `process`, and the options of `trace`.

    Examples:
        >>> print(mirlab.reduce("crash.ll", target="s390x").source)
        >>> print(mirlab.reduce("sum.c", call="sum", args=[b"123", 3], target="s390x").source)
    """
    if any(name in JUDGING for name in options):
        return bisect(path, test=test, **options).reduce()
    run = trace(path, **options)
    assert isinstance(run, LiveTrace)
    backend, text = llvm_reduce.start(run.compile)
    if test is not None:
        oracle = ByTest(test, backend.options.timeout)
        keeps = _same_verdict(backend, oracle)
        if not oracle(backend).is_right:
            found = None
            with suppress_refusal():  # A test may be about anything, with or without a pass to blame.
                found = bisect(path, test=test, **options)
            if found and found.pass_name:
                return found.reduce()
    elif failing := _same_failure(run):
        keeps = failing
    elif "main" in run:
        return bisect(path, **options).reduce()
    else:
        raise MirlabError(
            "this input compiles and has no main, so there is no failure to keep. Pass verify=True for the "
            "verifier's errors, call= for a wrong result, or test= to keep something else."
        )
    if not keeps(from_llc.with_input(backend, text)):
        raise MirlabError(f"{backend.tool} does not do the same on this input's IR, so it cannot be reduced")
    smallest = llvm_reduce.shrunk(backend, text, lambda each: keeps(from_llc.with_input(backend, each)))
    return llvm_reduce.traced(backend, smallest)


def fails(path: files.PathLike | None, **trace_options: Any) -> bool:
    """Whether the compiler crashes on this input or refuses it, as opposed to making code."""
    run = trace(path, **trace_options)
    assert isinstance(run, LiveTrace)
    return _same_failure(run) is not None


def _case_of(found: Bisection) -> Case:
    case = found._case  # noqa: SLF001 (private to this package)
    assert case is not None
    return case


def right_build(found: Bisection) -> Compile:
    """A compile of the same program that is right, and that flags alone describe."""
    case = _case_of(found)
    if isinstance(found.step, OptimizerStep):
        return case.compile
    right = (case.without_guilty or variants.unoptimized)(case.compile)
    if right.options.splices:
        with suppress_refusal():
            return variants.up_to_pass(case.compile, found.pass_name or "")
        return variants.unoptimized(case.compile)
    return right


def bisected_again(found: Bisection, small: LiveTrace) -> Bisection:
    """The bisection of what `found.reduce()` gave."""
    criterion, compile_ = _case_of(found).criterion, small.compile
    if not compile_.program.opt_pass:
        judging = {name: getattr(criterion, name) for name in JUDGING}
        language = compile_.program.given.language
        return bisect(code=small.source, lang=language, llvm=str(compile_.tool.path), **judging)
    plain = from_llc.with_input(compile_, small.source)
    oracle, history = oracle_for(plain, criterion), small[found.function or next(iter(small))]
    evidence = (
        f"It is a pass of the optimizer. With it, {oracle(compile_).said}. Without it, {oracle(plain).said}."
    )
    step = history.optimizer_steps[0]
    return replace(found, evidence=evidence, step=step, history=history, _case=Case(criterion, plain))


def _same_failure(run: LiveTrace) -> Callable[[Compile], bool] | None:
    """None if it compiles."""

    def gist(compile_: Compile) -> object:
        if compile_.options.splices or compile_.program.module is not None:
            failure = LiveTrace(compile_).failure
            return failure and failure.gist
        # One plain run is enough, and the verifier's banner names the pass.
        result = compile_.run(compile_.own_flags, compile_.program.data)
        failure = compile_.failure_in(result)
        return failure and (failure.gist, re.findall(rb"^# After .*", result.stderr, re.M)[:1])

    wanted = gist(run.compile)
    return (lambda compile_: gist(compile_) == wanted) if wanted else None


def _same_verdict(backend: Compile, oracle: ByTest) -> Callable[[Compile], bool]:
    """Where -O0 gets the other verdict, it has to go on doing so. Otherwise any broken program would do."""
    try:
        wanted = oracle.confirmed(module_output.by_backend(backend, as_object=True))
    except Flaky as error:
        raise MirlabError(f"the test is flaky. {error}") from None
    if wanted.is_right is None:
        raise MirlabError(f"the input cannot be judged: {wanted.said}")
    is_contrast = oracle(variants.unoptimized(backend)).is_right is (not wanted.is_right)

    def keeps(compile_: Compile) -> bool:
        return oracle(compile_).is_right is wanted.is_right and (
            not is_contrast or oracle(variants.unoptimized(compile_)).is_right is (not wanted.is_right)
        )

    return keeps
