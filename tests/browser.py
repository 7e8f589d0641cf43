"""A real Chromium, and a real JupyterLab started by `mirlab lab`."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import nbformat
from playwright.sync_api import expect, sync_playwright

import mirlab

expect.set_options(timeout=90_000)


@contextmanager
def chromium(width=1280, height=800, **options):
    """The size is a laptop's."""
    with sync_playwright() as playwright:
        path = shutil.which(os.environ.get("MIRLAB_CHROMIUM", "chromium"))
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])
        page = browser.new_page(viewport={"width": width, "height": height}, **options)
        page.set_default_timeout(90_000)
        errors = []
        page.on(
            "pageerror",
            lambda error: (
                errors.append(error)
                if "blob:" in (error.stack or "") or page.url.startswith("file:")
                else None
            ),
        )
        yield page
        browser.close()
        assert errors == []


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def jupyterlab(folder, *, dark=False, programs=None):
    """Yields the server's address and its token. `folder` gets the notebooks in `work/`."""
    settings = folder / "settings" / "@jupyterlab"
    for plugin, text in {
        "apputils-extension/themes": '{"theme": "JupyterLab %s"}' % ("Dark" if dark else "Light"),
        "apputils-extension/notification": '{"fetchNews": "false", "checkForUpdates": false}',
        "notebook-extension/tracker": '{"windowingMode": "none"}',
    }.items():
        path = settings / f"{plugin}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    port = free_port()
    places = {
        "JUPYTERLAB_SETTINGS_DIR": "settings",
        "JUPYTERLAB_WORKSPACES_DIR": "spaces",
        "JUPYTER_RUNTIME_DIR": "run",
        "JUPYTER_DATA_DIR": "data",
    }
    command = [
        (programs or Path(sys.executable).parent) / "mirlab",
        "lab",
        folder / "work",
        "--no-browser",
        f"--port={port}",
    ]
    command += [
        "--ip=127.0.0.1",
        "--LabApp.expose_app_in_browser=True",
        "--LabApp.extension_manager=readonly",
    ]
    (folder / "data").mkdir(exist_ok=True)
    log = folder / "server.log"
    with log.open("w") as output:
        env = os.environ | {name: str(folder / place) for name, place in places.items()}
        server = subprocess.Popen(command, stdout=output, stderr=output, env=env)
    try:
        while not (token := re.search(r"token=(\w{20,})", log.read_text())):
            assert server.poll() is None, log.read_text()
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}", token[1]
    finally:
        server.terminate()
        server.wait()


def command(page, name):
    page.evaluate("name => { window.jupyterapp.commands.execute(name) }", name)


def write_notebook(folder, name, *sources):
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    cells = list(map(nbformat.v4.new_code_cell, sources))
    path = Path(folder, "work", name)
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), path)
    return path


def open_notebook(page, server, name):
    """Loading JupyterLab takes seconds, so a page that has it keeps it."""
    if page.url.startswith(server[0]):
        page.evaluate("window.jupyterapp.restored.then(() => null)")  # Until then it has no commands.
        page.evaluate("path => { window.jupyterapp.commands.execute('docmanager:open', {path}) }", name)
    else:
        page.goto(f"{server[0]}/lab/tree/{name}?reset" + f"&token={server[1]}" * bool(server[1]))
    is_ready = """name => {
      const context = window.jupyterapp?.shell.currentWidget?.context;
      return context?.path === name && context.sessionContext.kernelDisplayStatus === "idle";
    }"""
    page.wait_for_function(is_ready, arg=name)


def close_notebooks(page):
    """Without saving. Their kernels end with the server."""
    page.evaluate(
        "[...window.jupyterapp.shell.widgets('main')].forEach(each => each.context && each.dispose())"
    )


def run_notebook(page, server, name):
    open_notebook(page, server, name)
    page.evaluate("window.jupyterapp.commands.execute('notebook:run-all-cells').then(() => null)")


def showing(explorer, pane, step=r"\d+"):
    expect(explorer).to_have_attribute("data-showing", re.compile(f"^{pane} {step}$"))


def in_python(page, code):
    script = """async code => {
      const future = window.jupyterapp.shell.currentWidget.sessionContext.session.kernel.requestExecute({code});
      let printed = "";
      future.onIOPub = message => { printed += message.content.text ?? message.content.evalue ?? ""; };
      await future.done;
      return printed.trim();
    }"""
    return page.evaluate(script, code)


def open_report(page, subject, path):
    page.goto(mirlab.report(subject, path).as_uri())
    explorer = page.locator(".ml-explorer")
    showing(explorer, "diff")
    return explorer


def check_text(page, explorer, name, assembly):
    """The function's name and its inline assembly are shown as they were written, in every pane."""
    expect(explorer.locator(".ml-picker")).to_have_value(name)
    for key, pane in [("1", "diff"), ("2", "cfg"), ("4", "registers"), ("5", "assembly")]:
        page.keyboard.press(key)
        showing(explorer, pane)
        expect(explorer.locator(".ml-stage")).to_contain_text(assembly)
        assert explorer.locator("script, img").count() == 0


def in_view(node):
    """Whether a click on its middle would reach it."""
    return node.evaluate("""node => {
      const { x, y, width, height } = node.getClientRects()[0];
      return node.contains(document.elementFromPoint(x + Math.min(width / 2, 30), y + height / 2));
    }""")
