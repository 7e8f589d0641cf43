"""The explorer among a notebook's cells, keys and kernels."""

import re
from contextlib import suppress
from urllib.error import HTTPError
from urllib.request import urlopen

import nbclient
import nbformat
import pytest
from nbformat.sign import NotebookNotary
from playwright.sync_api import TimeoutError as BrowserTimeoutError
from playwright.sync_api import expect

import mirlab
from tests.browser import (
    check_text,
    chromium,
    close_notebooks,
    in_python,
    jupyterlab,
    open_notebook,
    run_notebook,
    showing,
    write_notebook,
)
from tests.test_display import ASM, HOSTILE, NAME
from tests.workloads import in_sweep, spill_storm

CODE = "int f(int a, int b) { return (a + b) * b; } int g(int a) { return a * 77; }"
TRACE = f"import mirlab\nrun = mirlab.trace(code={CODE!r}, target='x86_64')\n"
EXPLORE = TRACE + "explorer = mirlab.explore(run)\nexplorer"
HOSTILE_CELL = f"import mirlab\nmirlab.trace(code={HOSTILE!r}, target='s390x')"
GONE = "Run the cell again"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    with jupyterlab(folder) as server:
        yield folder, server


@pytest.fixture(scope="module")
def window():
    with chromium() as page:
        yield page


@pytest.fixture
def page(lab, window):
    yield window
    close_notebooks(window)


@pytest.fixture
def new_page(page):
    """One that has no explorer's styles or scripts left in it."""
    page.goto("about:blank")
    return page


@pytest.fixture
def opened(lab, page, request):
    folder, server = lab
    path = write_notebook(
        folder, f"{request.node.name[:40].replace('[', '-').rstrip(']')}.ipynb", EXPLORE, "'next'"
    )
    run_notebook(page, server, path.name)
    explorer = page.locator(".ml-explorer")
    showing(explorer, "diff")
    yield page, explorer, path


def test_the_tour_in_jupyterlab(lab, page):
    _, server = lab
    run_notebook(page, server, "00-tour.ipynb")
    with pytest.raises(HTTPError, match="403"):
        urlopen(f"{server[0]}/api/contents")
    assert page.locator("[data-mime-type='application/vnd.jupyter.stderr']").all_inner_texts() == []
    expect(page.locator(".ml-explorer")).to_have_count(2)
    expect(page.locator(".ml-static").last).to_have_class(re.compile("mathjax_ignore"))
    assert page.locator(".jp-OutputArea mjx-container").count() == 0
    explorer = page.locator(".ml-explorer").first
    stage = explorer.locator(".ml-stage")
    showing(explorer, "diff", 0)
    expect(stage).to_contain_text("define dso_local")

    cells = page.locator(".jp-Cell").count()
    explorer.locator("h3").click()
    for pane, key in [("diff", "1"), ("cfg", "2")]:
        page.keyboard.press(key)
        page.keyboard.press("Home")
        showing(explorer, pane, 0)
        first = stage.inner_text()
        page.keyboard.press("ArrowDown")
        page.keyboard.press("j")
        showing(explorer, pane, r"[1-9]\d*")
        assert stage.inner_text() != first
    # In a notebook, 1 and m turn a cell into Markdown.
    page.keyboard.press("m")
    page.keyboard.press("1")
    assert page.locator(".jp-Cell").count() == cells
    assert page.locator(".jp-CodeCell .ml-explorer").count() == 2

    vreg = stage.locator(".tv:visible").first
    name = vreg.inner_text()
    vreg.click()
    expect(explorer.locator(".ml-inspector")).to_contain_text(name)
    shown = explorer.locator("h3").inner_text()
    assert in_python(page, "print(explorer.selection, history[explorer.step].name)") == f"{name} {shown}"

    in_python(page, "explorer.step = 'virtregrewriter'; explorer.selection = '$r2d'")
    expect(explorer.locator("h3")).to_have_text("virtregrewriter")
    expect(stage.locator(".ml-selected").first).to_have_text("$r2d")


