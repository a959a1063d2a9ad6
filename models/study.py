"""The session table under one set of settings, as arrays, with the work that several tables share."""

from collections import ChainMap
from collections.abc import Callable, Collection, Hashable, Iterable, MutableMapping
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from datetime import date, timedelta
from functools import wraps
from threading import Lock
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import numpy as np
import polars as pl

from .arrays import Floats, Ints, Labels, dense, labels
from .estimator.matrix import Outcome
from .metrics import METRICS, Metric, declared_metric, signal_metric
from .sessions import (
    AMOUNTS,
    ARM,
    CONTEXT,
    ELIGIBLE,
    PROPENSITY,
    SEPARATOR,
    TOTAL,
    UNITS,
    between,
    local_time,
    with_crashes_failed,
)
from .settings import Settings

POOLED_CLUSTERS = 10_000  # pooling clusters into this many moves a standard error by about 0.7%
ROUGH_CLUSTERS = 2_000  # and into this many by 1.6%, which will do for trends and interactions
EXACT_CLUSTER_ARMS = 1_000_000  # clusters times arms, beyond which they are pooled
_THREADED_SESSIONS = 100_000  # NumPy releases the interpreter's lock, but on short arrays threads only contend for it

P = ParamSpec("P")
T = TypeVar("T")
Results = MutableMapping[Hashable, Any]


def reused(work: Callable[Concatenate["Study", P], T]) -> Callable[Concatenate["Study", P], T]:
    """Done once for a study and its other arguments, and shared with every `reweighted` copy of the study.

    So its result must not depend on the weights, the baseline, `signals` or `shown`.
    """
    return _kept_in(lambda study: study.kept, work)


def reused_until_reweighted(work: Callable[Concatenate["Study", P], T]) -> Callable[Concatenate["Study", P], T]:
    return _kept_in(lambda study: study.kept_until_reweighted, work)


def _kept_in(
    store: Callable[["Study"], Results], work: Callable[Concatenate["Study", P], T]
) -> Callable[Concatenate["Study", P], T]:
    @wraps(work)
    def once(study: "Study", /, *args: P.args, **named: P.kwargs) -> T:
        results, key = store(study), (work, *args, *named.items())
        if key not in results:
            with results.setdefault((Lock, key), Lock()):  # a second thread waits for the first one's result
                if key not in results:
                    results.setdefault(key, work(study, *args, **named))
        return results[key]

    return once


