"""Long work says how far it is."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from contextvars import ContextVar
from importlib import import_module
from typing import Any, TypeVar

from mirlab.runtime import cancel

T = TypeVar("T")
PATIENCE = 1.0
"""The seconds that pass before progress is shown."""

_open: ContextVar[Meter | None] = ContextVar("open", default=None)


def tick() -> None:
    """Long work that has nothing to count calls this, so that it can be cancelled and the open meter shows."""
    cancel.check()
    if (meter := _open.get()) and not meter.is_closed:
        meter.show()


def announce(words: str) -> None:
    """Say that one long step starts, which has nothing to count."""
    if (token := cancel.current.get()) and token.on_progress:
        token.on_progress(words)
    else:
        sys.stderr.write(f"{words}\n")


class Meter:
    """Counts work within a `with`. Only the outermost shows."""

    def __init__(self, total: int | None, unit: str) -> None:
        self._total, self._unit, self._done, self.is_closed = total, unit, 0, False
        self._due = time.monotonic() + PATIENCE
        self._bar: Any = None
        self._closing = ExitStack()

    def __enter__(self) -> Meter:
        if not (outer := _open.get()) or outer.is_closed:
            _open.set(self)
        return self

    @property
    def is_watched(self) -> bool:
        token = cancel.current.get()
        return _open.get() is self and (not token or bool(token.on_progress))

    def count(self) -> None:
        """For another thread. The one that waits for it shows the count."""
        self._done += 1

    def advance(self) -> None:
        self.count()
        tick()

    def show(self) -> None:
        if not self.is_watched or time.monotonic() < self._due:
            return
        self._due = time.monotonic() + PATIENCE / 5
        words = f"{self._unit} {self._done:,}" + (f" of {self._total:,}" if self._total else "")
        if (token := cancel.current.get()) and token.on_progress:
            token.on_progress(words)
        elif "ipykernel" in type(sys.stderr).__module__:
            self._show_in_notebook(words)
        else:
            self._show_on_terminal()

    def _show_in_notebook(self, words: str) -> None:
        """A bar on standard error would leave an empty red box behind."""
        share = f'value="{self._done}" max="{self._total}"' if self._total else ""
        shown = {"text/html": f"<progress {share}></progress> {words}", "text/plain": words}
        if self._bar is None:
            self._bar = import_module("IPython.display").display(shown, raw=True, display_id=True)
            self._closing.callback(self._bar.update, {"text/plain": "", "text/html": ""}, raw=True)
        else:
            self._bar.update(shown, raw=True)

    def _show_on_terminal(self) -> None:
        from tqdm import tqdm

        if self._bar is None:
            bar = tqdm(total=self._total, initial=self._done, unit=self._unit, leave=False, disable=None)
            self._bar = self._closing.enter_context(bar)
        self._bar.n = self._done
        self._bar.refresh()

    def __exit__(self, *_: object) -> None:
        self.is_closed = True
        self._closing.close()


def progress(items: Iterable[T], total: int | None, unit: str) -> Iterator[T]:
    with Meter(total, unit) as meter:
        for item in items:
            yield item
            meter.advance()
