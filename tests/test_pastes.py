"""MIR as people paste it."""

import html
import random
import re
import textwrap
import warnings

import pytest
from click.testing import CliRunner

import mirlab
from mirlab import MirlabError, MirlabWarning, ParseError, cli, plots, tables
from mirlab.mir.dump import DumpReader
from mirlab.tables.frames import DECLARED, frame_of
from mirlab.toolchain.install import install_packages
from tests.workloads import CASES, clang, llc, output_of

PASTES = CASES / "pastes"
WHOLE = (PASTES / "whole.txt").read_text()
ALIKE = ["whole", "tabs-as-spaces", "no-end-line", "blocks-only", "fenced", "line-numbers", "annotated"]


def only(module):
    (found,) = module.values()
    return found


def by_each_reader(path):
    text = path.read_text()
    yield from (only(mirlab.parse_mir(text)), only(mirlab.read_mir(path)))
    yield from (only(run)[-1].after for run in (mirlab.parse_log(text), mirlab.read_log(path)))


@pytest.mark.parametrize("name", ALIKE)
def test_one_function_pasted_in_many_ways(name):
    expected = DumpReader("", None).read(WHOLE.partition("\n")[2])
    assert (len(expected.blocks), len(expected.instructions)) == (5, 16)
    for function in by_each_reader(PASTES / f"{name}.txt"):
        assert (function.blocks, function.is_fragment, mirlab.verify(function)) == (
            expected.blocks,
            False,
            [],
        )
    assert mirlab.read_log(PASTES / f"{name}.txt").failure is None


def test_a_fragment_is_known_to_be_one():
    for function in by_each_reader(PASTES / "no-block.txt"):
        assert [i.opcode for i in function.instructions] == ["LDRWui", "ADDWrr", "Bcc"]
        assert (function.is_fragment, mirlab.verify(function)) == (True, [])
    middle = only(mirlab.parse_mir(WHOLE[WHOLE.index("144B") : WHOLE.index("272B")], target="aarch64"))
    assert [(stub.number, stub.successors) for stub in middle.missing] == [(0, (1,)), (2, (1,)), (4, ())]
    diagram = mirlab.cfg(middle)
    assert (diagram.svg.count("not shown"), diagram.dot.count("->"), mirlab.verify(middle)) == (3, 4, [])
    for table in (each for each in DECLARED.values() if each.subject is mirlab.MachineFunction):
        frame_of(table, middle)
    assert len(tables.instructions(middle)) == 4
    assert plots.pressure(middle).axes


def test_a_fragment_is_still_held_to_what_it_shows():
    fragment = only(mirlab.parse_mir("...\n%1:gpr64 = ADDXrr %0:gpr32, %5\n", target="aarch64"))
    assert [finding.rule for finding in mirlab.verify(fragment)] == ["operand-class"]


@pytest.mark.parametrize("name", ["before-only", "whole"])
def test_one_dump_makes_no_claim_about_its_pass(name):
    history = only(mirlab.read_log(PASTES / f"{name}.txt"))
    (step,) = history
    assert (step.name, step.summary, step.changed) == ("register-coalescer", "not shown", False)
    assert "unknown" in step.note
    assert list(tables.passes(history).shown) == [False]


def test_the_verifiers_dump_is_a_failure():
    text = (PASTES / "verifier.txt").read_text()
    for pasted, size in ((text, 4), (text[text.index("*** Bad") :], 1), (textwrap.indent(text, "> "), 4)):
        run = mirlab.parse_log(pasted)
        assert (run.failure.kind, run.failure.function, run.failure.pass_name) == ("verifier", "widen", None)
        assert (len(run["widen"][-1].after.instructions), run.failure.instruction[11:17]) == (size, "ADDXrr")
        (finding,) = mirlab.verify(mirlab.parse_mir(pasted))
        assert (finding.instruction.opcode, finding.rule) == ("ADDXrr", "llvm-verifier")


