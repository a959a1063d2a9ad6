"""Writing made-up harness logs, and reading them back."""

import json

import polars as pl

from tautrace.pipelines.sessions.events import read_logs
from tests.support import run_stages, table_of

TOKENS = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")


def write(path, value):
    """A list becomes JSON Lines where the name says so."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(item) + "\n" for item in (value if path.suffix == ".jsonl" else [value])))
    return path


class Log:
    """The assembled events of some files, which must hold nothing to reject."""

    def __init__(self, *paths):
        self.events, rejects = read_logs(paths)
        assert rejects.is_empty(), rejects.rows()

    @property
    def ids(self):
        return self.events["session_id"].unique().sort().to_list()

    def of(self, kind, *columns):
        rows = self.events.filter(pl.col("type") == kind).select(columns)
        return rows.to_series().to_list() if len(columns) == 1 else rows.rows()

    def objects(self, kind, column):
        return [json.loads(text) for text in self.of(kind, column) if text is not None]

    def tokens(self, kind):
        return tuple(sum(count or 0 for count in self.of(kind, column)) for column in TOKENS)


def sessions_of(store, *paths):
    """The published `sessions` table of a whole run."""
    return table_of(run_stages(paths, store).snapshot, "sessions")
