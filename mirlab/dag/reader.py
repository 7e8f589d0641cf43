"""Finding the DAGs in a selector's debug text, or in a paste."""

from __future__ import annotations

import re

from mirlab.dag import pastes
from mirlab.dag.model import CANNOT_SELECT, STAGES, Dag, Dags
from mirlab.dag.nodes import LINE_BREAK, NAME, START, Node, parse_node, with_assembly_on_one_line
from mirlab.errors import MirlabError, ParseError, warn
from mirlab.mir import counted
from mirlab.mir.paste.cleaning import Cleaner
from mirlab.runtime import collector

_STAGE = f"(?i:{'|'.join(STAGES)}) selection DAG:"
_HEADING = re.compile(rf"({_STAGE})(?: (?:%bb\.|BB#)(\d+))?(?: '(.*)')?")
_COUNT = r"SelectionDAG has (\d+) nodes:"
_OPENING = re.compile(rf"{_COUNT}$")
_FAILURE = re.compile(r"Cannot (?:yet )?select: (.*)")
_IN_FUNCTION = re.compile(r"In function: (.*)")
_ROOT = re.compile(rf"^ *(?:ISEL: Starting selection on root node|Selecting): ({START}.*)", re.M)
_NAMED = re.compile(rf"{NAME}:(?!\d)")
_REPEAT = re.compile(rf"{NAME}: <multiple use>")
_LOG_LINE = re.compile(
    rf"(?:\.\.\. |\*\*\* )?[A-Za-z=].*?(?<!\w){START}|=====|\*\*\*\*\*|SDDbgValues:|PLEASE submit|Stack dump:"
)
_CONTINUATION = re.compile(
    rf"{NAME}(?::\d+)?(?:[,<]| \[|$)|[A-Za-z_]\w*:[a-z]|[<\[%$]|# D:|(?:\+ )?-?\d+(?:,| \[|$)"
)
_DAMAGED = re.compile(rf"(?<!\w){START}|^\W?(?:\.\.\.|…)\W?$")
"""A node behind a prefix, or the mark of lines that were left out."""
_FENCE = re.compile(r"```\w*|~~~|\{(?:code|noformat)\}")
_MARGINS = re.compile(rf"(?P<margin>(?<![\w/-]){_STAGE}|{_COUNT}|In function: )")
_BARE_NODES = re.compile(rf"(?P<margin>(?!))|(?<![a-z]: )(?<!\w){START}")
_MOST_WRAPS = 40


def _continues(node: Node, line: str) -> bool:
    return line.startswith("@[") if node.location else bool(_CONTINUATION.match(line))


