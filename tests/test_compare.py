from html.parser import HTMLParser

import pytest

import mirlab
from mirlab import MirlabError
from mirlab.diffing.equivalence import same_code
from mirlab.explain.compare import compare
from mirlab.explain.compare.ir import IrDifference, essence
from mirlab.explain.compare.side_by_side import SideBySide
from mirlab.history.history import History
from mirlab.history.step import Snapshot, Step
from mirlab.view.comparison import comparison_html
from tests.workloads import CASES, PNG, llc, stb

CALL = """
declare i32 @g(i32)
define i32 @f(i32* %p, i32 %n) {
  %v = load i32, i32* %p
  %w = call i32 @g(i32 %v)
  %s = add i32 %w, %n
  ret i32 %s
}"""

FOLDED = """
define i32 @f(i32 %a, i32 %b) {
  %d = sub i32 %a, %b
  %c = icmp sgt i32 %a, %b
  %r = select i1 %c, i32 %d, i32 0
  %s = and i32 %r, %b
  %z = icmp eq i32 %s, 0
  %t = select i1 %z, i32 %a, i32 %s
  ret i32 %t
}"""

BODY = """
bb.0:
  successors: %bb.1, %bb.2
  %0:gr32 = COPY $edi
  %1:gr32 = MOV32rm $rsi, 1, $noreg, 0, $noreg :: (load 4 from %ir.p)
  JCC_1 %bb.2, 5, implicit $eflags
bb.1:
  successors: %bb.2
  %2:gr32 = SUB32rr %0, %1, implicit-def $eflags
bb.2:
  successors:
  RET 0
"""


def traced(code=CALL, target="x86_64", **options):
    return mirlab.trace(code=code, target=target, **options)["f"]


def function(*changes):
    body = BODY
    for old, new in changes:
        assert old in body
        body = body.replace(old, new)
    text = "---\nname: f\nbody: |\n" + "".join(f"  {line}\n" for line in body.split("\n"))
    return mirlab.parse_mir(text, target="x86_64")["f"]


def names(comparison):
    return [tuple(step and (step.name, step.run) for step in each.steps) for each in comparison.passes]


@pytest.fixture(scope="module")
def ear():
    path = CASES / "systemz" / "ear-bug.ll"
    return compare(*(mirlab.trace(path, target="s390x", cpu="z196", opt=0, llvm=v)["f"] for v in (10, 11)))


@pytest.mark.slow
def test_the_ear_bug_and_the_pass_that_prevents_it(ear):
    first = ear.first_divergence
    assert first.pass_name == first.name == first.b.name == "systemz-copy-physregs"
    assert first.a is None
    assert "-   $r0h = EAR $a0" in str(ear)
    assert "runs only in LLVM 11" in str(ear)
    assert repr(ear) == "<Comparison of f: first differs after systemz-copy-physregs>"


@pytest.mark.parametrize(
    "changes",
    [
        [("%0", "%7"), ("%1", "%0"), ("%2", "%named")],
        [("bb.1", "bb.9"), ("bb.2", "bb.1")],
        [("load 4 from %ir.p", "load (s32) from %ir.0, align 8")],
        [("%0, %1", "killed %0:gr32(tied-def 0), %1")],
        [("  RET 0", "  DBG_VALUE %1, $noreg\n  RET 0, debug-location !4")],
    ],
)
def test_what_is_not_a_difference(changes):
    a, b = function(), function(*changes)
    assert same_code(a, b)
    assert not any(row.differs for row in SideBySide(a, b).rows)


@pytest.mark.parametrize(
    ("change", "shown"),
    [
        (("%0, %1", "%1, %0"), "SUB32rr"),
        (("%2:gr32", "%2:gr32_abcd"), "gr32_abcd"),
        (("$edi", "$esi"), "$esi"),
        (("%bb.2, 5", "%bb.1, 5"), "JCC_1"),
        (("%bb.2, 5", "%bb.2, 4"), "JCC_1"),
        (("(load", "(volatile load"), "volatile"),
        (("successors: %bb.2", "successors: %bb.1"), "successors %bb.1"),
    ],
)
def test_what_is_a_difference_and_is_shown_alone(change, shown):
    a, b = function(), function(change)
    assert not same_code(a, b)
    [row] = [row for row in SideBySide(a, b).rows if row.differs]
    assert shown in row.b


