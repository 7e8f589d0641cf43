"""Inputs that are large in one way each."""

import re
import subprocess

from mirlab.toolchain.locate import find_llc
from tests.workloads import BUILD, PNG, stb


def tenfold_function():
    """png inlined ten times into one function."""
    path = BUILD / "png-tenfold.ll"
    text = re.sub(rf"(define [^\n]*@{PNG}\([^\n]*unnamed_addr)", r"\1 alwaysinline", stb().read_text())
    calls = "".join(f"  call fastcc i32 @{PNG}(ptr %p{n}, i32 %a, i32 %b)\n" for n in range(10))
    text += f"define void @big({''.join(f'ptr %p{n}, ' for n in range(10))}i32 %a, i32 %b) {{\n{calls}  ret void\n}}\n"
    command = [find_llc(22).path.parent / "opt", "-passes=always-inline", "-S", "-o", path]
    subprocess.run(command, input=text.encode(), check=True)
    return path


def tenfold_module():
    """Every function of stb.ll ten times, under new names."""
    path, text = BUILD / "stb-tenfold.ll", stb().read_text()
    bodies = "".join(re.findall(r"^define .*?^}\n", text, re.M | re.S))
    path.write_text(text + "".join(re.sub(r"(?m)^(define [^@]*@)", rf"\1copy{n}_", bodies) for n in range(9)))
    return path


def written(name, text):
    (BUILD / name).write_text(text)
    return BUILD / name
