"""Running Dagster's daemon and web UI over one store, with their history kept inside it."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import dagster as dg
from filelock import FileLock, Timeout

from ..io.access import KEY_VARIABLE
from ..io.errors import TautraceError
from ..settings.trust import NotApprovedError, approval_of
from ..store.folder import StoreFolder
from ..store.keys import server_key
from . import definitions, webserver

# JSON is valid YAML.
_INSTANCE = {
    "telemetry": {"enabled": False},
    "nux": {"enabled": False},
    "concurrency": {"runs": {"max_concurrent_runs": 1}},
    "run_retries": {"enabled": True},
    "retention": {"sensor": {"purge_after_days": 7}},
}
_UNFINISHED = [dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING]
_SECONDS_TO_STOP = 30
_SECONDS_BETWEEN_TIDYINGS = 3600
_RUNS_KEPT = 30  # each leaves a megabyte of events
_LOG_BYTES = 1 << 20
# Installed as a tool, tautrace is on the PATH and Dagster's scripts are not.
_DAEMON = "from importlib.metadata import entry_points as all; all(group='console_scripts')['dagster-daemon'].load()()"


def serve(
    store: Path,
    config: Path | None,
    inputs: Sequence[str],
    *,
    host: str,
    port: int,
    on_ready: Callable[[str, Path], None],
    found: bool = False,
) -> None:
    """Run until interrupted. `on_ready` gets the address of the web UI, once it answers, and the path of the log."""
    definitions.build_definitions(store=store, config=config, inputs=inputs, found=found)  # a wrong config fails here
    folder = StoreFolder(store)
    with folder.writing(lambda: None):
        home = folder.path / "dagster"
        home.mkdir(exist_ok=True)
    key = server_key(folder, "nightly")
    address = webserver.access_with(key).address(f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}")
    environment = {
        **os.environ,
        KEY_VARIABLE: key,
        "DAGSTER_HOME": str(home),
        "TAUTRACE_STORE": str(folder.path),
        "TAUTRACE_INPUTS": json.dumps(list(inputs)),
        **({"TAUTRACE_CONFIG": str(config.absolute())} if config else {}),
        **({"TAUTRACE_CONFIG_FOUND": "1"} if found else {}),
    }
    _require_approved_settings(home / "dagster.yaml")
    # Dagster imports modules and loads `.env` from where it runs, so it runs where a clone has put nothing.
    empty = home / "empty"
    target = ["--module-name", definitions.__name__, "--working-directory", str(empty)]
    commands = {
        "dagster-daemon": ["-c", _DAEMON, "run", *target],
        "dagster-webserver": ["-m", webserver.__name__, "--host", host, "--port", str(port), *target],
    }
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as stack:
        stack.enter_context(_only_service(home))
        _require_free(host, port)
        _prepare_history(home)
        shutil.rmtree(empty, ignore_errors=True)
        empty.mkdir()
        log = home / "service.log"
        log.write_bytes(b"")
        output = stack.enter_context(log.open("ab"))  # appending, so that it can be emptied under its writers
        processes = {}
        for name, arguments in commands.items():
            processes[name] = subprocess.Popen(
                [sys.executable, *arguments],
                env=environment,
                cwd=empty,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
            stack.callback(_stop, processes[name])
        _watch(processes, log, lambda: _answers(host, port), lambda: on_ready(address, log))


def _watch(
    processes: dict[str, subprocess.Popen[bytes]],
    log: Path,
    answers: Callable[[], bool],
    on_ready: Callable[[], None],
) -> None:
    ready, tidied = False, time.monotonic()
    try:
        while True:
            time.sleep(0.5)
            if time.monotonic() - tidied > _SECONDS_BETWEEN_TIDYINGS:
                tidied = time.monotonic()
                try:
                    tidy_history(log.parent, log)
                except Exception as error:  # a busy database or a full disk must not stop the schedule
                    print(f"Dagster's history in {log.parent} could not be trimmed: {error}", file=sys.stderr)
            for name, process in processes.items():
                if process.poll() is not None:
                    raise TautraceError(f"{name} stopped with status {process.returncode}. See {log}.")
            if not ready and (ready := answers()):
                on_ready()
    except KeyboardInterrupt:
        return


@contextmanager
def _only_service(home: Path) -> Iterator[None]:
    lock = FileLock(home / "service.lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise TautraceError(f"`tautrace nightly` is already running on {home.parent}.") from None
    try:
        yield
    finally:
        lock.release()


def _require_approved_settings(path: Path) -> None:
    """A store can come with a clone, and Dagster's settings can name any class to run."""
    if path.exists() and (content := path.read_bytes()).split() != json.dumps(_INSTANCE, indent=2).encode().split():
        approval = approval_of(path, content, ["set up Dagster, which runs whatever code it names"])
        if not approval.is_given:
            raise NotApprovedError(approval, "start `tautrace nightly` once in a terminal and answer yes")


def _prepare_history(home: Path) -> None:
    settings = home / "dagster.yaml"
    if not settings.exists():
        settings.write_text(json.dumps(_INSTANCE, indent=2))
    with dg.DagsterInstance.from_config(str(home)) as instance:
        # A run that a reboot cut short would hold the queue's one place for ever.
        for run in instance.get_runs(dg.RunsFilter(statuses=_UNFINISHED)):
            instance.report_run_failed(run, "The service was stopped during this run.")


def tidy_history(home: Path, log: Path) -> None:
    """Dagster keeps every run for ever, and its daemon logs most of a megabyte a day."""
    if log.stat().st_size > _LOG_BYTES:
        shutil.copyfile(log, log.with_suffix(".old.log"))
        os.truncate(log, 0)
    with dg.DagsterInstance.from_config(str(home)) as instance:
        # After many quiet nights, an old run is still the one that made the assets.
        made = instance.get_latest_materialization_events(instance.get_asset_keys())
        in_use = {event.run_id for event in made.values() if event}
        for run in instance.get_runs()[_RUNS_KEPT:]:
            if run.is_finished and run.run_id not in in_use:
                instance.delete_run(run.run_id)
                # That empties the run's own database, but leaves it and the run's output on disk.
                for path in (home / "history" / "runs").glob(f"{run.run_id}.db*"):
                    path.unlink()
                shutil.rmtree(home / "storage" / run.run_id, ignore_errors=True)


def _require_free(host: str, port: int) -> None:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise TautraceError(f"Cannot listen on {host}:{port} ({error.strerror}). Choose another --port.") from None


def _answers(host: str, port: int) -> bool:
    try:
        socket.create_connection((host, port), timeout=1).close()
    except OSError:
        return False
    return True


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(_SECONDS_TO_STOP)
    except subprocess.TimeoutExpired:
        process.kill()
