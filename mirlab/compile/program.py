"""What the user gave, and the same as something that the backend reads."""

from __future__ import annotations

import os
import re
import time
from dataclasses import dataclass, field
from pathlib import Path

from mirlab.compile.isolation import IrModule
from mirlab.errors import MirlabError, suggest
from mirlab.mir import Module
from mirlab.runtime import files, limits

STDIN = "<stdin>"
LANGUAGES = {
    "c": "c", "h": "c", "i": "c",
    "c++": "c++", "cpp": "c++", "cc": "c++", "cxx": "c++", "hpp": "c++", "ii": "c++",
    "cl": "cl", "opencl": "cl", "clcpp": "clcpp", "cu": "cuda", "cuda": "cuda", "hip": "hip",
    "m": "objective-c", "objective-c": "objective-c", "mm": "objective-c++", "objective-c++": "objective-c++",
    "rust": "rust", "rs": "rust",
    "ll": "ll", "ir": "ll", "llvm": "ll", "bc": "bc", "o": "bc", "obj": "bc", "mir": "mir",
}  # fmt: skip
_BITCODE = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")
SMALL = 200_000


@dataclass(frozen=True, slots=True)
class Input:
    name: str
    """An absolute path, or STDIN."""
    language: str
    data: bytes
    read_at: float = field(default_factory=time.time, compare=False, repr=False)

    @property
    def argument(self) -> str:
        """How a command line names it."""
        return "-" if self.name == STDIN else self.name


@dataclass(frozen=True, slots=True)
class Program:
    given: Input
    data: bytes
    """IR, bitcode or MIR."""
    ir: IrModule
    target: str
    module: Module | None = None
    """Of MIR input."""
    warnings: str = ""
    """What clang's front end printed, if it warned of the source."""
    ir_is_exact: bool = True
    """Whether `ir` keeps the order of each value's uses, which some passes depend on."""
    front_end: str = ""
    """The shell command that made `data` from the source."""
    has_added_lines: bool = False
    """Whether mirlab asked for line tables that the user did not."""
    aliases: tuple[tuple[str, str], ...] = ()
    """Names that demangling does not give, each with its symbol."""
    opt_pass: str = ""
    """The one pass, as `opt -passes=` takes it, that made `data` from the given IR."""

    @property
    def inputs(self) -> tuple[Path, ...]:
        return () if self.given.name == STDIN else (Path(self.given.name).absolute(),)

    @property
    def functions(self) -> list[str]:
        return self.ir.functions if self.module is None else list(self.module)

    @property
    def is_small(self) -> bool:
        """Whether compiling all of it is quick."""
        return len(self.data) < SMALL


def _guess_language(code: str) -> str:
    signs = {
        "mir": r"^[ \t]*(---|body *:)",
        "ll": r"^[ \t]*(define|declare) [^\n]*@",
        "rust": r'^[ \t]*(pub )?(unsafe |const |extern "C" )*fn \w+[(<].*(\{|->|[(,]$)',
        "c++": r'\btemplate *<|\bnamespace +\w* *\{|\bclass +\w+ *[:{]|extern "C"|\w::\w|^ *# *include *<\w+>',
    }
    found = (language for language, sign in signs.items() if re.search(sign, code, re.M))
    is_bare_body = re.match(r"(?:[ \t]*(?:[;#][^\n]*)?\r?\n)*+[ \t]*bb\.", code)
    return "mir" if is_bare_body else next(found, "c")


def read_input(path: files.PathLike | None, code: str | None, lang: str | None) -> Input:
    if (path is None) == (code is None):
        raise MirlabError("give either a path or code=, or a command=")
    if code is not None:
        if not isinstance(code, str):
            raise MirlabError(f"code= takes text, not {type(code).__name__}")
        if len(code) > limits.INPUT_BYTES:
            raise MirlabError(f"the code is larger than the limit of {limits.INPUT_BYTES >> 20} MB")
        name, data, lang = STDIN, code.encode(errors="replace"), lang or _guess_language(code)
    else:
        assert path is not None
        if "\n" in str(path):
            raise MirlabError("the first argument is a path; pass text as code=")
        if " -" in str(path) and not os.path.exists(files.path_of(path)):  # noqa: PTH110 (pathlib raises on a long name)
            raise MirlabError(f"there is no file {str(path)[:200]!r}. Pass a command line as command=.")
        name, data = str(files.path_of(path).absolute()), files.read_bytes(path)
        lang = "bc" if data.startswith(_BITCODE) else lang or _by_extension(path)
    language = LANGUAGES.get(lang.lower().removeprefix("."))
    if not language:
        raise MirlabError(f"unknown language {lang!r}. {suggest(lang, LANGUAGES.values())}")
    if language in ("ll", "mir"):
        data = re.sub(b"\r\n?", b"\n", data.removeprefix(b"\xef\xbb\xbf"))
        data += b"" if data.endswith(b"\n") else b"\n"
    return Input(name, language, data)


def _by_extension(path: files.PathLike) -> str:
    extension = Path(path).suffix[1:].lower()
    if extension in ("o", "obj"):
        raise MirlabError(
            f"{path} holds no LLVM bitcode: only an object from clang's or rustc's LTO does. "
            "Trace its source, with build= or command=."
        )
    if extension not in LANGUAGES:
        raise MirlabError(
            f"cannot tell the language of {path} from its extension. "
            "Pass lang= as c, c++, cl, cuda, hip, rust, ll, bc or mir, or its compile as command=. "
            "A log opens with read_log."
        )
    return extension
