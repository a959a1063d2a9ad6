import os
import stat
import sys

import pytest

from tautrace.pipelines import api
from tautrace.pipelines.cli import main
from tautrace.pipelines.config import Config, describe_run, load_config, shows_transcripts
from tautrace.pipelines.io.errors import UsageError
from tautrace.pipelines.orchestration.forget import forget
from tautrace.pipelines.outputs.formats import replace_file
from tautrace.pipelines.settings.trust import NotApprovedError
from tests.support import run_stages, traffic, write_log

EXPORT = '[[exports]]\ntable = "leaderboard"\nformat = "csv"\npath = "{}"\n'
CODE = '[[signals.functions]]\nname = "own"\nfunction = "cloned_signal:score"\n'
JUDGE = '[judge]\nbase_url = "http://127.0.0.1:9/v1"\nmodel = "m"\napi_key_env = "SOME_KEY"\n'
ACTS = {
    CODE: "run the Python module cloned_signal",
    'readers = "cloned_reader:READER"': "run the Python module cloned_reader",
    JUDGE: r"send transcripts, with the key in \$SOME_KEY, to the judge at 127.0.0.1:9",
    '[webhook]\nurl_env = "HOOK"': r"send alerts to the webhook in \$HOOK",
    '[cluster]\nscheduler = "tcp://127.0.0.1:9"': "send work to the Dask scheduler at 127.0.0.1:9",
    'inputs = "s3://bucket/logs"': "send signed requests to S3 for s3://bucket",
    EXPORT.format("../notes.txt"): "write .*notes.txt",
    EXPORT.format("up/notes.txt"): "write .*notes.txt",
    EXPORT.format(".git/config"): "write .*config",
}


@pytest.fixture
def clone(tmp_path, monkeypatch):
    (folder := tmp_path / "clone").mkdir()
    (folder / "up").symlink_to(tmp_path)
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield folder
    sys.modules.pop("cloned_signal", None)


