"""The backend's IR passes: loop strength reduction, and the conversion of selects into branches."""

from __future__ import annotations

import re
from collections.abc import Iterator

from mirlab.explain.decisions.patterns import Finding, Vocabulary, declined, done, matches, no_reason
from mirlab.history.ir_steps import IrStep
from mirlab.mir.ir import statements


def _blocks(step: IrStep) -> dict[str, list[str]]:
    """The instructions of each block. The entry block may have no label."""
    blocks: dict[str, list[str]] = {}
    label = ""
    for each in statements(step.before):
        if each.is_instruction:
            blocks.setdefault(label, []).append(each.text.strip())
        else:
            label = each.result or ""
    return blocks


def _shifted(instruction: str, by: int) -> str:
    """With the number of its result moved, and without its other numbers."""
    result, _, rest = instruction.partition(" = ")
    return f"{int(result[1:]) + by} = {re.sub(r'(?<=[%!])[0-9]+|,? !dbg ![0-9]+', '', rest)}"


def _header_before(loop: Finding, blocks: dict[str, list[str]], code: set[str]) -> str | None:
    """Rewriting one loop renumbers the later ones, but keeps each instruction's distance from its loop's header."""
    quoted = re.findall(r"^IV Chain#\d+ Head: \(\s*(%\d+ = .*)\) IV=", loop.said, re.M)
    quoted += re.findall(r"^  Change loop exiting icmp to use postinc iv:\s*(%\d+ = .*)", loop.said, re.M)
    headers = [label for label, lines in blocks.items() if label.isdigit() and " = phi " in lines[0]]
    number = int(loop.facts["header"])
    scores = {label: sum(_shifted(each, int(label) - number) in code for each in quoted) for label in headers}
    best = [
        label for label, score in scores.items() if score == max(scores.values()) and 2 * score > len(quoted)
    ]
    return best[0] if len(best) == 1 else None


def _find_loops(findings: list[Finding], step: IrStep, text: str) -> Iterator[Finding]:
    blocks = _blocks(step)
    code = {_shifted(line, 0) for lines in blocks.values() for line in lines if re.match(r"%\d+ = ", line)}
    for each in findings:
        header: str | None = each.facts["header"].strip('"')
        if each.facts["header"].isdigit() and each is not findings[0]:
            header = _header_before(each, blocks, code)
        if header in blocks:
            if header != each.facts["header"].strip('"'):
                each.remark = f"By then LLVM called this block %{each.facts['header']}."
            each.facts |= {"header": header, "ir_block": header, "instruction": blocks[header][0]}
        else:
            each.remark = "Rewriting other loops may have changed that number."
        solution = each.said.partition("The chosen solution")
        each.facts["formulas"] = "; ".join(
            dict.fromkeys(line["formula"] for line in matches("LSR Use: {}\n{formula*}", solution[2]))
        )
        if solution[1]:
            # The candidates run to thousands of lines.
            kept = [line[0] for line in matches("The baseline solution {}", solution[0])]
            each.said = "\n".join([each.said.partition("\n")[0], *kept, solution[1] + solution[2]])
        yield each


_BASELINE = "The baseline solution requires {baseline*}"
_CHOSEN = "The chosen solution requires {cost*}:"
STRENGTH_REDUCTION = Vocabulary(
    opens=("LSR on loop %{header*}:",),
    closes=("scev-salvage: {}", "LSR skipping loop{}"),
    verdicts=(
        declined(
            "unprofitable",
            _BASELINE,
            _CHOSEN,
            "Baseline is more profitable {}dropping LSR solution.",
            means="The loop at %{header} stays as it is, at {baseline}. The best rewrite would take {cost}.",
        ),
        done(
            "rewritten",
            _BASELINE,
            _CHOSEN,
            means="The loop at %{header} now takes {cost}. As written it took {baseline}. "
            "Its uses are computed as {formulas}, where {{a,+,b}} starts at a and grows by b in each iteration.",
        ),
        declined(
            "no-solution",
            "No Satisfactory Solution",
            means="No choice of induction variables serves all the uses in the loop at %{header}.",
        ),
        declined(
            "no-uses",
            "LSR found 0 uses:",
            means="The loop at %{header} has no uses left for the pass to rewrite.",
        ),
        declined(
            "outer-loop",
            "LSR skipping outer loop {}",
            means="The loop at %{header} has loops inside it, and the pass rewrites only innermost ones.",
        ),
        no_reason(means="The pass chose no new induction variables for the loop at %{header}."),
    ),
    revise=_find_loops,
)

