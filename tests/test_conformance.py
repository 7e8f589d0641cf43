"""LLVM's own .mir tests, read in place, with llc as the judge."""

import csv
import re
from pathlib import Path

import pytest

import mirlab
from mirlab.runtime.process import run
from mirlab.toolchain.locate import find_llc

pytestmark = pytest.mark.conformance
CORPUS = Path(__file__).parents[2] / "shared" / "corpus"


def manifest(status):
    if not CORPUS.is_dir():
        return []
    with (CORPUS / "manifest.tsv").open() as file:
        rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        return [pytest.param(row, id=row["path"]) for row in rows if row["status"] == status]


def read(row):
    triple = re.search(r"-m(?:triple|arch)=(\S+)", row["flags"])
    return mirlab.read_mir(CORPUS / row["path"], target=triple and triple[1])


def bodies(row, mir):
    result = run(
        [find_llc(int(row["llc"])).path, *row["flags"].split(), "-run-pass=none", "-x=mir", "-o=-"], mir
    )
    assert result.ok, result.complaint
    return result.stdout.decode(errors="replace")


def only_bodies(text):
    return re.findall(r"^body:.*?^\.\.\.$", re.sub(r"<0x[0-9a-f]+>", "", text), re.M | re.S)


def edges(function):
    """Successors by position in the function, since llc renumbers blocks."""
    place = {block.number: index for index, block in enumerate(function.blocks)}
    return [[place[s] for s in block.successors] for block in function.blocks]


def edges_printed(body):
    lists = [re.search(r"^    successors:(.*)", block, re.M) for block in body.split("\n  bb.")[1:]]
    return [[int(n) for n in re.findall(r"%bb\.(\d+)", found[1])] if found else [] for found in lists]


def test_the_corpus_is_there():
    assert manifest("ok")


@pytest.mark.parametrize("row", manifest("ok"))
def test_valid_file(row):
    module = read(row)
    assert sum(len(f.blocks) for f in module.values()) == int(row["blocks"])
    assert sum(len(f.instructions) for f in module.values()) == int(row["instructions"])
    if "m68k" in row["flags"]:
        # conda-forge's llc lacks this experimental target, so our own reader has to judge.
        assert mirlab.parse_mir(module.to_mir(), target="m68k") == module
        return
    printed = bodies(row, (CORPUS / row["path"]).read_bytes())
    assert only_bodies(bodies(row, module.to_mir().encode())) == only_bodies(printed)
    ours = [edges(function) for function in module.values()]
    assert sorted(filter(None, ours)) == sorted(filter(None, map(edges_printed, only_bodies(printed))))


@pytest.mark.parametrize("row", manifest("verifier-error"))
def test_file_that_fails_the_verifier_reads(row):
    assert any(f.blocks for f in read(row).values())


@pytest.mark.parametrize("row", manifest("refused"))
def test_refused_file_reads_or_is_refused_in_place(row):
    try:
        module = read(row)
    except mirlab.ParseError as error:
        assert (CORPUS / row["path"]).read_text().split("\n")[error.line - 1] == error.text
    else:
        assert list(mirlab.parse_mir(module.to_mir())) == list(module)


@pytest.mark.parametrize(
    "path", sorted(CORPUS.glob("llvm-4/**/*.mir")), ids=lambda p: str(p.relative_to(CORPUS))
)
def test_old_dialect_has_no_named_vregs(path):
    module = mirlab.read_mir(path)
    assert [name for f in module.values() for name in f.vregs if not name[1:].isdigit()] == []
