"""The subset of lit and FileCheck with which a lab runs a student's test. The real FileCheck is the judge."""

import random
import shutil
import subprocess
from pathlib import Path

import pytest

from mirlab import MirlabError
from mirlab.exercises.lit_test import LitTest

RUN = "; RUN: llc -mtriple=s390x < %s | FileCheck %s\n"
OUTPUT = "name: f\n  %1 = nsw AR %0,\t%0\n  \n  %12 = SR %1, %0\n\nname: g\n  %2 = AR %1, %3\n"
PATTERNS = [
    *("name: f", "name:  g", "nsw", "AR", "= AR", "SR %1", "%0, %0", "banana", "{{^ +$}}", "%0{{$}}"),
    *("{{^ *}}%1", "[[V:%[0-9]+]] =", "[[V]],", "[[W:%.]], [[W]]", "{{.*}}R", "%1{{[0-9]?}} ="),
]
KINDS = ["CHECK"] * 4 + ["CHECK-NEXT", "CHECK-SAME", "CHECK-NOT", "CHECK-LABEL", "COM: CHECK", "MY-CHECK"]


def passes(text):
    try:
        return LitTest(text).first_unmet(OUTPUT) is None
    except MirlabError:
        return False


def test_random_checks_get_filechecks_verdict(tmp_path):
    filecheck = shutil.which("FileCheck") or max(Path("/usr/lib").glob("llvm-*/bin/FileCheck"))
    lines = [f"; {kind}: {pattern}\n" for kind in KINDS for pattern in PATTERNS] + ["; CHECK-EMPTY:\n"] * 8
    choose, path, verdicts = random.Random(0), tmp_path / "test.ll", set()
    for _ in range(200):
        text = RUN + "".join(choose.choices(lines, k=choose.randint(1, 4)))
        path.write_text(text)
        real = subprocess.run([filecheck, path], input=OUTPUT, text=True, capture_output=True)
        assert passes(text) == (real.returncode == 0), text
        verdicts.add(real.returncode)
    assert verdicts == {0, 1, 2}


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (RUN + "; CHECK-DAG: AR", "CHECK-DAG"),
        (RUN + "; CHECK-COUNT-2: AR", "CHECK-COUNT-2"),
        (RUN + "; CHECK{LITERAL}: AR", "LITERAL"),
        (RUN + "; CHECK: [[#N:]]", "cannot match"),
        (RUN + "; CHECK: {{A|AR}}", "cannot match"),
        (RUN + r"; CHECK: {{\d}}", "cannot match"),
        (RUN.replace("FileCheck", "not FileCheck") + "; CHECK: AR", "one RUN line"),
        (RUN + RUN + "; CHECK: AR", "one RUN line"),
    ],
)
def test_what_is_outside_the_subset_is_refused(text, named):
    with pytest.raises(MirlabError, match=named):
        LitTest(text)


def test_a_continued_run_line_with_its_own_prefix_runs_llc():
    text = "; RUN: llc -mtriple=s390x < %s \\\n; RUN:  | FileCheck --check-prefix=Z %s\n; Z: br %r14\n"
    test = LitTest(text + "define void @f() { ret void }")
    assert test.first_unmet(test.output()) is None
    assert test.first_unmet("nop") == "Z: br %r14"
    with pytest.raises(MirlabError, match="llc cannot run the test"):
        LitTest(text + "banana").output()
