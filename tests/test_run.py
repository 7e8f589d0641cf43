"""`Trace.run`, against the same programs built by the system's compiler."""

from __future__ import annotations

import os
import platform
import shutil
import signal
import subprocess
from contextlib import nullcontext
from pathlib import Path

import pytest

import mirlab
from mirlab.capture.module_platform import platform_of
from mirlab.running import linking
from mirlab.running.platforms import Platform
from mirlab.runtime.cancel import CancelledError, CancelToken
from mirlab.toolchain import install, locate

C = r"""
#include <math.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
static _Thread_local int own = 3;
static sigjmp_buf back;
static void *work(void *out) { *(int *)out = own += 4; return 0; }
static void handle(int number) { siglongjmp(back, 1); }
int main(int argc, char **argv) {
  int n, theirs, status, sum = 0;
  if (scanf("%d", &n) != 1) return 1;
  int *items = malloc(n * sizeof *items);
  for (int i = 0; i < n; i++) items[i] = i * argc;
  for (int i = 0; i < n; i++) sum += items[i] ^ i;
  pthread_t thread;
  pthread_create(&thread, 0, work, &theirs);
  pthread_join(thread, 0);
  if (!fork()) _exit(9);
  wait(&status);
  signal(SIGUSR1, handle);
  if (!sigsetjmp(back, 1)) raise(SIGUSR1), abort();
  printf("%s|%s %d %.9f %d %d %d\n", argv[1], argv[2], sum, sin(n), own, theirs, WEXITSTATUS(status));
  fputs("done", stderr);
  return 5;
}
"""
CXX = r"""
#include <iostream>
#include <stdexcept>
struct Global { Global() { std::cout << "first "; } ~Global() { std::cout << " last"; } } global;
int main(int argc, char **argv) {
  double n;
  std::cin >> n;
  try { throw std::runtime_error(argv[1]); } catch (const std::exception &e) { std::cout << e.what() << n / 3; }
}
"""
HELPERS = r"""
#include <stdio.h>
int main(int argc, char **argv) {
  volatile long double x = argc;
  volatile __int128 big = (__int128)argc << 90;
  printf("%Lf %ld\n", x / 7, (long)(big / (argc * 1000000000000007)));
}
"""
HEADERS = "".join(f"#include <{name}.h>\n" for name in ("signal", "stdio", "stdlib", "string", "unistd"))
ARGUMENTS, STDIN = ("a b; $HOME", "-7"), b"100"
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs the host's libraries for x86-64")


def program(body: str, **options):
    return mirlab.trace(code=f"{HEADERS}int main(int argc, char **argv) {{ {body} }}", **options)


def outcome(run):
    return run.stdout, run.stderr, run.status


@pytest.fixture(scope="module")
def by_the_system(tmp_path_factory):
    known = {}

    def built_and_run(code: str):
        if code not in known:
            path = tmp_path_factory.mktemp("system") / "program"
            driver = ["c++", "-xc++"] if code is CXX else ["cc", "-xc"]
            subprocess.run([*driver, "-", "-o", path, "-lm", "-pthread"], input=code.encode(), check=True)
            done = subprocess.run([path, *ARGUMENTS], input=STDIN, capture_output=True, check=False)
            known[code] = done.stdout, done.stderr, done.returncode
        return known[code]

    return built_and_run


def swept(*values):
    return pytest.param(*values, marks=pytest.mark.sweep)


@pytest.mark.parametrize(
    ("code", "options", "needs"),
    [
        (C, {}, ""),
        (C, {"cpu": "native"}, ""),
        (CXX, {}, ""),
        (C, {"target": "riscv64", "features": "+v"}, "riscv64"),
        swept(C, {"target": "aarch64", "features": "+sve"}, "aarch64"),
        swept(C, {"target": "s390x", "cpu": "z14"}, "s390x"),
        swept(C, {"target": "ppc64le", "cpu": "pwr9"}, "ppc64le"),
        swept(C, {"target": "armv7-linux-musleabihf"}, "zig"),
        swept(HELPERS, {"target": "aarch64"}, "aarch64 zig"),
        swept(CXX, {"target": "s390x"}, "s390x zig"),
        swept(CXX, {"target": "ppc64le"}, "ppc64le zig"),
    ],
    ids=lambda value: {C: "c", CXX: "c++", HELPERS: "helpers"}.get(str(value), str(value)),
)
def test_a_program_does_what_the_systems_build_does(code, options, needs, by_the_system):
    for name in needs.split():
        install.install_zig() if name == "zig" else install.install_glibc(name)
    run = mirlab.trace(code=code, **options).run(*ARGUMENTS, stdin=STDIN)
    assert outcome(run) == by_the_system(code)
    assert run.stopped is None


