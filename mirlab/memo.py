"""Computing something once for each function or history."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar

S = TypeVar("S")
T = TypeVar("T")


def memoized(analysis: Callable[[S], T]) -> Callable[[S], T]:
    """The result is kept on its subject, and so lives just as long."""
    key = f"_{analysis.__module__}.{analysis.__name__}"

    @wraps(analysis)
    def cached(subject: S) -> T:
        memo: dict[str, T] = vars(subject)
        return memo[key] if key in memo else memo.setdefault(key, analysis(subject))

    return cached
