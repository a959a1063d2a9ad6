import gc
import os
import sys
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

from tautrace.pipelines.store.snapshot import open_snapshot
from tests.support import run_stages

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

MAIN = sys.modules["__main__"]
SHARED = Path(os.environ.get("TAUTRACE_SHARED", Path(__file__).resolve().parents[2] / "shared"))

# These start first, so that the workers end together.
LONGEST = (
    "pipelines/test_orchestration.py",
    "app/test_browser.py",
    "pipelines/ingest/test_changing_files.py",
    "models/estimator/test_calibration.py",
    "app/test_one_answer.py",
    "pipelines/test_cases.py",
    "pipelines/test_faults.py",
    "pipelines/simulate/test_demo.py",
    "test_released.py",
    "signals/test_signals_corpus.py",
)

gc.set_threshold(100_000, 20, 20)  # importing and collecting make many objects and no garbage


def pytest_xdist_auto_num_workers():
    """One more than the cores, as tests also wait: for a daemon's next minute, a browser or the disk."""
    return (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1) + 1


def pytest_collection_modifyitems(items):
    places = {Path(__file__).parent / name: place for place, name in enumerate(LONGEST)}
    items.sort(key=lambda item: places.get(item.path, len(places)))


@pytest.fixture(scope="module", autouse=True)
def libraries_set_aside():
    """Streamlit and statsmodels collect garbage as they go, and need not look through all that is imported."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def built_once(tmp_path_factory):
    """The snapshot of a store that `build(path)` makes once for all the workers. No test may write to it."""
    own = tmp_path_factory.getbasetemp()
    folder = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "stores"
    folder.mkdir(exist_ok=True)

    def snapshot(name, build):
        with FileLock(folder / f"{name}.lock"):
            if not (folder / f"{name}.built").exists():
                build(folder / name)
                (folder / f"{name}.built").touch()
        return open_snapshot(folder / name)

    return snapshot


@pytest.fixture(scope="session", autouse=True)
def approvals_kept_apart(tmp_path_factory):
    """No test, nor any command that it starts, reads or writes the user's own approvals."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(autouse=True)
def own_main_module(monkeypatch):
    """Streamlit's AppTest leaves its script as `__main__`, which a process spawned in a later test would run."""
    monkeypatch.setitem(sys.modules, "__main__", MAIN)


@pytest.fixture(scope="session")
def shared():
    """The folder of public logs and worked examples, which is not part of this repository."""
    if not (SHARED / "corpus").is_dir():
        if os.environ.get("TAUTRACE_REQUIRE_ALL"):
            pytest.fail(f"the corpus is required, but {SHARED} does not hold it")
        pytest.skip("the corpus is absent; set TAUTRACE_SHARED to the folder that holds it")
    return SHARED


@pytest.fixture(scope="session")
def corpus(shared):
    return shared / "corpus"


@pytest.fixture(scope="session")
def corpus_snapshot(corpus, built_once):
    """Of these folders of the corpus, under the default settings."""

    def snapshot(*folders):
        name = "+".join(folders).replace("/", "-")
        return built_once(name, lambda store: run_stages([corpus / each for each in folders], store))

    return snapshot
