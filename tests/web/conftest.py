"""A daemon with its pages, and Chromium to look at them."""

import shutil
from contextlib import closing

import pytest
from playwright.sync_api import sync_playwright

from support.broker import Mosquitto
from support.command import Cli
from support.pages import ConsoleRig
from support.waiting import PATIENCE_SECONDS

# Fewer processes, which halves Chromium's CPU time. The list replaces Playwright's, so it repeats what matters there.
_LEAN = (
    "--disable-gpu",
    "--in-process-gpu",
    "--disable-site-isolation-trials",
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,SpareRendererForSitePerProcess,RenderDocument,"
    "AimEnabled,HttpsUpgrades,MediaRouter,NetworkTimeServiceQuerying,OptimizationHints,PaintHolding",
)


@pytest.fixture
def site(cli, home, broker, portraits, tmp_path):
    return ConsoleRig(cli, broker, portraits, tmp_path)


@pytest.fixture(scope="module")
def office(request, needs_mosquitto, converted_home, portraits, tmp_path_factory):
    """One running daemon for a module's tests, with the module's CONFIG. Each test leaves it as it found it."""
    folder = tmp_path_factory.mktemp("office")
    shutil.copytree(converted_home, folder / "home")
    (folder / "home/config.toml").write_text(getattr(request.module, "CONFIG", "[rules]"))
    with Mosquitto(folder) as broker, closing(Cli(folder / "home")) as cli:
        running = ConsoleRig(cli, broker, portraits, folder)
        running.start(admin=True)
        yield running
        assert "Traceback" not in running.daemon.output


@pytest.fixture(scope="module")
def launch():
    """Starts a Chromium with these arguments."""
    if not (program := shutil.which("chromium")):
        pytest.skip("needs Chromium: sudo apt install chromium")
    with sync_playwright() as playwright:
        yield lambda *arguments: playwright.chromium.launch(executable_path=program, args=[*_LEAN, *arguments])


@pytest.fixture(scope="module")
def browser(launch):
    with launch() as running:
        yield running


@pytest.fixture
def page(browser):
    """It says yes to a confirmation. A script's error or alert, or a request to another machine, fails the test."""
    surprises = []
    with browser.new_context(viewport={"width": 800, "height": 480}) as context:
        context.set_default_timeout(1000 * PATIENCE_SECONDS)
        tab = context.new_page()
        tab.on("pageerror", lambda error: surprises.append(error))
        tab.on("dialog", lambda box: (box.type == "confirm" or surprises.append(box.message), box.accept()))
        tab.on("console", lambda line: "Content Security Policy" in line.text and surprises.append(line.text))
        own = ("http://127.0.0.1:", "data:", "file:")
        tab.on("request", lambda request: request.url.startswith(own) or surprises.append(request.url))
        yield tab
    assert surprises == []