def test_a_constant_that_only_the_pool_shows():
    code = "define double @f(double %x) {{\n %y = fmul double %x, {}\n ret double %y\n}}"
    first = compare(traced(code.format(1.5)), traced(code.format(2.5))).first_divergence
    assert first.name == "x86-isel"
    assert "2.5" in str(first)


def test_a_regmask_counts_within_one_version():
    other = CALL.replace("declare", "declare preserve_mostcc").replace("call", "call preserve_mostcc")
    assert compare(traced(), traced(other)).first_divergence.name == "x86-isel"


def test_debug_information_changes_nothing():
    a, b = (mirlab.trace(CASES / "sample.c", target="s390x", clang_args=g)["sum"] for g in ("-g0", "-g"))
    assert any(i.is_debug for i in b[-1].after.instructions)
    assert compare(a, b).first_divergence is None


@pytest.mark.slow
def test_versions_that_print_differently_but_agree():
    comparison = compare(traced(target="s390x", llvm=11), traced(target="s390x", llvm=14))
    assert "load 4" in str(comparison.a[0].after)
    assert "load (s32)" in str(comparison.b[0].after)
    assert comparison.first_divergence is None
    assert "the same after every pass" in str(comparison)


@pytest.mark.slow
def test_repeated_and_renamed_passes_across_versions():
    comparison = compare(traced(llvm=14), traced(llvm=22))
    pairs = names(comparison)
    assert (("machine-cp", 1), ("machine-cp", 1)) in pairs
    assert (("machine-cp", 2), ("machine-cp", 2)) in pairs
    assert (("x86-pseudo", 1), ("x86-expand-pseudo", 1)) in pairs
    assert (("greedy", 1), ("greedy", 2)) in pairs
    assert (None, ("greedy", 1)) in pairs
    assert [each.a for each in comparison.passes if each.a] == list(comparison.a)
    assert [each.b for each in comparison.passes if each.b] == list(comparison.b)


def history(*passes):
    states = [Snapshot.of(f) for f in (function(), *(after for _, after in passes))]
    steps = [Step(name, name, states[n], states[n + 1]) for n, (name, _) in enumerate(passes)]
    return History("f", steps)


def test_passes_with_unrelated_names_that_do_the_same_work_are_paired():
    changed = function(("RET 0", "RET 8"))
    comparison = compare(history(("old", changed)), history(("new", changed)))
    assert names(comparison) == [(("old", 1), ("new", 1))]
    assert comparison.first_divergence is None


def test_code_that_comes_together_again():
    comparison = compare(
        history(("p", function(("RET 0", "RET 8"))), ("q", function())), history(("q", function()))
    )
    assert comparison.first_divergence.name == "p"
    assert "the same again by the end" in str(comparison)


@pytest.mark.parametrize(
    ("options", "other"), [({"global_isel": True}, "irtranslator"), ({"target": "s390x"}, "systemz-isel")]
)
def test_selectors_answer_to_each_other(options, other):
    first = compare(traced(target="aarch64"), traced(**{"target": "aarch64", **options})).first_divergence
    assert (first.a.name, first.b.name) == ("aarch64-isel", other)


def test_a_log_compares_with_a_live_run(tmp_path):
    (tmp_path / "f.log").write_text(llc("-mtriple=x86_64", "-print-after-all", stdin=CALL).stderr)
    assert compare(mirlab.read_log(tmp_path / "f.log"), traced()).first_divergence is None


def test_wrong_arguments(sample):
    with pytest.raises(MirlabError, match="has 3 functions"):
        compare(sample, sample)
    with pytest.raises(MirlabError, match="not Step"):
        compare(sample["sum"][0], sample["sum"])


