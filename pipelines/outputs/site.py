"""A snapshot as a static site. It needs no server, fetches nothing, and holds only arms' names and figures."""

import base64
import hashlib
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from typing import Any, NamedTuple

import polars as pl
from markupsafe import Markup

from ...models.answers import Ranking
from ...models.overall import Overall, overall_scores
from ...models.results import Row
from ...models.sessions import TOTAL, VERDICTS
from ...models.tables.reliability.attempts import attempts_by_arm, estimate, mean
from ...models.wording import metrics
from ...models.wording.numbers import Style, counted, day, listed, money, number, percent, points, rank_span, span
from ...models.wording.ranking import cost_basis, not_ranked
from ..publish.results import ALL_CHECKS
from ..store.snapshot import Snapshot
from .charts.styles import ArmStyle
from .charts.vega import Chart, frontier_chart, line_chart
from .component_charts import MOST_LINES, ComponentCharts
from .contests import Contest, contests
from .explorer import Explorer
from .formats import render
from .hiding import hidden_sheet
from .markup import TEMPLATES, render_html
from .scope import Scope
from .sheets import SIMULATED, Sheet, stamp
from .terms import DESIGNS

_DOWNLOADS = ("leaderboard", "effects", "costs", "reliability")
_FRONT = "index.html"
_SAID_ELSEWHERE = ("design", "separable", "unpriced")  # checks whose findings a board words for itself


class Cell(NamedTuple):
    text: str
    below: str = ""
    bar: tuple[float, float, float] | None = None  # the estimate and its interval, as shares of the track


class Line(NamedTuple):
    rank: Cell
    arm: str
    style: ArmStyle
    cells: dict[str, Cell]


class Figure(NamedTuple):
    title: str
    note: str
    chart: Chart | None = None
    key: tuple[tuple[str, ArmStyle], ...] = ()


def site(snapshot: Snapshot, *, by: str | None = None, title: str = "Agent leaderboard") -> dict[str, bytes]:
    """Each file by its name."""
    explorer, found = Explorer(snapshot), contests(snapshot, by)
    every = [each for contest in found for each in (contest, *contest.segments) if each.rankings]
    script = TEMPLATES.get_template("sorting.js").render()
    files: dict[str, bytes] = {}
    pages = []
    for contest, stem in zip(every, _stems(every), strict=True):
        downloads = {name: f"{stem}-{name}.csv" for name in _download_names(contest)}
        files |= {file: _download(snapshot, contest, name) for name, file in downloads.items()}
        pages.append(
            {
                "title": contest.title,
                "file": _FRONT if len(found) == 1 and not pages else f"{stem}.html",
                "size": _size(contest),
                "is_segment": all(contest is not other for other in found),
                "boards": [_board(explorer, contest, ranking) for ranking in contest.rankings],
                "downloads": downloads,
                "stamp": stamp(snapshot, board=contest.tables["leaderboard"]),
            }
        )
    shared = {
        "site": title,
        "published": day(snapshot.manifest.created_at.date()),
        "cautions": [SIMULATED] * snapshot.manifest.simulated,
        "pages": pages,
        "script": Markup(script),
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    }
    for page in pages:
        heading = title if page["file"] == _FRONT else page["title"]
        files[page["file"]] = render_html("site_board.html", title=heading, page=page, **shared).encode()
    if _FRONT not in files:
        front, downloads = _front(explorer, found)
        files |= downloads
        files[_FRONT] = render_html("site_front.html", title=title, page=None, **front, **shared).encode()
    return files


def _stems(every: list[Contest]) -> list[str]:
    """Names for files, which stay the same from night to night."""
    stems = [re.sub(r"[^a-z0-9]+", "-", contest.title.lower()).strip("-")[:60] for contest in every]
    taken = Counter([*stems, "", "index"])
    return [
        stem if taken[stem] == 1 else f"{stem or 'board'}-{zlib.crc32(repr((each.title, each.key)).encode()):08x}"
        for stem, each in zip(stems, every, strict=True)
    ]


def _size(contest: Contest) -> str:
    cases, size = len(contest.study.labels("case_id").names), contest.study.size
    if contest.rankings[0].design != "paired" and not contest.key:
        return counted(size, "session")
    return f"{counted(cases, 'case')}, {counted(size, 'attempt')}"


