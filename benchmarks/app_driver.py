"""Starting the real app and a real browser, for the app's benchmark and its tests."""

import http.client
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from tautrace.pipelines.io.access import KEY_VARIABLE, Access

if TYPE_CHECKING:
    from playwright.sync_api import Browser, Page

PATIENCE_SECONDS = 180
ACCESS = Access(secrets.token_hex(24), "tautrace app")
# Without these, Chromium calls its maker's services as it starts.
_QUIET = ("--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic")
_DRAWN = """([wanted, finished]) => {
    const end = document.querySelector('.page-end'), app = document.querySelector('[data-testid=stApp]');
    if (document.querySelector('[data-testid=stException]')) return true;
    const charts = [...document.querySelectorAll('[data-testid=stVegaLiteChart]')];
    return end && wanted.every(part => end.dataset.address.includes(part))
        && (!finished || app.dataset.testScriptState === 'notRunning' && !document.querySelector('[data-stale=true]'))
        && !document.querySelector('[data-testid=stSkeleton]')
        && charts.every(chart => chart.querySelector('svg.marks'));
}"""


def find_chromium() -> str | None:
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@contextmanager
def chromium() -> Iterator["Browser"]:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=find_chromium(), args=[*_QUIET, "--disable-gpu", "--no-first-run"]
        )
        yield browser
        browser.close()


def new_page(browser: "Browser") -> "Page":
    """A visitor on a laptop who has been let in before, with nothing cached."""
    page = browser.new_page(viewport={"width": 1366, "height": 860})
    name, value = ACCESS.cookie
    page.context.add_cookies([{"name": name, "value": value, "url": "http://127.0.0.1"}])
    page.set_default_timeout(PATIENCE_SECONDS * 1000)
    return page


def wait_until_drawn(page: "Page", *address_parts: str, finished: bool = True) -> None:
    """Until the view whose address holds these parts is on screen, charts and all.

    `finished` also waits for what a page works out after it is drawn, such as the guardrails of the leading arm.
    """
    page.wait_for_function(_DRAWN, arg=[list(address_parts), finished], polling=25)


@contextmanager
def serving_app(store: Path, *options: str) -> Iterator[str]:
    """`tautrace app` on a free port; yields its address."""
    with serving(
        ["tautrace.pipelines.cli.main", "app", "--store", str(store), *options, "--port"], store.parent
    ) as url:
        yield url


@contextmanager
def serving(command: Sequence[str], folder: Path) -> Iterator[str]:
    """`command` is a Python module with its arguments, of which the last is the flag for the port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = subprocess.Popen(
        [sys.executable, "-m", *command, str(port)],
        cwd=folder,
        env=os.environ | {KEY_VARIABLE: ACCESS.key},
        stdout=subprocess.DEVNULL,
    )
    try:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not _answers(port):
            if server.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command[0]} did not start")
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.kill()
        server.wait()


def _answers(port: int) -> bool:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=5)
    try:
        connection.request("GET", "/_stcore/health")
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()