def test_the_notebooks_keys_work_from_inside(opened):
    page, explorer, path = opened
    explorer.locator("h3").click()
    page.keyboard.press("j")
    with page.expect_response(lambda reply: reply.request.method == "PUT" and path.name in reply.url):
        page.keyboard.press("Control+s")
    assert nbformat.read(path, 4).cells[0].execution_count == 1
    page.keyboard.press("Shift+Enter")
    expect(page.locator(".jp-InputPrompt").first).to_have_text("[3]:")


def test_python_and_the_screen_agree_after_a_race(opened):
    page, explorer, _ = opened
    start = "code => { window.jupyterapp.shell.currentWidget.sessionContext.session.kernel.requestExecute({code}) }"
    for assignment, expected in [
        ("selection = '%0'", "%0"),
        ("selection = None", None),
        ("pane = 'diff'", "%3"),
    ]:
        # The clicks reach the kernel only after it has made its assignment.
        page.evaluate(start, f"import time; time.sleep(1.5); explorer.{assignment}")
        for vreg in ("%1", "%2", "%3"):
            explorer.locator(".ml-stage .tv", has_text=vreg).first.click()
        in_python(page, "pass")
        page.wait_for_timeout(700)
        assert in_python(page, "print(explorer.selection)") == str(expected)
        assert set(explorer.locator(".ml-stage .ml-selected").all_inner_texts()) == {expected} - {None}

    in_python(page, "explorer.function = 'g'; explorer.step = 'virtregrewriter'; explorer.selection = '$rax'")
    expect(explorer.locator(".ml-stage .ml-selected").first).to_have_text("$eax")
    assert (
        in_python(page, "print(explorer.function, explorer.history[explorer.step].name)")
        == "g virtregrewriter"
    )


def test_a_reload_and_a_saved_notebook_restore_the_view(lab, opened):
    page, explorer, path = opened
    explorer.locator(".ml-cell .tv", has_text="%1").first.click()
    expect(explorer.locator(".ml-value-path")).to_contain_text("$")
    explorer.locator(".ml-pass", has_text="virtregrewriter").click()
    page.keyboard.press("f")
    way = explorer.locator(".ml-value-path").text_content()
    assert in_python(page, "print(explorer.view['liveness'], explorer.view['selection'][0])") == "True %1"

    def is_restored():
        expect(explorer.locator("h3")).to_have_text("virtregrewriter")
        expect(explorer.locator("[aria-pressed=true]")).to_have_text(["Diff", "Flags"])

    in_python(page, "kept = explorer.view; explorer.view = {'function': 'g', 'pane': 'cfg'}")
    showing(explorer, "cfg", 0)
    in_python(page, "explorer.view = kept")
    is_restored()
    expect(explorer.locator(".ml-value-path")).to_have_text(way)

    saves_widgets = (
        "window.jupyterapp.commands.execute('@jupyter-widgets/jupyterlab-manager:saveWidgetState')"
    )
    page.evaluate(f"{saves_widgets}.then(() => null)")
    page.evaluate("window.jupyterapp.shell.currentWidget.context.save()")
    page.evaluate(f"{saves_widgets}.then(() => null)")
    page.goto("about:blank")
    open_notebook(page, lab[1], path.name)
    is_restored()
    expect(explorer.locator(".ml-value-path")).to_have_text(way)

    # On an overloaded machine, JupyterLab may not restore a saved widget at all, and the static output shows.
    for copy in (path.with_name("copy.ipynb"), path.with_name("second-copy.ipynb")):
        close_notebooks(page)
        copy.write_bytes(path.read_bytes())
        open_notebook(page, lab[1], copy.name)
        with suppress(BrowserTimeoutError):
            explorer.wait_for(timeout=20_000)
            break
    is_restored()