class Study:
    def __init__(
        self, sessions: pl.DataFrame, settings: Settings, *, shown: Collection[str] | None = None, rough: bool = False
    ) -> None:
        self.settings, self.rough = settings, rough
        self._unwindowed = sessions if isinstance(settings.since, str) else None
        self.sessions = _with_declared_odds(_ordered(in_window(with_crashes_failed(sessions), settings)), settings)
        self.given, self.size = sessions.height, self.sessions.height  # before the date window, and in it
        windowed = settings.since is not None or settings.until is not None
        self.undated = windowed * (sessions["ts"].null_count() if "ts" in sessions.columns else sessions.height)
        self.components = sorted(ARM.filled(self.sessions), key=lambda name: (name != "model", name))
        self.shown = [name for name in self.components if shown is None or name in shown]  # those that get a board
        self.signals = [name for name in UNITS.filled(self.sessions) if self.has(TOTAL(name))]
        self.logged_signals = tuple(self.signals)  # `reweighted` may leave some out of `signals`
        self._declared = {each.name: declared_metric(each, sessions) for each in settings.metrics}
        # The names of those of `[[metrics]]` that these sessions have.
        self.metrics = [name for name, each in self._declared.items() if self.has(each.total.meta.output_name())]
        self.context_keys = sorted(CONTEXT.filled(self.sessions))
        self.kept: Results = {}
        self.kept_until_reweighted: Results = {}

    def reweighted(
        self, settings: Settings, *, shown: Collection[str] | None = None, without: Collection[str] = ()
    ) -> Self:
        """The same sessions under the weights and the baseline of `settings`, less the signals in `without`.

        The two studies share every regression, whichever of them makes it.
        """
        other = copy(self)
        other.settings = self.settings.model_copy(update={"weights": settings.weights, "baseline": settings.baseline})
        other.shown = [name for name in self.components if shown is None or name in shown]
        other.signals = [name for name in self.logged_signals if name not in without]
        other.kept_until_reweighted = {}
        return other

    def roughly(self) -> Self:
        """The same sessions with fewer clusters and no board. It reads this study's results, and adds none to them."""
        other = self.reweighted(self.settings, shown=())
        other.rough, other.kept = True, ChainMap({}, self.kept)
        return other

    @property
    def history(self) -> "Study":
        """With the days that a moving window has left behind, which still say what is usual."""
        return self if self._unwindowed is None else self._history()

    @reused
    def _history(self) -> "Study":
        assert self._unwindowed is not None
        return Study(self._unwindowed, self.settings.model_copy(update={"since": None}))

    def each(self, work: Callable[[Metric], T], metrics: Iterable[Metric]) -> list[T]:
        """On many sessions, two at a time. Each needs memory of its own, so more cores are left alone."""
        if self.size < _THREADED_SESSIONS:
            return [*map(work, metrics)]
        with ThreadPoolExecutor(2) as pool:
            return [*pool.map(work, metrics)]

    def has(self, column: str) -> bool:
        found = self.sessions.get_column(column, default=None)
        return found is not None and found.null_count() < self.size

    @reused
    def labels(self, column: str) -> Labels:
        return labels(self.sessions[column]) if self.has(column) else Labels((), np.zeros(self.size, np.int64))

    def arms(self, component: str) -> Labels:
        return self.labels(ARM(component))

    @reused
    def numbers(self, column: str) -> Floats:
        """A column with NaN for what is unknown."""
        return self._floats(pl.col(column))

    def _floats(self, values: pl.Expr) -> Floats:
        if not all(map(self.has, values.meta.root_names())):
            return np.broadcast_to(np.nan, self.size)
        return self.sessions.select(values.cast(pl.Float64)).to_series().to_numpy()

    def metric(self, name: str) -> Metric:
        if name in self.logged_signals:
            return signal_metric(name)
        return self._declared.get(name) or METRICS.get(name) or signal_metric(name)

    def unit(self, name: str) -> str | None:
        """Of a metric or a built-in amount. None for a signal or a mix of them, which is a rate."""
        is_amount = name not in self.logged_signals and (name in self._declared or name in AMOUNTS)
        return self.metric(name).unit if is_amount else None

    @property
    def amounts(self) -> list[str]:
        """What can be a goal or a guardrail beside the signals: the metrics, then the built-in amounts."""
        built_in = (name for name in AMOUNTS if name not in (*self.logged_signals, *self._declared) and self.has(name))
        return [*self.metrics, *built_in]

    def outcome(self, metric: Metric | str) -> Outcome:
        return self._outcome(self.metric(metric) if isinstance(metric, str) else metric)

    @reused
    def _outcome(self, metric: Metric) -> Outcome:
        total, units = self._floats(metric.total), self._floats(metric.units)
        rows = np.flatnonzero((units > 0) & np.isfinite(total))
        total, units = total[rows], units[rows]
        # `tautrace estimate` passes any column of numbers as a signal.
        bounded = metric.bounded and bool(((total >= 0) & (total <= units * (1 + 1e-9))).all())
        return Outcome(rows, total, units, bounded)

    @property
    @reused
    def days(self) -> Ints:
        """Days since 1970 in the settings' zone, and -1 without a time."""
        if not self.has("ts"):
            return np.full(self.size, -1)
        zone, times = self.settings.timezone, self.sessions["ts"]
        times = times if zone == "UTC" else self.sessions.select(local_time(zone)).to_series()
        return (times.dt.epoch("us") // 86_400_000_000).clip(0).fill_null(-1).to_numpy()

    def clusters(self, *columns: str) -> Ints:
        """Dense codes for the first of these ids that a session has; one without any stands alone."""
        arms = sum(len(self.arms(component).names) for component in self.components)
        pools = ROUGH_CLUSTERS if self.rough else POOLED_CLUSTERS
        most = pools if self.rough else max(pools, EXACT_CLUSTER_ARMS // max(arms, 1))
        return self._clusters(tuple(filter(self.has, columns)), most, pools)

    @reused
    def _clusters(self, columns: tuple[str, ...], most: int, pools: int) -> Ints:
        keys = np.arange(self.size)
        for seed, column in enumerate(reversed(columns)):
            ids = self.sessions[column].cast(pl.String)  # a code would hash differently
            keys = np.where(ids.is_null().to_numpy(), keys, (ids.hash(seed).to_numpy() >> 1).astype(np.int64))
        # Unions of independent clusters are independent too, so pooling keeps the variance unbiased.
        if self.size > most and pl.Series(keys).n_unique() > most:
            keys %= pools
        return dense(keys)[1]


def as_date(day: int) -> date:
    return date(1970, 1, 1) + timedelta(day)


def in_window(sessions: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    return between(sessions, settings.since, settings.until, settings.timezone)


def _ordered(sessions: pl.DataFrame) -> pl.DataFrame:
    """Sums of floats depend on their order, and results must not."""
    if "session_id" in sessions.columns and not sessions["session_id"].is_sorted():
        return sessions.sort("session_id")
    return sessions


def _with_declared_odds(sessions: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """Give the config's odds to the sessions that logged none. A propensity that is no number is impossible."""
    sessions = sessions.with_columns(PROPENSITY.all.cast(pl.Float64).fill_nan(0))
    for component, weights in settings.allocation.items():
        arm, p, eligible = ARM(component), PROPENSITY(component), ELIGIBLE(component)
        if arm not in sessions.columns:
            continue
        odds = {name: weight / sum(weights.values()) for name, weight in weights.items() if weight > 0}
        logged = pl.col(p) if p in sessions.columns else pl.lit(None, pl.Float64)
        declared = pl.col(arm).cast(pl.String).replace_strict(odds, default=None, return_dtype=pl.Float64)
        sessions = sessions.with_columns(
            pl.coalesce(logged, declared).alias(p),
            pl.when(logged.is_null() & declared.is_not_null())
            .then(pl.lit(SEPARATOR.join(sorted(odds))))
            .otherwise(pl.col(eligible) if eligible in sessions.columns else None)
            .alias(eligible),
        )
    return sessions
