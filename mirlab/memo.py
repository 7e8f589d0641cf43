"""Computing something once for each function or history."""

from collections.abc import Callable
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

from mirlab.progress import stop_if_abandoned

P = ParamSpec("P")
S = TypeVar("S")
T = TypeVar("T")


def memoized(analysis: Callable[Concatenate[S, P], T]) -> Callable[Concatenate[S, P], T]:
    """The result is kept on its subject, and so lives just as long. Other arguments are positional and hashable."""
    name = f"_{analysis.__module__}.{analysis.__name__}"

    @wraps(analysis)
    def cached(subject: S, /, *more: P.args, **named: P.kwargs) -> T:
        memo: dict[object, T] = vars(subject).setdefault(name, {})
        if more in memo:
            return memo[more]
        stop_if_abandoned(analysis.__name__)
        return memo.setdefault(more, analysis(subject, *more, **named))

    return cached
