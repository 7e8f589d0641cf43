"""What became of each COPY and each Mux pseudo, and how llc copies between register classes."""

from __future__ import annotations

from collections.abc import Sequence

import pandas as pd

from mirlab.capture.options import Words
from mirlab.explain import copies as explain
from mirlab.explain import copy_matrix as matrix
from mirlab.explain import muxes
from mirlab.history.history import History
from mirlab.mir.model import Instruction
from mirlab.tables.frames import BOOL, LINK, TEXT, Histories, Rows, frame, of_histories
from mirlab.toolchain.locate import Choice


def _opcodes(instructions: Sequence[Instruction]) -> str:
    return " ".join(instruction.opcode for instruction in instructions)


def _texts(instructions: Sequence[Instruction]) -> str:
    return " ; ".join(instruction.text for instruction in instructions)


def copies(history: Histories) -> pd.DataFrame:
    """One row for each COPY, as it was created, with the pass that ended it and how."""

    def rows(history: History) -> Rows:
        for copy in explain.copies(history):
            function, first, end = copy.born.function(history), copy.born.instruction(history), copy.ending
            dst, src = first.registers[:2]
            classes = explain.class_of(function, src), explain.class_of(function, dst)
            lowered_to = _opcodes(end.became) if end.outcome in ("lowered", "illegal") else ""
            yield (
                *(first.text, src.spelling, dst.spelling, *classes, copy.born.maker(history)),
                *(end.outcome, copy.pass_name, lowered_to, end.reason, end.via),
                *(
                    copy.last.instruction(history).text,
                    _texts(end.became),
                    end.detail,
                    copy.evidence,
                    *copy.last,
                ),
            )

    names = [
        "copy",
        "src",
        "dst",
        "src_class",
        "dst_class",
        "created_by",
        "outcome",
        "pass_name",
        "lowered_to",
    ]
    names += ["reason", "via", "last_seen", "became", "detail", "evidence"]
    return of_histories(history, dict.fromkeys(names, TEXT) | LINK, rows)


def mux_expansions(history: Histories) -> pd.DataFrame:
    """One row for each SystemZ Mux pseudo, as it was last seen, with what it became."""

    def rows(history: History) -> Rows:
        for mux in muxes.muxes(history):
            last = mux.last.instruction(history)
            yield (
                *(last.text, last.opcode, muxes.words(last), mux.born.maker(history), mux.outcome),
                *(mux.pass_name, _opcodes(mux.became), _texts(mux.became), mux.evidence, *mux.last),
            )

    names = ["instruction", "pseudo", "words", "created_by", "outcome", "pass_name", "expanded_to", "became"]
    return of_histories(history, dict.fromkeys([*names, "evidence"], TEXT) | LINK, rows)


def copy_matrix(
    target: str = "s390x",
    *,
    cpu: str | None = None,
    features: Words = None,
    classes: Words = None,
    llvm: Choice = None,
) -> pd.DataFrame:
    """One row for each pair of register classes: what llc emits for a COPY, and whether that is legal.

    Args:
        classes: The classes to try. SystemZ has a default of one for each kind of register.
        target, cpu, features, llvm: As for `trace`.
    """
    rows = [
        (
            *(cell.dst.name, cell.src.name, cell.dst.reg_class, cell.src.reg_class),
            *(f"{cell.dst.dst} = COPY {cell.src.src}", not cell.problem, _opcodes(cell.emitted)),
            *(_texts(cell.emitted), cell.problem or "ok"),
        )
        for cell in matrix.copy_matrix(target, cpu, features, classes, llvm)
    ]
    columns = dict.fromkeys(("dst", "src", "dst_class", "src_class", "copy"), TEXT) | {"legal": BOOL}
    return frame(columns | dict.fromkeys(("lowered_to", "emitted", "verifier"), TEXT), rows)
