"""One comparison as a page to forward: the question, the answer, and what a reader will ask next."""

import math
from typing import Any, NamedTuple

import polars as pl
from markupsafe import Markup

from ...models.answers import NET, Comparison
from ...models.decide.compare import compare
from ...models.decide.plan import recent_traffic
from ...models.results import AnalysisError, Row
from ...models.study import Study, in_window
from ...models.wording import why as causes
from ...models.wording.comparison import sensitivity
from ...models.wording.numbers import amount, capitalised, counted, day, in_unit, listed, money, number, points, span
from ..io.errors import UsageError, as_usage_error
from ..store.snapshot import Snapshot
from .charts.styles import NEUTRAL, ArmStyle, Point
from .comparisons import attempt_table, findings_on, findings_to_share, goal_of, segment_table, signal_table
from .explorer import Explorer
from .interval_chart import interval_chart
from .markup import render_html
from .sheets import SIMULATED, stamp
from .terms import DESIGNS, TERMS
from .why import why

_MONTH, _BATCH, _MOST_CAUSES = 30, 1000, 6
_STYLES = {"better": ArmStyle("#2f9e63", "circle"), "worse": ArmStyle("#e8594a", "circle")}
_STYLES["no_worse"] = _STYLES["better"]


class _Section(NamedTuple):
    title: str
    answer: str
    table: pl.DataFrame | None = None
    note: str = ""
    chart: Markup | None = None


def memo(
    snapshot: Snapshot,
    a: str,
    b: str,
    *,
    title: str | None = None,
    signal: str | None = None,
    margin: float | None = None,
    sessions_per_day: float | None = None,
    with_text: bool = False,
) -> str:
    """Without `with_text` it holds no log text, path or id: a cause is told by its kind and its tool."""
    if sessions_per_day is not None and not 0 < sessions_per_day < math.inf:
        raise UsageError("The sessions a day must be a number above 0.")
    explorer, sessions, settings = Explorer(snapshot), snapshot.session_table(), snapshot.settings
    with as_usage_error(AnalysisError):
        found = compare(sessions, settings, a, b, signal=signal, margin=margin)
    signals = _signals(explorer, found)
    sections = (
        _guardrails(explorer, found, signals),
        _metrics(found, signals),
        _attempts(found),
        _cost(found, sessions_per_day, None if found.design == "paired" else _volume(snapshot, sessions)),
        _segments(found),
        _causes(explorer, found, (sessions, a, b), with_text),
        _all_signals(found, signals),
    )
    findings = findings_to_share(findings_on(found, snapshot), with_text=with_text)
    lead, rest = map(explorer.with_titles, found.answer.then(found.answer.caveats).split())
    page = render_html(
        "memo.html",
        title=title or f"Can {found.a} replace {found.b}?",
        found=found,
        published=day(snapshot.manifest.created_at.date()),
        question=_question(explorer, found),
        lead=lead,
        rest=f"{rest} {sensitivity(found, settings.compare.power) * (found.verdict == 'unknown')}",
        design=DESIGNS[found.design],
        cautions=[SIMULATED] * snapshot.manifest.simulated,
        chart=_chart(explorer, found),
        sections=[section for section in sections if section and found.sessions_a],
        titles={"A": found.a, "B": found.b, "Count": ""},
        checks=_checks(snapshot, found, findings),
        findings=findings,
        notes=[*map(explorer.with_titles, found.notes)],
        terms={term: TERMS[term] for term in ("Net Improvement", "Margin", "Guardrail")},
        stamp={
            key: line for key, line in stamp(snapshot).items() if key in ("run", "published", "window", "estimator")
        },
    )
    return str(page)


def _goal(explorer: Explorer, found: Comparison) -> str:
    return explorer.title(goal_of(found))


def _question(explorer: Explorer, found: Comparison) -> str:
    sizes = f"{counted(found.sessions_a, 'session')} of the first and {number(found.sessions_b)} of the second"
    return (
        f"Is {found.a} as good as {found.b} on {_goal(explorer, found)}, if a loss of up to "
        f"{in_unit(found.margin, found.unit)} is acceptable? The answer rests on {sizes}."
    )


def _signals(explorer: Explorer, found: Comparison) -> pl.DataFrame:
    return signal_table(found).with_columns(Signal=pl.Series([*map(explorer.title, found.signals["signal"])]))


