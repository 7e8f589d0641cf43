"""The MIR that a test's FileCheck lines expect, as update_mir_test_checks.py writes them."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from itertools import count
from typing import NamedTuple

from mirlab.errors import ParseError, warn
from mirlab.mir.legacy import dialect as old_dialect
from mirlab.mir.model import MachineFunction
from mirlab.mir.paste.classify import Kind, is_code, kind_of
from mirlab.mir.paste.cleaning import DIRECTIVE
from mirlab.mir.paste.reader import UNNAMED, PasteReader

_NOT_A_PREFIX = re.compile(r"RUN|NOTE|TODO|FIXME|XXX|COM|REQUIRES|UNSUPPORTED|XFAIL|.*[a-z].*")
_NAME = re.compile(r"name: *@?(?:\{\{.*?\}\})? *(.*?)\s*$|# Machine code for function (.*?):.*")
_SECTION = re.compile(r"(?!successors|liveins *: *(?:\$|%|\{\{))[a-z]\w* *:(?:\s|$)|---|\.\.\.$")
_ANCHORING = re.compile(r"\{\{\s*\$\}\}|\{\{\^\s*\}\}")
_VARIABLE = re.compile(
    r"(?P<before>[%$@&.\w]?)\[\[(?P<name>[A-Za-z_]\w*)(?::(?P<pattern>(?:\[[^\[\]]*\]|[^\[\]])*+))?\]\]"
)
_YAML_ROW = re.compile(r"- |[\w-]+: .*[,}]$")
_VREG_PATTERN = re.compile(r"%(?:\[0-9\][+*]|\.[+*])")
_NOT_MIR = re.compile(
    r"(?!.* = )(?:[a-z.][a-z\d.]*(?:\s+[^A-Za-z\s]|$)|[A-Za-z][a-z]*:? [a-z]+(?: [a-z]|$)(?<!implicit))"
)
"""Assembly, or the words of a message."""
_PATTERN = re.compile(r"\{\{.*?\}\}|\[\[.*?\]\]+")


class Directive(NamedTuple):
    row: int
    prefix: str
    suffix: str
    text: str


@dataclass(slots=True)
class Checks:
    """The directives of one prefix for one function."""

    prefix: str
    name: str | None = None
    directives: list[Directive] = field(default_factory=list)

    @property
    def expected(self) -> list[tuple[str, str]]:
        return [(each.suffix, each.text) for each in self.directives]


def directives(lines: list[str]) -> list[Directive]:
    """A comment such as `; GFX9: ...` is one if its prefix is in capitals, or has a suffix on some line."""
    found = [
        Directive(row, match["prefix"], match["suffix"] or "", line.lstrip()[match.end() :].rstrip())
        for row, line in enumerate(lines)
        if (match := DIRECTIVE.match(line.lstrip()))
        and (match["comment"] or match["suffix"] or match["prefix"] == "CHECK")
    ]
    sure = {each.prefix for each in found if each.suffix}
    return [each for each in found if each.prefix in sure or not _NOT_A_PREFIX.fullmatch(each.prefix)]


def _name_in(directive: Directive) -> str | None:
    """Of the function that starts here, if one does."""
    text = directive.text.strip()
    if found := _NAME.fullmatch(text):
        return (found[1] or found[2] or "").strip("'\"")
    is_name = directive.suffix == "LABEL" and not _SECTION.match(text) and not text.startswith("bb.")
    return text.strip("@:") if is_name else None


def find_checks(lines: list[str]) -> list[Checks]:
    """Those that expect MIR, rather than IR, assembly or a message."""
    groups: list[Checks] = []
    current: dict[str, Checks] = {}
    for each in directives(lines):
        name = _name_in(each)
        if name is not None or each.prefix not in current:
            groups.append(Checks(each.prefix, name))
            current[each.prefix] = groups[-1]
        if name is None:
            earlier = current[each.prefix].directives
            rows = range(earlier[-1].row + 1, each.row) if earlier else ()
            if gaps := [row for row in rows if kind_of(lines[row].strip(), False)[0] is Kind.GAP]:
                earlier.append(Directive(gaps[0], each.prefix, "", "[...]"))
            earlier.append(each)
    return [group for group in groups if any(_expects_code(each.text) for each in group.directives)]


class _Variables:
    """Rewrites lines in turn. A variable that stands for a vreg becomes a vreg of that name."""

    def __init__(self) -> None:
        self._vregs: dict[str, str | None] = {}
        """None for a variable that stands for something else."""
        self._classes: dict[str, str] = {}

    def replaced(self, line: str) -> str:
        # Uses come first, since an instruction may read the value that the variable had until now.
        line = _VARIABLE.sub(
            lambda m: self._use(m) if m["pattern"] is None else m[0], _ANCHORING.sub("", line)
        )
        return _VARIABLE.sub(lambda m: m[0] if m["pattern"] is None else self._define(m), line).rstrip()

    def _use(self, found: re.Match[str]) -> str:
        vreg = self._vregs.get(found["name"], f"%{found['name']}")
        return vreg if vreg and found["before"] in ("", "%") else found[0]

    def _define(self, found: re.Match[str]) -> str:
        name = found["name"]
        if not _VREG_PATTERN.fullmatch(found["before"] + found["pattern"]):
            self._vregs[name] = None
            return found[0]
        vreg = self._vregs.get(name) or f"%{name}"
        held = re.match(r"(?:\.\w+)?:(\w+)", found.string[found.end() :])
        if held and self._classes.setdefault(vreg, held[1]) != held[1]:
            # A test may use one variable again for another vreg.
            vreg = next(new for n in count(2) if (new := f"%{name}-{n}") not in self._classes)
            self._classes[vreg] = held[1]
        self._vregs[name] = vreg
        return vreg


def _expects_code(text: str) -> bool:
    return is_code(_Variables().replaced(text))


def as_code(lines: list[str]) -> list[str]:
    """With the code that each directive expects in its place."""
    texts = {each.row: _Variables().replaced(each.text) for each in directives(lines)}
    return [
        (texts[row] if is_code(texts[row]) else "") if row in texts else line
        for row, line in enumerate(lines)
    ]


def read_checks(checks: Checks, file: str, target: str | None, first_line: int) -> MachineFunction:
    """Always a fragment, since FileCheck lets a test pass over any part of the output."""
    first_line += checks.directives[0].row
    code, sections = _split(checks, file, first_line)
    # Before 2018, `%w0` was a physical register. That has to be settled before variables become named vregs.
    is_old = old_dialect.is_old(_VARIABLE.sub("0", "\n".join(code)))
    if is_old:
        code = [old_dialect.modernize(_ANCHORING.sub("", line)) for line in code]
    lines = list(map(_Variables().replaced, code))
    for row, line in enumerate(lines):
        if _NOT_MIR.match(line) and not is_code(line):
            raise ParseError(
                "this CHECK line expects something other than MIR", file, first_line + row, 1, line
            )
    reader = PasteReader(file, target, checks.name or UNNAMED, is_all_code=True)
    try:
        function = reader.read("\n".join(lines), first_line)
    except ParseError as error:
        if pattern := _PATTERN.search(error.text):
            message = (
                f"the FileCheck pattern {pattern[0]} is not read here: only a vreg or an operand may be one"
            )
            raise ParseError(message, file, error.line, pattern.start() + 1, error.text) from None
        raise
    return replace(function, header=tuple(sections), is_fragment=True)


def _split(checks: Checks, file: str, first_line: int) -> tuple[list[str], list[str]]:
    """The body, with each line in its row, and the YAML sections such as `fixedStack:`."""
    start = checks.directives[0].row
    code, sections = [""] * (checks.directives[-1].row - start + 1), list[str]()
    last, in_section = 0, False
    for row, prefix, suffix, text in checks.directives:
        at, content = row - start, text.strip()
        where = f"{file}:{first_line + at}"
        if suffix.startswith("COUNT"):
            raise ParseError(
                f"{prefix}-{suffix} is not read; write the lines out", file, first_line + at, 1, text
            )
        if suffix == "NOT":
            warn(f"{where}: {prefix}-NOT says what is absent, so it was left out")
        elif suffix == "SAME" and not in_section:
            code[last] += f" {content}"
        elif _YAML_ROW.match(content) and not _expects_code(content):
            if in_section:
                sections[-1] += f"\n  {content}" if content.startswith("-") else f"\n    {content}"
            else:
                warn(f"{where}: this is part of a YAML section whose start is not shown, so it was left out")
        elif _SECTION.match(content):
            in_section = bool(re.match(r"(?!body)\w", content))
            if in_section:
                sections.append(content)
        else:
            # Tests often leave the colon off a label, and the script cuts `bb` off one that a pass has added.
            label = re.fullmatch(r"(?:bb)?(\.\d+[\w.]*(?: \(.*\))?):?", content)
            code[at] = f"bb{label[1]}:" if label else content
            last, in_section = at, False
    if unordered := next((each for each in checks.directives if each.suffix == "DAG"), None):
        warn(f"{file}:{first_line + unordered.row - start}: {checks.prefix}-DAG lines may match in any order")
    return code, sections
