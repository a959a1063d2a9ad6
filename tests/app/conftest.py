import os

import pytest

from benchmarks import app_driver
from tautrace.pipelines.demo.demo import run_demo
from tests.app import logs


@pytest.fixture(scope="session")
def demo(built_once):
    return built_once("demo", lambda store: run_demo(store, sessions=2500))


@pytest.fixture(scope="session")
def awkward(tmp_path_factory):
    return logs.store_of(tmp_path_factory.mktemp("awkward"), logs.awkward(), bad_line=True)


@pytest.fixture(scope="module")
def browser():
    if app_driver.find_chromium() is None:
        if os.environ.get("TAUTRACE_REQUIRE_ALL"):
            pytest.fail("Chromium is required, but is not on PATH")
        pytest.skip("Chromium is not on PATH")
    with app_driver.chromium() as started:
        yield started


@pytest.fixture
def page(browser):
    """A visitor whose test fails if a page throws, or asks for anything but the app's own files."""
    problems = []

    def note_request(request):
        path = request.url.partition("?")[0]
        if not path.startswith(("http://127.0.0.1:", "blob:", "data:")) or "planted" in path:
            problems.append(request.url)

    with app_driver.new_page(browser) as opened:
        opened.on("request", note_request)
        opened.on("pageerror", lambda error: problems.append(error.message))
        yield opened
    assert problems == []
