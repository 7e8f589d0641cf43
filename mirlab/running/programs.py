"""Running an object file as a process, with a real C library."""

from __future__ import annotations

import os
import re
import signal
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mirlab.errors import MirlabError, ToolError
from mirlab.running import linking
from mirlab.running.platforms import Platform, llvm_program
from mirlab.runtime import process, supervised
from mirlab.runtime.files import PathLike, decode, temporary_folder
from mirlab.runtime.supervised import Limits, Run

_QEMU_ON_A_SIGNAL = re.compile(rb"qemu: uncaught target signal \d+ \(.*\) - .*\n")
_QEMU_FAILED = re.compile(rb"^(?:qemu[-\w]*: |\*\*\nERROR:).*", re.M)
_NOT_STARTED = re.compile(rb".*\.\./program: (error while loading|symbol lookup error|Permission denied)")
_NO_UNWINDER = re.compile(rb"libgcc_s\.so\.1 must be installed for .*")
_XOP = re.compile(r"(6[457] )*8f ")
_TRAPS = re.compile(r"ud[012][a-z]?|udf(\.w)?|(c\.)?unimp|trap|<unknown>")


def run_object(
    code: bytes,
    platform: Platform,
    *,
    link: Sequence[PathLike] = (),
    arguments: Sequence[object] = (),
    stdin: bytes | str = b"",
    limits: Limits = Limits(),  # noqa: B008 (it is frozen)
) -> Run:
    """Link `code` and run it. A program that cannot be linked or started is a `ToolError`."""
    words = [_word(each) for each in arguments]
    if not isinstance(stdin, bytes | bytearray | str):
        raise MirlabError(f"stdin must be bytes or text, not {type(stdin).__name__}")
    given = os.fsencode(stdin) if isinstance(stdin, str) else bytes(stdin)
    extra = [link] if isinstance(link, str | os.PathLike) else link
    if not isinstance(extra, Sequence):
        raise MirlabError(f"link must be a list of files and libraries, not {type(extra).__name__}")
    qemu = platform.emulator()
    with temporary_folder() as folder:
        program = Path(folder, "program")
        # With this name, `argv[0]` and a failed assertion's message are the same in every run.
        command = [*linking.link(code, platform, extra, program), "../program", *words]
        if qemu and (instruction := _misread_instruction(program, platform)):
            return Run(b"", b"", None, "unsupported", _lacks(qemu, instruction))
        run = supervised.run([*qemu, *command], given, limits, folder)
        if run.status in (126, 127) and _NOT_STARTED.match(run.stderr):
            raise ToolError(f"cannot start the program: {decode(run.stderr).strip()}")
        if qemu:
            run = replace(run, stderr=_QEMU_ON_A_SIGNAL.sub(b"", run.stderr))
        lack = ""
        if qemu and run.status == -signal.SIGILL:
            log = Path(folder, "signals")
            supervised.run(
                [*qemu, "-d", "strace", "-D", log, *command], given, replace(limits, output=1 << 30), folder
            )
            if instruction := _refused_instruction(log, program, platform):
                lack = _lacks(qemu, instruction)
        elif run.status and (
            said := _NO_UNWINDER.search(run.stderr) or (qemu and _QEMU_FAILED.search(run.stderr))
        ):
            lack = decode(said[0])
    return replace(run, status=None, stopped="unsupported", reason=lack) if lack else run


def _word(argument: object) -> str:
    if not isinstance(argument, str | bytes | os.PathLike | int | float):
        raise MirlabError(
            f"a program's argument must be text, a path or a number, not {type(argument).__name__}"
        )
    word = str(argument) if isinstance(argument, int | float) else os.fsdecode(argument)
    if "\0" in word:
        raise MirlabError("a program's argument cannot hold a NUL")
    return word


def _refused_instruction(log: Path, program: Path, platform: Platform) -> str | None:
    """The instruction at which qemu raised SIGILL, unless that is what the instruction is for, or it is none."""
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - (1 << 16)))
        addresses = re.findall(rb"--- SIGILL \{.*si_addr=(0x[0-9a-f]+)", file.read())
    if not addresses:
        return None
    address = int(addresses[-1], 16)
    found = _disassembled(program, platform, f"--start-address={address}", f"--stop-address={address + 16}")
    return found[0][1] if found and not _TRAPS.fullmatch(found[0][1].split()[0]) else None


def _misread_instruction(program: Path, platform: Platform) -> str | None:
    """qemu 7 runs an instruction in AMD's XOP encoding as the `pop` that starts with the same byte."""
    if not {"+tbm", "+xop", "+lwp"} & {*platform.features} and not any(
        "bdver" in each.cpu for each in platform.subtargets
    ):
        return None
    listing = _disassembled(program, platform)
    return next((text for code, text in listing if _XOP.match(code) and not text.startswith("pop")), None)


def _disassembled(program: Path, platform: Platform, *options: str) -> list[tuple[str, str]]:
    """Each instruction's bytes and text."""
    features = [f"--mattr={','.join(platform.features)}"] if platform.features else []
    result = process.run([llvm_program("llvm-objdump"), "-d", *features, *options, program])
    lines = re.findall(r"^ *[0-9a-f]+: ([0-9a-f ]+)\t(\S.*?)(?: +# .*)?$", decode(result.stdout), re.M)
    return [(code, " ".join(text.split())) for code, text in lines]


def _lacks(qemu: list[str], instruction: str) -> str:
    return f"{Path(qemu[0]).name} lacks the instruction `{instruction}`"
