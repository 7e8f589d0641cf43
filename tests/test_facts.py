import lzma
import re
import shutil

import pytest

import mirlab
from mirlab.mir.operands import RegMask
from mirlab.target.facts import facts_for
from tests.workloads import ROOT, llc

SHIPPED = sorted(path.name.partition(".")[0] for path in (ROOT / "targets").glob("*.json.xz"))


@pytest.mark.parametrize("target", SHIPPED)
def test_llc_accepts_every_allocatable_class_and_its_first_register(target):
    classes = [c for c in facts_for(target).classes.values() if c.allocatable and c.members]
    body = "".join(
        f"    %{n}:{c.name} = IMPLICIT_DEF\n    {c.members[0]} = IMPLICIT_DEF\n"
        for n, c in enumerate(classes)
    )
    result = llc(
        f"-mtriple={target}", "-run-pass=none", "-x=mir", stdin=f"---\nname: f\nbody: |\n  bb.0:\n{body}"
    )
    assert result.returncode == 0, result.stderr
    assert re.findall(r"%\d+:(\w+) =", result.stdout) == [c.name for c in classes]


@pytest.mark.parametrize("target", SHIPPED)
def test_a_subclass_has_no_register_of_its_own(target):
    classes = facts_for(target).classes
    members = {name: set(c.members) for name, c in classes.items()}
    assert all(members[sub] <= members[name] for name, c in classes.items() for sub in c.subclasses)


def test_aliasing_and_subregisters():
    facts = facts_for("systemz")
    assert facts.overlap("$r2l", "$r2q")
    assert not facts.overlap("$r2l", "$r2h")
    assert facts.candidates("$r2d", "subreg_h32") == {"$r2h"}
    assert facts.candidates("gr64bit", "subreg_l32") == set(facts.classes["gr32bit"].members)
    assert facts.candidates("nonsense") == set()


def test_common_subclass():
    facts = facts_for("aarch64")
    assert facts.common_subclass("gpr32", "gpr32sp") == "gpr32common"
    assert facts.common_subclass("gpr32", "fpr32") is None


def test_an_opcode_is_described():
    add = facts_for("x86_64").opcode("ADD32rr")
    assert (add.classes, add.ties, add.implicit_defs) == (("gr32",) * 3, (-1, 0, -1), ("$eflags",))
    assert "commutable" in add.flags
    assert facts_for("x86_64").opcode("NONSENSE") is None


def test_a_mask_is_recognized_from_the_part_that_a_dump_lists():
    call = "declare void @g()\ndefine void @f() {\n  call void @g()\n  ret void\n}\n"
    dump = llc("-mtriple=x86_64-linux", "-print-after=finalize-isel", stdin=call).stderr
    facts = facts_for("x86_64")
    preserved = facts.preserved_by(RegMask(re.search("<regmask[^>]*>", dump)[0]))
    assert preserved == facts.preserved_by(RegMask("csr_64"))
    assert "$rbx" in preserved
    assert "$rax" not in preserved


def test_ones_own_facts_come_first(tmp_path, monkeypatch):
    assert facts_for("toy-unknown-elf") is None
    for name in ("toy", "aarch64"):
        shutil.copy(ROOT / "targets" / "s390x.json.xz", tmp_path / f"{name}.json.xz")
    monkeypatch.setenv("MIRLAB_TARGETS", str(tmp_path))
    assert "gr32bit" in facts_for("toy-unknown-elf").classes
    assert "gr32bit" in facts_for("aarch64").classes
    assert "gr32" in facts_for("x86_64").classes


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"junk", "does not hold target facts"), (lzma.compress(b'{"format": 2}'), "newer")],
)
def test_a_bad_file_is_named(tmp_path, monkeypatch, content, message):
    (tmp_path / "toy.json.xz").write_bytes(content)
    monkeypatch.setenv("MIRLAB_TARGETS", str(tmp_path))
    with pytest.raises(mirlab.MirlabError, match=f"toy.json.xz.*{message}"):
        facts_for("toy")