def _download_names(contest: Contest) -> list[str]:
    return [name for name in _DOWNLOADS if contest.tables[name].height] + ["history"] * bool(_history(contest).height)


def _download(snapshot: Snapshot, contest: Contest, name: str) -> bytes:
    table = _history(contest) if name == "history" else contest.tables[name]
    return hidden_sheet(snapshot, Sheet(name, table, {})).render("csv")


def _passes(contest: Contest, ranking: Ranking) -> dict[str, Row]:
    """By arm, its row of `reliability`. Empty unless the board is a benchmark's."""
    if ranking.design != "paired" and not contest.key:
        return {}
    rows = contest.tables["reliability"].filter(component=ranking.component).drop_nulls("pass_at_1")
    return {row["arm"]: row for row in rows.to_dicts()}


def _has_partial_credit(contest: Contest) -> bool:
    return contest.study.has(TOTAL(VERDICTS)) and bool((contest.study.numbers(TOTAL(VERDICTS)) % 1 > 0).any())


def _board(explorer: Explorer, contest: Contest, ranking: Ranking) -> dict[str, Any]:
    passes, arms = _passes(contest, ranking), ranking.arms
    if passes:
        arms = sorted(
            arms, key=lambda arm: (arm["rank"] or len(arms), -passes.get(arm["arm"], {}).get("pass_at_1", -1))
        )
    columns = _benchmark_columns(contest, ranking, passes) if passes else _traffic_columns(explorer, ranking)
    if ranking.priced:
        columns["Cost a session"] = {
            arm["arm"]: Cell(money(arm["cost_per_session"]), cost_basis(arm)) for arm in ranking.arms
        }
    for name in ranking.metrics:
        rows = (ranking.effects[arm["arm"], name] for arm in arms)
        columns[name] = {row["arm"]: Cell(metrics.mean(row), metrics.finding(row)) for row in rows}
    lead, finding = ranking.finding, ""
    if len(ranking.arms) > 1:
        found = contest.recommendation(ranking) if contest.stored is None else explorer.recommendation(Scope(), ranking)
        lead, finding = found.lead, f"{found.why} {ranking.finding}".strip()
    lead, finding, rest, *notes = (
        re.sub(r" \(`?tautrace [^()]*\)", "", explorer.with_titles(text))  # a visitor runs no commands
        for text in (lead, finding, ranking.details, *_notes(contest, ranking, passes))
    )
    charts = ComponentCharts(explorer, ranking.component)
    return {
        "component": ranking.component,
        "lead": lead,
        "finding": finding,
        "rest": rest,
        "design": DESIGNS[ranking.design],
        "is_observational": bool(ranking.ranked) and ranking.design == "observational",
        "is_ranked": bool(ranking.ranked),
        "lines": [_line(explorer, ranking.component, arm, columns) for arm in arms],
        "notes": notes,
        "figures": [_frontier(charts, ranking, passes, _has_partial_credit(contest)), _past(charts, contest, ranking)]
        if ranking.ranked or ranking is contest.rankings[0]
        else [],
    }


def _line(explorer: Explorer, component: str, arm: Row, columns: dict[str, dict[str, Cell]]) -> Line:
    spread = rank_span(arm["rank_low"], arm["rank_high"]) * (arm["rank_low"] != arm["rank_high"])
    cells = {title: cells.get(arm["arm"], Cell(number(None))) for title, cells in columns.items()}
    return Line(Cell(number(arm["rank"]), spread), arm["arm"], explorer.style(component, arm["arm"]), cells)


def _estimate(row: Row, names: tuple[str, str, str], style: Style, axis: tuple[float, float] | None = None) -> Cell:
    value, low, high = (row[name] for name in names)
    if axis is None or value is None:
        return Cell(style(value), span(low, high, style))
    at, start, end = (((value if x is None else x) - axis[0]) / (axis[1] - axis[0]) for x in (value, low, high))
    return Cell(style(value), span(low, high, style), (at, start, end))


_PASS_RATE = ("pass_at_1", "pass_at_1_low", "pass_at_1_high")
_RATE = ("rate", "rate_low", "rate_high")
_NET = ("net_improvement", "ci_low", "ci_high")


