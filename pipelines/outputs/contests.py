"""A snapshot's sessions split into what can be ranked together: each benchmark, the rest, and their segments."""

from dataclasses import dataclass, field
from functools import cached_property, partial

import polars as pl

from ...models.analyse import analyse_study, segments_of
from ...models.answers import Ranking, Recommendation
from ...models.decide.compare import compare
from ...models.decide.recommend import incumbent, peers, recommend
from ...models.overall import Key
from ...models.results import AnalysisError
from ...models.sessions import BENCHMARK_KEYS, CONTEXT
from ...models.study import Study, in_window
from ...models.tables.board import Board, boards
from ..io.errors import as_usage_error
from ..store.snapshot import Snapshot
from .published import published_leaderboard

_TABLES = ("leaderboard", "effects", "costs", "summary", "checks", "trends", "reliability")


@dataclass(frozen=True)
class Contest:
    title: str
    key: Key | None  # of a benchmark
    study: Study
    stored: dict[str, pl.DataFrame] | None = None  # where it is the whole snapshot
    segments: list["Contest"] = field(default_factory=list)

    @cached_property
    def tables(self) -> dict[str, pl.DataFrame]:
        return self.stored or analyse_study(self.study, _TABLES).tables

    @cached_property
    def rankings(self) -> list[Ranking]:
        """The most telling first. A component with one arm is left out, unless there is no other."""
        components = self.tables["leaderboard"]["component"].unique(maintain_order=True)
        found = [ranking for component in components if (ranking := Ranking.of(self.tables, component))]
        return sorted((each for each in found if len(each.arms) > 1), key=lambda each: not each.ranked) or found[:1]

    def recommendation(self, ranking: Ranking) -> Recommendation:
        asked = self.tables["leaderboard"], ranking.component, self.study.settings
        versus = partial(compare, self.study.sessions, self.study.settings, segments=False, costs=ranking.costs)
        return recommend(ranking, incumbent(*asked), self.tables["checks"], versus, peers(*asked))

    def board(self, component: str) -> Board | None:
        return next((board for board in boards(self.study) if board.design.component == component), None)


def contests(snapshot: Snapshot, by: str | None = None) -> list[Contest]:
    """Those with a ranking first, and then the largest. `by` is a context key."""
    settings = snapshot.settings
    sessions = in_window(snapshot.session_table(), settings)
    named = (
        CONTEXT.col(key) if CONTEXT(key) in sessions.columns else pl.lit(None, pl.String) for key in BENCHMARK_KEYS
    )
    benchmark, domain = named
    is_attempt = benchmark.is_not_null() & pl.col("case_id").is_not_null()
    keys = {"(benchmark)": pl.when(is_attempt).then(benchmark), "(domain)": pl.when(is_attempt).then(domain)}
    parts = sessions.with_columns(**keys).partition_by(*keys, as_dict=True, include_key=False)
    stored = {name: snapshot.table(name) for name in _TABLES} | {"leaderboard": published_leaderboard(snapshot)}
    found = []
    for key in sorted(parts, key=lambda key: [str(name or "").casefold() for name in key]):
        title = " · ".join(filter(None, key)) or ("All sessions" if len(parts) == 1 else "Other sessions")
        with as_usage_error(AnalysisError):
            segments = segments_of(parts[key], settings, by) if by else {}
        within = [
            Contest(f"{title} · {by}: {value}" if len(parts) > 1 else f"{by}: {value}", None, Study(own, settings))
            for value, own in segments.items()
            if len(segments) > 1
        ]
        whole = stored if len(parts) == 1 else None
        found.append(Contest(title, key if key[0] else None, Study(parts[key], settings), whole, within))
    found = [each for each in found if each.rankings]
    return sorted(found, key=lambda each: (not each.rankings[0].ranked, -each.study.size))
