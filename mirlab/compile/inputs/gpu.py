"""OpenCL, CUDA and HIP files, which open as device code with or without the vendor's SDK."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from mirlab.compile.options import Options
from mirlab.errors import ToolError, warn
from mirlab.mir import triples

T = TypeVar("T")
DEVICES = {"cuda": "nvptx64", "hip": "amdgcn"}
_KEYWORDS = [
    f"-D__{name}__=__attribute__(({name}))" for name in ("global", "device", "host", "shared", "constant")
]


def one_side(language: str, options: Options) -> tuple[list[str], Options]:
    """The driver's flags that choose the device or the host, and the options that they do not cover."""
    if language not in DEVICES:
        return [], options
    if triples.backend(options.target or DEVICES[language]) not in ("NVPTX", "AMDGPU"):
        return ["--cuda-host-only"], options
    architecture = [f"--cuda-gpu-arch={options.cpu}"] if options.cpu else []
    return ["--cuda-device-only", *architecture], replace(options, target=None, cpu=None)


def with_or_without_sdk(language: str, compiled: Callable[[list[str]], T]) -> T:
    """Where the SDK is missing or its headers do not compile, try again with the flags that leave it out."""
    without: list[str] = []
    while True:
        keywords = _KEYWORDS if any(flag.endswith("inc") for flag in without) else []
        variables = ["-include", "__clang_cuda_builtin_vars.h"] if keywords and language == "cuda" else []
        try:
            found = compiled([*without, *keywords, *variables])
            break
        except ToolError as error:
            needed = re.findall(r"error: .*?(-no(?:gpu|cuda)(?:inc|lib))", str(error))
            if re.search(r"__clang_(cuda|hip)_runtime_wrapper\.h", str(error)):
                needed.append("-nogpuinc")
            if not (more := sorted({*needed} - {*without})):
                raise
            without += more
    if without:
        warn(f"clang found no CUDA or ROCm that it can use, so this is compiled with {' '.join(without)}")
    return found
