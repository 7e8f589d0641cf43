"""Finding and opening the files of target facts, which the reader of pastes and `mirlab.target` both need."""

from __future__ import annotations

import json
import lzma
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, TypeVar, cast

from mirlab.errors import MirlabError
from mirlab.mir import triples
from mirlab.runtime.files import shipped

T = TypeVar("T")


def _folders(own: str | None) -> list[Path]:
    return [Path(own), shipped("targets")] if own else [shipped("targets")]


@lru_cache(maxsize=64)
def _places(target: str | None, own: str | None) -> list[Path]:
    name = triples.architecture(target)
    return [folder / f"{name}.json.xz" for folder in _folders(own) if name.isidentifier()]


@cache
def _load(path: Path, modified: int, build: Callable[[dict[str, Any]], T]) -> T:
    try:
        data = json.loads(lzma.decompress(path.read_bytes()))
        if data["format"] != 1:
            raise MirlabError(f"{path} holds target facts in format {data['format']}, from a newer mirlab")
        return build(data)
    except (OSError, lzma.LZMAError, ValueError, KeyError, TypeError) as error:
        raise MirlabError(f"{path} does not hold target facts: {error}") from None


def load(target: str | None, build: Callable[[dict[str, Any]], T]) -> T | None:
    """What `build` makes of a target's file, once. The folder that MIRLAB_TARGETS names comes before those shipped."""
    for path in _places(target, os.environ.get("MIRLAB_TARGETS")):
        with suppress(OSError):
            return cast(T, _load(path, path.stat().st_mtime_ns, build))
    return None


def targets() -> list[str]:
    """Those that have a file."""
    folders = _folders(os.environ.get("MIRLAB_TARGETS"))
    return sorted(path.name.partition(".")[0] for folder in folders for path in folder.glob("*.json.xz"))
