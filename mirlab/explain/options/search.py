"""Finding the few settings that change the code among thousands, by trying them in groups.

A group that changes the code is halved until one setting is left. A group that does not may still hold one that
matters, beside another that masks it, as a pass's off switch masks its thresholds. So the first groups keep such
kinds apart, and a setting is dismissed only after it has done nothing in two groups that were dealt differently.
"""

from __future__ import annotations

import random
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from math import ceil
from typing import Generic, TypeVar

from mirlab.explain.options.settings import Setting
from mirlab.runtime import parallel

K = TypeVar("K", bound=Hashable)
R = TypeVar("R")
Group = Sequence[Setting]
Code = Callable[[Sequence[str]], str | None]
_CHANCES = 2
_GROUP_BY_LIKELIHOOD = (192, 96, 16)
_LATER_GROUP = 256
_SELDOM_IDLE = re.compile(
    r"-(regalloc|misched|pre-RA-sched|regalloc-enable-(priority-)?advisor)=(?!default).*|-(fast|global)-isel"
    r"|-(optimize-regalloc|join-liveintervals)=false|-(stress-regalloc|align-all-blocks)=4|-frame-pointer=all"
    r"|-stackrealign"
)
"""These change most functions or fail, so they are tried alone at once. That only saves runs."""


@dataclass
class _Outcome(Generic[R]):
    """Of a group. The settings that it does not mention go into the next round untested."""

    tried_alone: dict[Setting, R | None] = field(default_factory=dict)
    idle: list[Setting] = field(default_factory=list)


@dataclass(frozen=True)
class Search(Generic[R]):
    code: Code
    """Compiles with some flags. None if that fails."""
    unchanged: str
    row: Callable[[Setting], R | None]
    """Confirms a setting alone."""
    likelihood: Callable[[Setting], int]
    """A guess from 0 to 2, which only decides the size of a setting's first group."""
    is_costly: Callable[[Setting], bool]
    """Such settings are kept together, so that few runs pay for them."""

    def rows(self, settings: Sequence[Setting]) -> list[R]:
        chances, shuffler, found = dict.fromkeys(settings, _CHANCES), random.Random(0), dict[str, R]()
        groups: list[Group] = [[each] for each in settings if _SELDOM_IDLE.fullmatch(each.flag)]
        groups += self._by_kind(s for s in settings if not s.second_to and not _SELDOM_IDLE.fullmatch(s.flag))
        while groups:
            with closing(parallel.map(self._examined, groups)) as outcomes:
                for outcome in outcomes:
                    chances |= {each: chances[each] - 1 for each in outcome.idle}
                    chances |= dict.fromkeys(outcome.tried_alone, 0)
                    found |= {each.flag: row for each, row in outcome.tried_alone.items() if row}
            chances = {each: n for each, n in chances.items() if n and each.second_to not in found}
            groups = self._mixed(chances, shuffler)
        repeats = {each.flag for each in settings if each.second_to in found}
        return [row for flag, row in found.items() if flag not in repeats]

    def _by_kind(self, settings: Iterable[Setting]) -> list[Group]:
        def key(each: Setting) -> tuple[int, str, bool]:
            return 0 if each.kind == "same" else self.likelihood(each), each.kind, self.is_costly(each)

        return [
            group
            for (likelihood, _, _), alike in _sorted_into(settings, key).items()
            for group in _dealt(alike, _GROUP_BY_LIKELIHOOD[likelihood])
        ]

    def _mixed(self, settings: Iterable[Setting], shuffler: random.Random) -> list[Group]:
        options = list(_sorted_into(settings, lambda each: each.name).values())
        shuffler.shuffle(options)
        parts = _sorted_into((each for option in options for each in option), self.is_costly)
        return [group for part in parts.values() for group in _dealt(part, _LATER_GROUP)]

    def _run(self, group: Group) -> str | None:
        return self.code([each.flag for each in group])

    def _examined(self, group: Group) -> _Outcome[R]:
        outcome = _Outcome[R]()
        self._narrow(group, self._run(group), outcome)
        return outcome

    def _narrow(self, group: Group, code: str | None, outcome: _Outcome[R]) -> None:
        if len(group) == 1:
            outcome.tried_alone[group[0]] = None if code in (None, self.unchanged) else self.row(group[0])
        elif code == self.unchanged:
            outcome.idle += group
        else:
            first, second = group[: len(group) // 2], group[len(group) // 2 :]
            of_first = self._run(first)
            self._narrow(first, of_first, outcome)
            if of_first == self.unchanged and (code is not None or len(second) > 1):
                self._narrow(second, code, outcome)  # The cause must be here, which saves a run.
            elif of_first != code:
                self._narrow(second, self._run(second), outcome)


def _sorted_into(settings: Iterable[Setting], key: Callable[[Setting], K]) -> dict[K, list[Setting]]:
    found = defaultdict(list)
    for each in settings:
        found[key(each)].append(each)
    return found


def _dealt(settings: Sequence[Setting], size: int) -> list[Group]:
    """Like cards, which parts neighbours: the values of one option, and the options of one pass."""
    count = max(ceil(len(settings) / size), *Counter(each.name for each in settings).values())
    return [settings[start::count] for start in range(count)]
