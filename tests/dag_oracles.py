"""What a selector's debug text says, counted with no help from mirlab's readers."""

import re
from collections import Counter
from itertools import dropwhile

from mirlab.explain.combines import combines
from mirlab.explain.combines.trail import trail
from mirlab.explain.selection import selection
from mirlab.history.debug import debug_text, selecting_steps

# Each line that reports a rewrite, by the column in which its node or instruction belongs.
REPORTS = [
    ("before", r"^(?:Replacing(?:\.\d+|:)| \.\.\. replacing:|Old:) +(t\d+: .*)"),
    ("before", r"^\w+ [a-z ]+ (?:result|operand)(?: \d+)?: +(t\d+: .*)"),
    (
        "after",
        r"^ *(?:\.\.\. into:|With(?: chain)?:|with:|and:|New:|To:|(?:Morphed|Created) node:|=>) +(t\d+: .*)",
    ),
    ("before", r"^(?:\.\. \.\. )?(?:Erasing|Changing(?: MI)?): +(\S.*)"),
    ("after", r"^(?:Created|\.\. \.\. New MI):\s+(\S.*)"),
]
# Lines that report a rewrite of the node that is being visited, with the action that its row must have.
VERDICTS = {
    " ... into": "combine",
    "Successfully custom legalized node": "custom",
    "Successfully expanded node": "expand",
    "Successfully converted node to libcall": "libcall",
    "Successfully promoted node": "promote",
    "Expanding": "expand vector op",
    "Promoting": "promote vector op",
    "ISEL: Match complete!": "pattern",
}
VISIT = r"(?:Combining|Legalizing|Legalizing vector op|ISEL: Starting selection on root node): (t\d+): "
# What may stand before a node in any other line. A label that is in none of these lists is a mistake.
REMARKS = (
    r"|Legalizing node:|Analyzing operand:|Legally typed node:|Creating [a-z ]+:|New node [a-z ]+:|Created libcall:"
    r"|Promoting|Expected MemSDNode|Custom lowering:|.*SU\(\d+\):|(?:Base|Index)(?:_?Reg)?(?: negate)?|==|.*Cannot select:"
)
FREE_TEXT = r"""BasicBlock(:ch)?<.*?0x\w{8,}>|'.*', MDNode|[@%.]"[^"]*\""""


def _key(line):
    """GlobalISel's selector gives the registers classes between naming an instruction and erasing it."""
    return line.strip() if re.match(r"t\d", line) else tuple(re.findall(r"%\w+|G_\w+", line.split(" ::")[0]))


def _without_results(key):
    return tuple(dropwhile(lambda word: word.startswith("%"), key)) or key[1:]


def check(history):
    """Counts of what was checked, and the mistakes."""
    text = "\n".join(debug_text(step).text or "" for step in selecting_steps(history) if _selects(step))
    left_out = any(debug_text(step).text is None for step in selecting_steps(history) if _selects(step))
    if left_out:
        return Counter(left_out=1), []
    counts, wrong = check_text(text, history.dags, list(combines(history)))
    return counts, wrong + [f"{dag!r} is misnamed" for dag in history.dags if dag.function != history.name]


