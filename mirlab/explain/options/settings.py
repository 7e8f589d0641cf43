"""The values worth trying for each option, from what the compiler says of its own options."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from mirlab.compile import flags
from mirlab.toolchain.tools import Tool

_ENTRY = re.compile(r"^  --?(\w[\w.-]*)(?:\[?[= ]<(.*?)>\]?)? +-(?: (.*))?\n((?:    .*\n)*)", re.M)
_CHOICE = re.compile(r"^    =([^\s<]+)(?: +- +(.*))?", re.M)
_NUMBER = re.compile(r"^ +--?([\w.-]+) += (-?\d[\d.e+-]*) ", re.M)
_NUMERIC = ("int", "uint", "long", "ulong", "number", "N")
_LARGEST = (1 << 31) - 1
_REPORTING_NAME = re.compile(
    r"\b(view|dot|dump|print|help|verify|debugify|remarks?|bisect|debug-counter|new-pm)\b"
)
_REPORTING_HELP = re.compile(
    r"^(alias for|print|dump|display|view|write|save)\b|pop up|graphviz|\bviewer\b|\bdot (file|graph)", re.I
)
_TURNS_OFF = re.compile(r"\b(disable|no|skip|ignore|avoid|dont)\b")
_SHARE = re.compile(r"percent|prob|%", re.I)
_NEVER_A_ROW = re.compile(
    r"-misched-limit=0|-(time-compilations|output-asm-variant|fast-isel-abort)=.*"
    r"|-non-global-value-max-name-size=.*|-discard-value-names"
)
"""These hang, fail or change only the printing. Leaving them out saves the runs that would show it."""
_OWN_SCHEDULERS = {
    "si|gcn-.*": "amdgcn", "r600": "r600", "hexagon": "hexagon", "ppc-.*": "powerpc|ppc",
}  # fmt: skip
"""`-misched` offers each backend's to all. They take another's subtarget for their own, which is undefined."""


@dataclass(frozen=True, slots=True)
class Setting:
    name: str
    flag: str
    description: str
    kind: str
    """`on`, `off` or `same` for a switch, `down` or `up` for a number, or `choice`."""
    current: str | None = None
    """Of a number."""
    second_to: str | None = None
    """The flag with a more extreme value. This one is tried only if that one gives no row."""


def settings(tool: Tool, target: str, help_text: str, values_text: str) -> list[Setting]:
    """From the output of `-help-hidden` and of `-print-all-options`. Options that take text are left out."""
    values, found = dict(_NUMBER.findall(values_text)), list[Setting]()
    # An option whose value may be left out is listed twice, and the second entry has its choices.
    entries = {entry[0]: entry[1:] for entry in _ENTRY.findall(help_text)}
    for name, (placeholder, summary, rest) in sorted(entries.items()):
        if _REPORTING_NAME.search(name) or _REPORTING_HELP.search(summary):
            continue
        description = " ".join([*summary.split(), *rest.partition("    =")[0].split()])
        if choices := _CHOICE.findall(rest):
            for value, meaning in choices:
                described = ": ".join(filter(None, [description.rstrip(".:"), meaning.strip()]))
                found.append(Setting(name, f"-{name}={value}", described, "choice"))
        elif not placeholder:
            found += _switch(name, description, values.get(name))
        elif placeholder in _NUMERIC or (name in values and name != "O"):
            found += _number(name, description, values.get(name))
    return [each for each in found if _is_worth_trying(each.flag, tool, target)]


def _is_worth_trying(flag: str, tool: Tool, target: str) -> bool:
    owners = (owner for name, owner in _OWN_SCHEDULERS.items() if re.fullmatch(f"-misched=({name})", flag))
    return not (
        flags.only_reports(flag)
        or flags.may_reach_outside(flag, tool)
        or _NEVER_A_ROW.fullmatch(flag)
        or any(not re.match(owner, target) for owner in owners)
    )


def _switch(name: str, description: str, current: str | None) -> Iterator[Setting]:
    """Both values, since many a switch overrides the target's choice only if it is given at all."""
    for value, flag in (("1", f"-{name}"), ("0", f"-{name}=false")):
        turns_off = bool(_TURNS_OFF.search(name)) == (value == "1")
        yield Setting(name, flag, description, "same" if value == current else "off" if turns_off else "on")


def _number(name: str, description: str, current: str | None) -> Iterator[Setting]:
    """An extreme each way. Then a moderate value, since 0 may mean no limit and a large one may be refused."""
    now = float(current or 0)
    is_share = now < 100 and _SHARE.search(f"{name} {description}")
    large = 100 if is_share else max(1000, 100 * int(now))
    lower = [value for value in (0, 1) if value < now or current is None]
    higher = [value for value in (min(large, _LARGEST), max(4, 2 * int(now))) if now < value <= _LARGEST]
    if "align" in name:
        higher = higher[1:]  # It may be an exponent.
    if is_share:
        higher = [value for value in higher if value <= 100]
    if now < 0:
        higher = [0, large]  # A negative number stands for none.
    shown = current and (current if current.lstrip("-").isdigit() else f"{now:g}")
    for kind, values in (("down", lower), ("up", higher)):
        extreme = None
        for value in dict.fromkeys(values):
            yield Setting(name, f"-{name}={value}", description, kind, shown, extreme)
            extreme = f"-{name}={value}"
