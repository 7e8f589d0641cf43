import random
import re
from dataclasses import replace

import pytest

import mirlab
from mirlab import Diff
from tests.workloads import CASES, in_sweep


def function(text):
    return mirlab.parse_mir(text, target="aarch64")["f"]


def accounts_for_everything(diff):
    pairs = [*diff.unchanged, *diff.modified, *diff.moved]
    before = sorted(map(id, [*diff.removed, *(pair.before for pair in pairs)]))
    after = sorted(map(id, [*diff.added, *(pair.after for pair in pairs)]))
    rows = [row for pair in diff.alignment.block_pairs() for row in diff.alignment.rows(pair)]
    assert before == sorted(map(id, diff.before.instructions))
    assert after == sorted(map(id, diff.after.instructions))
    assert sorted(a for a, _ in rows if a >= 0) == list(range(len(before)))
    assert [b for _, b in rows if b >= 0] == list(range(len(after)))


def test_each_kind_of_change():
    before = function(
        "bb.0:\n %0:a = A 1\n %1:a = B %0\n %2:a = C 2\n %3:a = D %2\nbb.1:\n E %1, %3\n RET_ReallyLR"
    )
    after = function("bb.0:\n %0:a = A 5\n %2:a = C 2\nbb.1:\n %1:a = B %0\n N $x0\n E %1, %3\n RET_ReallyLR")
    diff = Diff(before, after)
    assert [i.opcode for i in (*diff.added, *diff.removed)] == ["N", "D"]
    assert [(str(a), str(b)) for a, b in diff.modified] == [("%0:a = A 1", "%0:a = A 5")]
    assert [change.after.opcode for change in diff.moved] == ["B"]
    assert ">   %1:a = B %0" in str(diff)


def renumbered(text, rng):
    numbers = sorted(set(re.findall(r"bb\.(\d+)", text)))
    mapping = dict(zip(numbers, rng.sample(numbers, len(numbers)), strict=True))
    return re.sub(r"bb\.(\d+)", lambda found: f"bb.{mapping[found[1]]}", text)


def test_renumbering_blocks_is_no_change(sample, png):
    rng = random.Random(4)
    for step in [*sample["dispatch"], png["machine-sink"], png["branch-folder"]]:
        if step.changed:
            text = str(step.after)
            assert not Diff(function(text), function(renumbered(text, rng))), step


def test_a_retargeted_branch_is_a_change():
    text = "bb.0:\n CBZW $w0, %bb.{}\n B %bb.{}\nbb.1:\n HINT 0\n RET_ReallyLR\nbb.2:\n HINT 1\n RET_ReallyLR"
    assert len(Diff(function(text.format(1, 2)), function(text.format(2, 1))).modified) == 2


@pytest.mark.slow
def test_slot_indexes_and_pointers_are_no_change(tmp_path):
    history = mirlab.trace(CASES / "systemz/ear-bug.ll", target="s390x", llvm=14)["f"]
    for run in (1, 2):
        step = history["slotindexes", run]
        assert step.before is not step.after
        assert not step.changed
        assert step.diff.added == step.diff.removed == step.diff.modified == step.diff.moved == ()


def test_a_recycled_address_is_not_the_same_instruction():
    dump = "# Machine code for function f: NoPHIs\n\nbb.0:\n  {} ; 0x10\n  RET 0 ; 0x20\n"
    diff = Diff(*(mirlab.parse_mir(dump.format(text))["f"] for text in ("$eax = MOV32r0", "JMP_1 %bb.0")))
    assert (len(diff.added), len(diff.removed)) == (1, 1)


@pytest.mark.parametrize("seed", range(5))
def test_random_edits_are_accounted_for(sample, seed):
    rng = random.Random(seed)
    for step in rng.sample(list(sample["dispatch"]), 12):
        blocks = [list(block.instructions) for block in step.after.blocks]
        for _ in range(rng.randint(1, 12)):
            source, target = rng.choice([b for b in blocks if b]), rng.choice(blocks)
            taken = source.pop(rng.randrange(len(source)))
            for new in rng.choice([[], [taken], [taken, replace(taken)], [replace(taken, opcode="X")]]):
                target.insert(rng.randint(0, len(target)), new)
        edited = [replace(b, instructions=tuple(i)) for b, i in zip(step.after.blocks, blocks, strict=True)]
        rng.shuffle(edited)
        accounts_for_everything(
            Diff(step.after, replace(step.after, blocks=tuple(edited[rng.randint(0, 1) :])))
        )


@pytest.mark.parametrize("stride", [8, *in_sweep(1)])
def test_every_dump_of_stb_reads_and_is_accounted_for(stb_run, stride):
    assert len(stb_run) == 121
    for history in map(stb_run.load, list(stb_run)[::stride]):
        assert history.failure is None
        for step in history:
            if step.changed:
                accounts_for_everything(step.diff)
                unknown = [
                    o for i in step.diff.added for o in i.operands if getattr(o, "kind", "") == "unknown"
                ]
                assert [o for o in unknown if not re.match(r"\$\d+:\[|\[", str(o))] == []