def check_text(text, dags, rows):
    text = re.sub(r"(?s)= inlineasm.*?', MDNode", lambda found: found[0].replace("\n", "⏎"), text)
    dumps = re.findall(r"selection DAG: %bb\.(\d+) .*\nSelectionDAG has \d+ nodes:\n((?:.+\n)*)", text)
    dags = [dag for dag in dags if dag.stage != "cannot select"]
    counts, wrong = Counter(dags=len(dumps)), []
    if len(dags) != len(dumps):
        wrong.append(f"{len(dags)} DAGs for {len(dumps)} dumps")
    for dag, (block, dump) in zip(dags, dumps, strict=False):
        # A root that has one user is printed twice.
        lines = list(dict.fromkeys(map(str.strip, dump.splitlines())))
        if dag.block != int(block) or [node.text for node in dag.nodes] != lines:
            wrong.append(f"{dag!r} has other nodes than its dump")
        for node in dag.nodes:
            counts.update(nodes=1, operands=len(node.operands))
            printed = ", ".join(map(str, node.operands))
            rebuilt = f"{node.name}: {','.join(node.types)} = {node.opcode}{node.details} {printed}".strip()
            used = re.findall(r"(?<= )t\d+\b", re.sub(FREE_TEXT, "", node.text))
            is_resolved = used == [
                each.node for each in node.operands if each.kind in ("value", "chain", "glue")
            ]
            is_whole = ", ".join(filter(None, [rebuilt, node.location])) == node.text
            if (
                not is_resolved
                or not is_whole
                or re.search(r" \w\w+:[a-z]+\d", node.details.partition("<")[0])
            ):
                wrong.append(f"misread: {node.text}")
    counts.update(rows=len(rows), without_block=sum(row.block is None for row in rows))
    paragraphs = re.split(r"\n(?=\n| \.\.\. replacing)", text)
    for column, pattern in REPORTS:
        # A rewrite names its result once for each value that it gives.
        named = (set(re.findall(pattern, part, re.M)) for part in paragraphs)
        reported = Counter(_key(line) for lines in named for line in lines)
        cells = (getattr(row, column) or "" for row in rows)
        tabled = Counter(_key(line) for cell in cells for line in cell.split("\n"))
        # A row names an instruction once, however often its visit changed it.
        lost = [key for key, n in reported.items() if tabled[key] < (n if isinstance(key, str) else 1)]
        # An erased instruction is printed with the vreg that replaced its own, and the table has it as it was.
        renamed = {_without_results(key) for key in tabled if column == "before" and isinstance(key, tuple)}
        lost = [key for key in lost if _without_results(key) not in renamed - {()}]
        counts.update(reports=reported.total())
        wrong += [f"no row has in `{column}`: {key}" for key in lost]
    verdicts, strangers = _line_by_line(text)
    counts.update(reports=verdicts.total())
    lost = verdicts - Counter((row.block, row.action, row.before.partition(":")[0]) for row in rows)
    wrong += [f"no row says `{action}` of {node} in block {block}" for block, action, node in lost]
    return counts, wrong + [f"a line of unknown meaning: {line}" for line in strangers]


def _line_by_line(text):
    """The verdicts with their nodes, and the lines that show a node for a reason that this file does not know."""
    verdicts, strangers, block, visited = Counter(), [], None, None
    known = re.compile("|".join(pattern for _, pattern in REPORTS))
    for line in text.split("\n"):
        if visit := re.match(VISIT, line):
            visited = visit[1]
        elif heading := re.match(r"Initial selection DAG: %bb\.(\d+)", line):
            block = int(heading[1])
        elif action := VERDICTS.get(re.sub(r": t\d.*", "", line)):
            # A target may match the nodes that it has just built, within one visit.
            if visited:
                verdicts[block, action, visited] += 1
            visited = None
        elif node := re.search(r"\bt\d+: \S* ?= ", line):
            label = line[: node.start()].strip()
            if not known.match(line) and not re.fullmatch(REMARKS, label):
                strangers.append(line)
    return verdicts, strangers


def _selects(step):
    return re.search("isel$|legalizer|regbank-combiner|instruction-select", step.name)


def against_line_numbers(history):
    """`tables.selection` finds an instruction's IR in another way: by giving each IR instruction a line number."""
    lines = {row.place: row.ir_line for row in selection(history)}
    counts = Counter(instructions=len(lines))
    for link in (link for link in trail(history) if link.instruction):
        counts["linked"] += 1
        if link.ir_line and lines.get(link.place):
            counts["same_ir" if link.ir_line == lines[link.place] else "other_ir"] += 1
    return counts
