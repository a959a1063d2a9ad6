"""tautrace from a notebook or a script: run the pipeline, then read, re-estimate, compare and query its results.

>>> results = run("logs/")  # doctest: +SKIP
>>> results.table("leaderboard")  # doctest: +SKIP

Tables are polars frames. A call that cannot be done raises `TautraceError`, with the cause and what to do.
"""

import sys
import warnings
from collections.abc import Iterable, Mapping
from datetime import date
from pathlib import Path
from typing import Any, cast

import polars as pl
from pydantic import ValidationError

from ..models.analyse import analyse
from ..models.answers import Comparison, Recommendation, Setup
from ..models.decide.change import DAYS, Change, change
from ..models.decide.compare import compare
from ..models.decide.why import Why
from ..models.results import AnalysisError
from ..models.settings import Settings
from .config import Config, describe_run, find_config, load_config
from .io.errors import TautraceError, UsageError, as_usage_error
from .outputs import tables
from .outputs.delivery import export_table
from .outputs.explorer import Explorer
from .outputs.formats import chosen_format, deliver
from .outputs.scope import Scope
from .outputs.sheets import with_provenance
from .outputs.text import visible
from .outputs.why import why
from .sessions.events import transcript_of
from .store.snapshot import Snapshot, list_runs, open_snapshot

__all__ = [
    "Change",
    "Comparison",
    "Config",
    "Recommendation",
    "Results",
    "Setup",
    "TautraceError",
    "UsageError",
    "Why",
    "list_runs",
    "open_results",
    "run",
]

_DEFAULT_STORE = ".tautrace"

Where = Mapping[str, str | Iterable[str]] | None
Weights = Mapping[str, float] | None