class _Reader:
    def __init__(self, text: str, *, is_paste: bool) -> None:
        self._lines, self._is_paste = with_assembly_on_one_line(text).split("\n"), is_paste
        self._known: dict[str, Node | None] = {}
        """Most lines come again at the next stage."""
        self.dags = Dags()
        self.unread: list[tuple[int, str]] = []
        self.counts: dict[Dag, int] = {}
        """How many nodes LLVM announced."""
        self._open: Dag | None = None
        self._log_start, self._after_blank = 0, False
        self._in_schedule = False
        """The scheduler prints the nodes that are glued together on lines of their own."""

    def _parse(self, line: str) -> Node | None:
        if line not in self._known:
            self._known[line] = parse_node(line)
        return self._known[line]

    def _begin(self, dag: Dag, index: int) -> Dag:
        dag.log = "\n".join(self._lines[self._log_start : index])
        self.dags.append(dag)
        self._open, self._log_start, self._after_blank, self._in_schedule = dag, index + 1, False, False
        return dag

    def _begin_stage(self, heading: re.Match[str], index: int) -> None:
        stage = heading[1].lower().removesuffix(" selection dag:")
        function, ir_block = self._names(heading[3] or "", index)
        dag = Dag(function or None, int(heading[2]) if heading[2] else None, ir_block or None, stage)
        last = self._last_stage()
        is_same_block = last and (last.function, last.block) == (dag.function, dag.block)
        if last and is_same_block and STAGES.index(last.stage or "") < STAGES.index(stage):
            dag.previous = last
        self._begin(dag, index)

    def _names(self, both: str, index: int) -> tuple[str, str]:
        """A function's name and its block's, either of which may hold the colon that joins them."""
        if both.count(":") > 1:
            announced = [line[4:] for line in self._lines[self._log_start : index] if line.startswith("=== ")]
            for function in [*announced, *(dag.function for dag in self.dags[-1:])]:
                if function and both.startswith(f"{function}:"):
                    return function, both[len(function) + 1 :]
        # Objective-C's names hold colons, and a block's seldom does.
        function, colon, ir_block = both.rpartition(":")
        return (function, ir_block) if colon else (both, "")

    def _last_stage(self) -> Dag | None:
        return next((dag for dag in reversed(self.dags) if dag.stage in STAGES), None)

    def _fail(self, blamed: str, index: int) -> int:
        """For an intrinsic the error names no node, but the line with which its selection began does."""
        last = self.dags[-1] if self.dags and self.dags[-1].stage == "optimized legalized" else None
        dag = self._begin(Dag(stage=CANNOT_SELECT), index)
        if last:
            dag.function, dag.block, dag.ir_block = last.function, last.block, last.ir_block
        if _NAMED.match(blamed):
            index = self._read_node(dag, blamed, index)
        else:
            self._open = None
            if not (roots := _ROOT.findall(dag.log)):
                self.dags.pop()
                return index
            if root := self._parse(roots[-1].rstrip()):
                dag.parsed[root.name] = root
        dag.unselected = next(iter(dag.parsed.values()), None)
        return index

    def _read_node(self, dag: Dag, line: str, index: int) -> int:
        """Gives the index of its last line, since mail wraps long ones."""
        line = pastes.without_comment(line) if self._is_paste else line
        node, last, joined = self._parse(line), index, line
        for following in (
            range(index + 1, min(index + _MOST_WRAPS, len(self._lines))) if self._is_paste else ()
        ):
            more = self._tidy(self._lines[following])
            if (
                not more
                or _NAMED.match(more)
                or (node and last == following - 1 and not _continues(node, more))
            ):
                break
            joined += f" {more}"
            if longer := self._parse(joined):
                node, last = longer, following
        if not node or dag.parsed.setdefault(node.name, node).text != node.text:
            self._skip(dag, line, index)
        self._log_start, self._after_blank = last + 1, False
        return last

    def _skip(self, dag: Dag, line: str, index: int) -> None:
        dag.unread.append(line)
        self.unread.append((index, line))

    def _tidy(self, line: str) -> str:
        return " ".join(line.split()).strip("`") if self._is_paste else line.strip()

    def _read_line(self, line: str, index: int) -> int:
        dag = self._open
        if not line:
            self._after_blank = True
            self._open = dag if self._is_paste else None
        elif _NAMED.match(line):
            if _REPEAT.fullmatch(line):
                return index
            if dag and self._after_blank and dag.stage != CANNOT_SELECT and line.partition(":")[0] in dag:
                dag = None
            if not dag and self._is_paste and not self._in_schedule and re.match(rf"{START}|t\d", line):
                dag = self._begin(Dag(), index)
            if dag:
                return self._read_node(dag, line, index)
        elif "selection DAG:" in line and (heading := _HEADING.search(line)):
            self._begin_stage(heading, index)
        elif opening := _OPENING.match(line):
            if self._is_paste:
                self.counts[dag if dag and not dag.parsed else self._begin(Dag(), index)] = int(opening[1])
        elif "select: " in line and (failure := _FAILURE.search(line)):
            return self._fail(failure[1], index)
        elif dag and (named := _IN_FUNCTION.match(line)):
            dag.function, self._open = named[1], None
        elif self._is_paste and _LOG_LINE.match(line):
            self._open = None
            self._in_schedule |= "SU(" in line
        elif dag and self._after_blank and not _DAMAGED.search(line):
            self._open = None
        elif dag:
            self._skip(dag, line, index)
        elif self._is_paste and re.search(rf"(?<!\w){START}", line):
            self.unread.append((index, line))
        return index

    @collector.paused()
    def read(self) -> Dags:
        index = 0
        while index < len(self._lines):
            line = self._lines[index]
            if self._is_paste and _FENCE.fullmatch(line.strip()):
                self._after_blank, self._in_schedule = True, False
            # Nine lines in ten lie between the dumps, where only a heading or an error matters.
            elif self._is_paste or self._open or "selection DAG:" in line or "select: " in line:
                index = self._read_line(self._tidy(line), index)
            index += 1
        self.dags.rest = "\n".join(self._lines[self._log_start :])
        self._mark_failures()
        return self.dags

    def _mark_failures(self) -> None:
        for before, dag in zip([None, *self.dags], self.dags, strict=False):
            if dag.stage == CANNOT_SELECT and dag.unselected:
                node = dag.unselected = dag[dag.unselected.name]
                if before and before.stage == "optimized legalized" and node.name in before:
                    before.unselected = before[node.name]

    def number(self, index: int) -> int:
        """A line's number in the text as it was given."""
        split = sum(line.startswith(pastes.SAME_LINE) for line in self._lines[: index + 1])
        return index + 1 - split + sum(line.count(LINE_BREAK) for line in self._lines[:index])

    def warn_of_unread(self) -> None:
        if self.unread:
            shown = "".join(f"\n  line {self.number(at)}: {line[:160]}" for at, line in self.unread[:5])
            warn(f"{counted(len(self.unread), 'line')} of a DAG could not be read.{shown}")


