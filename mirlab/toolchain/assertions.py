"""An LLVM with assertions, which prints its reasons. llvmlite's wheels hold one."""

from __future__ import annotations

from pathlib import Path

from mirlab.toolchain.locate import home

LLVMLITE = {22: "0.50.0", 20: "0.46.0"}
"""The release that has each major version of LLVM."""


def folder(version: int) -> Path:
    return home() / f"assertions-{version}"


def library(version: int) -> Path | None:
    return next(folder(version).glob("llvmlite/binding/libllvmlite.*"), None)
