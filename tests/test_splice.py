from itertools import pairwise

import pytest

import mirlab
from mirlab import MirlabError, MirlabWarning, edit
from mirlab.analysis.verify import verify
from mirlab.capture import assembly
from mirlab.edit import passes
from tests.workloads import CASES, llc, stb

THREAD_POINTER = CASES / "systemz" / "ear-bug-thread-pointer.ll"
Z196 = {"target": "s390x", "cpu": "z196", "opt": 0}
REPEATS = """
define i32 @f(i32 %a, i32 %b) {
  %x = mul i32 %a, %b
  %y = mul i32 %a, %b
  %unused = sub i32 %a, %b
  %z = add i32 %x, %y
  ret i32 %z
}
"""


def untouched(f):
    pass


def spare_vreg(f):
    """Changes no code, yet makes llc stop and resume."""
    f.create_vreg(f.kind_of(next(iter(f.vregs))))


def emitted(history):
    """What the spliced run itself printed. `history.assembly` may borrow plain llc's labels."""
    return assembly.instructions(history.origin.record.assembly)


def is_unbroken(history):
    return all(a.after is b.before for a, b in pairwise(history))


@pytest.mark.parametrize("target", ["s390x", "aarch64", "x86_64"])
@pytest.mark.parametrize("identity", [untouched, spare_vreg])
def test_an_identity_pass_leaves_the_assembly_alone(target, identity):
    plain = mirlab.trace(CASES / "sample.c", target=target)
    run = mirlab.trace(CASES / "sample.c", target=target, insert_after={"machine-cse": identity})
    for name in ("sum", "dispatch"):
        history = run[name]
        step = history[identity.__name__]
        assert ("-start-after=machine-cse" in history.command) == (identity is spare_vreg)
        assert emitted(history) == emitted(plain[name])
        assert history.assembly == plain[name].assembly
        assert step.is_python and not step.changed and history[step.index - 1].name == "machine-cse"
        assert [s.name for s in history if s is not step] == [s.name for s in plain[name]]
        assert is_unbroken(history)


def test_a_resume_that_changes_the_code_is_reported():
    name = "stbi__zhuffman_decode"
    with pytest.warns(MirlabWarning, match="Merely stopping"):
        history = mirlab.trace(stb("aarch64"), insert_after={"machine-cse": spare_vreg})[name]
    assert "Merely stopping" in history["spare_vreg"].note


def test_skipping_the_systemz_pass_gives_a_copy_that_verify_flags():
    history = mirlab.trace(THREAD_POINTER, **Z196, replace={"systemz-copy-physregs": None})["f"]
    assert "systemz-copy-physregs" not in history and not history["skip-systemz-copy-physregs"].changed
    assert "$r1h = LDGR $a0" in str(history["postrapseudos"].after)
    errors = [f for f in verify(history["postrapseudos"].before) if f.severity == "error"]
    assert any(f.rule == "impossible-copy" and "$r1h = COPY $a0" in str(f.instruction) for f in errors)
    assert is_unbroken(history)


@pytest.mark.parametrize("llvm", [14, 19, 22])
def test_the_python_rewrite_matches_llvms(llvm):
    """14 and 19 refuse the pass's name on the command line, so the cuts go by its neighbours."""
    replace = {"systemz-copy-physregs": passes.rewrite_special_copies}
    history = mirlab.trace(THREAD_POINTER, **Z196, replace=replace, verify=True, llvm=llvm)["f"]
    oracle = llc("-mtriple=s390x-linux-gnu", "-mcpu=z196", "-O0", THREAD_POINTER, version=llvm)
    assert history.failure is None
    assert emitted(history) == assembly.instructions(oracle.stdout)
    assert [i.opcode for i in history["rewrite_special_copies"].diff.added] == ["EAR", "EAR"]


def test_the_rewrite_treats_every_special_copy_as_llvm_does():
    path, name = CASES / "systemz" / "special-copies.mir", "systemz-copy-physregs"
    theirs = mirlab.trace(path, **Z196, passes=name)["f"][name]
    ours = mirlab.trace(path, **Z196, passes=name, replace={name: passes.rewrite_special_copies})["f"]
    assert str(edit.name_vregs(ours[-1])) == str(edit.name_vregs(theirs))


@pytest.mark.parametrize("design", [passes.copy_through_gr32, passes.constrain_to_gr32])
def test_the_other_designs_keep_ear_on_low_words(design):
    history = mirlab.trace(
        THREAD_POINTER,
        **Z196,
        replace={"systemz-copy-physregs": design},
        insert_after={"regallocfast": passes.lower_special_copies},
        verify=True,
    )["f"]
    written = [i.defs[0].name for i in history[-1].after.instructions if i.opcode == "EAR"]
    assert history.failure is None and len(written) == 2 and all(name.endswith("l") for name in written)
    assert is_unbroken(history)


def test_worked_passes_run_back_to_back():
    def both(f):
        passes.local_cse(f)
        passes.eliminate_dead_instructions(f)

    options = {"target": "aarch64", "opt": 0, "global_isel": True, "verify": True}
    history = mirlab.trace(code=REPEATS, **options, insert_after={"irtranslator": both})["f"]
    assert sorted(i.opcode for i in history["both"].diff.removed) == ["G_MUL", "G_SUB"]
    assert history.failure is None and history.assembly.count("\tmul\t") == 1