@pytest.mark.parametrize("llvm", [14, 22])
def test_disabling_a_pass_gives_what_llc_gives_without_it(llvm):
    without = traced(disable=["peephole-opt"], llvm=llvm, code=FOLDED)
    comparison = compare(traced(llvm=llvm, code=FOLDED), without)
    assert "peephole-opt" not in without
    assert comparison.first_divergence.name == "peephole-opt"
    assert comparison.labels == ("with peephole-opt", "disable=peephole-opt")
    assert (
        without.assembly.strip()
        in llc("-mtriple=x86_64", "-disable-peephole", version=llvm, stdin=FOLDED).stdout
    )


@pytest.mark.parametrize("llvm", [14, 22])
@pytest.mark.parametrize(
    ("name", "message"), [("greedy", "cannot skip greedy"), ("machine-cs", "Nearest: machine-cse")]
)
def test_disabling_is_refused_clearly(name, message, llvm):
    with pytest.raises(MirlabError, match=message):
        traced(disable=[name], llvm=llvm)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


@pytest.mark.slow
def test_the_page_leads_with_the_cause(ear):
    page = Page(comparison_html(ear))
    order = [
        ear.cause.detail,
        "After systemz-copy-physregs",
        "Instructions",
        "Machine passes",
        "$r0h = EAR $a0",
    ]
    assert sorted(order, key=page.text.index) == order


def test_names_and_inline_asm_stay_text():
    name = "<script>alert(1)</script>{x}"
    code = f'define void @"{name}"() {{\n call void asm "# <img src=x> &amp; N", ""()\n ret void\n}}'
    a, b = (mirlab.trace(code=code.replace("N", n), target="x86_64") for n in "12")
    page = Page(comparison_html(compare(a, b)))
    assert {tag for tag, _ in page.tags} <= {
        "div",
        "style",
        "b",
        "span",
        "details",
        "summary",
        "i",
        "mark",
        *("p", "svg", "text", "line", "rect", "path", "title"),
    }
    assert name in page.text
    assert "<img src=x> &amp; 2" in page.text


@pytest.mark.sweep
def test_a_large_comparison_stays_small(png):
    comparison = compare(png, mirlab.trace(stb(), disable="machine-cse")[PNG])
    assert comparison.first_divergence.name == "machine-cse"
    assert len(comparison_html(comparison)) < 500_000
    assert len(str(comparison).split("\n")) < 250


@pytest.mark.slow
def test_two_spellings_of_a_splat_are_one_constant():
    code = "define <2 x i64> @f(<2 x i64> %x) {\n%y = xor <2 x i64> %x, <i64 5, i64 5>\nret <2 x i64> %y }"
    comparison = mirlab.compare(*(mirlab.trace(code=code, target="x86_64", llvm=each) for each in (19, 22)))
    assert not comparison.ir_differs
    assert comparison.passes[-1].same


def body(*lines):
    return "define void @f(ptr %p, i64 %i) {\n" + "".join(f"  {line}\n" for line in lines) + "}"


