"""Keeping Python's cycle collector out of the way while millions of acyclic objects are built."""

from __future__ import annotations

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_lock = threading.RLock()
_open_pauses: list[bool] = []
"""For each, whether the collector was on before the first of them. It is one switch for all threads."""


@contextmanager
def paused() -> Iterator[None]:
    """Each full collection walks every parsed instruction, and finds nothing to free among them."""
    with _lock:
        _open_pauses.append(_open_pauses[0] if _open_pauses else gc.isenabled())
        gc.disable()
    try:
        yield
    finally:
        with _lock:
            if _open_pauses.pop() and not _open_pauses:
                gc.enable()
