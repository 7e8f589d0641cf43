"""The tools that can run LLVM's backend, behind one way of running them."""

from __future__ import annotations

import re
import shlex
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from mirlab.compile import flags
from mirlab.errors import ToolError
from mirlab.runtime import files, limits, process
from mirlab.toolchain import locate
from mirlab.toolchain.tools import Stamp, Tool, stamp

Meanwhile = Callable[[bytearray], bool] | None
EMPTY_FUNCTION = b"define void @f() {\n  ret void\n}\n"


@dataclass(frozen=True, slots=True)
class Environment:
    """Where a compile's tools run, and for how long they may."""

    timeout: float = limits.SECONDS
    cwd: Path = field(default_factory=Path.cwd)
    env: tuple[tuple[str, str | None], ...] = ()
    plugins: tuple[tuple[Path, Stamp], ...] = ()
    memory: int | None = None

    def watching(self, plugins: Iterable[str]) -> Environment:
        """A name with no folder may be for the loader to find, and then cannot be watched."""
        paths = [self.cwd / name for name in plugins if "/" in name or (self.cwd / name).exists()]
        return replace(self, plugins=(*self.plugins, *((path, stamp(path)) for path in paths)))

    def run(
        self, tool: Tool, words: Sequence[str], data: bytes = b"", meanwhile: Meanwhile = None
    ) -> process.Result:
        for path, built in ((tool.path, tool.stamp), *self.plugins):
            if stamp(path) != built:
                raise ToolError(f"{path} has changed since this trace began. Call trace again.")
        command = [str(tool.path), *words]
        return process.run(
            command,
            data,
            timeout=self.timeout,
            cwd=self.cwd,
            env=dict(self.env),
            meanwhile=meanwhile,
            is_llvm=True,
            memory=self.memory,
        )

    def spelled(self, tool: Tool, words: Sequence[str]) -> str:
        """The same run, for a shell in the same folder."""
        unset = [f"-u{name}" for name, value in self.env if value is None]
        variables = [f"{name}={value}" for name, value in self.env if value is not None]
        launcher = ["env", *unset, *variables] if self.env else []
        return shlex.join([*launcher, str(tool.path), *words])


@dataclass(frozen=True)
class Engine(ABC):
    tool: Tool
    environment: Environment
    settings: tuple[str, ...]
    """The flags with which llc would do the same."""
    as_object: bool = field(default=False, kw_only=True)
    """Whether it writes an object file in place of assembly."""

    @property
    def reads_ir(self) -> bool:
        """If not, it compiles from the source each time, so that no function can be isolated."""
        return True

    @abstractmethod
    def words(self, extra: Sequence[str]) -> list[str]:
        """The tool's arguments, with more of LLVM's flags."""

    def takes(self, extra: Iterable[str]) -> bool:
        return all(flags.name_of(flag) in self.tool.options for flag in extra)

    def run(self, extra: Sequence[str], data: bytes, meanwhile: Meanwhile = None) -> process.Result:
        """The output is assembly, or MIR if the flags stop the pipeline early."""
        return self.environment.run(self.tool, self.words(extra), data, meanwhile)

    def recording_remarks(self, path: Path) -> Engine:
        """An engine that writes the remarks that it is asked for as YAML. rustc cannot, so llc stands in."""
        llc = self.as_llc("asking for remarks")
        return replace(llc, settings=(*llc.settings, f"-pass-remarks-output={path}"))

    def probe(self, extra: Sequence[str], ir: bytes = EMPTY_FUNCTION) -> process.Result:
        """Compile a trivial function, to learn what the flags do."""
        return self.run(extra, ir)

    def all_flags(self, extra: Sequence[str]) -> list[str]:
        """The settings and more flags, which override them. Only a few options can be given twice."""
        given = {flags.name_of(flag) for flag in extra} - {"mattr", *flags.LOADS}
        return [*flags.without(self.settings, given), *extra]

    def unbounded(self) -> Self:
        """Without the settings that say where to start and stop."""
        return replace(self, settings=tuple(flags.without(self.settings, flags.BOUNDS)))

    def as_llc(self, purpose: str) -> Llc:
        """Only llc reads MIR."""
        llc = locate.llc_like(self.tool)
        if not llc:
            raise ToolError(
                f"{purpose} needs llc, and there is no llc {self.tool.major or 'known'} to go with {self.tool}. "
                "Put one on PATH, or pass llvm= a version that has one."
            )
        return self.on(llc)

    def on(self, llc: Tool) -> Llc:
        return Llc(llc, self.environment, tuple(f for f in self.settings if flags.name_of(f) in llc.options))


