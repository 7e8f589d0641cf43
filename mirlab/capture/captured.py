"""One function's capture, which is the `Origin` of its history."""

from __future__ import annotations

from dataclasses import dataclass
from importlib import import_module
from typing import Any

from mirlab.capture.recording import Record
from mirlab.capture.runner import Runner
from mirlab.compile.description import Compile
from mirlab.errors import warn
from mirlab.history import History


@dataclass(frozen=True, slots=True)
class Captured:
    runner: Runner
    function: str
    record: Record
    isolated: bool
    caution: str = ""

    @property
    def compile(self) -> Compile:
        return self.runner.compile

    @property
    def description(self) -> str:
        return self.compile.description

    @property
    def input(self) -> bytes:
        """The IR or MIR that the backend was given."""
        return self.runner.input_for(
            self.function, self.isolated, self.runner.module.failing - {self.function}
        )

    def ask(self, query: str, *arguments: Any) -> Any:
        return import_module(f"mirlab.capture.queries.{query}").answer(self, *arguments)

    def history(self) -> History:
        record, program = self.record, self.compile.program
        if self.caution:
            warn(self.caution)
        return History(
            self.function,
            record.steps,
            target=program.target,
            ir=record.ir,
            failure=record.failure,
            fallback=record.fallback,
            command=record.command,
            origin=self,
            inputs=program.inputs,
        )
