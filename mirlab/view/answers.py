"""What the front end may ask for. The widget answers when asked; a report holds every answer."""

from __future__ import annotations

import base64
import gzip
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from mirlab import collector, triples
from mirlab.analysis.liveness import live_ranges
from mirlab.analysis.pressure import main_sets, pressure
from mirlab.errors import MirlabError, suggest
from mirlab.history.history import History, Step
from mirlab.history.trace import Trace
from mirlab.mir.model import MachineFunction, Module
from mirlab.names import demangled
from mirlab.target.facts import facts_for
from mirlab.view import layout
from mirlab.view.payload import Json, Payload

Subject = Trace | History | Step | Module | MachineFunction
Request = Sequence[object]
SNAPSHOT_TABLES = ("vregs", "instructions", "blocks")
HISTORY_TABLES = (
    "passes", "class_changes", "cse", "copies", "phis", "implicit_operands", "mux_expansions", "assignments", "spills",
)  # fmt: skip


def _as_history(function: MachineFunction) -> History:
    return History(function.name, [Step.showing(function)], target=function.target)


class Answers:
    def __init__(self, subject: Subject) -> None:
        self.first_step: int | None = None
        self._trace = subject if isinstance(subject, Trace) else None
        self._histories: dict[str, History] = {}
        self._llcs: dict[str, Path] = {}
        self._payloads: dict[str, Payload] = {}
        if isinstance(subject, Step):
            self.first_step = subject.index
            alone = subject._history is None
            subject = subject._history or History(subject.after.name, [subject], target=subject.after.target)
            self.first_step = 0 if alone else self.first_step
        if isinstance(subject, History):
            self._histories = {subject.name: subject}
        elif isinstance(subject, Module | MachineFunction):
            functions = subject.values() if isinstance(subject, Module) else [subject]
            self._histories = {function.name: _as_history(function) for function in functions}
        elif self._trace is None:
            raise MirlabError(
                f"expected a trace, history, step, module or function, not {type(subject).__name__}"
            )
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

    def opening_function(self) -> str:
        """The one that llc failed on, if finding that out is cheap."""
        trace = self._trace
        failure = trace.failure if trace is not None and trace.failure_is_cheap else None
        return failure.function if failure and failure.function in self.names else self.names[0]

    def opening_step(self, name: str) -> int:
        history = self.history(name)
        return self.first_step or (max(0, len(history) - 1) if history.failure else 0)

    def _payload(self, name: str) -> Payload:
        if name not in self._payloads:
            self._payloads[name] = Payload(self.history(name))
        return self._payloads[name]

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
                names = [[name, demangled(name)] for name in self.names]
                return {
                    "functions": names,
                    "tables": [SNAPSHOT_TABLES, HISTORY_TABLES],
                    "most": layout.MOST_BLOCKS,
                }
            case ["history", str(name)]:
                return self._payload(name).json() | {"targetTables": self._target_tables(name)}
            case ["register_classes", str(target)]:
                return _table("register_classes", target)
            case ["copy_matrix", str(cpu), str(features), str(llc)]:
                return _table(
                    "copy_matrix",
                    "s390x",
                    cpu=cpu or None,
                    features=features,
                    llvm=self._llcs[llc],
                )
            case ["layout", str(name), int(shape), int(centre), int(roomy)]:
                return self._payload(name).shapes.layout(shape, centre, bool(roomy))
            case ["assembly", str(name)]:
                return {"text": self.history(name).assembly}
            case ["registers", str(name), int(snapshot)]:
                return _registers(self._payload(name).functions[snapshot])
            case ["table", str(name), str(table), int(snapshot)] if table in SNAPSHOT_TABLES:
                return _table(table, self._payload(name).functions[snapshot])
            case ["table", str(name), str(table)] if table in HISTORY_TABLES:
                return _table(table, self.history(name))
        raise MirlabError(f"the explorer asked for something unknown: {request}")

    def _target_tables(self, name: str) -> list[Request]:
        """The requests for the tables that describe this function's target. Functions mostly share them."""
        history = self.history(name)
        requests: list[Request] = [["register_classes", history.target]] if facts_for(history.target) else []
        if history.origin and triples.architecture(history.target) == "s390x" and (llc := history.origin.llc):
            self._llcs[llc.name] = llc
            requests.append(["copy_matrix", *history.origin.processor, llc.name])
        return requests

    def every_request(self, name: str) -> Iterator[Request]:
        yield ["assembly", name]
        yield ["history", name]
        payload = self._payload(name)
        for shape, run in enumerate(payload.shapes.runs):
            count = len(run[0][0].blocks)
            centres = range(0, count, layout.CENTRE_SPACING) if count > layout.MOST_BLOCKS else [0]
            yield from (["layout", name, shape, centre, roomy] for centre in centres for roomy in (0, 1))
        yield from (["table", name, table] for table in HISTORY_TABLES)
        yield from self._target_tables(name)
        for snapshot in range(len(payload.functions)):
            yield ["registers", name, snapshot]
            yield from (["table", name, table, snapshot] for table in SNAPSHOT_TABLES)
        del self._payloads[name]


def _table(name: str, subject: History | MachineFunction | str, **options: object) -> Json:
    from mirlab import tables

    make = getattr(tables, name)
    split = json.loads(make(subject, **options).to_json(orient="split", index=False))
    return {
        "columns": split["columns"],
        "rows": split["data"],
        "about": (make.__doc__ or "").partition("\n")[0],
    }


def _registers(function: MachineFunction) -> Json:
    sets = pressure(function)
    shown = [
        {"name": name, "limit": sets[name].limit, "values": sets[name].values} for name in main_sets(function)
    ]
    return {"ranges": live_ranges(function), "pressure": shown}
