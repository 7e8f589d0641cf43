"""Running a user's program, which unlike a tool may fork, close its pipes, or never stop printing."""

from __future__ import annotations

import math
import os
import resource
import selectors
import signal
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from mirlab.errors import MirlabError
from mirlab.runtime import cancel, limits, process
from mirlab.runtime.files import PathLike, in_temporary_folder

_POLL_SECONDS = 0.05
_BLOCK = 512
# A shell sets these before the program's first instruction, which `prlimit` from here could not.
_LIMITED = 'ulimit -c 0; ulimit -f "$0" 2>/dev/null; exec "$@"'


@dataclass(frozen=True, slots=True)
class Limits:
    seconds: float = limits.PROGRAM_SECONDS
    memory: int = limits.PROGRAM_MEMORY_BYTES
    """Resident bytes, of all the program's processes together."""
    output: int = limits.PROGRAM_OUTPUT_BYTES
    """Bytes, of each of stdout, stderr and the files that it writes."""

    def __post_init__(self) -> None:
        for name, value in (("time", self.seconds), ("memory", self.memory), ("output", self.output)):
            if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < math.inf:
                raise MirlabError(f"the limit on {name} must be a positive number, not {value!r}")


@dataclass(frozen=True, slots=True, repr=False)
class Run:
    """What a program did.

    Attributes:
        stdout, stderr: What it printed until it ended or was stopped.
        status: Its exit status, or minus the signal that ended it. None if it was `stopped`.
        stopped: None if the program ended by itself, even by crashing. `time`, `memory` or `output` if it
            reached that limit, and `unsupported` if qemu or the processor lacks something that it needs.
        reason: How it ended, in words.
    """

    stdout: bytes
    stderr: bytes
    status: int | None
    stopped: str | None
    reason: str

    def __repr__(self) -> str:
        streams = (("stdout", self.stdout), ("stderr", self.stderr))
        shown = [f", {name}={data[:200]!r}{'...' if data[200:] else ''}" for name, data in streams if data]
        return f"<Run: {self.reason}{''.join(shown)}>"


def run(command: Sequence[PathLike], stdin: bytes, allowed: Limits, within: str) -> Run:
    """Run in a new folder `within` another, until the program has ended and its children have closed their output."""
    with tempfile.TemporaryFile() as given:
        with in_temporary_folder():
            folder = tempfile.mkdtemp(dir=within)
            given.write(stdin)
            given.seek(0)
        limited: list[PathLike] = [
            "/bin/sh",
            "-c",
            _LIMITED,
            str(math.ceil(allowed.output / _BLOCK)),
            *command,
        ]
        child = process.start(limited, given, folder, {"TMPDIR": folder}, "the program")
        out, err, scratch = bytearray(), bytearray(), Path(folder).resolve()
        with child:
            try:
                stopped = _watch(child, scratch, out, err, allowed)
            finally:
                _kill(child, scratch)
    status = child.returncode
    stopped = stopped or ("output" if status == -signal.SIGXFSZ else None)
    if stopped:
        amounts = {
            "time": f"{allowed.seconds:g} s",
            "memory": f"{allowed.memory:,.0f} bytes",
            "output": f"{allowed.output:,.0f} bytes",
        }
        reason = f"stopped at the {stopped} limit of {amounts[stopped]}"
    elif status < 0:
        reason = f"ended by signal {-status} ({signal.strsignal(-status)})"
    else:
        reason = f"exited with status {status}"
    kept = int(allowed.output)
    return Run(bytes(out[:kept]), bytes(err[:kept]), None if stopped else status, stopped, reason)


def _watch(
    child: subprocess.Popen[bytes], folder: Path, out: bytearray, err: bytearray, allowed: Limits
) -> str | None:
    """Collect the output, and return the limit that was reached, if one was."""
    assert child.stdout and child.stderr
    started = measured = time.monotonic()
    with selectors.DefaultSelector() as pipes:
        pipes.register(child.stdout, selectors.EVENT_READ, out)
        pipes.register(child.stderr, selectors.EVENT_READ, err)
        while pipes.get_map() or child.poll() is None:
            cancel.check()
            now = time.monotonic()
            if now - started > allowed.seconds:
                return "time"
            if now - measured > _POLL_SECONDS:
                measured = now
                if sum(_family(child.pid, folder).values()) > allowed.memory:
                    return "memory"
            for pipe, _ in pipes.select(_POLL_SECONDS if pipes.get_map() else 0.002):
                chunk = os.read(pipe.fd, 1 << 20)
                pipe.data.extend(chunk)
                if len(pipe.data) > allowed.output:
                    return "output"
                if not chunk:
                    pipes.unregister(pipe.fileobj)
    return None


def _family(leader: int, folder: Path) -> dict[int, int]:
    """The resident bytes of each live process that is in the program's session, or was started in its folder
    and has left the session."""
    found = {}
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):  # It has ended, or is another user's.
            fields = (entry / "stat").read_bytes().rpartition(b")")[2].split()
            state, session, terminal, pages = fields[0], int(fields[3]), int(fields[4]), int(fields[21])
            if state == b"Z":
                continue
            # One with a terminal is the user's own shell, looking at the folder.
            if session == leader or (not terminal and (entry / "cwd").readlink() == folder):
                found[int(entry.name)] = pages * resource.getpagesize()
    return found


def _kill(child: subprocess.Popen[bytes], folder: Path) -> None:
    process.kill(child)
    killed: set[int] = set()
    while others := _family(child.pid, folder).keys() - killed:
        killed |= others
        for pid in others:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL)
