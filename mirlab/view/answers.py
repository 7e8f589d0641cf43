"""What the front end may ask for. The widget answers when asked; a report holds every answer."""

from __future__ import annotations

import base64
import gzip
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from math import isfinite
from pathlib import Path
from typing import NamedTuple

from mirlab.analysis.frequency import frequencies
from mirlab.analysis.liveness import live_ranges
from mirlab.analysis.pressure import main_sets, pressure
from mirlab.analysis.registers import why_no_registers
from mirlab.compile import flags
from mirlab.errors import MirlabError, suggest
from mirlab.explain.allocation.budget import budget, is_exact
from mirlab.explain.allocation.marks import spill_marks
from mirlab.explain.allocation.names import Names
from mirlab.explain.costs.sizes import line_sizes
from mirlab.explain.emitted import emitted
from mirlab.explain.selection import selected
from mirlab.explain.values import moves
from mirlab.history import INFERRED, History, Step, Trace
from mirlab.history.trace import on_all_cores
from mirlab.mir import MachineFunction, Module
from mirlab.mir.symbols import brief, demangled
from mirlab.runtime import collector
from mirlab.runtime.progress import progress
from mirlab.target.backends import backend_for
from mirlab.target.facts import facts_for
from mirlab.toolchain.locate import llc_like
from mirlab.view import ir_passes, node_links, parts, reasons
from mirlab.view.labels import heats
from mirlab.view.payload import Json, Payload, is_large, summary
from mirlab.view.shared_layouts import BOX_SIZES

Subject = Trace | History | Step | Module | MachineFunction
Request = Sequence[object]
_LONGEST_LIST = 64


def _tables(subject: type) -> list[str]:
    """The names of the tables of one function, or of one history. This imports pandas, so the first view does not ask."""
    from mirlab.tables.frames import DECLARED

    return [name for name, table in DECLARED.items() if table.subject is subject and table.in_explorer]


def _numbers(items: Iterable[object]) -> list[int]:
    return [each for each in items if isinstance(each, int)]


def _as_history(step: Step) -> History:
    return History(step.after.name, [step], target=step.after.target)


