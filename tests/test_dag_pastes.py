"""`parse_dags` on the shapes that DAGs have in bug reports."""

import pytest

from mirlab import MirlabError, MirlabWarning, parse_dags

ERROR = """\
fatal error: error in backend: Cannot select: 0x1a: i32 = rotl 0x1b, Constant:i32<3>, a.jl:4 @[ b.jl:9 ]
  0x1b: i32 = Register %0
In function: f
"""
DUMP = """\
Initial selection DAG: %bb.0 'f:entry'
SelectionDAG has 9 nodes:
  t0: ch,glue = EntryToken
  t2: i32,ch = CopyFromReg t0, Register:i32 %0
  t4: i32 = add t2, Constant:i32<1>
  t6: ch,glue = CopyToReg t0, Register:i32 $eax, t4
  t7: ch = X86ISD::RET_GLUE t6, TargetConstant:i32<0>, Register:i32 $eax, t6:1
"""


@pytest.mark.parametrize(
    "text",
    [
        ERROR.replace("select: ", "select:\n      "),
        "> " + ERROR.replace("Cannot ", "Cannot\n").replace("\n", "\n> "),
        ERROR.replace("function: ", "function:\n"),
        ERROR.replace(" @[", "\n@["),
        " ".join(ERROR.split()),
        f"RuntimeError: {ERROR.encode()!r}",
        ERROR.replace("%0", "%0   <-- from the caller"),
        ERROR.replace("%0", "%0 // t1, t2"),
    ],
)
def test_an_error_reads_the_same(text):
    [dag], [plain] = parse_dags(text), parse_dags(ERROR)
    assert (dag.function, dag.unselected.name, dag.nodes) == ("f", "0x1a", plain.nodes)


def test_what_follows_a_node_is_not_a_part_of_it():
    first = ERROR.partition("\n")[0]
    with pytest.warns(MirlabWarning, match="line 2: .SIGABRT"):
        [dag] = parse_dags(f"{first}\n[SIGABRT]")
    assert dag.unselected.location == "a.jl:4 @[ b.jl:9 ]"
    assert parse_dags(f"{first}\nStack dump:\n0. Program arguments: llc")[0].unread == []


def test_a_warning_names_the_line_of_the_paste():
    with pytest.warns(MirlabWarning, match="line 3: t2"):
        parse_dags(" ".join(ERROR.split()) + "\nt1: ch = EntryToken\nt2: i32 = add (")


def test_a_comment_sign_in_assembly_stays():
    line = "t1: i64 = TargetExternalSymbol'nop ; nop // x'"
    assert str(parse_dags(line)[0]) == line


@pytest.mark.parametrize("lines", range(3, 7))
def test_a_dump_that_was_cut_short_says_so(lines):
    assert len(parse_dags(DUMP)[0].nodes) == 5
    with pytest.warns(MirlabWarning, match="fewer than the 9 nodes"):
        parse_dags("\n".join(DUMP.split("\n")[:lines]))


def test_the_old_name_of_glue():
    [dag] = parse_dags("Cannot yet select: 0x1: ch = ret 0x2, 0x2:1\n  0x2: ch,flag = CopyToReg 0x3")
    assert [operand.kind for operand in dag.unselected.operands] == ["chain", "glue"]


def test_an_intrinsic_has_no_tree():
    with pytest.raises(MirlabError, match=r"names only the intrinsic %llvm\.x86\.rdpid"):
        parse_dags("LLVM ERROR: Cannot select: intrinsic %llvm.x86.rdpid")
