"""Running `opt`, for what llc cannot do: one IR pass by itself."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from mirlab.compile import flags
from mirlab.compile.description import Compile
from mirlab.compile.inputs import from_llc
from mirlab.errors import ToolError
from mirlab.runtime import files, process
from mirlab.toolchain import locate


def words_for(compile_: Compile, passes: str) -> list[str]:
    """The flags that run a pipeline for this compile's processor, and print the IR."""
    processor = flags.only(compile_.all_flags, ("mcpu", "mattr"))
    return [f"-mtriple={compile_.program.target}", *processor, f"-passes={passes}", "-S"]


def run(compile_: Compile, words: Sequence[str], ir: str) -> process.Result:
    if not (program := locate.companion(compile_.tool, "opt")):
        raise ToolError(f"there is no opt to go with {compile_.tool}. Run `mirlab install`.")
    data = ir.encode(errors="surrogateescape")
    return process.run([program, *words], data, timeout=compile_.options.timeout)


def after(compile_: Compile, opt_pass: str) -> Compile:
    """The same compile of IR, once opt has run a pass on it."""
    result = run(compile_, words_for(compile_, opt_pass), compile_.program.ir.text)
    if not result.ok:
        raise ToolError(f"opt cannot run {opt_pass}: {result.complaint[:2000]}")
    made = from_llc.with_input(compile_, files.decode(result.stdout)).program
    return replace(compile_, program=replace(made, given=compile_.program.given, opt_pass=opt_pass))
