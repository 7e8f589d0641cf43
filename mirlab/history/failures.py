"""What went wrong, from what llc printed."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from mirlab.history import catalog
from mirlab.history.history import Failure
from mirlab.history.log import unquote
from mirlab.history.step import Step

_STARTS = re.compile(
    r"\*\*\* Bad machine code|LLVM ERROR|^((<inline )?\S+: )?(fatal )?error: |Assertion .* failed|^UNREACHABLE|^Stack dump"
)
_NOISE = re.compile(
    r"PLEASE submit|Stack dump|\s*#?\d+ +(0x|\S+ +0x)|\d+\.\s+(Program arguments|Running pass 'Function Pass)"
)
_RUNNING = re.compile(r"Running pass '(.*)' on function '@(.*)'")
_FUNCTION = re.compile(
    r"^- function: +(.*)|^In function: (.*)|\(in function: (.*)\)| in function '?([^\s']+)", re.M
)


def find_failure(messages: Iterable[str]) -> Failure | None:
    """`pass_name` is None where llc does not say which pass was running."""
    lines = list(messages)
    start = next((i for i, line in enumerate(lines) if _STARTS.search(line)), None)
    if start is None:
        return None
    text = "\n".join(lines[start:])
    message = "\n".join([line for line in lines[start:] if not _NOISE.match(line)][:40])
    running, named = _RUNNING.search(text), _FUNCTION.search(text)
    function = next(filter(None, named.groups()), None) if named else None
    blamed = re.search(
        r"^- instruction: (?:\d+B\t)?(.*)|(?:select|legalize instruction|map instruction): (.*) \(in f",
        text,
        re.M,
    )
    verifier = "Bad machine code" in text
    return Failure(
        unquote(running[2]) if running else function,
        catalog.pass_name(running[1]) if running and not verifier else None,
        message or text,
        "verifier" if verifier else "error" if re.search("LLVM ERROR|error: ", text) else "crash",
        (blamed[1] or blamed[2]).partition(" ; 0x")[0].strip() if blamed else None,
    )


def placed(failure: Failure, function: str, steps: Sequence[Step], running: str | None) -> Failure:
    """Fill in what llc left out. The verifier speaks of the last pass that finished."""
    name = failure.pass_name or running
    if failure.kind == "verifier":
        name = steps[-1].name if steps else None
    return replace(failure, function=function, pass_name=name)


def find_fallback(messages: Iterable[str], function: str) -> str | None:
    lines = list(messages)
    warning = f"Instruction selection used fallback path for {function}"
    at = next(
        (i for i, line in enumerate(lines) if line.removesuffix(" [-Wbackend-plugin]").endswith(warning)),
        None,
    )
    if at is None:
        return None
    reason = next((line for line in reversed(lines[max(0, at - 3) : at]) if "remark: " in line), warning)
    return re.sub(r"^.*?remark: (\S*:\d+:\d+: )?| \[-Rpass.*\]$", "", reason)
