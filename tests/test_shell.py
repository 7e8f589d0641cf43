"""A pasted line means what it means to a real shell, or is refused."""

import json
import os
import subprocess
import sys

import pytest

from mirlab import MirlabError, MirlabWarning
from mirlab.compile.inputs import commands

REPORTER = f"""#!{sys.executable} -S
import json, os, sys
print(json.dumps([sys.argv[1:], os.getcwd(), os.environ.get("CPATH")]))
"""


@pytest.fixture
def root(tmp_path, monkeypatch):
    """Has a `cc` that says how it was started."""
    for name in ("bin", "sub/deep", "my dir"):
        (tmp_path / name).mkdir(parents=True)
    for name in ("a.c", "b.h", "sub/a.c", "x y.h"):
        (tmp_path / name).touch()
    (tmp_path / "link").symlink_to("sub/deep")
    (tmp_path / "bin/cc").write_text(REPORTER)
    (tmp_path / "bin/cc").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    for name, value in {"CFLAGS": " -Wall  -O2 ", "EMPTY": "", "CPATH": "outer", "STAR": "*.h"}.items():
        monkeypatch.setenv(name, value)
    return tmp_path


@pytest.mark.parametrize(
    "line",
    [
        r"""cc "\"hi \$ there\"" "a\\b\n\`" a\ b'$c\' "$HOME"/\$x$HOME '' ~/a"b c" 'a'"'"\\ "~" a~ a#b # c""",
        'cc $CFLAGS "$CFLAGS" x${CFLAGS}y $EMPTY "$EMPTY" ""$EMPTY -I$PWD/inc $ a$',
        "cc *.h $STAR '*'.h -D*x [ab].c sub/?.c -DX={1,2}",
        "cc -DA=caf\udce9 'two\nlines' jo\\\nined 'kept\\\n' \\\n -c",
        "F=-O1; F=-O3 cc $F",
        'F="-O1 -g"; G=$F; export CPATH=$G:~ && cc $G',
        "CPATH=inner; cc",
        "unset CPATH; cc",
        "(export CPATH=inner; cd sub) && cc",
        "(cd sub && cc -c a.c)",
        "{ cd sub; } && cc",
        "cd sub | true; cc",
        "cd sub & cc",
        "cd sub; cd deep; cd -; cc $PWD",
        "cd link && cd .. && cc",
        "cd 'my dir' || exit 1\ncc",
        "mkdir -p sub && cd sub\ncc",
        "test -d sub && cd sub &&\n cc > /dev/stdout 2>&1",
        "if cc -c a.c; then :; else exit 1; fi",
        "env -C sub cc",
        "cd sub && env --chdir=deep -u CPATH A=1 nice -n 3 timeout 60 cc -c",
        "exec env - PATH=$PATH cc",
        "X=$(echo unused); cc && echo `date` > /dev/null",
    ],
)
def test_a_line_starts_what_a_shell_would(root, line):
    ran = subprocess.run(["sh", "-c", line], cwd=root, capture_output=True, check=True)
    command = commands.from_line(line, root)
    variables = {**os.environ, **dict(command.env)}
    assert [list(command.arguments), str(command.cwd.resolve()), variables["CPATH"]] == json.loads(
        ran.stdout.splitlines()[-1]
    )


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("cc ${OPT:--O2}", r"\${OPT:--O2}"),
        ('cc "-DV=$(git describe "x")"', r"\$\(git"),
        ("cc $((1+2))", r"\$\(\(1"),
        ("cc $'a\\n'", r"\$'a"),
        ("cc $1", r"\$1"),
        ("O=`cat opt`; cc $O", "`cat opt`"),
        ("export CPATH=$(pwd); cc", r"\$\(pwd\)"),
        ("cd $(dirname x) && cc", r"\$\(dirname"),
        (". ./env.sh && cc", r"`\.`"),
        ("for f in a.c; do cc $f; done", "`for`"),
        ("pushd sub; cc", "`pushd`"),
        ("IFS=,; cc $CFLAGS", "IFS"),
        ("false && cd sub; cc", "depends on &&"),
        ("test -d x || cd sub && cc", r"depends on \|\|"),
        ("if test -d x; then cd sub; fi; cc", "depends on if"),
        ("cc -x c - <<END\nint x;\nEND", "<<"),
        ("cc <(cat a.c)", r"<\("),
        ("cc -DF(x)=x", "quote it"),
        ("(cc", r"closing \)"),
        ("ssh builder cc -c a.c", "ssh"),
        ("ls *.c | xargs cc", "pipes"),
        ("env -S -v cc", "env"),
    ],
)
def test_the_rest_is_refused_by_name(root, line, named):
    with pytest.raises(MirlabError, match=named):
        commands.from_line(line, root)


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("cc $NOT_SET -c a.c", r"\$NOT_SET is not set"),
        ("scan-build cc -c a.c", "does not run scan-build"),
        ("sh ./libtool --mode=compile cc -c a.c", "libtool may add -fPIC"),
        ("cc -O0 -c a.c; cc -O2 -c a.c", "2 compiles"),
        ("cp b.h a.c && cc -c a.c", "does not run cp, so this is a.c as it stands"),
        ("echo 'int x;' > a.c; cc -c a.c", "does not run echo"),
    ],
)
def test_what_may_differ_is_said(root, line, said):
    with pytest.warns(MirlabWarning, match=said):
        assert commands.from_line(line, root).program == "cc"


def test_a_log_follows_make_into_a_folder_and_out(root):
    enters, leaves = (f"make[1]: {verb} directory '{root}/sub'\n" for verb in ("Entering", "Leaving"))
    assert commands.from_line(f"{enters}cc -c a.c\n{leaves}", root).cwd == root / "sub"
    assert commands.from_line(f"{enters}{leaves}cc -c a.c", root).cwd == root
    assert commands.from_line("cmake -E chdir sub cmake -E env A=1 cc", root).cwd == root / "sub"


@pytest.mark.parametrize("ending", ["\r\n", "\r", "  \n"])
def test_a_paste_with_other_line_endings(root, ending):
    lines = [f"\ufeffmake: Entering directory '{root}/sub'", "cc -c \\", "  a.c", ""]
    command = commands.from_line(ending.join(lines), root)
    assert (command.arguments, command.cwd) == (("-c", "a.c"), root / "sub")
