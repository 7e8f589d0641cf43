"""Reducing a miscompile: the same pass must go on breaking a program that stays defined."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from mirlab.capture import module_output, opt
from mirlab.capture.live import LiveTrace
from mirlab.compile import flags
from mirlab.compile.description import Compile
from mirlab.compile.inputs import from_llc
from mirlab.compile.isolation import IrModule
from mirlab.errors import MirlabError, suppress_refusal, warn
from mirlab.history.optimizer import OptimizerStep
from mirlab.hunt import llvm_reduce, undefined, variants
from mirlab.hunt.oracles import Oracle, oracle_for
from mirlab.runtime import files, limits

if TYPE_CHECKING:
    from mirlab.hunt.bisecting import Bisection, Case

Variant = Callable[[Compile], Compile]
_SKIPPED = (
    "operands-undef", "operands-poison", "operands-nan",  # Under fast math a NaN is poison too.
    "operands-to-args", "arguments-to-return", "instructions-to-return",  # These change what a caller must do.
    "global-values",  # Without dso_local the code only grows.
)  # fmt: skip
_MARGIN = 10
"""A candidate that runs this many times as long as the original is taken to be endless."""
_FEWEST_INSTRUCTIONS, _FEWEST_SECONDS = 100_000, 5.0


def reduced(found: Bisection, case: Case) -> LiveTrace:
    backend, text = llvm_reduce.start(case.compile)
    fault = _Fault(found, case, backend, text)
    for smaller in _around_the_blamed_function(backend, text, found.function, case.criterion.call):
        if smaller != text and llvm_reduce.is_kept(fault.is_in, smaller):
            text = smaller
            break
    text = llvm_reduce.shrunk(backend, text, fault.is_in, _SKIPPED)
    fault.confirm(text)
    return llvm_reduce.traced(backend, text, fault.opt_pass)


def _opt_pass(name: str, whole: Compile, oracle: Oracle) -> str:
    """How opt is to run an optimizer's pass so that it does the same harm. Many take parameters from their pipeline."""
    spellings = []
    for level in ("O2", "O3", "Os"):
        listed = opt.run(whole, [*opt.words_for(whole, f"default<{level}>"), "-print-pipeline-passes"], "")
        spellings += re.findall(rf"(?<![\w-]){re.escape(name)}<[^<>]*>", files.decode(listed.stdout))
    for spelling in dict.fromkeys([*spellings, name]):
        for each in (spelling, f"loop-mssa({spelling})"):
            with suppress_refusal():
                if oracle(opt.after(whole, each)).is_right is False:
                    return each
    raise MirlabError(
        f"{name} does no harm when opt runs it alone on the IR before it, so this cannot be reduced. "
        "It may depend on what earlier passes left in an analysis."
    )


def _around_the_blamed_function(backend: Compile, text: str, blamed: str | None, entry: str) -> Iterator[str]:
    """The module with only what that function and the entry reach, which may save llvm-reduce many tries."""
    ir = IrModule(text)
    if backend.program.module is not None or blamed not in ir.functions:
        return
    kept, waiting = set[str](), [name for name in (blamed, entry) if name in ir.functions]
    yield ir.bare(waiting)
    while waiting:
        kept.add(name := waiting.pop())
        waiting += {*re.findall(r'@"?([\w$.-]+)', ir.body(name))}.intersection(ir.functions) - kept
    yield ir.bare(kept)


