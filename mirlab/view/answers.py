"""What the front end may ask for. The widget answers when asked; a report holds every answer."""

from __future__ import annotations

import base64
import gzip
import json
from collections.abc import Iterable, Iterator, Sequence
from math import isfinite
from pathlib import Path

from mirlab import collector
from mirlab.analysis.frequency import frequencies
from mirlab.analysis.liveness import live_ranges
from mirlab.analysis.pressure import main_sets, pressure
from mirlab.analysis.registers import why_no_registers
from mirlab.errors import MirlabError, suggest
from mirlab.explain.allocation.budget import budget, is_exact
from mirlab.explain.allocation.names import Names
from mirlab.explain.emitted import emitted
from mirlab.explain.values import moves
from mirlab.history import History, Step, Trace
from mirlab.mir import MachineFunction, Module
from mirlab.names import brief, demangled
from mirlab.progress import progress
from mirlab.target.backends import backend_for
from mirlab.target.facts import facts_for
from mirlab.view.extras import EXTRAS
from mirlab.view.marks import heats
from mirlab.view.payload import Json, Payload, is_large, summary
from mirlab.view.shapes import ROOMS

Subject = Trace | History | Step | Module | MachineFunction
Request = Sequence[object]
_LONGEST_LIST = 64


def _tables(subject: type) -> list[str]:
    """The names of the tables of one function, or of one history. This imports pandas, so the first view does not ask."""
    from mirlab.tables.frames import DECLARED

    return [name for name, table in DECLARED.items() if table.subject is subject and table.in_explorer]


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
        parts = map(_about, self._histories.values()) if self._trace is None else self._trace.worked(_about)
        for name, part in zip(self.names, list(parts), strict=True):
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

    @collector.paused()
    def answer(self, request: Request) -> bytes:
        """Gzipped JSON. An error that mirlab raises on purpose is an answer too."""
        try:
            result = self._answer(request)
        except MirlabError as error:
            result = {"error": str(error)}
        return gzip.compress(json.dumps(result, separators=(",", ":"), default=str).encode(), 4, mtime=0)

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
                return self._payload(name).part([index], [each for each in had if isinstance(each, int)])
            case ["summary", str(name), int(index)]:
                return summary(self.history(name)[index])
            case ["register_classes", str(target)]:
                return _table("register_classes", target)
            case ["copy_matrix", str(target), str(cpu), str(features), str(llc)]:
                return _table("copy_matrix", target, cpu=cpu or None, features=features, llvm=self._llcs[llc])
            case ["layout", str(name), int(shape), int(room)]:
                return self._payload(name).shapes.layout(shape, room)
            case ["meanings", str(name)]:
                return self._payload(name).meanings()
            case [str(kind), str(name)] if kind in EXTRAS:
                return EXTRAS[kind](self.history(name))
            case ["heat", str(name), int(snapshot)]:
                function = self._payload(name).states[snapshot].function
                return {"blocks": heats(function, frequencies(function))}
            case ["moves", str(name)]:
                return {"moves": _moves(self.history(name))}
            case ["assembly", str(name)]:
                return _assembly(self.history(name))
            case ["registers", str(name), int(snapshot)]:
                return _registers(self.history(name), self._payload(name).states[snapshot].function)
            case ["table", str(name), str(table), int(snapshot)] if table in _tables(MachineFunction):
                return _table(table, self._payload(name).states[snapshot].function)
            case ["table", str(name), str(table)] if table in _tables(History):
                return _table(table, self.history(name))
        raise MirlabError(f"the explorer asked for something unknown: {request}")

    def _target_tables(self, name: str) -> list[Request]:
        """The requests for the tables that describe this function's target. Functions mostly share them."""
        history = self.history(name)
        requests: list[Request] = []
        if facts_for(history.target) and not why_no_registers(history.target):
            requests.append(["register_classes", history.target])
        if history.origin and backend_for(history.target).samples and (llc := history.origin.llc):
            self._llcs[llc.name] = llc
            requests.append(["copy_matrix", history.target, *history.origin.processor, llc.name])
        return requests

    def first_requests(self, name: str) -> Iterator[Request]:
        yield from (["functions"], ["history", name])
        if is_large(self.history(name)):
            yield ["step", name, self.opening_step(name)]

    def every_request(self, name: str) -> Iterator[Request]:
        """Answer each before taking the next: the history tells how many layouts there are."""
        yield from (["assembly", name], ["history", name], ["moves", name], ["meanings", name])
        yield from ([kind, name] for kind in EXTRAS)
        payload = self._payload(name)
        yield from (
            ["layout", name, shape, room] for shape in range(len(payload.shapes.runs)) for room in ROOMS
        )
        yield from (["table", name, table] for table in _tables(History))
        for snapshot in range(len(payload.states)):
            yield from (["registers", name, snapshot], ["heat", name, snapshot])
            yield from (["table", name, table, snapshot] for table in _tables(MachineFunction))


def _about(history: History) -> dict[str, str]:
    answers = Answers(history)
    return answers.hold(progress(answers.every_request(history.name), None, "view"), {})


def _plain(cell: object) -> object:
    """Each of thousands of spilled values would otherwise list all the others."""
    if isinstance(cell, float) and not isfinite(cell):
        return None
    if not isinstance(cell, list | Names) or len(cell) <= _LONGEST_LIST:
        return cell
    return [*cell[:_LONGEST_LIST], f"and {len(cell) - _LONGEST_LIST:,} more"]


def _table(name: str, subject: History | MachineFunction | str, **options: object) -> Json:
    from mirlab.tables.frames import DECLARED

    table = DECLARED[name]
    cells = {
        column: list(map(_plain, values)) if kind in (list, float, float | None) else values
        for column, values, kind in table.by_column(list(table.rows(subject, **options)))
    }
    columns = table.in_order_of_use(cells)
    caveat = None if isinstance(subject, str) else table.caveat(subject)
    return {
        "columns": columns,
        "rows": list(zip(*map(cells.get, columns), strict=True)),
        "about": caveat or table.description,
    }


def _moves(history: History) -> dict[int, Json]:
    return {
        step: {
            key if isinstance(key, str) else f"{key[0]}.{key[1]}": holders for key, holders in each.items()
        }
        for step, each in moves(history).items()
    }


def _assembly(history: History) -> Json:
    if history.assembly:
        return {
            "text": history.assembly,
            "sources": emitted(history[-1].after, history.assembly) if history else {},
        }
    if not history.origin:
        return {"why": "a log or a piece of MIR holds none. mirlab.trace compiles a program."}
    if history.failure:
        return {"why": f"{history.failure.headline}."}
    return {"why": history.origin.why_no_assembly}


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
    caveat = why_no_registers(function.target)
    return {"ranges": live_ranges(function), "pressure": shown, "exact": is_exact(history), "caveat": caveat}