@on_x86
def test_a_feature_that_is_turned_off_is_not_needed():
    """A virtual machine hides some of its processor's features, and -march=native then turns those off."""

    def emulator(code, **options):
        return platform_of(mirlab.trace(code=code, **options).compile).emulator()

    main, without = "int main(void) { return 0; }", "-xop,-tbm,-lwp,-fma4,-sse4a"
    assert emulator(main, cpu="bdver2")
    assert not emulator(main, cpu="bdver2", features=without)
    assert not emulator(main, cpu="native")
    assert emulator(main + '__attribute__((target("xop"))) void f(void) {}', cpu="native")
    ir = 'define i32 @main() "target-features"="+xop" {\n  ret i32 0\n}\n'
    assert emulator(ir)
    assert not emulator(ir, features=without)
    assert not emulator(ir.replace('"target-features"="+xop"', ""), cpu="native")  # and with no warning


@on_x86
def test_a_python_pass_is_in_what_runs():
    def adds(function):
        for instruction in function.instructions:
            if instruction.opcode == "IMUL32rr":
                instruction.opcode = "ADD32rr"

    code = "int main(int argc, char **argv) { return argc * argc; }"
    assert mirlab.trace(code=code, insert_after={"machine-cse": adds}).run("a", "b").status == 3 + 3


def test_objects_libraries_and_sources_are_linked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for value, name in enumerate("abcd"):
        Path(f"{name}.c").write_text(f"int {name}(void) {{ return {1 << value}; }}")
    build = "cc -c a.c b.c && ar rc libb.a b.o && cc -shared -fPIC c.c -o libthird.so"
    subprocess.run(build, shell=True, check=True)
    trace = program("int a(void), b(void), c(void), d(void); return a() + b() + c() + d();")
    assert trace.run(link=["a.o", "-L.", "-lb", Path("libthird.so"), "d.c"]).status == 15
    subprocess.run(["cc", "-shared", "-fPIC", "c.c", "-Wl,-soname,gone.so", "-o", "libthird.so"], check=True)
    with pytest.raises(mirlab.ToolError, match=r"cannot start the program.*gone\.so"):
        trace.run(link=["a.o", "b.o", "libthird.so", "d.c"])
    with pytest.raises(mirlab.ToolError, match="nothing defines b, c, d"):
        trace.run(link="a.o")
    with pytest.raises(mirlab.MirlabError, match=r"cannot link e\.o"):
        trace.run(link=["e.o"])


@pytest.mark.parametrize(
    ("body", "limits", "stopped"),
    [
        ("for (;;) pause();", {"timeout": 0.2}, "time"),
        ("close(1); close(2); for (;;) pause();", {"timeout": 0.2}, "time"),
        ('for (;;) puts("y");', {"output": 1000}, "output"),
        ('FILE *f = fopen("f", "w"); for (;;) fputs("yes", f);', {"output": 1000}, "output"),
        (
            "if (fork()) pause(); char *volatile p = malloc(1 << 26); memset(p, 1, 1 << 26); pause();",
            {"memory": 1 << 25},
            "memory",
        ),
    ],
)
def test_a_limit_is_not_the_programs_own_failure(body, limits, stopped):
    with pytest.warns(mirlab.MirlabWarning, match=f"the {stopped} limit"):
        run = program(body).run(**limits)
    assert (run.stopped, run.status) == (stopped, None)
    assert len(run.stdout) <= 1000