class _Fault:
    """What the original showed, and each smaller program has to show too."""

    def __init__(self, found: Bisection, case: Case, backend: Compile, text: str) -> None:
        self._criterion, self._backend = case.criterion, backend
        self._pass, self._function = found.pass_name, found.function
        self._is_ir, self._options = backend.program.module is None, backend.options
        self._unhurried = partial(oracle_for, criterion=case.criterion)
        whole = from_llc.with_input(backend, text)
        oracle = self._unhurried(whole)
        self.opt_pass = (
            _opt_pass(found.step.name, whole, oracle) if isinstance(found.step, OptimizerStep) else ""
        )
        if oracle(self._wrong(whole)).is_right is not False:
            raise MirlabError(
                f"{backend.tool} does not do the same on this input's IR, so it cannot be reduced"
            )

        def is_cured_by(variant: Variant) -> bool:
            with suppress_refusal():
                return oracle(variant(whole)).is_right is True
            return False

        control = case.without_guilty or variants.unoptimized
        if not is_cured_by(control):
            raise MirlabError(
                "no build of this program is right, so nothing would keep a smaller one from being simply wrong. "
                "Give reduce a test= that says what to keep."
            )
        suspects = (partial(variants.without_pass, name=name) for name in found.suspects)
        self._control = _settled(control, whole)
        self._cures = [_settled(each, whole) for each in suspects if is_cured_by(each)]
        self._is_at_its_limit = not self.opt_pass and self._turns_at_its_limit(whole, oracle)
        self._traps: bool | None = None
        if self._is_ir:
            entry = self._criterion.call if self._criterion.test is None else None
            self._needed = {self._function, entry}.intersection(IrModule(text).functions)
            self._interfaces = undefined.interfaces(text)
            self._in_text, self._by_lint = undefined.in_text(text), undefined.by_lint(backend, text)
            self._traps = next((t for t in (True, False) if oracle(self._checked(text, t)).is_right), None)
            if self._traps is None:
                warn(
                    "with checks for poison and uninitialized variables put into it, this program is not right at "
                    "-O0. It may have undefined behaviour already, and is reduced without those checks."
                )
        self._hurry(whole)
        self._as_object = oracle.as_object
        self._judges: dict[int, Oracle | None] = {}
        self._oracle = self._one_for_all(from_llc.with_input(self._backend, text))

    def _wrong(self, plain: Compile) -> Compile:
        """A guilty pass of the optimizer runs ahead of the backend, which is then at -O0."""
        return opt.after(plain, self.opt_pass) if self.opt_pass else plain

    def _one_for_all(self, whole: Compile) -> Oracle | None:
        """None if each program's own code at -O0 says what is right, which lets it drop more of its work.

        A `main` that returns 0 checks itself, and has to go on doing so.
        """
        criterion = self._criterion
        if criterion.test is not None or criterion.expect is not None:
            return oracle_for(whole, criterion)
        if criterion.call == "main":
            with suppress_refusal():
                oracle = oracle_for(whole, replace(criterion, expect=0))
                if oracle(self._control(whole)).is_right and oracle(self._wrong(whole)).is_right is False:
                    return oracle
        return None

    def _hurry(self, whole: Compile) -> None:
        """Many candidates loop for ever, and the user's limits would let each take seconds or minutes."""
        slowest = (
            variants.unoptimized(whole)
            if self._traps is None
            else self._checked(whole.program.ir.text, False)
        )
        if self._criterion.test is not None or self._criterion.process:
            start = time.monotonic()
            self._unhurried(whole)(slowest)
            seconds = max(_FEWEST_SECONDS, _MARGIN * (time.monotonic() - start))
            if self._criterion.process:
                self._criterion = replace(
                    self._criterion, limit=min(seconds, self._criterion.limit or seconds)
                )
            else:
                options = replace(self._options, timeout=min(seconds, self._options.timeout))
                self._backend = replace(self._backend, options=options)
            return
        limit = _FEWEST_INSTRUCTIONS
        while limit * _MARGIN < (self._criterion.limit or limits.INSTRUCTIONS):
            with suppress_refusal():
                if oracle_for(whole, replace(self._criterion, limit=limit))(slowest).is_right:
                    self._criterion = replace(self._criterion, limit=limit * _MARGIN)
                    return
            limit *= _MARGIN

    def is_in(self, text: str) -> bool:
        """The cheapest questions come first, and code that was seen before is not run again."""
        if self._is_ir and not self._reads_well(text):
            return False
        plain = from_llc.with_input(self._backend, text)
        code = module_output.by_backend(self._wrong(plain), as_object=self._as_object)
        right = module_output.by_backend(self._control(plain), as_object=self._as_object)
        if code == right:
            return False
        if (key := hash((code, right))) not in self._judges:
            self._judges[key] = self._judge_that_blames(plain, code, right)
        oracle = self._judges[key]
        return oracle is not None and self._stays_defined(text, oracle)

    def _judge_that_blames(self, wrong: Compile, code: bytes, right: bytes) -> Oracle | None:
        """This program's oracle, if it finds the same pass guilty, and is content with the same cures."""
        oracle = self._oracle or oracle_for(wrong, self._criterion)
        if oracle.reference and not oracle.reference.is_right:
            return None
        if not oracle.of_code(right).is_right or oracle.of_code(code).is_right is not False:
            return None
        if not all(oracle(cure(wrong)).is_right for cure in self._cures):
            return None
        return None if self._is_at_its_limit and not self._turns_at_its_limit(wrong, oracle) else oracle

    def confirm(self, text: str) -> None:
        """By the user's own limits, since a slow machine can make right code look endless."""
        plain = from_llc.with_input(replace(self._backend, options=self._options), text)
        if self._unhurried(plain)(self._wrong(plain)).is_right is not False:
            raise MirlabError(
                "the reduced program does not go wrong when it is judged again. Is the test flaky?"
            )
        if self._traps is False:
            warn(
                "the reduced program computes poison, such as by an `add nsw` that overflows, and so did the "
                "original. If it uses that value, its behaviour is undefined and the compiler is not at fault."
            )

    def _reads_well(self, text: str) -> bool:
        if not self._needed.issubset(IrModule(text).functions):
            return False
        now = undefined.interfaces(text)
        is_called_from_outside = self._criterion.test is not None or bool(self._criterion.link)
        for name in now.keys() & self._interfaces.keys():
            (parameters, abi), (old_parameters, old_abi) = now[name], self._interfaces[name]
            if parameters == old_parameters and abi != old_abi:
                return False
            if parameters != old_parameters and (is_called_from_outside or name == self._criterion.call):
                return False
        return undefined.in_text(text) <= self._in_text

    def _turns_at_its_limit(self, wrong: Compile, oracle: Oracle) -> bool:
        """As bisection found: it is right up to a run of the guilty pass on the blamed function, and then wrong."""
        if wrong.options.splices:
            return False
        passes = variants.optional_passes(wrong, list(module_output.flags_of(wrong)))
        return any(
            oracle(variants.limited(wrong, at + 1)).is_right is False
            and oracle(variants.limited(wrong, at)).is_right
            for at, each in enumerate(passes)
            if self._pass in (each.name, each.listed) and each.function in (None, self._function)
        )

    def _checked(self, text: str, traps: bool) -> Compile:
        checked = undefined.with_checks(self._backend, text, traps=traps)
        return variants.unoptimized(from_llc.with_input(self._backend, checked))

    def _stays_defined(self, text: str, oracle: Oracle) -> bool:
        """What a kept program has shed may not come back."""
        if not self._is_ir:
            return True
        if not (by_lint := undefined.by_lint(self._backend, text)) <= self._by_lint:
            return False
        if self._traps is not None:
            if oracle(self._checked(text, True)).is_right:
                self._traps = True
            elif self._traps or not oracle(self._checked(text, False)).is_right:
                return False
        self._in_text, self._by_lint = undefined.in_text(text), by_lint
        return True


def _settled(variant: Variant, whole: Compile) -> Variant:
    """Working out a variant takes a run of llc. Only a limit depends on the program, so the rest is done once."""
    made = variant(whole)
    if flags.only(made.all_flags, ["opt-bisect-limit"]):
        return variant
    return lambda compile_: replace(made, program=compile_.program)
