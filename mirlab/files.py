"""Reading users' files, writing ours, and finding the data that ships with mirlab."""

from __future__ import annotations

import gzip
import os
import secrets
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO

from mirlab import limits
from mirlab.errors import MirlabError

PathLike = str | os.PathLike[str]


def read_bytes(path: PathLike) -> bytes:
    try:
        with Path(path).expanduser().open("rb") as file:
            data = file.read(limits.INPUT_BYTES + 1)
    except (OSError, ValueError) as error:
        raise MirlabError(f"cannot read {str(path)[:200]}: {getattr(error, 'strerror', error)}") from None
    if len(data) > limits.INPUT_BYTES:
        raise MirlabError(f"{path} is larger than the limit of {limits.INPUT_BYTES >> 20} MB")
    return data


def decode(data: bytes) -> str:
    return data.decode("utf-8-sig", "replace")


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is completely written."""
    target = Path(path).expanduser().resolve()
    partial = target.with_name(f".{secrets.token_hex(6)}.partial")
    try:
        try:
            with partial.open("xb") as file:
                yield file
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise MirlabError(f"cannot write {path}: {error.strerror}") from None


def compressed(file: BinaryIO, path: PathLike) -> AbstractContextManager[BinaryIO | gzip.GzipFile]:
    packs = Path(path).suffix.lower() == ".gz"
    return gzip.GzipFile("", "wb", compresslevel=6, fileobj=file) if packs else nullcontext(file)


def shipped(folder: str) -> Path:
    """`targets` or `notebooks`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    return (package / "_data" if (package / "_data").is_dir() else package.parent) / folder