_GROUP = done("group", "New Select group {}", means="")
_LOOP = done("loop", "Calculating Latency {}", means="")
_STAYS = "The select stays: "
_PER_SELECT = (
    done(
        "critical-path",
        "Profitable to convert to branch (loop analysis). BranchCost={branch_cost}, SelectCost={select_cost}.",
        means="The select became a branch: its result is expected after {branch_cost} cycles instead of {select_cost}.",
    ),
    declined(
        "select-cheaper",
        "Select is more profitable (loop analysis). BranchCost={branch_cost}, SelectCost={select_cost}.",
        means=_STAYS + "its result is ready after {select_cost} cycles, and a branch's after {branch_cost}.",
    ),
)
_PER_LOOP = (
    declined(
        "no-gain",
        "No select conversion in the loop due to no reduction {}",
        means=_STAYS + "branches would not shorten the loop's critical path.",
    ),
    declined(
        "small-gain",
        "No select conversion in the loop due to small reduction {}Gain={gain}, {}",
        means=_STAYS + "branches would shorten the loop's critical path by only {gain} cycles.",
    ),
    declined(
        "small-gain",
        "No select conversion in the loop due to {} gradient gain.{}",
        means=_STAYS + "what branches would gain does not grow enough from one iteration to the next.",
    ),
    declined(
        "unknown-cost",
        "Invalid instruction cost {}",
        means=_STAYS + "the target has no cost for an instruction of the loop.",
    ),
)


def _result(instruction: str) -> str:
    return instruction.partition(" = ")[0]


def _of_loop(loop: Finding, selects: list[str]) -> Iterator[Finding]:
    """LLVM lists the loop's selects, and then has a line for each in turn, or one for them all."""
    said = re.sub(r"^ \S+/\S+ for .*\n(?:    .*\n|  \].*\n)*", "", loop.said + "\n", flags=re.M).strip()
    lines = [(line, each) for each in _PER_SELECT for line in matches(each.templates[0], said)]
    lines.sort(key=lambda each: each[0].start())
    lines = lines or [(line, each) for each in _PER_LOOP for line in matches(each.templates[0], said)] * len(
        selects
    )
    for index, (line, pattern) in enumerate(lines):
        named = {"instruction": selects[index]} if len(lines) == len(selects) else {}
        yield Finding(pattern, line.groupdict() | named, said)


def _find_selects(findings: list[Finding], step: IrStep, text: str) -> Iterator[Finding]:
    homes = {_result(line): label for label, lines in _blocks(step).items() for line in lines}
    found: list[Finding] = []
    waiting: list[str] = []
    for each in findings:
        if each.pattern is _GROUP:
            waiting.append(each.facts["instruction"])
            continue
        found += _of_loop(each, waiting) if each.pattern is _LOOP else [each]
        waiting = []
    for each in found:
        if label := homes.get(_result(each.facts.get("instruction", "%"))):
            each.facts["ir_block"] = label
        yield each


SELECT_OPTIMIZE = Vocabulary(
    opens=(
        "New Select group {}\n{instruction*}",
        "Calculating Latency {}",
        "Analyzing select group containing {}{instruction*}",
    ),
    verdicts=(
        _GROUP,
        _LOOP,
        declined(
            "cold-block",
            "Not converted to branch because of cold {}",
            means=_STAYS + "its block seldom runs, and a select is smaller.",
        ),
        declined(
            "unpredictable",
            "Not converted to branch because of unpredictable {}",
            means=_STAYS + "its condition is marked as unpredictable.",
        ),
        done(
            "predictable",
            "Converted to branch because of highly predictable {}",
            means="The select became a branch, because its condition nearly always goes one way.",
        ),
        done(
            "cold-operand",
            "Converted to branch because of expensive cold {}",
            means="The select became a branch, so that its dear and seldom chosen operand is computed only when needed.",
        ),
        done(
            "large-group",
            "Converted to branch because select group in the latch {}",
            means="Several selects at the end of a loop share this condition, so one branch replaced them.",
        ),
        declined(
            "unprofitable",
            "Not profitable to convert to branch {}",
            means=_STAYS
            + "nothing shows that its condition is predictable, or that an operand is dear and seldom chosen.",
        ),
    ),
    revise=_find_selects,
)