@pytest.mark.parametrize("value", ["%99", "$nonsense", "$xmm3", "eax", 99, -1, True, 1.0])
def test_an_invalid_selection_is_refused(value):
    explorer = mirlab.explore(mirlab.trace(code=CODE, target="x86_64"))
    explorer.selection = "%1"
    with pytest.raises(mirlab.MirlabError):
        explorer.selection = value
    assert explorer.selection == "%1"


@pytest.mark.parametrize("end", ["restartKernel", "shutdown"])
def test_a_lost_kernel_is_announced(opened, end):
    page, explorer, _ = opened
    page.evaluate(f"void window.jupyterapp.shell.currentWidget.sessionContext.{end}()")
    if end == "restartKernel":
        expect(explorer.locator(".ml-kernel-error")).to_contain_text(GONE)
    else:
        page.wait_for_function("!window.jupyterapp.shell.currentWidget.sessionContext.session")
    explorer.get_by_role("button", name="Registers").click()
    expect(explorer.locator(".ml-stage")).to_contain_text(GONE)
    expect(explorer.locator(".ml-kernel-error")).to_contain_text(GONE)
    assert "Cannot send" not in page.content()


def test_a_dropped_connection_is_no_lost_kernel(opened):
    page, explorer, _ = opened
    page.evaluate("void window.jupyterapp.shell.currentWidget.sessionContext.session.kernel.reconnect()")
    in_python(page, "pass")
    explorer.get_by_role("button", name="Registers").click()
    expect(explorer.locator(".ml-stage")).to_contain_text("peak at")
    expect(explorer.locator(".ml-kernel-error")).to_be_hidden()


@pytest.mark.parametrize("trusted", [True, *in_sweep(False)])
def test_static_output_keeps_its_columns_and_its_dollars(lab, new_page, trusted):
    (folder, server), page = lab, new_page
    compared = f"mirlab.compare(run['f'], mirlab.trace(code={CODE!r}, target='x86_64', opt=0)['f'])"
    path = write_notebook(
        folder,
        f"{trusted}.ipynb",
        TRACE + "run['f']['virtregrewriter']",
        compared,
        "from IPython.display import HTML\nHTML('$x$')",
    )
    if trusted:
        run_notebook(page, server, path.name)
    else:
        nbformat.write(nbclient.execute(nbformat.read(path, 4)), path)
        open_notebook(page, server, path.name)
    expect(page.locator(".jp-OutputArea mjx-container").last).to_be_visible()
    assert page.locator(".jp-OutputArea mjx-container").count() == 1
    for cells in (page.locator(".ml-row > *"), page.locator(".mirlab-comparison .side")):
        left, right = (cells.nth(n).bounding_box() for n in (0, 1))
        assert left["y"] == right["y"] and left["x"] + left["width"] <= right["x"] + 1


def test_a_large_function_arrives_a_step_at_a_time_and_ends_up_the_same(lab, page):
    folder, server = lab
    in_parts = "mirlab.view.payload._LARGE = 0\nparts = mirlab.explore(run)\nparts"
    write_notebook(folder, "parts.ipynb", EXPLORE, in_parts)
    run_notebook(page, server, "parts.ipynb")
    whole, parts = (page.locator(".ml-explorer").nth(n) for n in (0, 1))
    showing(parts, "diff")

    def agree(*selectors):
        for selector in selectors:
            expected = whole.locator(selector).text_content()
            expect(parts.locator(selector)).to_have_text(expected)

    agree(".ml-passes", ".ml-stage")
    assert in_python(page, "print(len(parts._answers._payload('f')._snapshots))") == "2"
    for order in (
        "step = 'twoaddressinstruction'",
        "selection = 2",
        "selection = '%0'",
        "step = 'virtregrewriter'",
    ):
        in_python(page, f"explorer.{order}; parts.{order}")
        page.wait_for_timeout(500)
        agree("header", ".ml-stage", ".ml-inspector")
    expect(parts.locator(".ml-value-path")).to_have_text("%0 → %5 → $rdi")