class Results:
    """One published snapshot. It never changes, whatever later runs add to the store."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot

    def __repr__(self) -> str:
        headlines = self.table("summary").select("component", "headline").rows()
        lines = [f"Results of run {self.run_id}", *(f"{component}: {text}" for component, text in headlines)]
        return visible("\n".join(lines))

    @property
    def run_id(self) -> str:
        return self._snapshot.run_id

    @property
    def table_names(self) -> list[str]:
        return tables.table_names(self._snapshot)

    @property
    def notes(self) -> dict[str, str]:
        """By table: why it is empty, or what some of its columns need."""
        return dict(self._snapshot.manifest.notes)

    def table(self, name: str, *, by: str | None = None) -> pl.DataFrame:
        """Any table of `tautrace export`. `by` repeats the estimate for each value of a context key."""
        return tables.sheet(self._snapshot, name, by=by).table

    def estimate(
        self,
        table: str = "leaderboard",
        *,
        where: Where = None,
        since: date | str | None = None,
        until: date | str | None = None,
        weights: Weights = None,
        **settings: Any,
    ) -> pl.DataFrame:
        """A result table, estimated again. Nothing is stored.

        `where` keeps the sessions with these values of `context` keys. Any other key of `[analysis]` may be given too,
        such as `baseline="small"`. What is not given stays as it was in the run.
        """
        changed = self._settings({"since": since, "until": until, "weights": weights, **settings})
        with as_usage_error(AnalysisError):
            found = analyse(self._sessions(where), changed, only={table, "leaderboard"}).tables
        return with_provenance(table, found[table], found["leaderboard"], self.run_id)

    def compare(
        self,
        a: str | Mapping[str, str],
        b: str | Mapping[str, str],
        *,
        signal: str | None = None,
        margin: float | None = None,
        where: Where = None,
    ) -> Comparison:
        """Judge the candidate `a` against `b`. Each is an arm, or a combination such as `{"model": "small", …}`."""
        with as_usage_error(AnalysisError):
            return compare(self._sessions(where), self._snapshot.settings, a, b, signal=signal, margin=margin)

    def change(self, day: date | str, *, days: int = DAYS, where: Where = None) -> Change:
        """The `days` before this day against as many from it, within the same people, arms and weekdays."""
        try:
            first = date.fromisoformat(day) if isinstance(day, str) else date(day.year, day.month, day.day)
        except ValueError:
            raise UsageError(f"{day!r} is not a date. Write it as 2026-03-31.") from None
        with as_usage_error(AnalysisError):
            return change(self._sessions(where), self._snapshot.settings, first, days)

    def why(
        self,
        a: str | Mapping[str, str] | None = None,
        b: str | Mapping[str, str] | None = None,
        *,
        where: Where = None,
        since: date | str | None = None,
        until: date | str | None = None,
    ) -> Why:
        """What goes wrong most, for all arms or for `a`; or what accounts for the gap between `a` and `b`."""
        settings = self._settings({"since": since, "until": until, "weights": None})
        with as_usage_error(AnalysisError):
            return why(self._sessions(where), settings, self._snapshot.config, a, b)

    def recommendation(
        self,
        component: str | None = None,
        *,
        where: Where = None,
        since: date | str | None = None,
        until: date | str | None = None,
        weights: Weights = None,
    ) -> Recommendation:
        """Whether to switch, keep, keep the cheaper or wait. By default, for the first component on the board."""
        explorer = Explorer(self._snapshot)
        if (name := component or next(iter(explorer.components), None)) not in explorer.components:
            asked, known = f" for {component!r}" if component else "", ", ".join(explorer.components) or "none"
            raise UsageError(f"There is no board{asked}. The components are: {known}.")
        with as_usage_error(AnalysisError):
            for _, found in explorer.recommendations(self._scope(where, since, until, weights), name):
                return found
        raise UsageError(f"No session with a {name} matches these filters.")

    def setup(
        self,
        *,
        where: Where = None,
        since: date | str | None = None,
        until: date | str | None = None,
        weights: Weights = None,
    ) -> Setup | None:
        """The recommended arms together, against today's. None unless several components are ranked."""
        with as_usage_error(AnalysisError):
            return Explorer(self._snapshot).setup(self._scope(where, since, until, weights))

    def sql(self, query: str) -> pl.DataFrame:
        """One SELECT over the tables and `events`, in DuckDB's SQL."""
        from .outputs import sql

        return sql.query(self._snapshot, query)

    def transcript(self, session_id: str) -> pl.DataFrame:
        """A session's events in order. Their `index` is what the `events` of the table `evidence` refer to."""
        events = transcript_of(self._snapshot, session_id)
        if events.is_empty():
            raise UsageError(f"There is no session {session_id!r}. The table `sessions` lists them.")
        return events

    def export(self, table: str, path: str | Path, *, format: str | None = None, by: str | None = None) -> None:
        """Write a table with its stamp, in the format that the file's ending names. `report` is the HTML report."""
        chosen = chosen_format(format, Path(path), "csv")
        deliver(export_table(self._snapshot, table, format=chosen.name, by=by), Path(path))

    def _scope(self, where: Where, since: date | str | None, until: date | str | None, weights: Weights) -> Scope:
        asked = self._settings({"since": since, "until": until, "weights": weights})
        first, last = (since and asked.since) or None, (until and asked.until) or None
        first = cast("date | None", first)  # "14d" passes through to the settings, which know it
        return Scope(first, last, _segments(where), tuple((weights or {}).items()), all_signals=True)

    def _sessions(self, where: Where) -> pl.DataFrame:
        sessions = Scope(segments=_segments(where)).select(self._snapshot.session_table())
        if where and sessions.is_empty():
            raise UsageError(f"No session has {dict(where)}. The `context:` columns of `sessions` hold the values.")
        return sessions

    def _settings(self, changes: Mapping[str, Any]) -> Settings:
        from .publish.versions import under_index

        stored = self._snapshot.settings.model_dump()
        signals = [signal.name for signal in self._snapshot.manifest.signals]
        if unknown := sorted(set(changes["weights"] or ()) - set(signals)):
            raise UsageError(f"There is no signal {unknown[0]!r}. They are: {', '.join(signals)}.")
        for key, value in changes.items():
            if value is not None:
                merges = key in ("weights", "causal", "compare") and isinstance(value, Mapping)
                stored[key] = {**stored[key], **value} if merges else value
        try:
            asked = Settings.model_validate(stored)
        except ValidationError as error:
            problems = (f"{'.'.join(map(str, found['loc']))}: {found['msg']}".lstrip(": ") for found in error.errors())
            raise UsageError("; ".join(problems)) from None
        asked = under_index(asked, self._snapshot.settings) if changes.get("index") else asked
        return self._snapshot.with_findings(asked)


def _segments(where: Where) -> tuple[tuple[str, tuple[str, ...]], ...]:
    return tuple((key, (v,) if isinstance(v, str) else tuple(v)) for key, v in (where or {}).items())


def run(
    *inputs: str | Path,
    store: str | Path = _DEFAULT_STORE,
    config: Config | str | Path | None = None,
    set_arms: Mapping[str, str] | None = None,
    relabel: bool = False,
    strict: bool = False,
) -> Results:
    """Do what `tautrace run` does: add what is new in these files, folders or globs, estimate and publish.

    `config` is a `Config` or the path of one; by default ./tautrace.toml, if it exists. That one needs
    `tautrace approve` if it runs code, sends anything or writes outside its folder.
    """
    from .orchestration import runner

    path, config = (None, config) if isinstance(config, Config) else (find_config(config), load_config(config))
    print(visible(" ".join(describe_run(path, config, inputs or config.inputs))), file=sys.stderr)
    report = runner.run(inputs, store=store, config=config, set_arms=set_arms, relabel=relabel, strict=strict)
    if report.judge_spend:
        print(report.judge_spend, file=sys.stderr)
    for warning in report.warnings:
        warnings.warn(warning, stacklevel=2)
    return Results(report.snapshot)


def open_results(store: str | Path = _DEFAULT_STORE, *, run_id: str | None = None) -> Results:
    """The store's newest snapshot, or one that `list_runs` names."""
    return Results(open_snapshot(store, run_id))
