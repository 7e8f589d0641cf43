"""Stopping work that is no longer wanted. An interrupt reaches only the main thread, and a token any other."""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextvars import Context, ContextVar
from typing import Any, TypeVar

T = TypeVar("T")
current: ContextVar[CancelToken | None] = ContextVar("token", default=None)
_OUTERMOST_LOCK = threading.Lock()
callbacks_lock: ContextVar[threading.Lock] = ContextVar("callbacks_lock", default=_OUTERMOST_LOCK)
"""Makes the user's callbacks take turns. Work under a token has the lock of the code that made the token."""


class CancelledError(Exception):
    """No MirlabError, which an explanation might catch and then remember as LLVM's answer."""


class CancelToken:
    """It is cancelled by `cancel`, with the token under which it was made, or once `when` returns True."""

    def __init__(
        self, when: Callable[[], bool] = bool, on_progress: Callable[[str], None] | None = None
    ) -> None:
        self._parent, self._when, self._is_cancelled = current.get(), when, False
        self._callbacks_lock, self.on_progress = callbacks_lock.get(), on_progress
        """Gets the work's progress in words. Work under a token draws no bar."""

    def cancel(self) -> None:
        self._is_cancelled = True

    @property
    def is_cancelled(self) -> bool:
        return self._is_cancelled or self._when() or bool(self._parent and self._parent.is_cancelled)

    def run(self, work: Callable[..., T], *arguments: Any) -> T:
        """The work, and any tool that it starts, ends with `CancelledError` once this token is cancelled."""
        context = Context()
        context.run(current.set, self)
        context.run(callbacks_lock.set, self._callbacks_lock)
        return context.run(work, *arguments)


def check() -> None:
    if (token := current.get()) and token.is_cancelled:
        raise CancelledError("the work was stopped")
