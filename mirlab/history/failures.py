"""What went wrong, from what llc printed."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from mirlab.history import catalog, unselected
from mirlab.history.history import Failure
from mirlab.history.index import Complaint
from mirlab.history.log import FAILURE_START, unquote
from mirlab.history.step import Step
from mirlab.mir import Instruction, triples

_NOISE = re.compile(
    r"PLEASE submit|Stack dump|\s*#?\d+ +(0x|\S+ +0x)|\d+\.\s+(Program arguments|Running pass 'Function Pass)"
    r"|\S+\(\S*\+0x\w+\)\[0x"
)
_SHORT_OF_REGISTERS = re.compile("ran out of registers|more registers than available|no registers from class")
_RUNNING = re.compile(r"""Running pass ['"](.*)['"] on ([a-z ]+) ['"]@?(.*)['"]""")
_NO_WORK = re.compile(r"Pass Manager|Function Printer|^Print \w+ IR|^function[(<]")
_FUNCTION = re.compile(
    r"^- function:\s+(.*\S)|^In function: (.*)|\(in function: (.*)\)| in function '?([^\s']+)", re.M
)


def in_stack(text: str) -> tuple[str | None, str | None]:
    """The function and the innermost pass of LLVM's stack dump. A loop pass's function is its manager's."""
    frames = _RUNNING.findall(text)
    functions = [unquote(name) for _, unit, name in frames if unit.endswith("function")]
    title = frames[-1][0] if frames and not _NO_WORK.search(frames[-1][0]) else None
    return functions[-1] if functions else None, title and catalog.pass_name(title)


def timed_out(message: str, stack: str) -> Failure:
    return Failure(*in_stack(stack), message, "timeout")


def find_failure(messages: Iterable[str]) -> Failure | None:
    """`pass_name` is None where llc does not say which pass was running."""
    lines = list(messages)
    start = next((i for i, line in enumerate(lines) if FAILURE_START.search(line)), None)
    if start is None:
        return None
    text = "\n".join(lines[start:])
    message = "\n".join([line for line in lines[start:] if not _NOISE.match(line)][:40])
    (owner, running), named = in_stack(text), _FUNCTION.search(text)
    function = next(filter(None, named.groups()), None) if named else None
    blamed = re.search(r"^- instruction:\s+(?:\d+B\s+)?(.*)", text, re.M)
    verifier = "Bad machine code" in text
    return Failure(
        owner or function,
        None if verifier else running or unselected.global_isel_pass(text),
        message or text,
        "verifier" if verifier else "error" if re.search("LLVM ERROR|error: ", text) else "crash",
        blamed[1].partition(" ; 0x")[0].strip() if blamed else unselected.blamed(text),
    )


def located(complaint: Complaint, follows_every_pass: bool) -> Failure:
    """With the function and the pass that its place in the log shows, where its words do not.

    LLVM prints most errors while the pass runs, and then goes on to that pass's dump. The assembler's come last.
    """
    failure = find_failure(complaint.lines) or Failure(None, None, complaint.lines[0])
    above, (below, entry) = complaint.after, complaint.before or (None, None)
    is_assembler = _is_from_assembler(failure)
    is_fatal = failure.kind != "error" or re.search("LLVM ERROR|error in backend", complaint.lines[0])
    title = complaint.running if follows_every_pass else None
    if below and entry and not (is_assembler or is_fatal or title):
        owner, name = below, catalog.pass_name(entry.title, entry.name)
        is_allocator = name in catalog.ALLOCATORS and _SHORT_OF_REGISTERS.search(failure.message)
        is_culprit = follows_every_pass or is_allocator or catalog.selects(entry.title)
        title = entry.title if is_culprit and entry.kind in ("after", "changed", "same") else None
    elif above and (is_assembler or title or not above.is_closed or failure.kind == "verifier"):
        owner = above
    else:
        return failure
    if failure.function not in (None, owner.name):
        return failure
    running = catalog.pass_name(title) if title and failure.kind != "verifier" else None
    return replace(failure, function=owner.key or owner.name, pass_name=failure.pass_name or running)


def _is_from_assembler(failure: Failure) -> bool:
    return "<inline asm>:" in failure.message


def pass_from_words(failure: Failure, target: str | None) -> str | None:
    """Only the selector says "Cannot select", and only the assembly printer reads inline assembly."""
    if unselected.is_from_dag(failure.message):
        return unselected.selector(failure.message, target)
    if _is_from_assembler(failure):
        return catalog.of_backend(triples.backend(target), "Assembly Printer")
    return None


def blaming(failure: Failure, ir_instruction: str | None) -> Failure:
    """It takes the place of a DAG node, which no listing shows."""
    is_better = ir_instruction and (unselected.is_from_dag(failure.message) or not failure.instruction)
    return replace(
        failure,
        instruction=ir_instruction if is_better else failure.instruction,
        ir_instruction=ir_instruction,
    )


def placed(failure: Failure, function: str, steps: Sequence[Step], running: str | None) -> Failure:
    """Fill in what llc left out. The verifier speaks of the last pass that finished."""
    name = failure.pass_name or running
    if failure.kind == "verifier":
        name = steps[-1].name if steps and steps[-1].name not in ("input", "unlisted") else None
    blamed = failure.instruction
    if not blamed and _SHORT_OF_REGISTERS.search(failure.message):
        allocators = [step for step in steps if step.name in catalog.ALLOCATORS]
        failed = [step for step in allocators if "FailedRegAlloc" in step.after.properties]
        name = failed[0].name if failed else name
        if step := next(iter(failed or [each for each in allocators if each.name == name]), None):
            starved = _starved(step, failure.message)
            blamed = starved[0].text if len(starved) == 1 else None
    return replace(failure, function=function, pass_name=name, instruction=blamed)


def _starved(allocator: Step, message: str) -> list[Instruction]:
    """Those that may have needed too many registers. LLVM marks the operands that it gave up on as undef."""
    is_asm = "inline assembly" in message.partition("\n")[0]
    found = [i for i in allocator.after.instructions if i.opcode.startswith("INLINEASM") or not is_asm]
    was = {i.address: i.text.count("undef ") for i in allocator.before.instructions}
    old = {i.text for i in allocator.before.instructions}
    signs = (
        lambda i: i.location and re.match(rf"(.*/)?{re.escape(i.location.rpartition('/')[2])}:", message),
        lambda i: i.text not in old and i.text.count("undef ") > (was.get(i.address, 0) if i.address else 0),
    )
    for sign in signs:
        found = list(filter(sign, found)) or found
    return found


def find_fallback(messages: Iterable[str], function: str) -> str | None:
    lines = list(messages)
    warning = f"Instruction selection used fallback path for {function}"
    for at, line in enumerate(lines):
        if line.removesuffix(" [-Wbackend-plugin]").endswith(warning):
            remarks = [each for each in lines[max(0, at - 3) : at] if "remark: " in each]
            reason = remarks[-1] if remarks else warning
            return re.sub(r"^.*?remark: (\S*:\d+:\d+: )?| \[-Rpass.*\]$", "", reason)
    return None