def _benchmark_columns(contest: Contest, ranking: Ranking, passes: dict[str, Row]) -> dict[str, dict[str, Cell]]:
    columns = {"Pass rate": {arm: _estimate(row, _PASS_RATE, percent, (0, 1)) for arm, row in passes.items()}}
    if ranking.counted_signals not in ([], [VERDICTS]):
        columns["Net Improvement"] = {arm["arm"]: _estimate(arm, _NET, points) for arm in ranking.ranked}
    elif _has_partial_credit(contest):
        columns["Mean score"] = {arm: _estimate(ranking.effects[arm, VERDICTS], _RATE, percent) for arm in passes}
    columns["Cases"] = {arm: Cell(number(row["cases"])) for arm, row in passes.items()}
    columns["Attempts"] = {
        arm: Cell(number(row["attempts"]), f"and {row['errored']:,} errored" * bool(row["errored"]))
        for arm, row in passes.items()
    }
    return columns


def _traffic_columns(explorer: Explorer, ranking: Ranking) -> dict[str, dict[str, Cell]]:
    columns = {}
    if ranking.ranked:
        ends = [0, *(arm[name] for arm in ranking.ranked for name in _NET if arm[name] is not None)]
        axis = min(ends), max(ends) + 1e-9
        columns["Net Improvement"] = {arm["arm"]: _estimate(arm, _NET, points, axis) for arm in ranking.ranked}
    signals = ranking.counted_signals or ranking.signals(list(explorer.signals))
    if signal := ComponentCharts(explorer, ranking.component).fullest_signal(ranking, signals):
        rows = (ranking.effects[arm["arm"], signal] for arm in ranking.arms)
        axis = None if ranking.ranked else (0, 1)
        columns[explorer.title(signal)] = {row["arm"]: _estimate(row, _RATE, percent, axis) for row in rows}
    return columns | {"Sessions": {arm["arm"]: Cell(number(arm["sessions"])) for arm in ranking.arms}}


def _notes(contest: Contest, ranking: Ranking, passes: dict[str, Row]) -> Iterator[str]:
    if ranking.ranked and not passes:
        unit = "per cent" if contest.study.settings.scale == "relative" else "points"
        yield f"Net Improvement is in {unit}, against {ranking.reference}."
    if ranking.counted_signals == [VERDICTS] and passes and _has_partial_credit(contest):
        yield "This benchmark gives partial credit, so the ranks follow the mean score."
    elif passes and ranking.counted_signals == [VERDICTS]:
        rates = [round(passes[arm["arm"]]["pass_at_1"], 9) for arm in ranking.ranked if arm["arm"] in passes]
        if rates != sorted(rates, reverse=True):
            yield "Ranks compare like with like, on the same cases and setups, so they can differ from the pass rates."
    if ranking.ranked:
        yield from not_ranked(ranking)
    found = contest.tables["checks"].filter(pl.col("status") != "ok", component=ranking.component)["check"]
    titles = [check.title for name, check in ALL_CHECKS.items() if name in found and name not in _SAID_ELSEWHERE]
    if ranking.ranked and any(titles):
        yield f"Read with care: {'; '.join(filter(None, titles))}."


def _frontier(charts: ComponentCharts, ranking: Ranking, passes: dict[str, Row], partial: bool) -> Figure | None:
    arms = [arm for arm in ranking.priced if arm["rank"] is not None]
    if len(arms) < 2:
        return Figure("Cost frontier", "Fewer than two ranked arms have a known cost.") if ranking.ranked else None
    by_rate = bool(passes) and ranking.counted_signals == [VERDICTS]
    pairs = [
        (
            replace(
                charts.point(ranking.effects[arm["arm"], VERDICTS], *_RATE) if by_rate else charts.point(arm, *_NET),
                hollow=not arm["on_frontier"],
            ),
            charts.point(arm, "cost_per_session", "cost_low", "cost_high"),
        )
        for arm in arms
    ]
    title = ("Mean score" if partial else "Pass rate") if by_rate else charts.net_title
    note = (
        "Up and to the left is better. The line joins the arms that no other beats on both; the bars are 95% intervals."
    )
    if unpriced := [arm["arm"] for arm in ranking.ranked if arm not in arms]:
        note += f" No cost is known for {listed(unpriced)}."
    chart = frontier_chart(pairs, title, kind="percent" if by_rate else "points")
    return Figure("Cost frontier", note, chart, tuple((point.label, point.style) for point, _ in pairs))


