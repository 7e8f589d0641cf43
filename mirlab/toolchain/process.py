"""Running a tool so that it never outlives the call."""

from __future__ import annotations

import os
import signal
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

from mirlab import limits
from mirlab.errors import ToolError
from mirlab.files import PathLike, decode


@dataclass(frozen=True, slots=True)
class Result:
    status: int
    stdout: bytes
    stderr: bytes
    stopped: str = ""
    """Why mirlab ended the tool early, if it did."""

    @property
    def ok(self) -> bool:
        return self.status == 0 and not self.stopped

    @property
    def complaint(self) -> str:
        return self.stopped or decode(self.stderr).strip() or f"exited with status {self.status}"


def run(
    command: Sequence[PathLike],
    stdin: bytes = b"",
    *,
    timeout: float = limits.SECONDS,
    env: Mapping[str, str] | None = None,
) -> Result:
    """Run to the end, the timeout or the output limit, keeping what was printed until then."""
    try:
        child = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            # Symbolizing a crash takes seconds and adds nothing to the pass and function it names.
            env={**os.environ, "LLVM_DISABLE_SYMBOLIZATION": "1", **(env or {})},
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        raise ToolError(f"cannot run {command[0]}: {getattr(error, 'strerror', error)}") from None

    stopped: list[str] = []
    out, err = bytearray(), bytearray()

    def kill() -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)

    def feed(pipe: IO[bytes]) -> None:
        with suppress(BrokenPipeError), pipe:
            pipe.write(stdin)

    def drain(pipe: IO[bytes], into: bytearray) -> None:
        with pipe:
            while chunk := pipe.read(1 << 20):
                into += chunk
                if len(into) > limits.CAPTURE_BYTES:
                    stopped.append(f"printed more than the limit of {limits.CAPTURE_BYTES >> 20} MB")
                    return kill()

    threads = [
        threading.Thread(target=feed, args=(child.stdin,), daemon=True),
        threading.Thread(target=drain, args=(child.stdout, out), daemon=True),
        threading.Thread(target=drain, args=(child.stderr, err), daemon=True),
    ]
    try:
        for thread in threads:
            thread.start()
        # Joining blocks on the pipe, where Popen.wait(timeout) would poll.
        threads[2].join(timeout)
        if threads[2].is_alive():
            raise subprocess.TimeoutExpired(command, timeout)
        child.wait(timeout)
    except subprocess.TimeoutExpired:
        stopped.append(f"timed out after {timeout:g} s")
    finally:
        kill()
        child.wait()
    for thread in threads:
        thread.join()
    return Result(child.returncode, bytes(out), bytes(err), stopped[0] if stopped else "")
