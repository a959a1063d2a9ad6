"""A snapshot under changing filters: the figures and recommendations of every output. What is worked out is kept."""

import re
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import cached_property, lru_cache, partial
from pathlib import Path

import polars as pl

from ...models.answers import Answer, Comparison, Ranking, Recommendation, Setup
from ...models.decide.recommend import established_arm, incumbent, peers, recommend, whole_setup
from ...models.decide.sides import lone_component
from ...models.results import Analysis, AnalysisError
from ...models.sessions import CONTEXT, METRIC, UNITS, local_time
from ...models.settings import MetricSettings, Settings
from ...models.tables.effects import MEAN
from ...models.wording.numbers import effect_unit
from ...models.wording.ranking import cost_answer
from ..io.errors import TautraceError
from ..store.manifest import SignalStamp
from ..store.snapshot import Snapshot, open_snapshot
from .charts.styles import NEUTRAL, ArmStyle, assign_styles
from .estimates import BOARD_TABLES, Estimates, keeper
from .published import published_leaderboard
from .scope import Scope, segment_of
from .sheets import Sheet, stamp, with_provenance
from .titles import title, with_titles

_WITH_EFFECTS = (*BOARD_TABLES, "trends", "interactions", "checks", "heterogeneity", "routing")
_MOST_SEGMENT_VALUES = 500