def test_widened_phis_need_no_more_from_the_legalizer():
    options = {"target": "aarch64", "opt": 0, "global_isel": True, "verify": True}
    path = CASES / "phi" / "narrow.ll"
    history = mirlab.trace(path, **options, insert_after={"irtranslator": passes.widen_phis})["f"]

    def phi_types(function):
        return [i.defs[0].type for i in function.instructions if i.is_phi]

    theirs = mirlab.trace(path, **options)["f"]["legalizer"]
    assert phi_types(history["widen_phis"].before) == ["s8"]
    assert phi_types(history["widen_phis"].after) == phi_types(theirs.after) == ["s16"]
    assert history.failure is None and history.assembly


@pytest.mark.parametrize(("key", "left"), [("machine-cp", 0), (("machine-cp", 2), 1)])
def test_a_name_means_every_run_and_a_pair_one(key, left):
    history = mirlab.trace(code=REPEATS, target="x86_64", replace={key: untouched})["f"]
    names = [step.name for step in history]
    assert (names.count("machine-cp"), names.count("untouched")) == (left, 2 - left)
    assert not left or names.index("machine-cp") < names.index("untouched")


def test_adjacent_splices_keep_their_order_and_the_names_they_give():
    history = mirlab.trace(
        code=REPEATS,
        target="x86_64",
        replace={"machine-cse": edit.name_vregs, "machine-sink": None},
        insert_after={"machine-cse": untouched, "peephole-opt": spare_vreg},
    )["f"]
    at = history["name_vregs"].index
    assert [step.name for step in history[at : at + 3]] == ["name_vregs", "untouched", "skip-machine-sink"]
    assert "%arg_edi" in history["spare_vreg"].after.vregs and not history["spare_vreg"].changed
    assert is_unbroken(history) and history.assembly


def test_renaming_every_vreg_moves_and_adds_nothing():
    run = mirlab.trace(CASES / "sample.c", target="aarch64", insert_after={"finalize-isel": edit.name_vregs})
    diff = run["dispatch"]["name_vregs"].diff
    assert diff.summary == f"{len(diff.modified)} modified"


def test_mir_input_is_spliced_from_its_own_start():
    path = CASES / "named-vregs" / "pipeline.mir"
    history = mirlab.trace(path, target="x86_64", insert_after={"machine-cse": spare_vreg})["f"]
    assert emitted(history) == emitted(mirlab.trace(path, target="x86_64")["f"])


def test_a_saved_log_keeps_the_python_step(tmp_path):
    replace = {"systemz-copy-physregs": passes.rewrite_special_copies}
    mirlab.trace(THREAD_POINTER, **Z196, replace=replace).save(tmp_path / "run.log")
    step = mirlab.read_log(tmp_path / "run.log")["f"]["rewrite_special_copies"]
    assert step.title.startswith("Python pass") and len(step.diff.added) == 2


def test_an_exception_shows_the_users_line():
    def careless(f):
        return f.instructions[999]

    with pytest.raises(edit.PassError) as caught:
        mirlab.trace(code=REPEATS, target="x86_64", replace={"machine-cse": careless})
    assert "return f.instructions[999]" in "\n".join(caught.value._render_traceback_())
    assert isinstance(caught.value.__cause__, IndexError)


@pytest.mark.parametrize(
    ("code", "complaint"),
    [
        ("%bad:gr64 = MOV32ri 1", "Illegal virtual register"),
        ("%bad:gr32 = MOV33ri 1", "unknown machine instr"),
        ("%1:gr32 = MOV32ri 1", "defined a second time"),
    ],
)
def test_invalid_mir_ends_the_history_at_the_instruction(code, complaint):
    def wrong(f):
        f.blocks[0].insert_at_end(code)

    with pytest.warns(MirlabWarning, match=complaint):
        run = mirlab.trace(code=REPEATS, target="x86_64", insert_after={"machine-cse": wrong})
    history = run["f"]
    assert (run.failure.pass_name, run.failure.instruction) == ("wrong", code)
    assert [str(i) for i in history[-1].diff.added] == [code] and not history[-1].diff.modified
    assert history.assembly is None


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"replace": {"machine-csee": None}}, "Nearest: machine-cse"),
        ({"replace": {("machine-cp", 3): None}}, "runs 2 times"),
        ({"replace": {"machine-cp": None, ("machine-cp", 1): None}}, "twice"),
        ({"replace": {"systemz-isel": untouched}}, "no MIR until"),
        ({"insert_after": {"greedy": untouched}}, "only in llc's memory"),
        ({"insert_after": {"slotindexes": untouched}}, "whenever a later pass needs it"),
        ({"insert_after": {"machine-cse": None}}, "is a function"),
        ({"replace": ["machine-cse"]}, "takes a dict"),
    ],
)
def test_a_place_that_cannot_be_spliced_is_refused(arguments, said):
    with pytest.raises(MirlabError, match=said):
        mirlab.trace(code=REPEATS, target="s390x", **arguments)


def test_mir_that_llc_cannot_reread_is_not_blamed_on_the_user():
    with pytest.raises(
        MirlabError, match=r"cannot resume f before systemz-copy-physregs: .* cannot read back"
    ):
        mirlab.trace(CASES / "systemz" / "ear-bug.ll", **Z196, replace={"systemz-copy-physregs": None})
