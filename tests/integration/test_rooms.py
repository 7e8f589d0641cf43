"""The recipes of docs/how-to/teach-a-course.md for setting up a room, on Linux."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from playwright.sync_api import expect

from mirlab.toolchain.install import install_packages
from tests.browser import chromium, free_port, in_python, run_notebook, showing
from tests.workloads import ROOT

BIN = Path(sys.executable).parent
# Root ignores a folder's permissions unless it gives up the right to.
MORTAL = ["setpriv", "--bounding-set=-dac_override"] * (os.geteuid() == 0)


def shell(script, folder, *wrapper, **env):
    own = {name: value for name, value in os.environ.items() if not name.startswith(("MIRLAB", "PYTHONPATH"))}
    command = [*wrapper, "sh", "-euc", script]
    done = subprocess.run(command, cwd=folder, env=own | env, capture_output=True, text=True, timeout=1500)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def clone(tmp_path):
    files = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True).split("\0")[:-1]
    for name in files:
        (tmp_path / "clone" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / "clone" / name)
    return tmp_path / "clone"


@pytest.fixture(scope="module")
def toolchain(tmp_path_factory):
    home = tmp_path_factory.mktemp("opt") / "mirlab"
    shell(f"{BIN}/mirlab install; {BIN}/mirlab install 10", home.parent, MIRLAB_HOME=str(home))
    return home


def test_jupyterhub_with_a_read_only_toolchain(toolchain, tmp_path):
    proxy = install_packages("proxy", "configurable-http-proxy") / "bin"
    port, token = free_port(), secrets.token_hex()
    shutil.copytree(ROOT / "notebooks", tmp_path / "student")
    spawned = {"MIRLAB_HOME": str(toolchain), "MIRLAB_LLVM": "22"}
    settings = {
        "JupyterHub": {
            "bind_url": f"http://127.0.0.1:{port}",
            "hub_bind_url": f"http://127.0.0.1:{free_port()}",
            "authenticator_class": "dummy",
            "spawner_class": "simple",
        },
        "ConfigurableHTTPProxy": {"api_url": f"http://127.0.0.1:{free_port()}"},
        "DummyAuthenticator": {"password": token, "allow_all": True},
        "SimpleLocalProcessSpawner": {"home_dir_template": f"{tmp_path}/{{username}}"},
        "Spawner": {"environment": spawned, "args": ["--allow-root", "--LabApp.expose_app_in_browser=True"]},
    }
    (tmp_path / "hub.json").write_text(json.dumps(settings))
    shell(f"chmod -R a+rX,a-w {toolchain}; ! {' '.join(MORTAL)} touch {toolchain}/probe", tmp_path)
    env = os.environ | {"PATH": os.pathsep.join([str(BIN), str(proxy), os.defpath])}
    log = tmp_path / "hub.log"
    with log.open("w") as output:
        hub = subprocess.Popen(
            [*MORTAL, BIN / "jupyterhub", "-f", "hub.json"], cwd=tmp_path, env=env, stderr=output
        )
    try:
        while "is now running" not in log.read_text():
            assert hub.poll() is None, log.read_text()
            time.sleep(0.3)
        with chromium() as page:
            page.goto(f"http://127.0.0.1:{port}")
            page.get_by_label("Username").fill("student")
            page.get_by_label("Password").fill(token)
            page.keyboard.press("Enter")
            page.wait_for_function("window.jupyterapp")
            run_notebook(page, (f"http://127.0.0.1:{port}/user/student", None), "05-systemz-copies.ipynb")
            expect(page.get_by_text("This is LLVM 10, with the original bug.").last).to_be_attached()
            page.locator(".jp-Cell", has_text="mirlab.explore(bad)").scroll_into_view_if_needed()
            showing(page.locator(".ml-explorer"), "diff")
            assert (
                in_python(page, "print(bad.origin.compile.tool.path, my_run.failure)")
                == f"{toolchain}/llvm-10/bin/llc None"
            )
    finally:
        hub.terminate()
        hub.wait()
        shell(f"chmod -R u+w {toolchain}", tmp_path)


def test_an_environment_from_environment_yml(clone, tmp_path):
    micromamba = install_packages("micromamba", "micromamba") / "bin" / "micromamba"
    output = shell(
        f"""{micromamba} create --yes --quiet --prefix ../env --file environment.yml
        cd notebooks
        {micromamba} run --prefix {tmp_path}/env sh -ec 'mirlab doctor; jupyter execute 00-tour.ipynb 05-*.ipynb'""",
        clone,
        MIRLAB_HOME=str(tmp_path / "empty"),
        MAMBA_ROOT_PREFIX=str(tmp_path / "mamba"),
    )
    assert all(f"{tool:6} {tmp_path}/env/bin/" in output for tool in ("llc", "clang", "dot"))


def test_a_room_with_no_network(clone, toolchain, tmp_path):
    opt = toolchain.parent
    shell(
        f"""{BIN}/pip wheel --quiet . --wheel-dir ../wheels
        tar -C {opt} --exclude=mirlab/downloads -cf ../toolchain.tar mirlab
        rm -rf {toolchain}""",
        clone,
    )
    # A network namespace of its own has only the loopback device.
    output = shell(
        f"""ip link set lo up
        tar -C {opt} -xf toolchain.tar
        {sys.executable} -m venv env
        env/bin/pip install --quiet --no-index --find-links wheels mirlab
        env/bin/mirlab doctor
        cd {ROOT}; {sys.executable} -m tests.integration.tour {tmp_path}""",
        tmp_path,
        *("unshare", "--net", "--map-root-user"),
        MIRLAB_HOME=str(toolchain),
    )
    assert f"{toolchain}/llvm-22/bin/llc" in output and f"{tmp_path}/env/lib" in output