def test_the_verifier_names_its_own_pass_in_a_log_of_others():
    flags = ["-mtriple=s390x", "-verify-machineinstrs", "-x=mir", "-start-before=greedy"]
    body = "name: f\ntracksRegLiveness: true\nbody: |\n bb.0:\n  liveins: $a0\n  $r2h = COPY $a0\n  Return implicit $r2h\n"
    for printing in ([], ["-print-after=greedy"], ["-print-after-all"]):
        failure = mirlab.parse_log(llc(*flags, *printing, stdin=body).stderr).failure
        assert (failure.function, failure.pass_name, "LDGR" in failure.instruction) == (
            "f",
            "postrapseudos",
            True,
        )


def test_the_dump_of_2017():
    for function in by_each_reader(PASTES / "before-2018.txt"):
        assert [str(i) for i in function.instructions] == [
            "%0:gr32 = COPY $edi",
            "%1:gr32 = ADD32rr %0:gr32(tied-def 0), %0:gr32, implicit-def dead $eflags",
            "$eax = COPY %1:gr32",
            "RET 0, $eax",
        ]


@pytest.mark.sweep
@pytest.mark.parametrize("version", [5, 6])
@pytest.mark.parametrize("target", ["x86_64", "thumbv7", "hexagon"])
def test_old_dumps_read_as_the_mir_that_the_same_llc_writes(version, target):
    old = [
        install_packages(f"llvmdev-{version}", f"llvmdev={version}") / "bin" / "llc",
        f"-mtriple={target}-linux",
    ]
    ir = output_of(
        [
            clang(10),
            "-O1",
            "-S",
            "-emit-llvm",
            "-o-",
            "--target=le64",
            "-fno-discard-value-names",
            CASES / "sample.c",
        ]
    ).stdout
    ir = re.sub(
        r"dso_local |nofree |willreturn |immarg |(?m:^target .*)|(?<=\w) %(\d+)(?=[,)].*\{\n)", "", ir
    )
    run = mirlab.parse_log(output_of([*old, "-print-after-all"], stdin=ir).stderr)
    assert all(step.after.instructions for history in run.values() for step in history)
    for name in ("machine-cse", "virtregrewriter", "livedebugvalues"):
        written = mirlab.parse_mir(output_of([*old, f"-stop-after={name}"], stdin=ir).stdout)
        for function, history in run.items():
            ours, theirs = (
                [
                    (
                        not other.successors_inferred and b.successors,
                        [
                            (i.opcode, i.in_bundle, [(r.name, r.is_def) for r in i.registers])
                            for i in b.instructions
                        ],
                    )
                    for b, other in zip(each.blocks, written[function].blocks, strict=True)
                ]
                for each in (history[name].after, written[function])
            )
            assert ours == theirs


def test_a_line_that_cannot_be_read_is_named():
    lines = WHOLE.split("\n")
    for damaged in ("208B\t  %12:gpr32 = LDRWui %17 0", "%12:gpr32 = LDRWui (%17", "  %12:gpr32 LDRWui %17"):
        text = "\n".join(f"> {line}" for line in [*lines[:17], damaged, *lines[17:]])
        for read in (mirlab.parse_mir, lambda text: only(mirlab.parse_log(text))[0].after):
            with pytest.raises(ParseError) as caught:
                read(text)
            assert (caught.value.line, caught.value.text) == (18, damaged)
    with pytest.warns(MirlabWarning, match=":18: this line looks like an instruction"):
        mirlab.parse_mir("\n".join([*lines[:17], "+  %3:gpr32 = COPY $w3", *lines[17:]]))
    with pytest.raises(ParseError, match="no MIR here"):
        mirlab.parse_mir("It crashes when I run it.\n")