def _chart(explorer: Explorer, found: Comparison) -> Markup | None:
    if found.difference is None:
        return None
    style, is_rate = _STYLES.get(found.verdict, NEUTRAL), found.unit is None
    point = Point(_goal(explorer, found), style, found.difference, found.ci_low, found.ci_high)
    title = f"{found.a} minus {found.b}, in {'points' if is_rate else found.unit}."
    margin = found.margin * (1 if found.better == "higher" else -1)
    title += " The dashed line is the margin." * bool(margin)
    return interval_chart([point], title, "points" if is_rate else "number", margin=margin)


def _guardrails(explorer: Explorer, found: Comparison, signals: pl.DataFrame) -> _Section:
    if not found.guardrails():
        return _Section("Guardrails", "These sessions have no guardrail apart from the goal.")
    worse, open_ = (listed(map(explorer.title, found.guardrails(each))) for each in ("worse", "unknown"))
    said = [f"{found.a} is worse on {worse}."] * bool(worse)
    said += [f"A loss beyond the margin is not ruled out on {open_}."] * bool(open_)
    rows = signals.filter(found.signals["role"] == "guardrail")
    return _Section("Guardrails", " ".join(said) or "Every guardrail holds.", rows.rename({"Signal": "Guardrail"}))


def _by_verdict(rows: pl.DataFrame, verdicts: pl.Series, name: str, joint: str) -> str:
    groups = {each: listed(rows.filter(verdicts == each).to_series()) for each in ("better", "worse")}
    said = " and ".join(f"{verdict} {joint} {names}" for verdict, names in groups.items() if names)
    return f"{name} is {said}." if said else ""


def _metrics(found: Comparison, signals: pl.DataFrame) -> _Section | None:
    is_metric = found.signals["unit"].is_not_null()
    if not is_metric.any():
        return None
    rows = signals.filter(is_metric).rename({"Signal": "Metric"})
    said = _by_verdict(rows, found.signals["verdict"].filter(is_metric), found.a, "on")
    return _Section("Metrics", said or "None is clearly better or worse.", rows, "Each is a mean for a session.")


def _attempts(found: Comparison) -> _Section | None:
    if found.attempts_a is None:
        return None
    steady = [flip for flip in found.flips if not flip.flaky]
    won = sum(bool(flip.passes_a) for flip in steady)
    said = f"{found.a} gains {counted(won, 'case')} and loses {len(steady) - won:,}."
    if flaky := len(found.flips) - len(steady):
        said += f" They also differ on {counted(flaky, 'case')} known to be flaky."
    counts = attempt_table(found).filter((pl.col("A") != "0") | (pl.col("B") != "0"))
    if counts.height == 1:
        return _Section("Cases and crashes", f"{said} No attempt crashed or lacks a verdict.")
    return _Section("Cases and crashes", said, counts)


def _volume(snapshot: Snapshot, sessions: pl.DataFrame) -> float | None:
    dated = in_window(sessions, snapshot.settings).select("ts")
    return recent_traffic(Study(dated, snapshot.settings))[1]


def _cost(found: Comparison, given: float | None, seen: float | None) -> _Section:
    if found.cost_a is None or found.cost_b is None or found.cost_saved is None:
        return _Section("Cost", found.why_no_cost)
    # What two arms' own work costs says nothing of a month of everyone's.
    daily = given or (None if found.cost_is_for and found.design == "observational" else seen)
    size, period = (daily * _MONTH, "a month") if daily else (_BATCH, f"for {_BATCH:,} sessions")
    least = 1 if max(found.cost_a, found.cost_b) * size >= 100 else math.inf  # cents would be false precision

    def dollars(value: float | None) -> str:
        return f"${value * size:,.0f}" if value and value * size >= least else money(value and value * size)

    low, high = found.cost_saved_low, found.cost_saved_high
    if low is not None and high is not None and low * high > 0:
        way, ends = "save" if low > 0 else "add", sorted((abs(low), abs(high)))
        said = f"Switching would {way} about {dollars(abs(found.cost_saved))} {period}"
        said += f" (plausibly {between})." if (between := span(ends[0], ends[1], dollars)) else "."
    else:
        said = "The costs do not clearly differ."
        if low and high:
            said += f" Switching could save up to {dollars(high)} {period}, or add up to {dollars(-low)}."
    rows = pl.DataFrame(
        {"Count": ["A session", capitalised(period)]}
        | {side: [money(cost), dollars(cost)] for side, cost in (("A", found.cost_a), ("B", found.cost_b))}
    )
    whose = "" if given else ", which is all the recent traffic in the logs"
    note = f"At {amount(daily)} sessions a day{whose}, for {_MONTH} days." if daily else ""
    note += f" These are the costs{found.cost_is_for.removeprefix(',')}." * bool(found.cost_is_for)
    return _Section("Cost", said, rows, note.strip())


