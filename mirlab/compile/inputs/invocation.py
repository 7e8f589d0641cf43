"""What each kind of input is given to describe its compile with."""

import re
from dataclasses import dataclass, replace

from mirlab.compile import flags
from mirlab.compile.engines import Environment
from mirlab.compile.inputs.commands import Command
from mirlab.compile.options import Options
from mirlab.compile.program import Input
from mirlab.errors import ToolError
from mirlab.toolchain import locate
from mirlab.toolchain.tools import Tool


@dataclass(frozen=True, slots=True)
class Invocation:
    given: Input | None
    """The file or the code, unless only a command names it."""
    options: Options
    llvm: locate.Choice
    environment: Environment
    line: str = ""
    """The command or the RUN line that the flags came from, for people to read."""
    needs_ir: bool = True
    """If not, the compile is only to be run whole, and its `Program` may hold no IR and list no functions."""
    has_stand_in: bool = False
    """Whether an llc is to be the backend in place of clang's own."""

    def by(self, tool: Tool) -> "Invocation":
        """With each of `llc_args` as one word. llc's help knows which take a value, and clang's does not."""
        words = self.options.llc_args and flags.joined(self.options.llc_args, locate.llc_like(tool) or tool)
        return replace(self, options=replace(self.options, llc_args=tuple(words)))

    def described(self, tool: Tool) -> str:
        return f"{tool}, {self.line}" if self.line else str(tool)


def installed(command: Command, name: str) -> Tool:
    """The llc or clang for a command whose own is not on PATH, where `mirlab install` puts nothing."""
    bare = re.fullmatch(rf"{name}(?:\+\+)?(?:-(\d+))?", command.program)
    if not bare:
        raise ToolError(f"the command's compiler, {command.program}, was not found. llvm= names another.")
    tool = locate.find_llvm(bare[1])
    return locate.find_llc(tool.path) if name == "llc" else locate.find_clang(tool)