def test_long_work_shows_progress_and_stops(lab, page):
    folder, server = lab
    code = "define void @small() {\nret void\n}\n" + spill_storm(20_000)
    write_notebook(folder, "stop.ipynb", f"import mirlab\nmirlab.trace(code={code!r}, target='x86_64')")
    run_notebook(page, server, "stop.ipynb")
    explorer = page.locator(".ml-explorer")
    showing(explorer, "diff")
    tools = "import psutil; print(len(psutil.Process().children()))"

    def tools_end():
        """A loaded machine takes a while to end one. Left alone, this compile would outlast the wait."""
        wait = (
            "import psutil, time\nfor _ in range(50): time.sleep(0.1 if psutil.Process().children() else 0)"
        )
        return in_python(page, f"{wait}\n{tools}") == "0"

    explorer.locator(".ml-picker").fill("f")
    page.keyboard.press("Enter")
    expect(explorer.locator(".ml-busy")).to_contain_text("Working: dump")
    assert in_python(page, tools) == "1"
    explorer.get_by_role("button", name="Stop").click()
    expect(explorer.locator(".ml-stage")).to_contain_text("Stopped")
    assert tools_end()
    page.keyboard.press("o")
    page.keyboard.type("f")
    page.keyboard.press("Enter")
    expect(explorer.locator(".ml-busy")).to_contain_text("Working: dump")
    page.evaluate("void window.jupyterapp.shell.currentWidget.sessionContext.session.kernel.interrupt()")
    expect(explorer.locator(".ml-stage")).to_contain_text("Stopped")
    assert tools_end()
    explorer.locator(".ml-picker").fill("small")
    page.keyboard.press("Enter")
    showing(explorer, "diff")
    expect(explorer.locator(".ml-busy")).to_be_hidden()


def test_users_text_stays_text_in_the_widget(lab, page):
    folder, server = lab
    write_notebook(folder, "hostile.ipynb", HOSTILE_CELL)
    run_notebook(page, server, "hostile.ipynb")
    explorer = page.locator(".ml-explorer")
    showing(explorer, "diff")
    explorer.locator("h3").click()
    check_text(page, explorer, NAME, ASM)

    expect(page.locator(".ml-static")).to_be_hidden()


@pytest.mark.parametrize("trusted", [False, *in_sweep(True)])
def test_a_notebook_whose_kernel_is_gone_shows_static_output(lab, new_page, trusted):
    (folder, server), page = lab, new_page
    path = write_notebook(folder, f"old-{trusted}.ipynb", HOSTILE_CELL)
    notebook = nbclient.execute(nbformat.read(path, 4), store_widget_state=False)
    nbformat.write(notebook, path)
    if trusted:
        NotebookNotary(data_dir=str(folder / "data")).sign(nbformat.read(path, 4))
    open_notebook(page, server, path.name)
    expect(page.get_by_text("run this cell").filter(visible=True)).to_have_count(1)
    expect(page.get_by_text(re.compile("(displaying|Loading) widget"))).to_be_hidden()
    assert ASM in page.locator(".jp-OutputArea").inner_text()
    assert page.locator(".jp-OutputArea").locator("script, img, .ml-explorer").count() == 0


def test_the_reasons_come_when_python_opens_the_why_pane(opened):
    page, explorer, _ = opened
    assert in_python(page, "print([key for key in explorer._held if 'why' in key])") == "[]"
    in_python(page, "explorer.step = 'register-coalescer'; explorer.pane = 'why'")
    expect(explorer.locator(".ml-declined").first).to_contain_text("coalescer")
    expect(explorer.get_by_role("button", name=re.compile("^shrink-wrap.*⊘"))).to_be_visible()
    explorer.get_by_role("button", name="LLVM's text").click()
    explorer.locator(".ml-debug-text [data-register='%1']").first.click()
    expect(explorer.locator(".ml-value-path")).to_contain_text("%1")
