"""Reading users' files, writing ours, and finding the data that ships with mirlab."""

from __future__ import annotations

import errno
import gzip
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO

from mirlab.errors import MirlabError, TransientError
from mirlab.runtime import limits

PathLike = str | os.PathLike[str]
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def path_of(given: PathLike) -> Path:
    """With `~` expanded, unless it only starts a file's name."""
    if not isinstance(given, str | os.PathLike) or "\0" in str(given):
        raise MirlabError(f"{repr(given)[:200]} is not a path")
    return Path(os.path.expanduser(given))  # noqa: PTH111 (pathlib raises on `~name.c`)


def read_bytes(path: PathLike) -> bytes:
    try:
        with path_of(path).open("rb") as file:
            data = file.read(limits.INPUT_BYTES + 1)
    except (OSError, ValueError) as error:
        raise MirlabError(f"cannot read {str(path)[:200]}: {getattr(error, 'strerror', error)}") from None
    if len(data) > limits.INPUT_BYTES:
        raise MirlabError(f"{path} is larger than the limit of {limits.INPUT_BYTES >> 20} MB")
    return data


def decode(data: bytes) -> str:
    return data.decode("utf-8-sig", "replace")


def printable(name: str) -> str:
    """An argument or a file's name for people to read, with any byte that is not UTF-8 spelled out."""
    return os.fsencode(name).decode(errors="backslashreplace")


def unusable_temporary_folder(reason: str | None) -> TransientError:
    folder = f" {tempfile.tempdir}" if tempfile.tempdir else ""
    return TransientError(f"cannot use the temporary folder{folder}: {reason}. Set TMPDIR to another.")


@contextmanager
def in_temporary_folder() -> Iterator[None]:
    """Around work on a temporary file, so that its failure is not taken for that of the user's own file."""
    try:
        yield
    except OSError as error:
        raise unusable_temporary_folder(error.strerror) from None


@contextmanager
def replacing(path: PathLike, inputs: Iterable[Path] = ()) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is completely written, and never that of an input."""
    target = path_of(path)
    try:
        if target.is_file() and any(each.exists() and target.samefile(each) for each in inputs):
            raise MirlabError(f"writing {path} would overwrite its own input")
        # Renaming over a file needs no permission from the file itself.
        if target.is_file() and not (target.stat().st_mode & 0o222 and os.access(target, os.W_OK)):
            raise MirlabError(f"cannot write {path}: it is read-only")
        if target.exists() and not target.is_file():
            with target.open("wb") as file:  # A pipe or a device has no contents to protect.
                yield file
            return
        target = Path(os.path.realpath(target))
        partial = target.with_name(f".{secrets.token_hex(6)}.partial")
        try:
            with partial.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, partial)
                yield file
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise MirlabError(f"cannot write {path}: {error.strerror}") from None


@contextmanager
def temporary_folder() -> Iterator[str]:
    """A scratch folder. Running out of room while it is in use is a `TransientError`."""
    with in_temporary_folder():
        folder = tempfile.TemporaryDirectory(prefix="mirlab-")
    with folder as name:
        try:
            yield name
        except OSError as error:
            if error.errno not in NO_ROOM:
                raise
            raise unusable_temporary_folder(error.strerror) from None


def compressed(file: BinaryIO, path: PathLike) -> AbstractContextManager[BinaryIO | gzip.GzipFile]:
    packs = Path(path).suffix.lower() == ".gz"
    return gzip.GzipFile("", "wb", compresslevel=6, fileobj=file) if packs else nullcontext(file)


def shipped(folder: str) -> Path:
    """`targets` or `notebooks`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parents[1]
    return (package / "_data" if (package / "_data").is_dir() else package.parent) / folder