def _segments(found: Comparison) -> _Section | None:
    judged = found.segments["difference"].is_not_null()
    if not judged.any():
        why_not = (
            "No context splits the sessions of both."
            if found.segments_sought
            else "None is judged until the whole can be."
        )
        return _Section("Segments", why_not)
    rows = segment_table(found).filter(judged)
    said = _by_verdict(rows, found.segments["verdict"].filter(judged), found.a, "for")
    note = "These intervals allow for the number of segments, so they are wide."
    return _Section("Segments", said or "No segment is clearly better or worse on its own.", rows, note)


def _causes(explorer: Explorer, found: Comparison, asked: tuple[pl.DataFrame, str, str], with_text: bool) -> _Section:
    (sessions, a, b), snapshot = asked, explorer.snapshot
    explained = why(sessions, snapshot.settings, snapshot.config, a, b)
    named = explained.causes.drop_nulls("kind")
    # For a shell, `tool` is the program that it ran, which is log text.
    tool = pl.when(kind="tool_error").then(pl.format(" ({})", "tool")).fill_null("")
    kind = pl.col("kind").str.replace("_", " ") + tool
    rows = (
        named.group_by(label=pl.col("cause") if with_text else kind, maintain_order=True)
        .agg(pl.col("per_100_turns_a", "per_100_turns_b", "part").sum(), pl.col("differs").any())
        .sort("differs", pl.col("part").abs(), descending=True, maintain_order=True)
        .head(_MOST_CAUSES)
    )
    differing = rows.filter("differs")["label"]
    said = [
        f"Beyond chance, they differ in {listed(differing)}." if len(differing) else "No cause differs beyond chance."
    ]
    if explained.gap is None:
        said = ["The gap cannot be estimated yet."]
    elif named.is_empty():
        said = ["No error, interrupt, loop or complaint is common enough here to compare."]
    if causes.NOT_READ in explained.sentences:
        said = [causes.NOT_READ]
    if explained.cost is not None and explained.cost.height:
        said.append(causes.cost_gap(found, explained.cost.to_dicts()))
    if rows.is_empty() or explained.gap is None:
        return _Section("What accounts for the gap", " ".join(said))
    table: list[dict[str, Any]] = [
        {
            "Cause": label if with_text else capitalised(label),
            "A": amount(ours),
            "B": amount(theirs),
            "Points": points(part),
        }
        for label, ours, theirs, part, _ in rows.iter_rows()
    ]
    table.append({"Cause": "Everything else", "Points": points(explained.gap - sum(rows["part"]))})
    note = "Times in 100 turns, and each cause's part of the gap in Net Improvement."
    if not rows["part"].abs().sum():
        note = "Times in 100 turns. None of these is scored here, so they are leads, not parts of the gap."
        return _Section("What accounts for the gap", " ".join(said), pl.DataFrame(table[:-1]).drop("Points"), note)
    return _Section("What accounts for the gap", " ".join(said), pl.DataFrame(table), note)


def _all_signals(found: Comparison, signals: pl.DataFrame) -> _Section:
    rows = found.signals
    repeats = (rows["signal"] == NET) & (found.signal == NET != goal_of(found))
    shown = rows["unit"].is_null() & rows["difference"].is_not_null() & ~repeats
    said = _by_verdict(signals.filter(shown), rows["verdict"].filter(shown), found.a, "on")
    note = "Higher is better, and differences are in points. Among many signals, one may differ by chance."
    return _Section("Signal by signal", said or "None is clearly better or worse.", signals.filter(shown), note)


def _checks(snapshot: Snapshot, found: Comparison, findings: list[Row]) -> str:
    concerns = pl.col("component").is_null() | pl.col("component").is_in(found.components)
    passed = snapshot.table("checks").filter(concerns, status="ok").height
    failed = sum(row["status"] == "fail" for row in findings)
    said = [f"{counted(passed, 'check')} passed", *[f"{failed} failed"] * bool(failed)]
    if warned := len(findings) - failed:
        said.append(f"there {'is' if warned == 1 else 'are'} {counted(warned, 'warning')}")
    return f"{listed(said)}. They cover every arm in the logs, not just these two."