def test_a_remark_on_the_first_line_and_a_constant_expression_in_an_access():
    load = "$x0 = LDRXui $x1, 0 :: (load (s64) from `ptr addrspace(4) getelementptr inbounds (i8, ptr @g, i64 4)`)"
    function = only(mirlab.parse_mir(f"# Machine code for function g: NoPHIs <-- here\nbb.0:\n  {load}"))
    assert (function.name, function.properties, str(function.instructions[0])) == ("g", {"NoPHIs"}, load)


@pytest.mark.parametrize(
    "text",
    [
        "body: |\n  bb.0:\n    $eax = COPY $edi\n    RET 0, $eax",
        "bb.0:\n  liveins: %edi\n  %eax = COPY %edi\n  RET 0, %eax",
        "*** IR Dump After Machine code sinking ***\nbb.0:\n  $eax = COPY $edi\n  RET 0, $eax",
        "[10:32] <me> $eax = COPY $edi\n[10:33] <me> RET 0, $eax",
        "IR:\n```\n  %b = add i32 %a, 1\n```\n"
        "gives\n```\n  $eax = COPY $edi\n  RET 0, $eax\n```\nand\n```\n  movl %edi, %eax\n```",
        "bb.7:\n--> $eax = COPY $edi   <<<< BAD\n    **RET 0, $eax**",
    ],
)
def test_small_pieces(text):
    for read in READERS:
        assert list(map(str, read(text).instructions)) == ["$eax = COPY $edi", "RET 0, $eax"]


def test_a_before_and_an_after(tmp_path):
    before = (PASTES / "before-only.txt").read_text()
    change = mirlab.diff(before, (PASTES / "fenced.txt").read_text())
    assert change.summary == only(mirlab.parse_log(before + WHOLE))["register-coalescer"].summary
    assert ({i.opcode for i in change.removed}, len(change.removed) - len(change.added)) == ({"COPY"}, 15)
    assert only(mirlab.parse_log(before + WHOLE.partition("\n")[2]))[-1].summary == change.summary
    assert not mirlab.diff(WHOLE, only(mirlab.read_mir(PASTES / "blocks-only.txt")))
    result = CliRunner().invoke(
        cli.main, ["diff", str(PASTES / "before-only.txt"), str(PASTES / "fenced.txt")]
    )
    assert (result.exit_code, result.output) == (0, f"f: {change.summary}\n{change}\n")
    with pytest.raises(MirlabError, match="not int"):
        mirlab.diff(WHOLE, 3)


def each_line(change):
    return lambda text, rng: "\n".join(change(line, n, rng) for n, line in enumerate(text.split("\n"), 995))


def is_instruction(line):
    return (
        re.match(r"(\d+B)?\s+(?!successors|liveins|fi#|cp#|- )[^\s;]", line)
        and " = " in line
        and ";" not in line
    )


REMARKS = [
    "  <--- wrong",
    " <== here",
    " // should be killed",
    "   this is the bug",
    "  # why?",
    " ← dead",
    " (this one)",
    " ; hmm",
]
EDITS = [
    each_line(
        lambda line, n, rng: line + rng.choice(REMARKS) * bool(is_instruction(line) and rng.random() < 0.3)
    ),
    each_line(
        lambda line, n, rng: (
            line + "\nand then it goes wrong:" * bool(is_instruction(line) and rng.random() < 0.1)
        )
    ),
    lambda text, rng: re.sub(r"(?m)^# End machine.*", "", text),
    lambda text, rng: re.sub(r"(?m)^\d+B\t", "\t", text),
    lambda text, rng: f"Hi, with LLVM 22 I get this:\n\n```llvm\n{text}\n```\n\nIs %3 really dead?\nThanks\n",
    lambda text, rng: f"Here is the dump.\n\n{text}\n\nAny ideas\n-- \nA user\n",
]
SPACING = [
    lambda text, rng: text.expandtabs(rng.choice([1, 2, 4, 8])),
    lambda text, rng: re.sub(r"(?m)^ ", "", re.sub(r"[ \t]+", " ", text)),
    lambda text, rng: text.expandtabs().replace("  ", "\xa0 "),
    lambda text, rng: text.replace("\n", "\n\n"),
    lambda text, rng: re.sub(r"\n+", "\n", text),
    each_line(
        lambda line, n, rng: (
            "\n".join(textwrap.wrap(line, 76, break_on_hyphens=False, break_long_words=False))
            if is_instruction(line) and "#" not in line
            else line
        )
    ),
]
CARRIERS = [
    each_line(lambda line, n, rng: f"> > {line}".rstrip()),
    each_line(lambda line, n, rng: f"{n:6}\t{line}"),
    each_line(lambda line, n, rng: f"out.log{rng.choice(':-')}{n}-{line}"),
    each_line(
        lambda line, n, rng: f"2026-03-01T10:{n // 60 % 60:02}:{n % 60:02}.{rng.randrange(10**7):07}Z {line}"
    ),
    each_line(lambda line, n, rng: f"# | {line}"),
    each_line(lambda line, n, rng: f"#14 {n / 7:.2f} \x1b[91m{line}\x1b[0m"),
    each_line(lambda line, n, rng: f"    {line}"),
    lambda text, rng: f"<pre>{html.escape(text)}</pre>",
    lambda text, rng: text.replace("\n", "\r\n"),
]