GEP = "%q = getelementptr inbounds"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (
            "call void @llvm.lifetime.end.p0i8(i64 8, i8* nonnull %p)",
            "call void @llvm.lifetime.end.p0(ptr %p)",
        ),
        ("%v = load i32 (i8*, %T*)*, i32 (i8*, %T*)** %p", "%v = load ptr, ptr %p"),
        ("store i8 0, [4 x i8] addrspace(1)* %p", "store i8 0, ptr addrspace(1) %p"),
        ("%c = bitcast i32* %p to i8*\n  store i8 0, i8* %c", "store i8 0, ptr %p"),
        (f"{GEP} [9 x i32], ptr %p, i64 0, i64 %i", f"{GEP} [4 x i8], ptr %p, i64 %i"),
        (f"{GEP} i32, ptr %p, i64 2", f"{GEP} nuw i8, ptr %p, i64 8"),
        ("call void @g(ptr nocapture %p)", "call void @g(ptr captures(none) %p)"),
        ("store float 0x3FB99999A0000000, ptr %p", "store float 1.000000e-01, ptr %p"),
        ("store half 0xH2E66, ptr %p", "store half 9.997550e-02, ptr %p"),
        (
            "%v = call <4 x i32> @llvm.masked.load.v4i32.p0(ptr %p, i32 4, <4 x i1> %m, <4 x i32> %x)",
            "%v = call <4 x i32> @llvm.masked.load.v4i32.p0(ptr align 4 %p, <4 x i1> %m, <4 x i32> %x)",
        ),
    ],
)
def test_spellings_of_one_instruction(old, new):
    assert essence(body(old), ()) == essence(body(new), ())
    assert not IrDifference(body(old), body(new))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("call void @llvm.lifetime.end.p0(ptr %p)", "call void @llvm.lifetime.start.p0(ptr %p)"),
        (f"{GEP} i32, ptr %p, i64 %i", f"{GEP} [8 x i8], ptr %p, i64 %i"),
        (f"{GEP} i32, ptr %p, i64 %i", f"{GEP} nuw i32, ptr %p, i64 %i"),
        ("%v = call range(i8 0, 2) i8 @g()", "%v = call i8 @g()"),
        ("call void @g(i8 signext 1)", "call void @g(i8 zeroext 1)"),
        ("store double 0x3FB99999A0000000, ptr %p", "store double 1.000000e-01, ptr %p"),
        ("store float 0.000000e+00, ptr %p", "store float -0.000000e+00, ptr %p"),
        ('call void asm "jmp a*", ""()', 'call void asm "jmp b*", ""()'),
        ("call void @g(ptr %p, i64 %i)", "call void @g(ptr %i, i64 %p)"),
    ],
)
def test_ir_that_differs_is_shown_as_it_was_printed(old, new):
    assert essence(body(old), ()) != essence(body(new), ())
    diff = IrDifference(body(old), body(new))
    assert str(diff) == f"-   {old}\n+   {new}"


@pytest.mark.parametrize("llvm", [14, 19])
def test_lifetime_markers_are_no_cause(llvm):
    code = "void g(int *); void f(void) { int a[8]; g(a); }"
    comparison = compare(traced(code, llvm=llvm), traced(code, llvm=22))
    assert "lifetime" in comparison.a.ir
    assert "lifetime" not in "".join(row.after for row in comparison.ir_diff.rows if row.differs)
    assert llvm == 14 or not comparison.ir_differs


@pytest.mark.parametrize(
    ("a", "b", "labels"),
    [
        ({"opt": 2}, {"opt": 3}, ("opt=2", "opt=3")),
        ({}, {"opt": 0}, ("opt=2", "opt=0")),
        ({}, {"opt": 2}, ("a", "b")),
        (
            {"llc_args": "-disable-cgp"},
            {"llc_args": "-disable-cgp -disable-lsr"},
            ("without -disable-lsr", "-disable-lsr"),
        ),
        ({"cpu": "skylake", "features": "+bmi"}, {}, ("cpu=skylake, +bmi", "default cpu, without +bmi")),
    ],
)
def test_each_side_is_labelled_by_what_differs(a, b, labels):
    assert compare(traced(**a), traced(**b)).labels == labels


def test_an_ir_pass_is_aligned_shown_and_plotted():
    code = "void g(int); void f(int *p, long n) { for (long i = 0; i < n; i++) g(p[3 * i]); }"
    comparison = compare(traced(code), traced(code, llc_args="-disable-lsr"))
    repr(comparison)
    assert not {"cause", "ir_passes"} & vars(comparison).keys()
    rows = comparison.ir_passes
    assert [each.a for each in rows if each.a] == list(comparison.a.ir_steps)
    assert [each.b for each in rows if each.b] == list(comparison.b.ir_steps)
    lsr = next(each for each in rows if each.name == "loop-reduce")
    assert (rows[0].same, lsr.same, lsr.b) == (True, False, None)
    assert "loop-reduce" in comparison.verdict()[0]
    text = str(comparison)
    assert text.index("lsr.iv") < text.index("<- the cause") < text.index("phi-node-elimination")
    page = Page(comparison_html(comparison))
    assert [attrs["class"] for _, attrs in page.tags if "marked" in attrs.get("class", "")][:2] == [
        "band marked",
        "tick marked",
    ]
