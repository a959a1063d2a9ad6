"""Estimates under changing filters, from the code that the CLI calls. A change of weights fits nothing again."""

import multiprocessing
import os
import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

import polars as pl
import polars.selectors as cs
from cachetools import LRUCache, cached

from ...models.adjust.balance import needs_econml
from ...models.analyse import analyse, analyse_study
from ...models.answers import Comparison
from ...models.attrition import COUNTABLE
from ...models.decide.compare import judge, pairing
from ...models.results import Analysis
from ...models.sessions import ARM, BOARD_COLUMNS, ELIGIBLE
from ...models.settings import Settings
from ...models.study import Study
from ..io.errors import TautraceError
from ..store.snapshot import Snapshot, open_snapshot
from .scope import Scope

P = ParamSpec("P")
T = TypeVar("T")

BOARD_TABLES = ("leaderboard", "effects", "costs", "summary")
_FROM_A_STUDY = {*BOARD_TABLES, "trends", "daily"}  # these need no column but the estimator's
_MOST_STUDIES = 2  # filtered ones, and as many pairs; each holds about 400 bytes a session


def keeper(size: int) -> Callable[[Hashable, Callable[[], T]], T]:
    """A function that makes the value of a key once, however many threads ask, and keeps the latest few."""
    return cached(LRUCache(size), key=lambda key, _: key, condition=threading.Condition())(lambda _, make: make())


class Estimates:
    def __init__(self, snapshot: Snapshot, *, serving: bool = False) -> None:
        self.snapshot, self._serving = snapshot, serving
        self._lasting, self._recent, self._pairs = keeper(64), keeper(_MOST_STUDIES), keeper(_MOST_STUDIES)
        self._columns: dict[str, pl.Series] = {}
        self._reading = threading.Lock()

    def sessions(self, wanted: cs.Selector) -> pl.DataFrame:
        """These columns of the session table. Each is read once, when it is first needed."""
        scan = self.snapshot.scan_sessions()
        try:
            names = scan.select(wanted).collect_schema().names()
            with self._reading:
                if missing := [name for name in names if name not in self._columns]:
                    self._columns |= scan.select(missing).collect(engine="in-memory").rechunk().to_dict()
        except (OSError, pl.exceptions.ComputeError) as error:
            raise TautraceError(f"Cannot read the sessions of the snapshot {self.snapshot.path}: {error}") from error
        return pl.DataFrame([self._columns[name] for name in names])

    def tables(
        self, scope: Scope, settings: Settings, component: str, names: Sequence[str], idle: Sequence[str]
    ) -> Analysis:
        """`idle` names signals of weight 0 that the caller will not show."""
        if not set(names) <= _FROM_A_STUDY:
            return analyse(scope.select(self.sessions(cs.all())), settings, only=names, components=[component])
        study = self._study(scope).reweighted(settings, shown=[component], without=_spared(idle))
        return analyse_study(study, names)

    def compare(
        self,
        scope: Scope,
        settings: Settings,
        sides: tuple[Mapping[str, str], Mapping[str, str]],
        idle: Sequence[str],
        *,
        signal: str | None,
        margin: float | None,
        segments: bool,
        costs: Mapping[str, float],
    ) -> Comparison:
        study = self._study(scope)
        key = (scope.of_sessions, *(tuple(side.items()) for side in sides))
        sessions = study.sessions.drop("task_costs", strict=False)
        pair = self._pairs(key, lambda: pairing(sessions, study.settings, *sides, costs={}))
        pair = replace(pair, costs=costs, study=pair.study.reweighted(settings, shown=(), without=_spared(idle)))
        return judge(pair, signal=signal, margin=margin, segments=segments)

    def run(
        self, scope: Scope, method: Callable[Concatenate["Estimates", Scope, P], T], *args: P.args, **more: P.kwargs
    ) -> T:
        """One of the methods above: here, or in the helper process if it would load EconML into a server."""
        if self._serving and self.needs_worker(scope):
            return self.run_in_worker(scope, method, *args, **more)
        return method(self, scope, *args, **more)

    def run_in_worker(
        self, scope: Scope, method: Callable[Concatenate["Estimates", Scope, P], T], *args: P.args, **more: P.kwargs
    ) -> T:
        return in_worker(partial(_run, self.snapshot.folder.path, self.snapshot.run_id, method, scope, *args, **more))

    def prepare(self) -> None:
        """Read and code the sessions, which every estimate starts from."""
        self._study(Scope())

    def needs_worker(self, scope: Scope) -> bool:
        return needs_econml(self._study(scope))

    def _study(self, scope: Scope) -> Study:
        scope = scope.of_sessions

        def make() -> Study:
            sessions = scope.select(self._lasting("input", self._input))
            return Study(sessions, scope.settings(self.snapshot.settings, []))

        return (self._recent if scope.changes_data else self._lasting)(scope, make)

    def _input(self) -> pl.DataFrame:
        """In the estimator's order and with arms and users as codes, so that no filter has to sort or hash them."""
        sessions = self.sessions(BOARD_COLUMNS)
        sessions = sessions if sessions["session_id"].is_sorted() else sessions.sort("session_id")
        coded = ARM.all | ELIGIBLE.all | cs.by_name("user_id", require_all=False)
        return sessions.drop("session_id").with_columns(coded.cast(pl.Categorical))


def _spared(idle: Sequence[str]) -> set[str]:
    """Even at weight 0, a countable signal can put a caveat on the board."""
    return set(idle).difference(COUNTABLE)


def _run(store: Path, run_id: str, method: Callable[..., T], *args: object, **more: object) -> T:
    return method(_workers_estimates(store, run_id), *args, **more)


@lru_cache(maxsize=1)
def _workers_estimates(store: Path, run_id: str) -> Estimates:
    return Estimates(open_snapshot(store, run_id))


def in_worker(work: Callable[[], T]) -> T:
    """In one helper process, as EconML is too slow and large to load into a server. `work` and its result pickle."""
    try:
        return _pool().submit(work).result()
    except BrokenProcessPool:
        _pool.cache_clear()
        raise TautraceError("The estimate stopped, most likely for want of memory. Try fewer sessions.") from None


@cache
def _pool() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn"), initializer=_end_with_parent)


def _end_with_parent() -> None:
    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(0)

    threading.Thread(target=wait, daemon=True).start()
