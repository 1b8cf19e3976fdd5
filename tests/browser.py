"""A real JupyterLab in a real Chromium that can reach nothing else."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import nbformat
from playwright.sync_api import expect, sync_playwright

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"
SCREENSHOTS = NOTEBOOKS.parent / "screenshots"
PATIENCE_S = 120
expect.set_options(timeout=PATIENCE_S * 1000)


@contextmanager
def chromium(**options):
    """A page, and the list of addresses beyond this machine that it tried to load."""
    found = filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"]))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=next(found, None))
        page, outside = browser.new_page(viewport={"width": 1280, "height": 1100}, **options), []
        page.set_default_timeout(PATIENCE_S * 1000)
        page.route(
            lambda url: not url.startswith(("http://127.0.0.1", "file:", "blob:")),
            lambda route: (outside.append(route.request.url), route.abort()),
        )
        try:
            yield page, outside
        except BaseException:
            page.screenshot(path=SCREENSHOTS / "failure.png")
            raise


@contextmanager
def jupyter_lab(folder, theme="Light"):
    """Serve `folder`, and give a function from a notebook's name to its address.

    In the mode "lab", the page has the file browser beside the notebook.
    """
    private = folder / ".jupyter"
    settings = private / "settings/@jupyterlab"
    for plugin, values in {
        "apputils-extension/themes": {"theme": f"JupyterLab {theme}"},
        "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
        "notebook-extension/tracker": {"windowingMode": "none"},
    }.items():
        (file := settings / f"{plugin}.jupyterlab-settings").parent.mkdir(
            parents=True, exist_ok=True
        )
        file.write_text(json.dumps(values))
    environment = os.environ | {
        "JUPYTER_RUNTIME_DIR": str(private),
        "JUPYTER_CONFIG_DIR": str(private),
        "JUPYTERLAB_SETTINGS_DIR": str(settings.parent),
        "JUPYTERLAB_WORKSPACES_DIR": str(private),
    }
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1"]
    command += ["--port=0", "--LabApp.extension_manager=readonly", "--log-level=ERROR"]
    with subprocess.Popen(command, cwd=folder, env=environment) as process:
        try:
            server = json.loads(wait_for(lambda: _server_file(private)))
            yield (
                lambda name, mode="doc": (
                    f"{server['url']}{mode}/tree/{name}?token={server['token']}"
                )
            )
        finally:
            process.terminate()


def _server_file(folder):
    return "".join(file.read_text() for file in folder.glob("jpserver-*.json"))


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return value


def write_notebook(path, *sources):
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, path)


def open_notebook(page, address):
    page.goto(address)
    expect(page.get_by_text("(ipykernel) | Idle")).to_be_visible()


def run_all_cells(page, address=None):
    if address:
        open_notebook(page, address)
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.get_by_text("Run All Cells", exact=True).click()
