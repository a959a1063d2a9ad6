"""Made-up logs in every JSON format, for the speed benchmark and the fuzzer.

Each session runs the same script, with the envelope fields that the real harness writes. Tool output averages about
1.5 KB.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.sample_logs.per_job import (
    inspect_ai,
    native,
    openhands,
    openhands_sdk,
    tau2_bench,
    tau_bench,
    thinkingbox,
)
from benchmarks.sample_logs.per_session import atif, claude_code, codex, mini_swe_agent, swe_agent
from benchmarks.sample_logs.scripts import Script, script
from benchmarks.sample_logs.traces import chat, langfuse, litellm, otel

_FILE_PER_SESSION: tuple[Callable[[Script], dict[str, Any]], ...] = (
    atif,
    claude_code,
    codex,
    mini_swe_agent,
    swe_agent,
)
_FILE_PER_JOB = (
    native,
    tau_bench,
    tau2_bench,
    openhands,
    openhands_sdk,
    thinkingbox,
    inspect_ai,
    otel,
    langfuse,
    litellm,
    chat,
)


def write_logs(folder: Path, *, sessions: int, turns: int = 40, output_lines: int = 30) -> dict[str, list[Path]]:
    """The files of each format, each under a folder named after it."""
    runs = [script(case, turns, output_lines) for case in range(sessions)]
    contents = {make.__name__: make(runs) for make in _FILE_PER_JOB}
    contents |= {
        make.__name__: {name: log for run in runs for name, log in make(run).items()} for make in _FILE_PER_SESSION
    }
    return {kind: [_write(folder / kind / name, log) for name, log in logs.items()] for kind, logs in contents.items()}


def _write(path: Path, log: Any) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(log, bytes):
        path.write_bytes(log)
    else:
        path.write_text("".join(json.dumps(value) + "\n" for value in (log if path.suffix == ".jsonl" else [log])))
    return path