def read_stages(text: str) -> Dags:
    """From the text of a selector's pass, exactly as LLVM printed it."""
    reader = _Reader(text, is_paste=False)
    dags = reader.read()
    reader.warn_of_unread()
    return dags


def parse_dags(text: str) -> Dags:
    """The SelectionDAGs in pasted text: `-debug` output, a bare DAG, or the tree under "Cannot select".

    It needs no LLVM. A warning names any line of a DAG that cannot be read, and any node that a dump lacks.

    Raises:
        MirlabError: If the text holds no DAG.

    Examples:
        >>> [dag] = mirlab.parse_dags("t3: i32 = add t1, Constant:i32<1>")
    """
    if not isinstance(text, str):
        raise MirlabError(
            f"parse_dags takes text, not {type(text).__name__}. For a file, pass its read_text()."
        )
    text = pastes.with_lost_breaks(re.sub(r"\r\n?", "\n", text))
    cleaner = Cleaner(text, _MARGINS if _MARGINS.search(text) else _BARE_NODES)
    reader = _Reader(pastes.with_whole_labels(cleaner.clean(text)), is_paste=True)
    dags = reader.read()
    if not any(dag.parsed for dag in dags):
        if reader.unread:
            index, line = reader.unread[0]
            raise ParseError(
                "expected a node, such as `t3: i32 = add t1, t2`", "<text>", reader.number(index), 1, line
            )
        failure = _FAILURE.search(text)
        cause = "no line is a node such as `t3: i32 = add t1, t2`"
        if failure and "intrinsic" in failure[1]:
            cause = f"LLVM's error names only the {failure[1].strip()}, and lists no nodes"
        raise MirlabError(
            f"the text holds no SelectionDAG: {cause}. "
            "An llc with assertions prints them under -debug-only=isel,isel-dump."
        )
    reader.warn_of_unread()
    # The tree under an error leaves out the chains, and all that lies deep.
    if partial := [dag for dag in dags if dag.stage != CANNOT_SELECT and (dag.missing or not dag.nodes)]:
        lacking = ", ".join(partial[0].missing[:8]) or "all its nodes"
        others = f" In all, {len(partial)} DAGs are incomplete." if partial[1:] else ""
        warn(f"{partial[0]!r} is incomplete: the text lacks {lacking}.{others}")
    for dag, count in reader.counts.items():
        if dag not in partial and not dag.unread and pastes.most_nodes(dag) < count:
            warn(f"{dag!r} is incomplete: the text has fewer than the {count} nodes that LLVM announced.")
    return dags
