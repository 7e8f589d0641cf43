"""Computing something once for each function or history."""

from collections.abc import Callable
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

from mirlab.runtime import cancel

P = ParamSpec("P")
S = TypeVar("S")
T = TypeVar("T")


def memoized(analysis: Callable[Concatenate[S, P], T]) -> Callable[Concatenate[S, P], T]:
    """The result is kept on its subject, and so lives just as long. Other arguments must be hashable."""
    name = f"{analysis.__module__}.{analysis.__qualname__}"

    @wraps(analysis)
    def cached(subject: S, /, *more: P.args, **named: P.kwargs) -> T:
        memo: dict[object, T] = vars(subject).setdefault("_memo", {})
        key = (name, more, *sorted(named.items())) if named else (name, more)
        if key in memo:
            return memo[key]
        cancel.check()
        return memo.setdefault(key, analysis(subject, *more, **named))

    return cached


def forget(subject: object) -> None:
    vars(subject).pop("_memo", None)
