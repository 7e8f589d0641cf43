"""The explorer and a report in Firefox. Playwright drives only its own build of it, so this uses Selenium."""

import pytest
from selenium import webdriver
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.wait import WebDriverWait

import mirlab
from mirlab.toolchain.install import install_packages
from tests.browser import jupyterlab


@pytest.fixture
def firefox():
    folder = install_packages("firefox", "firefox", "geckodriver") / "bin"
    options = webdriver.FirefoxOptions()
    options.binary_location = str(folder / "FirefoxApp" / "firefox")
    options.add_argument("-headless")
    with webdriver.Firefox(options, webdriver.FirefoxService(str(folder / "geckodriver"))) as driver:
        driver.set_window_size(1400, 1000)
        yield driver


def wait_for(driver, selector, words=""):
    script = (
        "return [...document.querySelectorAll(arguments[0])].find(n => n.textContent.includes(arguments[1]))"
    )
    return WebDriverWait(driver, 90).until(lambda _: driver.execute_script(script, selector, words))


def use(driver):
    """On SystemZ code: follow an argument, step, and open every pane."""
    wait_for(driver, ".ml-explorer[data-showing='diff 0']")
    driver.execute_script("document.querySelector('.ml-explorer').scrollIntoView({block: 'center'})")
    wait_for(driver, ".ml-explorer .ml-cell .tv").click()
    wait_for(driver, ".ml-value-path", "→ $r")
    for key, selector, words in [
        (Keys.END, ".ml-title h3", ""),
        ("2", ".ml-box .ml-cell", ""),
        ("3", ".ml-chips button", "spills"),
        ("4", ".ml-legend", "peak at"),
        ("5", ".ml-assembly .ml-selected", "%r"),
        ("1", ".ml-diff .ml-cell", ""),
    ]:
        driver.switch_to.active_element.send_keys(key)
        assert wait_for(driver, selector, words).size["height"] > 0
    assert (
        not driver.find_element("css selector", ".ml-explorer").get_attribute("data-showing").endswith(" 0")
    )


def test_a_report(firefox, sample, tmp_path):
    firefox.get(mirlab.report(sample["sum"], tmp_path / "r.html").as_uri())
    use(firefox)
    firefox.back()
    wait_for(firefox, ".ml-explorer[data-showing^='assembly']")
    wait_for(firefox, ".ml-copy").click()
    wait_for(firefox, ".ml-copy", "Copied")


def test_the_tour(firefox, tmp_path):
    with jupyterlab(tmp_path) as (address, token):
        firefox.get(f"{address}/lab/tree/00-tour.ipynb?token={token}")
        ready = (
            "return window.jupyterapp?.shell.currentWidget?.sessionContext?.kernelDisplayStatus === 'idle'"
        )
        WebDriverWait(firefox, 90).until(lambda _: firefox.execute_script(ready))
        firefox.execute_script("window.jupyterapp.commands.execute('notebook:run-all-cells')")
        wait_for(firefox, ".ml-ir", "@gcd")
        use(firefox)
