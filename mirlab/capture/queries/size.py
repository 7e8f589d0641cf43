"""The function's size in bytes, in the module's object file."""

from __future__ import annotations

from mirlab.capture import assembly
from mirlab.capture.captured import Captured
from mirlab.capture.machine_code import machine_code


def answer(captured: Captured) -> int | None:
    """None without an object file."""
    return machine_code(captured.runner.module).size(assembly.symbol(captured.function))
