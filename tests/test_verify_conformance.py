"""verify on LLVM's own .mir tests."""

import re

import pytest

from mirlab.analysis.verify import verify
from tests.test_conformance import CORPUS, manifest, read
from tests.workloads import llc

pytestmark = pytest.mark.conformance


@pytest.mark.parametrize("row", manifest("ok"))
def test_no_error_where_llc_finds_none(row):
    errors = [finding for finding in verify(read(row)) if finding.severity == "error"]
    if errors and row["llc"] != "22":
        # The facts are LLVM 22's, whose classes may have changed since. Only an obsolete key keeps it from the file.
        text = re.sub(r"(?m)^ *(save|restore)Point: *''\n", "", (CORPUS / row["path"]).read_text())
        said = llc(
            *row["flags"].split(), "-x=mir", "-run-pass=none", "-verify-machineinstrs", stdin=text
        ).stderr
        # llc stops at the first function that it refuses.
        (opcode,) = re.findall(r"^- instruction: (?:.* = )?(\w+)", said, re.M)
        assert f" {opcode} " in errors[0].message
    else:
        assert errors == []
