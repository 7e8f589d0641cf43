"""Values, assembly lines, opcodes and conditions, as the explorer tells them."""

import json
import lzma
from collections import Counter

import pytest

import mirlab
from mirlab.capture.assembly import by_function
from mirlab.explain.emitted import emitted
from mirlab.explain.meanings import meaning
from mirlab.explain.values import moves
from mirlab.target.backends import backend_for
from tests import meaning_oracles as oracles
from tests.workloads import ROOT, in_sweep, llc, stb


@pytest.mark.parametrize("target", ["s390x", *in_sweep(None, "aarch64")])
def test_values_and_lines_of_real_code_against_llc(target):
    run, annotated = mirlab.trace(stb(target)), by_function(llc(stb(target), "-asm-show-inst").stdout)
    totals = Counter()
    for name in ("stbi__do_zlib", "stbi__gif_header", "stbi__jpeg_decode_block"):
        totals += oracles.values(run[name]) + oracles.lines(run[name], annotated[name])
    assert not [what for what in totals if what.startswith(("WRONG", "MISSED", "lines with no"))]
    assert totals["loads followed to their register"] > 20 and totals["conditions that the line spells"] > 20
    assert totals["vregs that end sooner"] < totals["vregs that reach a register"] / 15
    assert (
        totals["lines that the printer gave another opcode"]
        < totals["lines with their opcode's instruction"] / 6
    )


def test_a_spilled_value_is_followed_to_its_slot_and_back():
    loads, stores = (
        " ".join(form.format(n) for n in range(20)) for form in ("long v{0} = p[{0}];", "p[{0}] = v{0};")
    )
    history = mirlab.trace(code=f"void f(volatile long *p) {{ {loads} {stores} }}", target="x86_64")["f"]
    first = history["finalize-isel"]
    vreg = next(i for i in first.after.instructions if i.opcode == "MOV64rm").defs[0].name
    *_, (_, holders) = oracles.last_holders(history, moves(history), vreg, first.index)
    lines = history.assembly.split("\n")
    marked = {each.position for each in holders}
    text = [
        lines[n]
        for n, source in emitted(history[-1].after, history.assembly).items()
        if source.position in marked
    ]
    assert (
        "(%rdi), %r" in text[0] and "Spill" in text[1] and "Reload" in text[2] and text[3].endswith(" (%rdi)")
    )


COMPARISONS = ["a == b", "a != b", "a < b", "a >= b", "a > b", "a <= b"]


@pytest.mark.parametrize("target", ["x86_64", "aarch64", "s390x", "powerpc64le", "armv7", "thumbv7"])
def test_conditions_are_named_as_the_assembly_names_them(target):
    code = "void g(void), h(void);\n" + "".join(
        f"void f{n}{kind}({kind} a, {kind} b) {{ if ({test}) g(); h(); g(); }}\n"
        for n, test in enumerate(COMPARISONS)
        for kind in ("int", "unsigned")
    )
    named = set()
    for history in mirlab.trace(code=code, target=f"{target}-linux-gnu{'eabi' * ('v7' in target)}").values():
        final, lines = history[-1].after, history.assembly.split("\n")
        for number, (position, _) in emitted(final, history.assembly).items():
            found = (
                backend_for(history.target).conditions(final.instructions[position]) if position >= 0 else {}
            )
            for name, _ in list(found.values())[-1:]:
                assert name == "al" or name in lines[number].replace(".", "")[2:]
                named.add(name)
    assert len(named) >= 6


def test_a_riscv_select_names_the_branch_that_it_becomes():
    code = "long f(unsigned long a, unsigned long b, long c, long d) { return a < b ? c : d; }"
    history = mirlab.trace(code=code, target="riscv64")["f"]
    found = [c for i in history[0].after.instructions for c in backend_for("riscv64").conditions(i).values()]
    assert found == [("ltu", "unsigned <")] and "bltu" in history.assembly


@pytest.mark.parametrize(
    ("target", "opcode", "form", "roles"),
    [
        ("x86_64", "MOV64rm", "movq ‹segment›:‹displacement›(‹base›,‹index›,‹scale›), ‹result›",
         "result base scale index displacement segment"),
        ("aarch64", "LDRWui", "ldr ‹result›, [‹base›, #‹offset*4›]", "result base offset"),
        ("s390x", "LG", "lg ‹result›, ‹displacement›(‹index›,‹base›)", "result base displacement index"),
        ("s390x", "LMux", "", "result base displacement index"),
        ("riscv64", "LW", "lw ‹result›, ‹displacement›(‹base›)", "result base displacement"),
        ("powerpc64", "LWZ", "lwz ‹result›, ‹displacement›(‹base›)", "result displacement base"),
    ],
)  # fmt: skip
def test_a_load_explains_its_address(target, opcode, form, roles):
    said = meaning(opcode, target)
    assert (said.form, [role for role, _ in said.roles]) == (form, roles.split())
    assert "may read memory" in said.about


@pytest.mark.parametrize("path", sorted((ROOT / "targets").glob("*.xz")), ids=lambda path: path.name)
def test_every_opcode_has_a_meaning(path):
    opcodes = json.loads(lzma.decompress(path.read_bytes()))["opcodes"]
    meanings = [meaning(name, path.name.partition(".")[0]) for name in opcodes]
    forms = sum(bool(each.form) for each in meanings)
    assert forms > (2000 if len(opcodes) > 4000 else len(opcodes) / 10)


def test_facts_from_before_forms_still_open(tmp_path, monkeypatch):
    data = json.loads(lzma.decompress((ROOT / "targets" / "s390x.json.xz").read_bytes()))
    for each, key in [
        (data, "forms"),
        *((s, "kinds") for s in data["shapes"]),
        *((r, "assembly") for r in data["registers"]),
    ]:
        del each[key]
    (tmp_path / "s390x.json.xz").write_bytes(lzma.compress(json.dumps(data).encode()))
    monkeypatch.setenv("MIRLAB_TARGETS", str(tmp_path))
    assert meaning("LG", "s390x").roles[1] == ("input 1", "addr64bit")
    history = mirlab.trace(code="long f(long *p) { return *p; }", target="s390x")["f"]
    assert [each.position for each in emitted(history[-1].after, history.assembly).values()] == [0, 1]