@dataclass(frozen=True)
class Llc(Engine):
    def words(self, extra: Sequence[str]) -> list[str]:
        # A plugin's own options and passes are unknown until it is loaded.
        ordered = sorted(self.all_flags(extra), key=lambda flag: flags.name_of(flag) not in flags.LOADS)
        return [*ordered, "-filetype=obj", "-o=-"] if self.as_object else [*ordered, "-o=-"]

    def takes(self, extra: Iterable[str]) -> bool:
        return True

    def as_llc(self, purpose: str) -> Llc:
        return self


@dataclass(frozen=True)
class Clang(Engine):
    """clang's backend, on IR that clang made with the same arguments. With `source`, all of clang."""

    cc1: tuple[str, ...]
    """Without the action, the input and the output."""
    source: tuple[str, ...] = ()
    stdin: bytes = field(default=b"", repr=False)

    @property
    def reads_ir(self) -> bool:
        return not self.source

    def words(self, extra: Sequence[str]) -> list[str]:
        words, given = list(self.cc1), {flags.name_of(flag) for flag in extra}
        for at in reversed(range(len(words) - 1)):
            if words[at] == "-mllvm" and flags.name_of(words[at + 1]) in given:
                del words[at : at + 2]
        for flag in extra:
            # clang prints remarks itself, and only those that it was asked for.
            remarks = re.fullmatch(r"-pass-remarks((?:-\w+)?=.*)", flag)
            words += [f"-Rpass{remarks[1]}"] if remarks else ["-mllvm", flag]
        action = "-emit-obj" if self.as_object else "-S"
        return [*words, action, "-o", "-", *(self.source or ("-disable-llvm-passes", "-x", "ir", "-"))]

    def recording_remarks(self, path: Path) -> Engine:
        return replace(self, cc1=(*self.cc1, "-opt-record-file", str(path)))

    def run(self, extra: Sequence[str], data: bytes, meanwhile: Meanwhile = None) -> process.Result:
        return super().run(extra, self.stdin if self.source else data, meanwhile)

    def probe(self, extra: Sequence[str], ir: bytes = EMPTY_FUNCTION) -> process.Result:
        return replace(self, source=()).run(extra, ir)


@dataclass(frozen=True)
class Rustc(Engine):
    """rustc takes no IR, so each run is a whole compile."""

    arguments: tuple[str, ...]
    source: str
    stdin: bytes = field(default=b"", repr=False)

    @property
    def reads_ir(self) -> bool:
        return False

    def words(self, extra: Sequence[str], emit: str = "asm") -> list[str]:
        return [*self.arguments, *(f"-Cllvm-args={flag}" for flag in extra), f"--emit={emit}", self.source]

    def run(self, extra: Sequence[str], data: bytes, meanwhile: Meanwhile = None) -> process.Result:
        return self.emit("obj" if self.as_object else "asm", extra, meanwhile)

    def emit(self, kind: str, extra: Sequence[str] = (), meanwhile: Meanwhile = None) -> process.Result:
        """rustc writes beside its output even when that is standard output, so it gets a folder of its own."""
        with files.temporary_folder() as folder:
            words = [*self.words(extra, emit=kind), "--out-dir", folder]
            result = self.environment.run(self.tool, words, self.stdin, meanwhile)
            made = sorted(Path(folder).glob({"asm": "*.s", "obj": "*.o", "llvm-ir": "*.ll"}[kind]))
            return replace(result, stdout=b"".join(path.read_bytes() for path in made))

    def probe(self, extra: Sequence[str], ir: bytes = EMPTY_FUNCTION) -> process.Result:
        kept = tuple(word for word in self.arguments if not word.startswith("--crate-type"))
        empty = b"#![no_std]\n#[inline(never)] pub fn f() {}\n"
        return replace(self, arguments=(*kept, "--crate-type=lib"), source="-", stdin=empty).run(extra, b"")
