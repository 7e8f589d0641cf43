"""What the Why pane shows: each pass's decisions, and the text that it prints under `-debug`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from mirlab.explain.decisions import VOCABULARIES, BlockDecision, Decision, decisions
from mirlab.history import History, Step
from mirlab.history.debug import debug_text
from mirlab.history.ir_steps import IrStep
from mirlab.mir.ir import statements
from mirlab.runtime.progress import progress
from mirlab.view.payload import Json

REPORT_BUDGET = 400_000
"""The characters of debug text that a report keeps for one function."""
REWRITES_BUDGET = 50_000
"""The characters that it keeps besides, of what LLVM said at each rewrite of a DAG."""
_PAGE_BUDGET = 10_000_000
"""The characters of one pass's text that a live explorer is sent."""


def step_at(history: History, place: int) -> Step | IrStep:
    """The page counts back from zero through the IR passes."""
    return history.ir_steps[place] if place < 0 else history[place]


def of_history(history: History, *, with_text: bool) -> Json:
    """By place, the passes that have anything to say."""
    early = history.ir_steps
    # The IR passes come first, since the compile that answers for them answers for the others too.
    steps: dict[int, Step | IrStep] = {step.index - len(early): step for step in early}
    steps |= {step.index: step for step in history}
    found = {place: debug_text(step) for place, step in progress(steps.items(), len(steps), "pass")}
    if found and not (last := found[max(found)]).has_source:
        return {"steps": {}, "note": last.note}
    share = _share([len(each.text or "") for each in found.values()], REPORT_BUDGET)
    answers = {}
    for place, debug in found.items():
        if debug.text != "" or debug.note or steps[place].name in VOCABULARIES:
            answers[place] = of_step(steps[place])
            if with_text and debug.text:
                answers[place]["kept"] = text_of(steps[place], share)
    return {"steps": answers}


def of_step(step: Step | IrStep) -> Json:
    debug = debug_text(step)
    is_read = debug.text is not None and step.name in VOCABULARIES
    rows = list(decisions(step)) if is_read else []
    # Many decisions can come from one long passage.
    said = {text: number for number, text in enumerate(dict.fromkeys(row.said for row in rows))}
    answer: Json = {"note": debug.note, "isKnown": debug.text is not None, "hasText": bool(debug.text)}
    places = _in_ir(step, rows) if isinstance(step, IrStep) and rows else list(map(_in_mir, rows))
    shown = [_shown(row, said[row.said]) | place for row, place in zip(rows, places, strict=True)]
    return answer | {"decisions": shown, "said": list(said)}


def text_of(step: Step | IrStep, budget: int = _PAGE_BUDGET) -> Json:
    """The first lines that fit, and how many more there are."""
    return _cut((debug_text(step).text or "").rstrip(), budget)


def shorten(rewrites: Sequence[Json], *, is_report: bool) -> None:
    """Cut what LLVM said at each rewrite to its share."""
    share = _share([len(each["said"]) for each in rewrites], REWRITES_BUDGET if is_report else _PAGE_BUDGET)
    for each in rewrites:
        each["said"] = _cut(each["said"], share)


def _cut(text: str, budget: int) -> Json:
    end = len(text) if len(text) <= budget else max(0, text.rfind("\n", 0, budget))
    return {"text": text[:end], "cut": text.count("\n", end) + (1 if text and not end else 0)}


def _share(sizes: Sequence[int], budget: int) -> int:
    """The most that each text may keep. What the short ones do not need goes to the long ones."""
    for done, size in enumerate(sorted(sizes)):
        if size > (share := budget // (len(sizes) - done)):
            return share
        budget -= size
    return max(sizes, default=0)


def _shown(row: Decision, said: int) -> Json:
    return {name: getattr(row, name) for name in ("decision", "reason", "detail", "evidence")} | {
        "said": said
    }


def _in_mir(row: Decision) -> Json:
    if row.place.position >= 0 and not isinstance(row, BlockDecision):
        return {"side": row.place.side, "position": row.place.position}
    if row.place.position < 0 and row.instruction:
        return {"side": row.place.side, "block": row.block, "instruction": row.instruction}
    return {"side": row.place.side, "block": row.block}


def _in_ir(step: IrStep, rows: Iterable[Decision]) -> list[Json]:
    """Which statement of the function before the pass each decision is about."""
    code = statements(step.before)
    numbers = {_name(each.text): number for number, each in enumerate(code)}
    labels = {each.result: number for number, each in enumerate(code) if not each.is_instruction}
    places: list[Json] = []
    for row in rows:
        if isinstance(row, BlockDecision) or not row.instruction:
            position = labels.get(row.ir_block) if row.ir_block else None
        else:
            position = numbers.get(_name(row.instruction)) if " = " in row.instruction else None
        places.append({"instruction": row.instruction} if position is None else {"position": position})
    return places


def _name(statement: str) -> str:
    return statement.strip().partition(" = ")[0]
