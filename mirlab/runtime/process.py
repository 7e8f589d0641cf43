"""Running a tool so that it never outlives the need for it."""

from __future__ import annotations

import errno
import fcntl
import os
import re
import resource
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from mirlab.errors import ToolError, TransientError
from mirlab.runtime import cancel, limits
from mirlab.runtime.files import NO_ROOM, PathLike, decode, unusable_temporary_folder

_TRICKLE = 1 << 12
_CRASHES = (
    signal.SIGSEGV, signal.SIGABRT, signal.SIGILL, signal.SIGTRAP, signal.SIGFPE, signal.SIGBUS, signal.SIGSYS,
)  # fmt: skip
_KILLED_IN_A_SCRIPT = {128 + each: each for each in (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP)}
_NO_ROOM = re.compile(
    rf"^(?:\S+ )?error: (?:.*: )?({'|'.join(map(os.strerror, NO_ROOM))})(?: \(os error.*|'?)$", re.M | re.I
)
_STACK_START = re.compile(rb"PLEASE submit a bug report|Stack dump:")
_WHOLE_STACK = re.compile(rb"Stack dump:\n(?:\d+\.\t.*\n)*+.{4}")
_STACK_SECONDS = 2


@dataclass(frozen=True, slots=True)
class Result:
    status: int
    stdout: bytes
    stderr: bytes
    stopped: str = ""
    """Why mirlab ended the tool early, if it did."""
    stack: bytes = b""
    """What LLVM said it was running when it timed out."""

    @property
    def ok(self) -> bool:
        return self.status == 0 and not self.stopped

    @property
    def complaint(self) -> str:
        return self.stopped or decode(self.stderr).strip() or f"exited with status {self.status}"


def start(
    command: Sequence[PathLike],
    stdin: int | IO[bytes],
    cwd: PathLike | None,
    env: Mapping[str, str | None],
    name: str = "",
) -> subprocess.Popen[bytes]:
    """In a session of its own, with pipes for its output. `env` changes this process's variables."""
    cancel.check()
    try:
        return subprocess.Popen(
            command,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={key: value for key, value in {**os.environ, **env}.items() if value is not None},
            start_new_session=True,
            cwd=cwd,
        )
    except (OSError, ValueError) as error:
        raise ToolError(f"cannot run {name or command[0]}: {getattr(error, 'strerror', error)}") from None


def kill(child: subprocess.Popen[bytes], number: int = signal.SIGKILL) -> None:
    """Signal what `start` started, and the rest of its group."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, number)


def run(
    command: Sequence[PathLike],
    stdin: bytes = b"",
    *,
    timeout: float = limits.SECONDS,
    cwd: PathLike | None = None,
    env: Mapping[str, str | None] | None = None,
    meanwhile: Callable[[bytearray], bool] | None = None,
    is_llvm: bool = False,
    may_be_killed: bool = False,
    memory: int | None = None,
) -> Result:
    """Run to the end, the timeout or the output limit, keeping what was printed until then.

    `meanwhile` is called again and again with standard error so far, and says whether it found work to do.
    If it `is_llvm`, a tool that times out is asked which pass it is in. A tool that runs out of room raises
    `TransientError`. So does one that is killed from outside, unless it `may_be_killed`.
    A tool that is expected to misbehave gets `memory` bytes, and leaves no core file.
    """
    # Symbolizing a crash takes seconds and adds nothing to the pass and function it names.
    child = start(command, subprocess.PIPE, cwd, {"LLVM_DISABLE_SYMBOLIZATION": "1", **(env or {})})
    if memory:
        with suppress(OSError, AttributeError, ValueError):  # Only Linux can limit another process.
            resource.prlimit(child.pid, resource.RLIMIT_CORE, (0, 0))
            resource.prlimit(child.pid, resource.RLIMIT_DATA, (memory, memory))
    if child.stderr:
        # While another thread holds the GIL nobody drains the pipe, and a small one stalls the tool. Only Linux
        # can enlarge it, and may refuse.
        with suppress(OSError, AttributeError):
            fcntl.fcntl(child.stderr, fcntl.F_SETPIPE_SZ, 1 << 20)
    stopped: list[str] = []
    out, err, stack_start = bytearray(), bytearray(), None

    def feed(pipe: IO[bytes]) -> None:
        with suppress(BrokenPipeError), pipe:
            pipe.write(stdin)

    def drain(pipe: IO[bytes], into: bytearray) -> None:
        with pipe:
            while chunk := os.read(pipe.fileno(), 1 << 20):
                into += chunk
                if len(chunk) < _TRICKLE < len(into):
                    # LLVM writes some dumps a word at a time. Waking for each word costs both sides more than the word.
                    time.sleep(0.002)
                if len(into) > limits.CAPTURE_BYTES:
                    stopped.append(f"printed more than the limit of {limits.CAPTURE_BYTES >> 20} MB")
                    return kill(child)

    threads = [
        threading.Thread(target=feed, args=(child.stdin,), daemon=True),
        threading.Thread(target=drain, args=(child.stdout, out), daemon=True),
        threading.Thread(target=drain, args=(child.stderr, err), daemon=True),
    ]
    try:
        for thread in threads:
            thread.start()
        # Joining blocks on the pipe, where Popen.wait(timeout) would poll.
        deadline = time.monotonic() + timeout
        while threads[2].is_alive():
            if not meanwhile or not meanwhile(err):
                threads[2].join(0.005 if meanwhile else min(0.1, timeout))
            cancel.check()
            if time.monotonic() > deadline:
                raise subprocess.TimeoutExpired(command, timeout)
        child.wait(timeout)
    except subprocess.TimeoutExpired:
        stopped.append(f"timed out after {timeout:g} s")
        if is_llvm:
            stack_start = _abort(child, err, threads[2])
    finally:
        kill(child)
        child.wait()
    for thread in threads:
        thread.join()
    stack = b""
    if stack_start is not None:
        stack = bytes(err[stack_start:])
        del err[stack_start:]
    result = Result(child.returncode, bytes(out), bytes(err), stopped[0] if stopped else "", stack)
    if result.status and not stopped:
        _raise_if_transient(Path(command[0]).name, result, may_be_killed)
    return result


def _abort(child: subprocess.Popen[bytes], err: bytearray, reader: threading.Thread) -> int | None:
    """Have LLVM print its stack of passes, and return where that starts in `err`. Old versions then run on."""
    before, deadline = len(err), time.monotonic() + _STACK_SECONDS
    with suppress(OSError, AttributeError):  # Only Linux can forbid another process its core file.
        resource.prlimit(child.pid, resource.RLIMIT_CORE, (0, 0))
    kill(child, signal.SIGABRT)
    while reader.is_alive() and time.monotonic() < deadline and not _WHOLE_STACK.search(err[before:]):
        reader.join(0.02)
    found = _STACK_START.search(err[before:])
    return before + found.start() if found else None


def _raise_if_transient(name: str, result: Result, may_be_killed: bool) -> None:
    number = -result.status if result.status < 0 else _KILLED_IN_A_SCRIPT.get(result.status)
    if said := _NO_ROOM.search(decode(result.stderr[-(1 << 16) :])):
        raise unusable_temporary_folder(said[1])
    if number == signal.SIGXFSZ:
        raise unusable_temporary_folder(os.strerror(errno.EFBIG))
    if number and number not in _CRASHES and not may_be_killed:
        hint = " The system does that when it runs out of memory." if number == signal.SIGKILL else ""
        raise TransientError(
            f"{name} was killed from outside, by signal {number} ({signal.strsignal(number)}).{hint} "
            "Asking again runs it again."
        )
