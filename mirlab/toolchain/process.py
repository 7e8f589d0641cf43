"""Running a tool so that it never outlives the need for it."""

from __future__ import annotations

import fcntl
import os
import signal
import subprocess
import threading
import time
import weakref
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import IO

from mirlab import limits
from mirlab.errors import ToolError
from mirlab.files import PathLike, decode
from mirlab.progress import abandonment, stop_if_abandoned, stop_when

_TRICKLE = 1 << 12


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
    cwd: PathLike | None = None,
    env: Mapping[str, str | None] | None = None,
    meanwhile: Callable[[bytearray], bool] | None = None,
) -> Result:
    """Run to the end, the timeout or the output limit, keeping what was printed until then.

    `meanwhile` is called again and again with standard error so far, and says whether it found work to do.
    """
    stop_if_abandoned(command[0])
    # Symbolizing a crash takes seconds and adds nothing to the pass and function it names.
    variables = {**os.environ, "LLVM_DISABLE_SYMBOLIZATION": "1", **(env or {})}
    try:
        child = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={name: value for name, value in variables.items() if value is not None},
            start_new_session=True,
            cwd=cwd,
        )
    except (OSError, ValueError) as error:
        raise ToolError(f"cannot run {command[0]}: {getattr(error, 'strerror', error)}") from None

    if child.stderr:
        # While another thread holds the GIL nobody drains the pipe, and a small one stalls the tool. Only Linux
        # can enlarge it, and may refuse.
        with suppress(OSError, AttributeError):
            fcntl.fcntl(child.stderr, fcntl.F_SETPIPE_SZ, 1 << 20)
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
            while chunk := os.read(pipe.fileno(), 1 << 20):
                into += chunk
                if len(chunk) < _TRICKLE < len(into):
                    # LLVM writes some dumps a word at a time. Waking for each word costs both sides more than the word.
                    time.sleep(0.002)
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
        deadline = time.monotonic() + timeout
        while threads[2].is_alive():
            if not meanwhile or not meanwhile(err):
                threads[2].join(0.005 if meanwhile else min(0.1, timeout))
            stop_if_abandoned(command[0])
            if time.monotonic() > deadline:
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


class Background:
    """A run that goes on beside other work. It ends with this object, or when a wait for it is interrupted."""

    def __init__(self, work: Callable[[], Result]) -> None:
        self._work = work
        self._start()

    def _start(self) -> None:
        future: Future[Result] = Future()
        ended, work, abandoned = threading.Event(), self._work, abandonment()

        def perform() -> None:
            stop_when(lambda: ended.is_set() or abandoned())
            try:
                future.set_result(work())
            except Exception as error:
                future.set_exception(error)

        def end() -> None:
            ended.set()
            if thread is not threading.current_thread():
                thread.join()

        thread = threading.Thread(target=perform, daemon=True)
        thread.start()
        self._future, self._end = future, weakref.finalize(self, end)

    def __reduce__(self) -> tuple[type, tuple[object]]:
        """Another process gets the result, and does not run it again."""
        return Background, (partial(replace, self.result()),)

    def __enter__(self) -> Background:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        """Work that fails no longer needs it."""
        if error:
            self._end()

    def result(self) -> Result:
        """Waits. A run that was cut short begins again."""
        if self._future.done() and self._future.exception():
            self._start()
        with self:
            return self._future.result()