def _history(contest: Contest) -> pl.DataFrame:
    """A benchmark's pass rates by the week in which they were run, or live traffic's `trends`."""
    study = contest.study
    if not _passes(contest, contest.rankings[0]) or not study.has("ts"):
        return contest.tables["trends"]
    weeks = study.sessions.select("session_id", week=pl.col("ts").dt.date().dt.truncate("1w"))
    rows = attempts_by_arm(study).join(weeks, on="session_id").drop_nulls(["week", "passed"])
    return estimate(rows, ("component", "arm", "week"), "cluster", {"pass_rate": mean(pl.col("passed"))})


def _past(charts: ComponentCharts, contest: Contest, ranking: Ranking) -> Figure | None:
    leading = [arm["arm"] for arm in ranking.arms[:MOST_LINES]]
    rows = _history(contest).filter(pl.col("arm").is_in(leading), component=ranking.component)
    if "week" in rows.columns and rows["week"].n_unique() > 1:
        series = [
            ((row["week"], row["week"] + timedelta(6)), charts.point(row, "pass_rate")) for row in rows.to_dicts()
        ]
        chart, note = line_chart(series, "Pass rate", "percent"), "Each arm's pass rate, in the weeks when it was run."
    elif "period" in rows.columns and rows["period"].n_unique() > 1:
        chart, note = charts.effects_over_time(rows), "Each period is estimated on its own sessions."
    else:
        why = "All of this was run in one period." if contest.study.has("ts") else "These logs have no dates."
        return Figure("History", why) if ranking.ranked else None
    key = tuple((arm, charts.explorer.style(ranking.component, arm)) for arm in leading if arm in rows["arm"])
    return Figure("History", note, chart, key) if chart else None


def _front(explorer: Explorer, found: list[Contest]) -> tuple[dict[str, Any], dict[str, bytes]]:
    """What the front page has beside each board, and its downloads."""
    benchmarks = {contest.key: contest for contest in found if contest.key}
    overall, records, coverage = [], [], []
    for component in explorer.components:
        own = {key: board for key, contest in benchmarks.items() if (board := contest.board(component))}
        for each in overall_scores(own):
            overall.append(_overall(explorer, component, each, [benchmarks[key] for key in each.benchmarks]))
            over = "; ".join(benchmarks[key].title for key in each.benchmarks)
            records += [{"component": component, **row, "over": over} for row in each.arms]
        ran: dict[str, list[str]] = {}
        for contest in benchmarks.values():
            for ranking in (each for each in contest.rankings if each.component == component):
                for arm, row in _passes(contest, ranking).items():
                    ran.setdefault(arm, []).append(f"{contest.title} ({counted(row['cases'], 'case')})")
        if ran:
            coverage.append((component, [(arm, explorer.style(component, arm), ran[arm]) for arm in sorted(ran)]))
    boards = [each.tables["leaderboard"].select(pl.lit(each.title).alias("board"), pl.all()) for each in found]
    tables = {"boards": pl.concat(boards) if boards else pl.DataFrame(), "overall": pl.DataFrame(records)}
    downloads = {
        f"{name}.{format}": render(table, format)
        for name, table in tables.items()
        for format in ("csv", "json")
        if table.height
    }
    values = {"overall": overall, "coverage": coverage, "benchmarks": len(benchmarks), "files": list(downloads)}
    return values | {
        "stamp": {key: stamp(explorer.snapshot)[key] for key in ("run", "published", "estimator")}
    }, downloads


def _overall(explorer: Explorer, component: str, found: Overall, over: list[Contest]) -> dict[str, Any]:
    columns = {
        "Overall score": {row["arm"]: _estimate(row, ("score", *_NET[1:]), percent, (0, 1)) for row in found.arms},
        "Ran": {row["arm"]: Cell(f"{row['benchmarks']} of {len(over)}") for row in found.arms},
    }
    for contest in over:
        ranking = next(each for each in contest.rankings if each.component == component)
        columns[contest.title] = {
            arm["arm"]: Cell(percent(ranking.effects[arm["arm"], VERDICTS]["rate"])) for arm in ranking.ranked
        }
    return {
        "component": component,
        "over": listed((contest.title for contest in over), None),
        "has_gaps": any(row["benchmarks"] < len(over) for row in found.arms),
        "is_ranked": True,
        "lines": [_line(explorer, component, row, columns) for row in found.arms],
    }