class Answers:
    def __init__(self, subject: Subject, *, is_live: bool = False) -> None:
        """`is_live` says that the page can come back for more."""
        self._is_live = is_live
        self.first_step: int | None = None
        self._trace = subject if isinstance(subject, Trace) else None
        self._histories: dict[str, History] = {}
        self._llcs: dict[str, Path] = {}
        self._payloads: dict[str, Payload] = {}
        self._parts: dict[tuple[str, int], Json] = {}
        if isinstance(subject, Step):
            step, whole = subject, subject.history
            subject = whole if isinstance(whole, History) else _as_history(step)
            self.first_step = step.index
        if isinstance(subject, History):
            self._histories = {subject.name: subject}
        elif isinstance(subject, Module | MachineFunction):
            functions = subject.values() if isinstance(subject, Module) else [subject]
            self._histories = {each.name: _as_history(Step.showing(each)) for each in functions}
        elif self._trace is None:
            raise MirlabError(
                f"expected a trace, history, step, module or function, not {type(subject).__name__}"
            )
        self.inputs: tuple[Path, ...] = getattr(subject, "inputs", ())
        self.names = list(self._histories if self._trace is None else self._trace)
        if not self.names:
            raise MirlabError("the input defines no function to show")

    def resolve(self, name: str) -> str:
        if self._trace is not None:
            return self._trace.resolve(name)
        if name not in self._histories:
            raise MirlabError(f"no function is named {name!r}. {suggest(name, self.names)}")
        return name

    def history(self, name: str) -> History:
        return self._histories[self.resolve(name)] if self._trace is None else self._trace[name]

    def everything(self) -> dict[str, str]:
        """Every answer that the page can ask for."""
        held = self.hold([["functions"], ["tables"]], {})
        shares = (
            map(_all_answers, self._histories.values())
            if self._trace is None
            else on_all_cores(self._trace, _all_answers)
        )
        for name, part in zip(self.names, list(shares), strict=True):
            held |= part
            self.hold(self._target_tables(name), held)
        return held

    def opening_function(self) -> str:
        """The one that llc failed on, if finding that out is cheap."""
        trace = self._trace
        failure = trace.failure if trace is not None and trace.failure_is_cheap else None
        return failure.function if failure and failure.function in self.names else self.names[0]

    def opening_step(self, name: str) -> int:
        history = self.history(name)
        return self.first_step or (history.failed_at if history.failure else 0)

    def _payload(self, name: str) -> Payload:
        if name not in self._payloads:
            history = self.history(name)
            self._payloads.setdefault(name, Payload(history, in_parts=self._is_live and is_large(history)))
        return self._payloads[name]

    def selectable(self, name: str) -> set[str]:
        return self._payload(name).selectable

    def parts(self, name: str, index: int) -> Json:
        """What a step unfolds into."""
        if (name, index) not in self._parts:
            found = parts.of_step(self.history(name), index)
            reasons.shorten(parts.rewrites_in(found), is_report=not self._is_live)
            self._parts[name, index] = found
        return self._parts[name, index]

    @collector.paused()
    def answer(self, request: Request) -> bytes:
        """Gzipped JSON. An error that mirlab raises on purpose is an answer too."""
        try:
            result = self._answer(request)
        except MirlabError as error:
            result = {"error": str(error)}
        text = json.dumps(result, separators=(",", ":"), default=str, check_circular=False)
        return gzip.compress(text.encode(), 3 if self._is_live else 9, mtime=0)

    def hold(self, requests: Iterable[Request], held: dict[str, str]) -> dict[str, str]:
        """Add the answers that `held` lacks, as text, by their request as JavaScript would write it."""
        for request in requests:
            if (key := json.dumps(request, separators=(",", ":"), ensure_ascii=False)) not in held:
                held[key] = base64.b64encode(self.answer(request)).decode()
        return held

    def _answer(self, request: Request) -> Json:
        match request:
            case ["functions"]:
                names = [[name, demangled(name), brief(name)] for name in self.names]
                return {"functions": names}
            case ["tables"]:
                return {"ofSnapshot": _tables(MachineFunction), "ofHistory": _tables(History)}
            case ["history", str(name)]:
                return self._payload(name).json() | {"targetTables": self._target_tables(name)}
            case ["step", str(name), int(index), *had]:
                return self._payload(name).part([index], _numbers(had))
            case ["scan", str(name), int(first), int(end), *had]:
                return self._payload(name).part(range(first, end), _numbers(had), to_draw=False)
            case ["summary", str(name), int(index)]:
                return summary(self.history(name)[index])
            case ["register_classes", str(target)]:
                return _table("register_classes", target)
            case ["copy_matrix", str(target), str(cpu), str(features), str(llc)]:
                return _table("copy_matrix", target, cpu=cpu or None, features=features, llvm=self._llcs[llc])
            case ["layout", str(name), int(group), int(size)]:
                return self._payload(name).layouts.layout(group, size)
            case ["meanings", str(name)]:
                return self._payload(name).meanings()
            case ["parts", str(name), int(index)]:
                return self.parts(name, index)
            case ["links", str(name)]:
                return node_links.links(self.history(name), may_compile=self._is_live)
            case ["why", str(name)]:
                return reasons.of_history(self.history(name), with_text=not self._is_live)
            case ["why", str(name), int(place)]:
                return reasons.of_step(reasons.step_at(self.history(name), place))
            case ["debug", str(name), int(place)]:
                return reasons.text_of(reasons.step_at(self.history(name), place))
            case [str(kind), str(name)] if kind in _OF_HISTORY:
                return _OF_HISTORY[kind](self.history(name))
            case [str(kind), str(name), int(snapshot)] if kind in _OF_SNAPSHOT:
                return _OF_SNAPSHOT[kind](self.history(name), self._payload(name).states[snapshot].function)
            case ["table", str(name), str(table), int(snapshot)] if table in _tables(MachineFunction):
                return _table(table, self._payload(name).states[snapshot].function, self.history(name))
            case ["table", str(name), str(table)] if table in _tables(History):
                return _table(table, self.history(name))
        raise MirlabError(f"the explorer asked for something unknown: {request}")

    def _target_tables(self, name: str) -> list[Request]:
        """The requests for the tables that describe this function's target. Functions mostly share them."""
        history = self.history(name)
        requests: list[Request] = []
        if facts_for(history.target) and not why_no_registers(history.target):
            requests.append(["register_classes", history.target])
        compile_ = history.origin and history.origin.compile
        if compile_ and backend_for(history.target).samples and (llc := llc_like(compile_.tool)):
            self._llcs[llc.path.name] = llc.path
            requests.append(["copy_matrix", history.target, *compile_.processor(name), llc.path.name])
        return requests

    def first_requests(self, name: str) -> Iterator[Request]:
        yield from (["functions"], ["history", name])
        if is_large(self.history(name)):
            yield ["step", name, self.opening_step(name)]

    def every_request(self, name: str) -> Iterator[Request]:
        """Answer each before taking the next: the history tells how many layouts there are."""
        yield from (["assembly", name], ["history", name], ["meanings", name], ["why", name])
        yield from ([kind, name] for kind in _OF_HISTORY)
        yield from (["parts", name, index] for index in parts.unfolding(self.history(name)))
        yield ["links", name]
        payload = self._payload(name)
        for group in range(len(payload.layouts.groups)):
            yield from (["layout", name, group, size] for size in BOX_SIZES)
        yield from (["table", name, table] for table in _tables(History))
        for snapshot in range(len(payload.states)):
            yield from ([kind, name, snapshot] for kind in _OF_SNAPSHOT)
            yield from (["table", name, table, snapshot] for table in _tables(MachineFunction))


def _all_answers(history: History) -> dict[str, str]:
    answers = Answers(history)
    return answers.hold(progress(answers.every_request(history.name), None, "view"), {})


