"""The `Runner`, which runs a `Compile` and owns all that is remembered between its runs."""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

from mirlab.capture import assembly
from mirlab.capture.batch import batches
from mirlab.compile.description import Compile, Reference
from mirlab.compile.engines import Engine, Meanwhile
from mirlab.history import Failure
from mirlab.mir import Block, MachineFunction, Module
from mirlab.runtime import process
from mirlab.runtime.files import decode

T = TypeVar("T")
_FEW_FAILURES = 3


class ModuleRuns:
    """The runs on the whole module, with no dumps and no Python passes, and what has been learnt of its functions."""

    def __init__(self, compile_: Compile) -> None:
        self._compile, self._lock, self._is_searched = compile_, threading.RLock(), False
        self._runs: dict[frozenset[str], tuple[dict[str, str], process.Result]] = {}
        self.failing: set[str] = set()
        """The functions that stop the compile. They are emptied for the others' sake."""
        self.not_isolable: set[str] = set()
        """The functions that turned out to compile differently on their own."""

    def __reduce__(self) -> tuple[object, ...]:
        known = {
            "_runs": dict(self._runs),
            "failing": set(self.failing),
            "not_isolable": set(self.not_isolable),
        }
        return ModuleRuns, (self._compile,), known | {"_is_searched": self._is_searched}

    @property
    def compile(self) -> Compile:
        return self._compile

    @property
    def result(self) -> process.Result:
        """Of the module as it stands."""
        return self._without(frozenset())[1]

    @property
    def assembly(self) -> dict[str, str]:
        return self.completed()[0]

    def completed(self) -> tuple[dict[str, str], process.Result]:
        """The assembly by symbol, and its run, with every failing function emptied."""
        while True:
            emitted, result = self._without(failing := frozenset(self.failing))
            if not result.stopped:
                self.note(self._compile.failure_in(result), is_in_the_way=True)
            if self.failing == failing:
                return emitted, result

    def note(self, failure: Failure | None, is_in_the_way: bool = False) -> None:
        """Remember a function that stops the compile, where the others can go on without it."""
        compile_ = self._compile
        if failure and failure.kind == "timeout" and len(self.failing) >= _FEW_FAILURES:
            return  # It is the module that is slow, and not the function in which the time ran out.
        if failure and failure.function and compile_.engine.reads_ir and compile_.program.module is None:
            self.failing.add(failure.function)
            if is_in_the_way and len(self.failing) >= _FEW_FAILURES and failure.kind != "timeout":
                self._find_failing()

    def _without(self, emptied: frozenset[str]) -> tuple[dict[str, str], process.Result]:
        compile_, program = self._compile, self._compile.program
        with self._lock:
            if emptied not in self._runs:
                data = (
                    program.ir.without(emptied).encode(errors="surrogateescape") if emptied else program.data
                )
                result = compile_.run(compile_.own_flags, data)
                found = assembly.by_function(decode(result.stdout), program.functions)
                self._runs[emptied] = {n: text for n, text in found.items() if n not in emptied}, result
            return self._runs[emptied]

    def _find_failing(self) -> None:
        """A run shows one failure. Finding them all in small pieces of the module keeps the cost linear."""
        compile_, ir = self._compile, self._compile.program.ir
        with self._lock:
            for names in batches(ir.lines([] if self._is_searched else ir.functions)):
                while left := set(names) - self.failing:
                    piece = ir.bare(left).encode(errors="surrogateescape")
                    failure = compile_.failure_in(compile_.run(compile_.own_flags, piece))
                    if not failure or failure.function not in left:
                        break
                    self.failing.add(failure.function)
            self._is_searched = True


@dataclass(eq=False)
class ReferenceCheck:
    """What is known of which engines give the reference's code."""

    reference: Reference
    functions: Sequence[str]
    agreed: set[tuple[Engine, str]] = field(default_factory=set)
    """Engines, each with a function for which it does."""
    controls: dict[Engine, ModuleRuns] = field(default_factory=dict)
    """Each engine's runs with none of the user's changes."""

    def __reduce__(self) -> tuple[object, ...]:
        return ReferenceCheck, (self.reference, self.functions)

    @cached_property
    def assembly(self) -> dict[str, str]:
        return assembly.by_function(decode(self.reference.run.result().stdout), self.functions)


@dataclass(frozen=True, eq=False)
class Runner:
    compile: Compile
    module: ModuleRuns
    check: ReferenceCheck | None
    batch: tuple[str, ...] = ()
    """The functions that each run is for, if not for one alone."""
    _shared: dict[Hashable, Any] = field(default_factory=dict)
    """What has been worked out `once` for the batch."""

    @classmethod
    def of(cls, compile_: Compile) -> Runner:
        check = ReferenceCheck(compile_.reference, compile_.program.functions) if compile_.reference else None
        return cls(compile_, ModuleRuns(compile_), check)

    def __reduce__(self) -> tuple[object, ...]:
        """Without the answers that queries have memoized on it."""
        return Runner, (self.compile, self.module, self.check)

    def varied(self, compile_: Compile) -> Runner:
        """For the same program under other options or on another engine."""
        return replace(self, compile=compile_, module=ModuleRuns(compile_))

    def on(self, engine: Engine) -> Runner:
        return self if engine is self.compile.engine else self.varied(self.compile.on(engine))

    def among(self, names: Sequence[str]) -> Runner:
        """For functions that share their runs."""
        return replace(self, batch=tuple(names) if len(names) > 1 else (), _shared={})

    def members(self, function: str) -> Sequence[str]:
        return self.batch or [function]

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """Once for the batch, if there is one."""
        if not self.batch:
            return make()
        if key not in self._shared:
            self._shared[key] = make()
        found: T = self._shared[key]
        return found

    def run(self, extra: Sequence[str], data: bytes, meanwhile: Meanwhile = None) -> process.Result:
        return self.once(
            (self.compile.engine, *extra, data), lambda: self.compile.run(extra, data, meanwhile)
        )

    def can_isolate(self, function: str) -> bool:
        compile_, program = self.compile, self.compile.program
        return (
            compile_.engine.reads_ir
            and program.module is None
            and program.ir_is_exact
            and function in program.ir.functions
            and function not in self.module.not_isolable
            and program.ir.can_isolate(program.target, compile_.all_flags)
        )

    def input_for(self, function: str, isolate: bool, emptied: Collection[str] = ()) -> bytes:
        program, module = self.compile.program, self.compile.program.module
        if module is not None and len(module) > 1:
            if program.ir.shares_machine_code(program.target, self.compile.all_flags):
                return program.data
            # The others may be at another stage, or invalid. Leaving them out would crash llc, so they are emptied.
            kept = {
                name: f if name == function else MachineFunction(name, (Block(0),), f.properties)
                for name, f in module.items()
            }
            return Module(kept, module.ir).to_mir().encode()
        if not isolate and not emptied:
            return program.data

        def text() -> str:
            ir, members = program.ir, self.members(function)
            return ir.isolated(members, program.target, emptied) if isolate else ir.without(emptied)

        return self.once(("input", isolate, *emptied), lambda: text().encode(errors="surrogateescape"))
