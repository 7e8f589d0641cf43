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
    ("after", r"^ *(?:\.\.\. into|With(?: chain)?|with|New|To|Morphed node|Created node): +(t\d+: .*)"),
    ("before", r"^(?:\.\. \.\. )?(?:Erasing|Changing(?: MI)?): +(\S.*)"),
    ("after", r"^(?:Created|\.\. \.\. New MI):\s+(\S.*)"),
]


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
    text = re.sub(r"(?s)= inlineasm.*?', MDNode", lambda found: found[0].replace("\n", "⏎"), text)
    dumps = re.findall(r"selection DAG: %bb\.(\d+) .*\nSelectionDAG has \d+ nodes:\n((?:.+\n)*)", text)
    dags = [dag for dag in history.dags if dag.stage != "cannot select"]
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
            used = re.findall(r"(?<= )t\d+\b", re.sub(r"BasicBlock(:ch)?<.*?0x|'.*', MDNode", "", node.text))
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
    rows = list(combines(history))
    counts.update(rows=len(rows), without_block=sum(row.block is None for row in rows))
    for column, pattern in REPORTS:
        reported = Counter(map(_key, re.findall(pattern, text, re.M)))
        cells = (getattr(row, column) or "" for row in rows)
        tabled = Counter(_key(line) for cell in cells for line in cell.split("\n"))
        # A row names an instruction once, however often its visit changed it.
        lost = [key for key, n in reported.items() if tabled[key] < (n if isinstance(key, str) else 1)]
        # An erased instruction is printed with the vreg that replaced its own, and the table has it as it was.
        renamed = {_without_results(key) for key in tabled if column == "before" and isinstance(key, tuple)}
        lost = [key for key in lost if _without_results(key) not in renamed - {()}]
        counts.update(reports=reported.total())
        wrong += [f"no row has in `{column}`: {key}" for key in lost]
    return counts, wrong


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
