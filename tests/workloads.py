"""Inputs shared by the tests and the benchmarks."""

import subprocess
from functools import cache
from pathlib import Path

from filelock import FileLock

from mirlab.toolchain.locate import find_clang, find_llc

ROOT = Path(__file__).parents[1]
CASES = ROOT / "tests" / "cases"
BUILD = ROOT / "build"
PNG = "stbi__parse_png_file"


@cache
def stb(target=None, *flags):
    """stb_image as IR from clang -O2: real code, 121 functions. Other targets use the headers in cases/libc."""
    path = BUILD / f"{'-'.join(['stb', *filter(None, [target]), *(f.lstrip('-') for f in flags)])}.ll"
    BUILD.mkdir(exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            source = "#define STB_IMAGE_IMPLEMENTATION\n#include <stb/stb_image.h>\n"
            cross = [
                f"--target={target}-linux-gnu",
                "-nostdlibinc",
                "-isystem",
                CASES / "libc",
                "-DSTBI_NO_STDIO",
            ]
            command = [find_clang(find_llc(22)), "-O2", "-S", "-emit-llvm", "-I", BUILD / "include", *flags]
            command += [*(cross if target else ()), "-x", "c", "-", "-o", "-"]
            path.write_bytes(
                subprocess.run(command, input=source.encode(), check=True, stdout=subprocess.PIPE).stdout
            )
    return path


def llc(*arguments, version=22, stdin=None):
    """Plain llc, the oracle."""
    command = [find_llc(version).path, "-o", "-", *arguments]
    return subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