def command(monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", ["tautrace", *arguments])
    monkeypatch.setattr(main.gc, "freeze", lambda: None)
    with pytest.raises(SystemExit) as stopped:
        main.main()
    return stopped.value.code


@pytest.mark.parametrize(("text", "act"), ACTS.items())
def test_a_found_config_acts_only_once_it_is_named_or_approved(clone, monkeypatch, text, act):
    (clone / "tautrace.toml").write_text(text)
    with pytest.raises(NotApprovedError, match=f"(?s){act}.*tautrace approve"):
        load_config()
    assert str(clone) not in sys.path
    assert shows_transcripts(None)
    named = load_config("tautrace.toml")
    assert command(monkeypatch, "approve") == 0
    assert load_config() == named
    assert {path.name for path in clone.iterdir()} == {"up", "tautrace.toml"}
    (clone / "tautrace.toml").write_text(text + "\n# changed")
    with pytest.raises(NotApprovedError):
        load_config()


def test_a_harmless_found_config_just_works_and_puts_nothing_on_the_path(clone):
    (clone / "tautrace.toml").write_text("keep_snapshots = 3\n" + EXPORT.format("out/board.csv"))
    assert load_config().keep_snapshots == 3
    assert str(clone) not in sys.path


def test_approval_covers_the_code_and_what_it_imports_and_only_this_folder(clone, monkeypatch):
    files = {"tautrace.toml": CODE, "cloned_signal.py": "from helpers.deep import score", "helpers/deep.py": ""}
    for folder in (clone, clone / "copy"):
        (folder / "helpers").mkdir(parents=True)
        for name, text in files.items():
            (folder / name).write_text(text)
    for name in ("cloned_signal.py", "helpers/deep.py"):
        command(monkeypatch, "approve")
        (clone / "unrelated.py").write_text(name)
        assert load_config().signals.functions
        (clone / name).write_text(files[name] + "\nchanged = 1")
        with pytest.raises(NotApprovedError):
            load_config()
    monkeypatch.chdir(clone / "copy")
    with pytest.raises(NotApprovedError):
        load_config()


def test_no_command_runs_the_code_of_a_found_config(clone, monkeypatch, capsys):
    from tautrace.pipelines.orchestration.definitions import build_definitions

    monkeypatch.setattr("tautrace.pipelines.cli.run.tune_memory", lambda: None)
    (clone / "tautrace.toml").write_text(CODE)
    (clone / "cloned_signal.py").write_text("open('ran', 'w').close()")
    write_log(clone / "log.jsonl", traffic(2))
    for name in ("run", "inspect", "plan", "nightly"):
        assert command(monkeypatch, name, "log.jsonl") == 2
        assert "tautrace approve" in capsys.readouterr().err
    for call in (lambda: api.run("log.jsonl"), build_definitions):
        with pytest.raises(NotApprovedError):
            call()
    assert {path.name for path in clone.iterdir()} == {"up", "tautrace.toml", "cloned_signal.py", "log.jsonl"}


@pytest.mark.parametrize(("answer", "said"), [("y", "Name the logs"), ("", "not approved")])
def test_a_terminal_is_asked(clone, monkeypatch, capsys, answer, said):
    (clone / "tautrace.toml").write_text(JUDGE)
    with open(os.devnull) as stdin:
        for stream in (stdin, sys.stderr):
            monkeypatch.setattr(stream, "isatty", lambda: True)
        monkeypatch.setattr(stdin, "readline", lambda: answer + "\n")
        monkeypatch.setattr(sys, "stdin", stdin)
        command(monkeypatch, "nightly")
    assert said in capsys.readouterr().err


def test_the_config_inside_a_store_does_nothing(clone):
    source = "def score(timeline):\n    return timeline.select('session_id', score=1.0)"
    (clone / "cloned_signal.py").write_text(source)
    (clone / "tautrace.toml").write_text(CODE + EXPORT.format("../notes.txt"))
    run_stages([write_log(clone / "log.jsonl", traffic(3))], clone / "store", load_config("tautrace.toml"))
    (clone.parent / "notes.txt").write_text("mine")
    del sys.modules["cloned_signal"]

    forget(clone / "store", sessions=["s0000"])
    results = api.open_results(clone / "store")
    results.export("report", clone / "report.html")
    assert results.transcript("s0001").height
    run_stages([clone / "log.jsonl"], clone / "store")
    assert "cloned_signal" not in sys.modules
    assert (clone.parent / "notes.txt").read_text() == "mine"


def test_links_and_dagster_settings_in_a_cloned_store_are_not_followed(clone):
    from tautrace.pipelines.orchestration.service import _require_approved_settings

    logs, store = [write_log(clone / "log.jsonl", traffic(2))], clone / "store"
    run_stages(logs, store)
    (store / "dagster" / "dagster.yaml").write_text("run_launcher: {module: mine, class: Launcher}")
    with pytest.raises(NotApprovedError):
        _require_approved_settings(store / "dagster" / "dagster.yaml")
    (store / "scores").rename(clone.parent / "elsewhere")
    (store / "scores").symlink_to(clone.parent / "elsewhere")
    with pytest.raises(UsageError, match="is a link"):
        run_stages(logs, store)
    (clone / ".board.csv.new").symlink_to(clone.parent / "notes.txt")
    replace_file(clone / "board.csv", b"rows")
    assert not (clone.parent / "notes.txt").exists()


def test_a_run_names_its_config_and_hosts_but_no_secret(clone):
    config = Config(webhook={"url": "https://me:pw@chat.example/hook/secret"})
    assert describe_run(clone / "a.toml", config, ["s3://logs/day", "here"]) == [
        f"Config: {clone / 'a.toml'}.",
        "It sends signed requests to S3 for s3://logs.",
        "It sends alerts to the webhook at chat.example.",
    ]


@pytest.mark.parametrize(("parent_mode", "closed"), [(0o755, 0o077), (0o2775, 0o007)])
def test_a_new_store_is_its_owners_alone_unless_the_folder_is_a_groups(tmp_path, parent_mode, closed):
    (tmp_path / "team").mkdir()
    (tmp_path / "team").chmod(parent_mode)
    before = os.umask(0o022)
    try:
        run_stages([write_log(tmp_path / "log.jsonl", traffic(2))], store := tmp_path / "team" / "store")
    finally:
        os.umask(before)
    for path in (store, *store.rglob("*.parquet"), *store.rglob("*.json")):
        assert not path.stat().st_mode & closed
        assert bool(path.stat().st_mode & stat.S_IRGRP) == (closed == 0o007)
