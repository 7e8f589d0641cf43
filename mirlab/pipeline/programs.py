"""What the user gave, as something that llc reads."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from mirlab import files, limits, triples
from mirlab.errors import MirlabError, ToolError, suggest
from mirlab.mir.reader import is_bare_body, read_text
from mirlab.pipeline.options import Options
from mirlab.toolchain import process
from mirlab.toolchain.locate import Llc, find_clang

LANGUAGES = {
    "c": "c", "h": "c", "i": "c",
    "c++": "c++", "cpp": "c++", "cc": "c++", "cxx": "c++", "hpp": "c++", "ii": "c++",
    "ll": "ll", "ir": "ll", "llvm": "ll", "bc": "bc", "mir": "mir",
}  # fmt: skip


@dataclass(frozen=True, slots=True)
class Program:
    name: str
    """What messages and commands call it."""
    kind: str
    """`ll`, `bc` or `mir`."""
    data: bytes
    source: str | None = None
    """The C or C++ that `data` was compiled from."""
    clang: tuple[str, ...] = ()
    plain: Callable[[], bytes | None] | None = None
    """Compiles again without the line tables and value names that mirlab asks clang for, if nothing has changed."""


def _guess_language(code: str) -> str:
    if is_bare_body(code) or re.search(r"^[ \t]*(---|body *:)", code, re.M):
        return "mir"
    if re.search(r"^[ \t]*(define|declare) [^\n]*@", code, re.M):
        return "ll"
    return (
        "c++"
        if re.search(r'\btemplate *<|\bnamespace +\w* *\{|\bclass +\w+ *[:{]|extern "C"|\w::\w', code)
        else "c"
    )


def read_input(path: files.PathLike | None, code: str | None, lang: str | None) -> tuple[str, str, bytes]:
    """The input's name, language and bytes."""
    if (path is None) == (code is None):
        raise MirlabError("give either a path or code=")
    if code is not None:
        if not isinstance(code, str):
            raise MirlabError(f"code= takes text, not {type(code).__name__}")
        if len(code) > limits.INPUT_BYTES:
            raise MirlabError(f"the code is larger than the limit of {limits.INPUT_BYTES >> 20} MB")
        name, data, lang = "<stdin>", code.encode(errors="replace"), lang or _guess_language(code)
    else:
        assert path is not None
        if "\n" in str(path):
            raise MirlabError("the first argument is a path; pass text as code=")
        name, data = str(files.path_of(path).absolute()), files.read_bytes(path)
        if not lang and Path(name).suffix[1:].lower() not in LANGUAGES:
            raise MirlabError(
                f"cannot tell the language of {path} from its extension. "
                "Pass lang= as c, c++, ll, bc or mir; a log opens with read_log."
            )
        lang = lang or Path(name).suffix
    language = LANGUAGES.get(lang.lower().removeprefix("."))
    if not language:
        raise MirlabError(f"unknown language {lang!r}. {suggest(lang, LANGUAGES.values())}")
    return name, language, data


def prepare(name: str, language: str, data: bytes, llc: Llc, options: Options) -> Program:
    if language == "bc":
        return Program(name, "bc", data)
    if language in ("ll", "mir"):
        data = re.sub(b"\r\n?", b"\n", data.removeprefix(b"\xef\xbb\xbf"))
        # llc needs the YAML around a body, and refuses tabs in its indentation.
        if language == "mir" and (is_bare_body(text := files.decode(data)) or "\n\t" in text):
            data = read_text(text, name, options.target).to_mir().encode()
        return Program(name, language, data if data.endswith(b"\n") else data + b"\n")

    base = [
        str(find_clang(llc)),
        "-x",
        language,
        "-S",
        "-emit-llvm",
        f"-O{options.opt}",
        *_target_flags(options),
    ]
    tail = [*options.clang_args, "-o", "-", "-" if name == "<stdin>" else name]
    traced = (*base, "-gline-tables-only", "-fno-discard-value-names", *tail)
    ir = _compile(traced, data, llc, options)

    def plain() -> bytes | None:
        # A file is compiled in place, for its includes, so it or one of them may have been edited by now.
        again = _compile([*base, *tail], data, llc, options)
        return again if _compile(traced, data, llc, options) == ir else None

    return Program(name, "ll", ir, files.decode(data), traced, plain)


def _target_flags(options: Options) -> list[str]:
    flags = [f"--target={triples.for_clang(options.target)}"] if options.target else []
    backend = triples.backend(options.target)
    if backend == "AMDGPU":
        flags.append("-nogpulib")
    if options.cpu and backend in ("X86", "SystemZ", "Mips", "LoongArch", "NVPTX"):
        flags.append(f"-march={options.cpu}")
    elif options.cpu:
        flags.append(f"-mcpu={options.cpu}")
    for feature in options.features:
        flags += ["-Xclang", "-target-feature", "-Xclang", feature]
    return flags


def _compile(command: Sequence[str], source: bytes, llc: Llc, options: Options) -> bytes:
    result = process.run(command, source, timeout=options.timeout)
    if result.ok:
        return result.stdout
    message = f"clang failed:\n{result.complaint}"
    if missing := re.search(r"#\s*include\s*<([^>]+)>", message) and re.search(
        r"'(.+)' file not found", message
    ):
        message += f"\n\n{missing[1]} is not among the headers that clang has for {options.target or 'this machine'}. "
        if triples.architecture(options.target or llc.default_triple) == triples.architecture(
            llc.default_triple
        ):
            message += 'Install the package that has it, or pass clang_args=["-IDIR"] with its folder.'
        else:
            message += (
                "Cross-compiling finds only freestanding ones, such as stdint.h and stddef.h. Declare what you need "
                'yourself, or pass clang_args=["--sysroot=DIR"] with the target\'s C library.'
            )
    raise ToolError(message)