def _plain(cell: object) -> object:
    """Each of thousands of spilled values would otherwise list all the others."""
    if isinstance(cell, float) and not isfinite(cell):
        return None
    if not isinstance(cell, list | Names) or len(cell) <= _LONGEST_LIST:
        return cell
    return [*cell[:_LONGEST_LIST], f"and {len(cell) - _LONGEST_LIST:,} more"]


def _table(
    name: str, subject: History | MachineFunction | str, within: History | None = None, **options: object
) -> Json:
    from mirlab.tables.frames import DECLARED

    table = DECLARED[name]
    rows = (
        table.rows_at(within, subject)
        if isinstance(subject, MachineFunction)
        else list(table.rows(subject, **options))
    )
    cells = {
        column: list(map(_plain, values)) if kind in (list, list | None, float, float | None) else values
        for column, values, kind in table.by_column(rows)
    }
    columns = table.in_order_of_use(cells)
    caveat = None if isinstance(subject, str) else table.caveat(subject)
    return {
        "columns": columns,
        # By column, which compresses better than by row.
        "cells": [cells[column] for column in columns],
        "about": caveat or table.description,
    }


def _remarks(history: History) -> Json:
    """The assembly printer is no step, so the last one has its remarks. An IR pass's are under its name."""
    by_steps, printer, early = defaultdict(list), [], defaultdict(list)
    for remark in history.remarks:
        if remark.step is not None:
            by_steps[remark.step].append([remark.kind or "remark", str(remark)])
        elif remark.pass_name == "asm-printer":
            printer.append([remark.pass_name, str(remark)])
        else:
            early[remark.pass_name].append([remark.kind or "remark", str(remark)])
    return {"bySteps": by_steps, "early": early, "printer": printer}


def _selection(history: History) -> Json:
    rows = selected(history)
    answer: Json = {"lines": {row.place.position: row.ir_line for row in rows if row.ir_line}}
    if any(row.evidence == INFERRED for row in rows):
        answer["caveat"] = (
            "With line numbers the code was selected differently, so these pairs are by likeness."
        )
    return answer


def _moves(history: History) -> Json:
    by_steps = {
        step: {
            key if isinstance(key, str) else f"{key[0]}.{key[1]}": holders for key, holders in each.items()
        }
        for step, each in moves(history).items()
    }
    return {"moves": by_steps}


def _heat(history: History, function: MachineFunction) -> Json:
    return {"blocks": heats(function, frequencies(function))}


def _sizes(history: History) -> Json:
    """Each line's bytes, which are 0 for most that are no instruction, and the function's."""
    pieces = line_sizes(history)
    by_line = {piece.line: size for piece, size in pieces}
    return {
        "sizes": [by_line.get(n, 0) for n in range(max(by_line, default=-1) + 1)],
        "padding": sum(size for piece, size in pieces if piece.is_padding),
        "bytes": history.origin.ask("size") if history.origin else None,
    }


def _assembly(history: History) -> Json:
    if history.assembly:
        return {
            "text": history.assembly,
            "sources": emitted(history[-1].after, history.assembly) if history else {},
            **_sizes(history),
        }
    if not history.origin:
        return {"why": "a log or a piece of MIR holds none. mirlab.trace compiles a program."}
    if history.failure:
        return {"why": f"{history.failure.headline}."}
    compile_ = history.origin.compile
    if stops := flags.early_ends(compile_.all_flags):
        return {"why": f"{stops[-1]} ends the compile before it is printed."}
    return {"why": f"{compile_.tool.name} finished, but its output has no label for this function."}


def _registers(history: History, function: MachineFunction) -> Json:
    file = budget(history, function)
    sets = pressure(function, file)
    shown = [
        {
            "name": f"{file.described(name, function.target)}s",
            "limit": sets[name].limit,
            "values": sets[name].values,
        }
        for name in main_sets(function, file)
    ]
    return {
        "ranges": {name: [(a, b - a) for a, b in own] for name, own in live_ranges(function).items()},
        "pressure": shown,
        "exact": is_exact(history),
        "caveat": why_no_registers(function.target),
    }


class Pane(NamedTuple):
    """A tab of the explorer. Its title is one word: "Calls" is `CallsPane` in static/panes/calls.js."""

    title: str
    of_history: Callable[[History], Json] | None = None
    """Answers `state.ask(name, state.function)`."""
    of_snapshot: Callable[[History, MachineFunction], Json] | None = None
    """Answers `state.askAboutSnapshot(name)`."""

    @property
    def name(self) -> str:
        return self.title.lower()


PANES = (
    Pane("Diff"),
    Pane("CFG"),
    Pane("Tables"),
    Pane("Registers", of_history=spill_marks, of_snapshot=_registers),
    Pane("Assembly", of_history=_assembly),
    Pane("Why"),
)
_OF_HISTORY: dict[str, Callable[[History], Json]] = {
    pane.name: pane.of_history for pane in PANES if pane.of_history
}
_OF_HISTORY |= {
    "moves": _moves,
    "ir_steps": ir_passes.of_history,
    "remarks": _remarks,
    "selection": _selection,
}
_OF_SNAPSHOT = {pane.name: pane.of_snapshot for pane in PANES if pane.of_snapshot} | {"heat": _heat}