def mangled(text, rng):
    for changes in (EDITS, EDITS, SPACING, CARRIERS):
        text = rng.choice(changes)(text, rng) if rng.random() < 0.7 else text
    return text


def real_dumps(target, *flags, source=CASES / "sample.c"):
    command = [
        clang(),
        f"--target={target}",
        "-O2",
        "-S",
        "-o-",
        "-mllvm",
        "-print-after-all",
        *flags,
        source,
    ]
    return re.findall(r"(?ms)^# Machine code for .*?^# End machine code.*?$", output_of(command).stderr)


def outcome(dump, text, read):
    """`same`, or `named` if an error or a warning gives a line."""
    with warnings.catch_warnings(action="error"):
        try:
            found = read(text)
        except (ParseError, MirlabWarning) as error:
            assert re.search(r">:\d+:", str(error))
            return "named"
    assert list(map(str, found.blocks)) == list(map(str, DumpReader("", None).read(dump).blocks))
    return "same"


READERS = [lambda text: only(mirlab.parse_mir(text)), lambda text: only(mirlab.parse_log(text))[-1].after]


@pytest.mark.parametrize(
    "compile_",
    ["x86_64", "aarch64 -g", "aarch64 -fglobal-isel", "thumbv7m", "hexagon", "s390x", "riscv64", "wasm32"],
)
def test_a_mangled_dump_is_the_same_function_or_an_error_with_its_line(compile_):
    rng, dumps = random.Random(compile_), real_dumps(*compile_.split())
    assert {outcome(dump, dump, READERS[0]) for dump in set(dumps)} == {"same"}
    outcomes = [outcome(dump, mangled(dump, rng), rng.choice(READERS)) for dump in rng.choices(dumps, k=150)]
    assert outcomes.count("same") > 135


@pytest.mark.parametrize("carrier", CARRIERS)
def test_a_whole_log_and_a_mir_file_survive_each_carrier(carrier):
    flags, rng = ["-mtriple=s390x", CASES / "phi" / "narrow.ll"], random.Random(1)
    log, document = llc("-print-after-all", *flags).stderr, llc("-stop-after=greedy", *flags).stdout
    runs = [mirlab.parse_log(text) for text in (log, carrier(log.expandtabs(), rng))]
    assert [(s.name, s.after) for s in runs[1]["f"]] == [(s.name, s.after) for s in runs[0]["f"]]
    assert (runs[1]["f"].ir, runs[1].failure) == (runs[0]["f"].ir, None)
    for edit in (*EDITS[:1], *EDITS[-2:], SPACING[1]):
        assert (
            mirlab.parse_mir(carrier(edit(document, rng), rng))["f"].blocks
            == mirlab.parse_mir(document)["f"].blocks
        )
