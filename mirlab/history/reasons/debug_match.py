"""Finding a step among the runs of a `-debug` log, and checking that both had the same code."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property

from mirlab.diffing import common
from mirlab.history.history import History
from mirlab.history.ir_steps import IrStep
from mirlab.history.reasons.debug_log import Run
from mirlab.history.step import Snapshot, Step

_INCIDENTAL = [
    (re.compile(pattern), kept)
    for pattern, kept in [
        (rb" ; 0x[0-9a-f]+", b""),  # -print-mi-addrs
        (rb"\n\d*B?\t", b"\n"),  # slot indexes
        (rb", debug-location ", b" debug-location "),
        (
            rb" debug-location [^;\n]*?( :: [^;\n]*)?;[^\n{]*(?<! )",
            rb"\1",
        ),  # Places in the source
        (rb", !(?:dbg|llvm\.loop) !\d+", b""),
        (rb" !dbg !\d+", b""),
        (rb"!\d+", b"!"),  # Metadata and attributes are numbered through the module.
        (rb"@(?:anon\.|vtable\.|alloc_)[\w.]+", b"@constant"),  # rustc names these only when asked for IR.
        (rb" #\d+", b" #"),
        (rb"0x[0-9a-f]{9,12}\b", b"0x"),  # Addresses. A probability has fewer digits, and a double more.
        (rb"<mcsymbol (\D*)\d+>", rb"<mcsymbol \1>"),
    ]
]


def is_llvms(step: Step | IrStep) -> bool:
    """Whether it stands for a run of one of LLVM's passes."""
    return step.name not in ("input", "unlisted", "reload-mir") and not getattr(step, "is_python", False)


class Matches:
    """A history's steps, paired by title with the runs of a log."""

    def __init__(self, history: History, runs: Sequence[Run]) -> None:
        self._history, self._runs = history, runs
        self._verdicts: dict[tuple[object, bytes], bool] = {}

    @cached_property
    def _of_machine(self) -> dict[int, int]:
        return self._paired(self._history)

    @cached_property
    def _of_ir(self) -> dict[int, int]:
        return self._paired(self._history.ir_steps)

    def _paired(self, steps: Sequence[Step] | Sequence[IrStep]) -> dict[int, int]:
        titles = {step.title for step in steps}
        known = [at for at, run in enumerate(self._runs) if run.title in titles]
        pairs = common([step.title for step in steps], [self._runs[at].title for at in known])
        return {index: known[at] for index, at in pairs}

    def run_of(self, step: Step | IrStep) -> Run | None:
        if step is self._history.unfinished_step:
            return next((run for run in self._runs[-1:] if not run.is_finished), None)
        at = (self._of_machine if isinstance(step, Step) else self._of_ir).get(step.index)
        return None if at is None else self._runs[at]

    def difference(self, step: Step | IrStep, run: Run) -> str | None:
        """`before` or `after`, if the run's code differs from the step's there."""
        states: tuple[Snapshot, Snapshot] | tuple[str, str]
        if isinstance(step, Step):
            states = step.start, step.end
        else:
            # Loop passes take turns, so only the code around all of them can be seen.
            states = self._edge(step, -1).before, self._edge(step, 1).after
        if not self.is_same(states[0], run.before):
            return "before"
        return None if self.is_same(states[1], run.after) else "after"

    def _edge(self, step: IrStep, way: int) -> IrStep:
        def is_on_loops(index: int) -> bool:
            return index in self._of_ir and self._runs[self._of_ir[index]].is_on_loops

        index = step.index
        while is_on_loops(index) and is_on_loops(index + way):
            index += way
        return self._history.ir_steps[index]

    def is_same(self, state: Snapshot | str, dump: bytes) -> bool:
        if (state, dump) not in self._verdicts:
            self._verdicts[state, dump] = _code(self._text(state).encode()) == _code(dump)
        return self._verdicts[state, dump]

    def _text(self, state: Snapshot | str) -> str:
        if isinstance(state, str):
            return state
        if state.dump:
            return state.dump()
        # Before instruction selection there is only the IR.
        return str(state.function) if state.function.blocks else self._history.function_ir or ""


def _code(dump: bytes) -> bytes:
    dump = dump.decode(errors="replace").encode() + b"\n"
    for pattern, kept in _INCIDENTAL:
        dump = pattern.sub(kept, dump)
    return dump.strip()
