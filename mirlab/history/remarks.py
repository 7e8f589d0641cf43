"""LLVM's optimization remarks, from its YAML record or from the text that it prints."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

import yaml

_PRINTED = re.compile(r"(?:(?P<clang>\S.*?:\d+:\d+): )?remark: (?:(?P<llc>.*?:\d+:\d+): ?)?(?P<message>.*)")
_FLAG = re.compile(r" \[-Rpass(?:-(\w+))?=([\w-]+)\]$")
# The rows of the frame's layout and of a block's mix of instructions; the source line that clang quotes.
_GOES_ON = re.compile(
    r"Function: |Offset: \[|    \S+ @ |.*: \d+( \[-Rpass.*)?$| \[-Rpass|(?P<quote> *\d* \|)"
)
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


@dataclass(slots=True)
class Remark:
    """One remark. `kind` is `passed`, `missed` or `analysis`, and `source` is the name that `-Rpass=` takes."""

    pass_name: str
    kind: str | None
    name: str | None
    message: str
    location: str | None = None
    source: str | None = None
    step: int | None = None
    """None for an IR pass and for the assembly printer, which are no steps of a history."""

    def __str__(self) -> str:
        return f"{self.location}: {self.message}" if self.location else self.message


def recorded(text: str) -> Iterator[tuple[str, Remark]]:
    """Each remark of a YAML record, with its function."""
    for kind, body in re.findall(r"^--- !(\w+)\n(.*?)^\.\.\.$", text, re.M | re.S):
        # LLVM quotes tabs, and whatever a name holds, more freely than YAML allows.
        fields = yaml.load(re.sub(r"[^\t\n -~\xa0-\ud7ff]", "?", body), _LOADER)
        message = "".join(next(iter(argument.values())) for argument in fields.get("Args", ()))
        place = fields.get("DebugLoc")
        location = place and f"{place['File']}:{place['Line']}:{place['Column']}"
        source, kind = fields["Pass"], re.sub("(?<=analysis).*", "", kind.lower())
        yield fields["Function"], Remark(source, kind, fields["Name"], message.strip(), location, source)


def split_remarks(text: str, pass_name: str) -> tuple[list[Remark], list[str]]:
    """The remarks in what a pass printed, and the other lines. Only clang prints a remark's kind."""
    remarks: list[Remark] = []
    others: list[str] = []
    last = None
    for line in filter(str.strip, text.split("\n")):
        if found := _PRINTED.match(line):
            place = found["clang"] or found["llc"]
            location = None if not place or place.startswith("<unknown>") else place
            remarks.append(last := Remark(pass_name, None, None, found["message"], location=location))
        elif last and (more := _GOES_ON.match(line)):
            last.message += "" if more["quote"] else f"\n{line}"
        else:
            others.append(line)
            last = None
    for remark in remarks:
        if flag := _FLAG.search(remark.message):
            remark.kind, remark.source = flag[1] or "passed", flag[2]
        remark.message = _FLAG.sub("", remark.message).strip()
    return remarks, others
