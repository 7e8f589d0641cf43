"""What each pass prints under `-debug`, from a second compile by an LLVM with assertions."""

from __future__ import annotations

from mirlab.capture import llvmlite, recording
from mirlab.capture.captured import Captured
from mirlab.history import History
from mirlab.history.debug import DebugText
from mirlab.history.debug_log import DebugLog
from mirlab.history.debug_match import Matcher
from mirlab.history.history import DebugSource
from mirlab.toolchain import assertions


def answer(captured: Captured, history: History) -> DebugSource:
    tool = captured.compile.tool
    library = assertions.library(tool.major)
    if not library:
        return lambda _: DebugText(None, f"{tool} has no assertions. Run `mirlab install assertions`.", False)
    runner, compile_, function = captured.runner, captured.compile, captured.function
    shown = ["-print-changed", "-print-isel-input", *recording.only(runner, function)]
    extra = [*compile_.own_flags, "-debug", "-debug-pass=Executions", *shown]
    data = captured.input
    log = runner.once(
        ("debug", *extra, data), lambda: DebugLog(llvmlite.run(library, compile_, extra, data).stderr)
    )
    return Matcher(history, [(log, log.runs(function))], "llvmlite").find
