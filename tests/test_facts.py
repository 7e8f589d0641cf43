import gzip
import json
import lzma
import re
import shutil

import pytest
from matplotlib.text import Text

import mirlab
from mirlab import plots, tables
from mirlab.mir.operands import RegMask
from mirlab.target.facts import facts_for
from mirlab.view.answers import Answers
from tests.test_allocation import crowd, traced
from tests.workloads import CASES, ROOT, in_sweep, llc

SHIPPED = sorted(path.name.partition(".")[0] for path in (ROOT / "targets").glob("*.json.xz"))

EXPERIMENTAL = ["m68k", "xtensa"]
"""Debian's llc has these. The one that mirlab installs does not."""
TRIPLES = {"nvptx": "nvptx64", "spirv": "spirv64", "wasm": "wasm32"}


def test_every_target_of_llc_has_facts():
    registered = re.findall(r"^    (\S+) +- ", llc("--version").stdout, re.M)
    assert len(registered) > 40
    assert [name for name in [*registered, *EXPERIMENTAL] if not facts_for(name)] == []


@pytest.mark.parametrize(
    ("triple", "name"),
    [
        ("mipsisa32r6el-linux-gnu", "mips"), ("mipsallegrexel", "mips"), ("mipsisa64r6", "mips64"),
        ("mipsn32el", "mips64"), ("sparc64-linux", "sparcv9"), ("sparcel", "sparc"), ("bpf_be", "bpf"),
        ("spirv1.6-unknown-vulkan", "spirv"), ("spirv32v1.2", "spirv"), ("wasm64-wasi", "wasm"),
        ("xscaleeb", "arm"), ("ppu", "powerpc64"), ("r600--", "r600"), ("msp430---elf", "msp430"),
    ],
)  # fmt: skip
def test_other_spellings_find_their_facts(triple, name):
    assert facts_for(triple) is facts_for(name) is not None


