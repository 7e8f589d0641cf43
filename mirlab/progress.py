"""A progress bar for long waits, where someone is watching."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


def progress(items: Iterable[T], total: int | None, unit: str) -> Iterable[T]:
    from tqdm import tqdm

    # None means only on a terminal, which a notebook's output is not.
    hidden = False if "ipykernel" in type(sys.stderr).__module__ else None
    return tqdm(items, total=total, unit=unit, delay=1, leave=False, disable=hidden)