@on_x86
@pytest.mark.parametrize(
    ("body", "status"),
    [
        ("__builtin_trap();", -signal.SIGILL),
        ("raise(SIGILL);", -signal.SIGILL),
        ("*(volatile int *)8 = 0;", -signal.SIGSEGV),
        ('__asm__("blcfill %eax, %eax");', None),
        ('__asm__("vfmaddps %xmm1, %xmm1, %xmm1, %xmm1");', None),
    ],
)
def test_what_qemu_lacks_is_not_the_programs_own_failure(body, status):
    if "tbm" in Path("/proc/cpuinfo").read_text().split():
        pytest.skip("this processor has TBM")
    lacks = pytest.warns(mirlab.MirlabWarning, match="qemu-x86_64 lacks the instruction `(blcfill|vfmaddps)")
    with nullcontext() if status else lacks:
        run = program(f'fputs("own", stderr); {body}', features="+tbm").run()
    assert (run.status, run.stopped) == (status, None if status else "unsupported")
    assert run.stderr == (b"" if "blcfill" in body else b"own")


def test_an_interrupt_ends_the_program_and_its_children(tmp_path):
    pids = tmp_path / "pids"
    trace = program(
        'if (!fork() && !fork()) setsid(); FILE *f = fopen(argv[1], "a");'
        'fprintf(f, "%d ", getpid()); fclose(f); for (;;) pause();'
    )
    pids.touch()
    with pytest.raises(CancelledError):
        CancelToken(lambda: len(pids.read_text().split()) == 3).run(trace.run, pids)
    for pid in pids.read_text().split():
        subprocess.run(
            ["sh", "-c", f"while grep -qs '^State:.[^Z]' /proc/{pid}/status; do sleep 0.01; done"],
            timeout=30,
            check=True,
        )


def test_it_runs_in_an_empty_folder_that_is_then_removed():
    run = program('fclose(fopen("made", "w")); fputs(argv[0], stderr); return system("pwd; ls -A");').run()
    folder, *names = run.stdout.decode().splitlines()
    assert (names, run.stderr) == (["made"], b"../program")
    assert not os.path.lexists(folder)


def test_what_is_missing_says_how_to_get_it(tmp_path, monkeypatch):
    trace = mirlab.trace(code="int main(void) { return 0; }", target="s390x")
    for name in ("llvm-22", "lld"):
        (tmp_path / name).symlink_to(locate.home() / name)
    monkeypatch.setenv("MIRLAB_HOME", str(tmp_path))
    with pytest.raises(mirlab.ToolError, match="mirlab install glibc-s390x"):
        trace.run()
    monkeypatch.setenv("PATH", "")
    with pytest.raises(mirlab.ToolError, match=r"qemu-s390x is not on PATH.*apt install qemu-user"):
        trace.run()


@pytest.mark.parametrize(
    "triple",
    ["x86_64-apple-macosx", "x86_64-linux-gnux32", "aarch64-linux-android", "thumbv7m-none-eabi", "wasm32"],
)
def test_other_systems_are_refused(triple):
    with pytest.raises(mirlab.ToolError, match=f"cannot run a program for {triple}"):
        Platform(triple)


@pytest.mark.parametrize(
    ("args", "options", "said"),
    [
        ([["a"]], {}, "not list"),
        (["a\0"], {}, "NUL"),
        ([], {"stdin": 3}, "stdin must be"),
        ([], {"timeout": 0}, "limit on time"),
    ],
)
def test_bad_arguments_are_named(args, options, said):
    with pytest.raises(mirlab.MirlabError, match=said):
        mirlab.trace(code="int main(void) { return 0; }").run(*args, **options)


def test_another_float_abi_than_glibcs_is_refused():
    trace = mirlab.trace(code="define i32 @main() { ret i32 4 }", target="riscv64-linux-gnu")
    with pytest.raises(mirlab.ToolError, match="lp64d"):
        trace.run()


def test_the_emulators_refusal_names_this_way_out():
    history = mirlab.trace(code='int puts(const char *); int f(void) { return puts("a"); }')["f"]
    with pytest.raises(mirlab.CallError, match=r"Trace\.run"):
        history.call()


def test_zigs_first_build_for_a_target_is_announced(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(linking, "_zig_cache", lambda _: tmp_path)
    monkeypatch.setattr(linking.libraries, "find_zig", lambda: shutil.which("false"))
    run = mirlab.trace(code="int main(void) { return 0; }", target="riscv64-linux-musl")
    for announcements in (1, 0):
        with pytest.raises(mirlab.ToolError, match="cannot link"):
            run.run()
        assert capsys.readouterr().err.count("Zig is building its C libraries") == announcements
        (tmp_path / "o" / "hash").mkdir(parents=True, exist_ok=True)
        (tmp_path / "o" / "hash" / "libcompiler_rt.a").touch()