@pytest.mark.parametrize("target", [name for name in SHIPPED if name not in EXPERIMENTAL])
def test_llc_accepts_every_allocatable_class_and_its_first_register(target):
    classes = [c for c in facts_for(target).classes.values() if c.allocatable and c.members]
    body = "".join(
        f"    %{n}:{c.name} = IMPLICIT_DEF\n    {c.members[0]} = IMPLICIT_DEF\n"
        for n, c in enumerate(classes)
    )
    result = llc(
        f"-mtriple={TRIPLES.get(target, target)}",
        "-run-pass=none",
        "-x=mir",
        stdin=f"---\nname: f\nbody: |\n  bb.0:\n{body}",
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


def test_a_subregister_index_keeps_its_case():
    text = "---\nname: f\nbody: |\n  bb.0:\n    %0:dr32 = COPY $d0\n    $bd1 = COPY %0.MxSubRegIndex8Lo\n"
    assert mirlab.verify(mirlab.parse_mir(text, target="m68k")) == []
    assert facts_for("m68k").candidates("$d0", "MxSubRegIndex8Lo") == {"$bd0"}


@pytest.mark.parametrize(
    ("target", "opcode", "form"),
    [
        ("bpf", "MOV_rr", "{0} = {1}"),
        ("hexagon", "A2_add", "{0} = add({1},{2})"),
        ("spirv", "OpIAddS", "{0} = OpIAdd {1} {2} {3}"),
        ("wasm", "ADD_F32", "f32.add {0}=, {1}, {2}"),
        ("mips", "ADDu", "addu {0}, {1}, {2}"),
    ],
)
def test_a_register_in_a_form_is_a_whole_operand(target, opcode, form):
    assert facts_for(target).form(opcode) == form


# The registers that each ABI leaves to the allocator, and those of them that a call preserves.
@pytest.mark.parametrize(
    ("target", "kind", "limit", "preserved"),
    [
        ("avr", "i8", 28, 16), ("bpf", "i64", 10, 4), ("lanai", "i32", 24, 0), ("msp430", "i16", 12, 7),
        ("xcore", "i32", 12, 7), ("mips", "i32", 28, 9),
        pytest.param("hexagon", "i32", 29, 12, marks=pytest.mark.sweep),
        pytest.param("loongarch64", "i64", 28, 10, marks=pytest.mark.sweep),
        pytest.param("sparc", "i32", 24, 14, marks=pytest.mark.sweep),
    ],
)  # fmt: skip
def test_spills_across_a_call_are_found_and_explained(target, kind, limit, preserved):
    history = traced(crowd(36, kind, call=True), target)
    rows = tables.spills(history)
    slots = re.findall(r"%stack\.\d+,", "".join(i.text for i in history["greedy"].after.instructions))
    assert len(rows) == len(slots) >= 2 * (36 - preserved)
    assert rows.vreg.notna().all()
    assert set(rows.limit[rows.reason == "call"]) == {preserved}
    assert tables.pressure(history).limit.max() == limit


@pytest.mark.parametrize(("target", "kind", "limit"), [("msp430", "i16", 11), ("avr", "i8", 28)])
def test_llc_names_the_reserved_registers_of_a_target_that_never_renames(target, kind, limit):
    history = traced(crowd(36, kind, attributes='"frame-pointer"="all"'), target)
    assert set(tables.spills(history).limit) == {limit}


def test_the_fast_allocator_spills_without_memory_operands():
    rows = tables.spills(traced(crowd(4), "bpf", opt=0))
    assert rows.kind.value_counts().to_dict() == {"spill": 5, "reload": 7}
    assert set(rows.reason) == {"leaves-block"}


@pytest.fixture(scope="module", params=["nvptx64", "wasm32", "spirv64"])
def virtual(request):
    return mirlab.trace(code=crowd(12, "i32"), target=request.param)


@pytest.mark.parametrize("table", [tables.pressure, tables.assignments, tables.spills])
def test_register_tables_say_that_there_are_no_physical_registers(virtual, table):
    for subject in (virtual, virtual["f"]):
        with pytest.warns(mirlab.MirlabWarning, match="has no physical registers") as said:
            assert table(subject).empty
        assert len(said) == 1


def test_stand_ins_are_not_counted_as_registers(virtual):
    history = virtual["f"]
    rows = tables.vregs(history)
    assert rows["size"].notna().any()
    assert rows.members.isna().all()
    with pytest.warns(mirlab.MirlabWarning, match="only stand-ins"):
        tables.register_classes(history.target)


def test_plots_and_the_explorer_say_that_there_are_no_physical_registers(virtual):
    history = virtual["f"]
    for plot in (plots.pressure, plots.live_ranges):
        assert any("no physical registers" in each.get_text() for each in plot(history).findobj(Text))
    answers = Answers(history)
    for request, key in ((["registers", "f", 1], "caveat"), (["table", "f", "spills"], "about")):
        assert "no physical registers" in json.loads(gzip.decompress(answers.answer(request)))[key]


@pytest.mark.parametrize(
    "target", ["r600", "hexagon", "wasm32", *in_sweep("avr", "bpf", "mips64", "nvptx64")]
)
def test_a_log_without_ir_names_its_target(target):
    log = llc(f"-mtriple={target}", "-print-after-all", stdin="define void @f() { ret void }").stderr
    assert mirlab.parse_log(log[log.index("# *** IR Dump") :])["f"].target == target


def test_code_that_llvm_excuses_from_its_verifier_is_not_flagged():
    code = crowd(2, "i32").replace("i32* %p", "ptr addrspace(1) %p")
    history = traced(code, "r600", cpu="redwood", verify=True)
    assert not history.failure
    assert "FailsVerification" in history[-1].after.properties
    assert mirlab.verify(history[-1]) == []


@pytest.mark.parametrize(
    "target",
    [
        "avr",
        *in_sweep("bpf", "hexagon", "loongarch32", "mips", "mips64", "msp430", "sparcv9", "xcore", "wasm32"),
    ],
)
def test_what_the_verifier_accepts_has_no_error(target):
    run = mirlab.trace(
        CASES / "sample.c", target=target, cpu="atmega328p" if target == "avr" else None, verify=True
    )
    history = run["sum"]
    assert not history.failure
    assert [each for step in history for each in mirlab.verify(step) if each.severity == "error"] == []
