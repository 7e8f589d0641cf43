"""Running `opt`, for what llc cannot do: one IR pass by itself."""

from __future__ import annotations

from collections.abc import Sequence

from mirlab.compile import flags
from mirlab.compile.description import Compile
from mirlab.errors import ToolError
from mirlab.runtime import process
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