class Explorer:
    def __init__(self, snapshot: Snapshot, *, serving: bool = False) -> None:
        self.snapshot = snapshot
        self.board = published_leaderboard(snapshot)
        self.components: list[str] = self.board["component"].unique(maintain_order=True).to_list()
        self.unit = effect_unit(snapshot.settings.scale)
        self._styles = assign_styles(self.board)
        self.kept = keeper(64)
        self._estimates = Estimates(snapshot, serving=serving)
        self.sessions = self._estimates.sessions

    @cached_property
    def _columns(self) -> list[str]:
        return self.snapshot.scan_sessions().collect_schema().names()

    @cached_property
    def signals(self) -> dict[str, SignalStamp]:
        """The signals that these logs have."""
        return {spec.name: spec for spec in self.snapshot.manifest.signals if UNITS(spec.name) in self._columns}

    @cached_property
    def metrics(self) -> dict[str, MetricSettings]:
        """Those of `[[metrics]]` that these logs have."""
        declared = self.snapshot.settings.metrics
        return {metric.name: metric for metric in declared if METRIC(metric.name) in self._columns}

    @cached_property
    def context_keys(self) -> list[str]:
        return sorted(CONTEXT.names(self._columns))

    @cached_property
    def days(self) -> tuple[date, date] | None:
        """The first and the last day with a session."""
        day = local_time(self.snapshot.settings.timezone).dt.date()
        first, last = self.snapshot.scan_sessions().select(first=day.min(), last=day.max()).collect().row(0)
        return (first, last) if first else None

    def segment_values(self, key: str) -> list[str]:
        """The commonest values of a context key."""

        def find() -> list[str]:
            counts = self.snapshot.scan_sessions().group_by(value=segment_of(key)).len().collect()
            return counts.top_k(_MOST_SEGMENT_VALUES, by="len")["value"].sort().to_list()

        return self.kept(("values", key), find)

    def arms(self, component: str) -> list[str]:
        return self.board.filter(pl.col("component") == component)["arm"].to_list()

    def default_weight(self, component: str, signal: str) -> float:
        """As published. A benchmark is ranked on its verdicts alone, until another signal is given a weight."""
        settings, arms = self.snapshot.settings, self.board.filter(pl.col("component") == component)
        counted = (arms["signals"][0] or "").split(",")
        left_out = arms["design"][0] == "paired" and "verified_success" in counted and signal not in counted
        return 0.0 if left_out and signal not in settings.weights else settings.weight(signal)

    def style(self, component: str, arm: str) -> ArmStyle:
        return self._styles.get((component, arm), NEUTRAL)

    def title(self, signal: str) -> str:
        return title(self.snapshot, signal)

    def with_titles(self, text: str) -> str:
        """A sentence from the estimator, with each signal called what the pages call it."""
        return with_titles(self.snapshot, re.sub(r"(?<=[ (])-(?=\d)", "−", text))

    @cached_property
    def _whole_board(self) -> pl.DataFrame:
        """As published, even where the snapshot is seen through `--since`."""
        return Snapshot(self.snapshot.folder, self.snapshot.run_id).table("leaderboard")

    def established_arm(self, component: str) -> str:
        return established_arm(self._whole_board, component, self.snapshot.settings)

    def incumbent(self, component: str) -> str | None:
        return incumbent(self._whole_board, component, self.snapshot.settings)

    def peers(self, component: str) -> list[str]:
        return peers(self._whole_board, component, self.snapshot.settings)

    def published(self, component: str, name: str) -> pl.DataFrame:
        return self.tables(Scope(), component, (name,)).tables[name]

    def ranking(self, scope: Scope, component: str) -> Ranking | None:
        return Ranking.of(self.tables(scope, component).tables, component)

    def recommendations(self, scope: Scope, only: str | None = None) -> list[tuple[Ranking, Recommendation]]:
        """For each component with sessions in view, or for `only` that one."""
        rankings = (self.ranking(scope, name) for name in self.components if only in (None, name))
        return [(ranking, self.recommendation(scope, ranking)) for ranking in rankings if ranking]

    @property
    def choices(self) -> list[str]:
        """The components with more than one arm."""
        return [name for name in self.components if len(self.arms(name)) > 1]

    def setup(self, scope: Scope) -> Setup | None:
        if len(self.choices) < 2:
            return None
        plain = replace(scope, baselines=())
        found = (each for name in self.choices for _, each in self.recommendations(plain, name))
        return whole_setup(found, partial(self.compare, plain), in_points=self.unit != "%")

    def cost_answer(self, scope: Scope, ranking: Ranking, margin: float) -> Answer:
        pick, component, compared = ranking.cheapest_within(margin), ranking.component, None
        if pick and ranking.leader not in (None, pick["arm"]):
            sides = {component: pick["arm"]}, {component: ranking.ranked[0]["arm"]}
            compared = self.compare(scope, *sides, margin=margin)
        return cost_answer(ranking, margin, self.unit, compared)

    def recommendation(self, scope: Scope, ranking: Ranking, *, quick: bool = False) -> Recommendation:
        """The incumbent and the checks are those of all sessions, whatever the filters."""
        in_use, checks = self.incumbent(ranking.component), self.published(ranking.component, "checks")
        compare = None if quick else partial(self.compare, scope)
        return recommend(ranking, in_use, checks, compare, self.peers(ranking.component))

    def reference(self, component: str) -> str | None:
        """The arm that every output measures effects from, unless a visitor chooses; None for the mean of the arms."""
        baseline = self.snapshot.settings.baseline_of(component)
        return baseline if baseline in self.arms(component) else None

    def measured_from(self, scope: Scope, component: str, arm: str | None) -> Scope:
        return scope if arm == self.reference(component) else replace(scope, baselines=((component, arm),))

    def settings(self, scope: Scope) -> Settings:
        return scope.settings(self.snapshot.settings, self.components)

    def tables(self, scope: Scope, component: str, names: Sequence[str] = BOARD_TABLES) -> Analysis:
        """One component's rows of these tables: as published, or estimated again if the scope changes anything."""
        if set(names).isdisjoint(_WITH_EFFECTS):
            scope = replace(scope, weights=(), baselines=(), all_signals=False)
        return self.kept(("tables", scope, component, *names), lambda: self._tables(scope, component, names))

    def _tables(self, scope: Scope, component: str, names: Sequence[str]) -> Analysis:
        # An older release published fewer tables.
        if not (scope.changes_data or scope.baselines) and set(names) <= set(self.snapshot.manifest.tables):
            stored = {name: self.board if name == "leaderboard" else self.snapshot.table(name) for name in names}
            return _of(component, Analysis(stored, self.snapshot.manifest.notes))
        found = self._estimates.run(scope, Estimates.tables, self.settings(scope), component, names, self._idle(scope))
        return _of(component, found)

    def prepare(self) -> None:
        """The work of the first page."""
        with suppress(TautraceError, AnalysisError):  # the page that needs it meets the same error, and shows it
            for component in self.components[:1]:
                self.tables(Scope(), component)
            for key in self.context_keys:
                self.segment_values(key)
            self._estimates.prepare()

    def fit_ahead(self, component: str) -> None:
        """Fit all the sessions in the background, so that a first change of weights has only to weigh them."""

        def fit() -> None:
            scope = Scope()
            with suppress(TautraceError, AnalysisError):  # a page that needs it meets the same error, and shows it
                if not self._estimates.needs_worker(scope):
                    self._estimates.tables(scope, self.settings(scope), component, BOARD_TABLES, self._idle(scope))

        self.kept(("ahead", component), threading.Thread(target=fit, daemon=True).start)

    def compare(
        self,
        scope: Scope,
        a: Mapping[str, str],
        b: Mapping[str, str],
        *,
        signal: str | None = None,
        margin: float | None = None,
        segments: bool = False,
    ) -> Comparison:
        def make() -> Comparison:
            asked = self.settings(scope), (dict(a), dict(b)), self._idle(scope)
            component = lone_component(a, b)
            ranking = self.ranking(replace(scope, all_signals=False), component) if component else None
            costs = ranking.costs if ranking else {}
            return self._estimates.run(
                scope, Estimates.compare, *asked, signal=signal, margin=margin, segments=segments, costs=costs
            )

        scope = replace(scope, baselines=())
        return self.kept(("compare", scope, tuple(a.items()), tuple(b.items()), signal, margin, segments), make)

    def _idle(self, scope: Scope) -> list[str]:
        return [] if scope.all_signals else self.idle_signals(scope)

    def idle_signals(self, scope: Scope) -> list[str]:
        """Those of weight 0, which no other figure depends on. Leaving them out makes a filter a third quicker."""
        settings = self.settings(scope)
        idle = [name for name in self.signals if not settings.weight(name) and name not in settings.compare.guardrails]
        return idle if len(idle) < len(self.signals) else []

    def find_routing(self, scope: Scope, component: str) -> Analysis:
        """Search for a routing rule, whether or not the config asks for one."""

        def make() -> Analysis:
            settings = self.settings(scope)
            causal = settings.causal.model_copy(update={"routing": True, "heterogeneity": True})
            asked = settings.model_copy(update={"causal": causal}), component, ("routing", "heterogeneity"), ()
            return _of(component, self._estimates.run_in_worker(scope, Estimates.tables, *asked))

        return self.kept(("routing", scope, component), make)

    def filters(self, scope: Scope) -> str:
        """How a view differs from the published one; empty where it does not."""
        parts = [
            scope.since and f"from {scope.since}",
            scope.until and f"until {scope.until}",
            *(f"{key}: {', '.join(values)}" for key, values in scope.segments),
            *(f"weight {weight:g} for {self.title(name)}" for name, weight in scope.weights),
            *(f"{component} measured from {arm or MEAN}" for component, arm in scope.baselines),
        ]
        return "; ".join(filter(None, parts))

    def stamp(self, scope: Scope, components: Sequence[str]) -> dict[str, str]:
        boards = [self.tables(scope, name).tables["leaderboard"] for name in components]
        lines = stamp(self.snapshot, self.settings(scope), pl.concat(boards) if boards else None)
        return lines | ({"filters": filters} if (filters := self.filters(scope)) else {})

    def sheet(self, scope: Scope, component: str, name: str, table: pl.DataFrame) -> Sheet:
        """A table as it is on screen. CSV and JSON have no stamp, so a column names the filters too."""
        board, lines = self.tables(scope, component).tables["leaderboard"], self.stamp(scope, [component])
        table = with_provenance(name, table, board, self.snapshot.run_id)
        if "filters" in lines:
            table = table.with_columns(filters=pl.lit(lines["filters"]))
        return Sheet(name, table, lines, scale=self.snapshot.settings.scale)

    def board_sheet(self, scope: Scope, ranking: Ranking) -> Sheet:
        """The leaderboard as its page shows it: with the cost, each signal and the recommendation."""
        tables = self.tables(replace(scope, all_signals=True), ranking.component).tables
        costs = tables["costs"].select("arm", "cost_per_session", cost_low="ci_low", cost_high="ci_high")
        table = tables["leaderboard"].join(costs, on="arm", how="left", maintain_order="left")
        for (signal,), rows in tables["effects"].partition_by("signal", as_dict=True).items():
            title, ends = self.title(signal), ("effect", "rate") if signal in self.signals else ("change", "mean")
            own = rows.select(
                "arm", pl.col("effect").alias(f"{title} {ends[0]}"), pl.col("rate").alias(f"{title} {ends[1]}")
            )
            table = table.join(own, on="arm", how="left", maintain_order="left")
        sentence = self.with_titles(self.recommendation(scope, ranking).sentence)
        found = self.sheet(scope, ranking.component, "leaderboard", table.with_columns(recommendation=pl.lit(sentence)))
        return replace(found, stamp={"recommendation": sentence} | found.stamp)


@lru_cache(maxsize=1)
def explorer_for(store: Path, run_id: str) -> Explorer:
    """One for all visitors. It starts on the first page's work at once, so that less is left to wait for."""
    explorer = Explorer(open_snapshot(store, run_id), serving=True)
    threading.Thread(target=explorer.prepare, daemon=True).start()
    return explorer


def _of(component: str, found: Analysis) -> Analysis:
    # A check without a component concerns them all.
    own = pl.col("component").is_null() | (pl.col("component") == component)
    return Analysis({name: table.filter(own) for name, table in found.tables.items()}, found.notes)
