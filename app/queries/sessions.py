"""From a number to the sessions behind it, and the sentence that shows how they add up to that number."""

from dataclasses import dataclass, replace
from datetime import date

import polars as pl
import polars.selectors as cs

from ...models.decide.compare import segments_of_pair
from ...models.design import counted_sessions
from ...models.fitting import pair_design
from ...models.results import Row
from ...models.sessions import ARM, BOARD_COLUMNS, TOTAL, UNITS, between
from ...models.study import in_window
from ...models.wording.numbers import UNKNOWN, counted, days, listed, money, number, percent, points
from ...pipelines.io.errors import UsageError
from ...pipelines.outputs.explorer import Explorer
from ...pipelines.outputs.scope import Scope
from ...pipelines.outputs.terms import FAILURE_KINDS, TERMS
from .measures import Measure, measures
from .search import pattern_of, sessions_once_named, sessions_with_text

Side = tuple[tuple[str, str], ...]
Pair = tuple[Side, Side]

FAILURE_FLAGS = (*FAILURE_KINDS, "approved")  # the Booleans of the `failures` table
_SHOWN = ("ts", "case_id", "user_turns", "tool_calls", "cost_usd", "passed")
_ESTIMATES = "An estimate starts from these, then allows for the traffic that each arm had."
_LISTS = {"failures": "failed", "errored": "had a verdict whose checker broke", "steps": "ran as long tasks, in steps"}
# Figures over cases, by their columns in `reliability`. The sessions behind them are the attempts.
OF_CASES = {
    "always": "Always passed",
    "retention": "Retention",
    "cost_per_success": "Cost a success",
    "cost_per_dependable_case": "Cost a dependable case",
}
_PASSED, _ERRORED = pl.col("passed"), pl.col("errored").fill_null(False)


@dataclass(frozen=True)
class SessionQuery:
    component: str
    arm: str | None = None
    signal: str | None = None
    measure: str | None = None  # all, net, attempts, task_cost, or one of _LISTS, OF_CASES, FAILURE_FLAGS or `measures`
    case: str | None = None
    pair: Pair | None = None  # the first side's sessions, in the blocks that it shares with the second
    search: str = ""
    search_text: bool = False  # look in the transcripts too, not only in ids
    beside: Side = ()  # the arms of other components
    period: tuple[date, date] | None = None  # its first and last day
    segment: tuple[str, str] | None = None  # of the pair: a key, and a segment as the comparison names it


@dataclass(frozen=True)
class FoundSessions:
    """`sessions` has `total` and `units` for the signal or measure, else nulls."""

    sessions: pl.DataFrame
    total: float
    units: float
    by_signal: pl.DataFrame  # signal, total, units, sessions

    @property
    def rate(self) -> float | None:
        return self.total / self.units if self.units else None

    def by_outcome(self) -> dict[str, int]:
        total, units = self.sessions["total"], self.sessions["units"]
        full, none = int((total >= units).sum()), int((total <= 0).sum())
        counts = {"Full marks": full, "Some marks": self.sessions.height - full - none, "No marks": none}
        return {label: count for label, count in counts.items() if count}

    def by_arm(self) -> dict[str, int]:
        return dict(self.sessions.drop_nulls("arm").group_by("arm").len().sort("len", "arm", descending=True).rows())

    def page(self, order: str, start: int, size: int) -> pl.DataFrame:
        score = pl.col("total") / pl.col("units")
        key = {"newest": "ts", "dearest": "cost_usd", "longest": "tool_calls", "case": "case_id"}.get(order, score)
        descending = [order not in ("lowest", "case"), False]
        ordered = self.sessions.lazy().sort(key, "session_id", descending=descending, nulls_last=True)
        return ordered.slice(start, size).collect()


def _places(explorer: Explorer, scope: Scope, query: SessionQuery) -> pl.Series:
    """Only the row numbers are kept between visits, as the rows of a large store would fill the memory."""
    return explorer.kept(("query", scope, query), lambda: _rows(explorer, scope, query)["place"])


def find_sessions(explorer: Explorer, scope: Scope, query: SessionQuery) -> FoundSessions:
    places = _places(explorer, scope, query)
    signals = list(explorer.signals)
    scores = [kind(signal) for signal in signals for kind in (TOTAL, UNITS)]
    arm = ARM(query.component)
    total, units = _total_and_units(explorer, query)
    rows = explorer.sessions(cs.by_name("session_id", *_SHOWN, *scores, arm) | _read_by(total, units))
    rows = (rows if len(places) == rows.height else rows[places]).rename({arm: "arm"})
    sessions = rows.select("session_id", "arm", *_SHOWN, total=total.cast(pl.Float64), units=units.cast(pl.Float64))
    by_signal = pl.DataFrame(
        [(name, rows[TOTAL(name)].sum(), rows[UNITS(name)].sum(), rows[UNITS(name)].count()) for name in signals],
        schema={"signal": pl.String, "total": pl.Float64, "units": pl.Float64, "sessions": pl.Int64},
        orient="row",
    )
    return FoundSessions(
        sessions, float(sessions["total"].sum()), float(sessions["units"].sum()), by_signal.filter(pl.col("units") > 0)
    )


def measure_of(explorer: Explorer, query: SessionQuery) -> Measure | None:
    return explorer.kept("measures", lambda: measures(explorer)).get(query.measure or "")


def _read_by(*expressions: pl.Expr) -> cs.Selector:
    return cs.by_name({name for each in expressions for name in each.meta.root_names()})


def _total_and_units(explorer: Explorer, query: SessionQuery) -> tuple[pl.Expr, pl.Expr]:
    if query.signal:
        return TOTAL.col(query.signal), UNITS.col(query.signal)
    if measure := measure_of(explorer, query):
        return measure.total, pl.when(measure.total.is_not_null()).then(measure.units)
    if query.measure == "attempts" or query.measure in OF_CASES:
        return pl.when(~_ERRORED).then(_PASSED), pl.when(~_ERRORED & _PASSED.is_not_null()).then(1)
    return pl.lit(None), pl.lit(None)


def _rows(explorer: Explorer, scope: Scope, query: SessionQuery) -> pl.DataFrame:
    if query.signal and query.signal not in explorer.signals:
        raise UsageError(f"These logs have no signal {query.signal!r}.")
    rows = _population(explorer, scope, query)
    if query.arm is not None and not query.pair:
        rows = rows.filter(ARM.col(query.component) == query.arm)
    if query.case is not None:
        rows = rows.filter(pl.col("case_id") == query.case)
    if query.period:
        rows = between(rows, *query.period, explorer.snapshot.settings.timezone)
    rows = rows.filter(True, *(ARM.col(component) == arm for component, arm in query.beside))
    rows = rows.filter(_condition(explorer, scope, query))
    return rows.filter(_matches(explorer, query)) if query.search else rows


def _population(explorer: Explorer, scope: Scope, query: SessionQuery) -> pl.DataFrame:
    """An arm's rates and cost rest on the sessions of its design; the other tables and a search, on all that it ran."""
    needed = BOARD_COLUMNS - TOTAL.all - cs.by_name("task_costs", require_all=False)
    measure = measure_of(explorer, query)
    needed |= cs.by_name("passed", "errored", "steps") | _read_by(*((measure.total, measure.units) if measure else ()))
    sessions = scope.select(explorer.sessions(needed).with_row_index("place"))
    settings = explorer.settings(scope)
    if query.pair:
        study, design = pair_design(in_window(sessions, settings), settings, *map(dict, query.pair))
        rows = dict(segments_of_pair(study, design)).get(query.segment) if query.segment else design.rows
        if rows is None:
            raise UsageError(f"This comparison has no segment {': '.join(query.segment or ())}.")
        return study.sessions.filter(rows & (design.arms.codes == 0))
    of_design = measure.of_design if measure else query.measure in (None, "net", "task_cost")
    if of_design and query.arm is not None and query.case is None and not query.search:
        return counted_sessions(sessions, settings, query.component)
    return in_window(sessions, settings)


def _condition(explorer: Explorer, scope: Scope, query: SessionQuery) -> pl.Expr:
    if query.signal:
        return UNITS.col(query.signal) > 0
    if query.measure == "failures" or query.measure in FAILURE_FLAGS:
        failures = _failures(explorer, scope, query)
        chosen = failures if query.measure == "failures" else failures.filter(pl.col(query.measure))
        return pl.col("session_id").is_in(chosen["session_id"].implode())
    if measure_of(explorer, query):
        return _total_and_units(explorer, query)[1] > 0
    at_case, judged = pl.col("case_id").is_not_null(), _PASSED.is_not_null() & ~_ERRORED
    # As in `reliability`, two models' attempts are never repeats of each other.
    repeats = {"case_id", ARM(query.component), *[ARM("model")] * ("model" in explorer.components)}
    conditions = {
        "task_cost": pl.col("cost_usd").is_not_null(),
        **dict.fromkeys(("attempts", "retention"), at_case & judged),
        **dict.fromkeys(("cost_per_success", "cost_per_dependable_case"), at_case & (judged | _ERRORED)),
        "always": at_case & judged & (_PASSED | ~judged).all().over(sorted(repeats)),
        "errored": _ERRORED & at_case,
        "steps": pl.col("steps").is_not_null(),
    }
    return conditions.get(query.measure or "", pl.lit(True))


def _failures(explorer: Explorer, scope: Scope, query: SessionQuery) -> pl.DataFrame:
    failures = explorer.tables(scope, query.component, ("failures",)).tables["failures"]
    return failures if query.arm is None else failures.filter(pl.col("arm") == query.arm)


def _matches(explorer: Explorer, query: SessionQuery) -> pl.Expr:
    snapshot, words = explorer.snapshot, query.search
    found = pl.any_horizontal(pl.col("session_id", "case_id").str.contains(pattern_of(words)))
    others = [sessions_once_named(snapshot, words)]
    if query.search_text:
        others.append(explorer.kept(("text", words), lambda: sessions_with_text(snapshot, words)))
    return found | pl.col("session_id").is_in(pl.concat(others).implode())


def list_answer(explorer: Explorer, scope: Scope, query: SessionQuery, found: FoundSessions) -> tuple[str, str]:
    """The answer, and what else a reader should know."""
    who, sessions = _who(query), counted(found.sessions.height, "session")
    narrowed = f"Only sessions that match “{query.search}” are counted. " if query.search else ""
    kind = query.measure if query.measure in FAILURE_FLAGS and not query.search else None
    if kind and (base := _failures(explorer, scope, query)[kind].count()):
        term, count = FAILURE_KINDS.get(kind, "Approved by the user"), found.sessions.height
        lead = f"{term}: {percent(count / base)} for {who}, or {count:,} of {counted(base, 'failed attempt')}."
        return lead, f"{TERMS.get(term, '')} Only failures of which the log can tell are counted.".strip()
    if found.sessions.is_empty():
        only_ids = " Transcripts are hidden, so only ids are searched." * bool(query.search and not query.search_text)
        return "No session matches.", f"Widen the search or the filters.{only_ids}"
    whole = query.arm is not None and not (query.search or query.case or query.pair or query.beside or query.period)
    estimate = (whole and _estimate(explorer, scope, query, found)) or _ESTIMATES * bool(query.pair)
    if query.signal:
        sums = f"a score of {number(found.total)} out of {number(found.units)}, in {sessions}"
        lead = f"{explorer.title(query.signal)} is {percent(found.rate)} for {who}: {sums}."
        among = _count(explorer, scope, replace(query, signal=None))
        coverage = f"It could score {percent(found.sessions.height / among)} of the {counted(among, 'session')}."
        return lead, f"{narrowed}{explorer.signals[query.signal].description} {coverage} {estimate}"
    if query.measure == "cost":
        lead = f"{money(found.total)} was spent on {sessions} of {who}: {money(found.rate)} each."
        return lead, narrowed + estimate
    if query.measure == "net" and whole and (row := _arms_row(explorer, scope, query, "leaderboard")):
        known = row["net_improvement"] is not None
        lead = f"Net Improvement is {points(row['net_improvement'])} for {who}" if known else f"{who} is not ranked"
        return (
            f"{lead}, on {sessions}.",
            "It weighs the effects on the signals, which start from the plain rates below.",
        )
    if measure := measure_of(explorer, query):
        sums = f"{measure.total_title}: {number(found.total)}. {measure.units_title}: {number(found.units)}."
        lead = f"{measure.title}: {measure.style(found.rate)} for {who}, over {sessions}."
        how = sums if measure.units_title else "It is the plain mean of these."
        return lead, f"{narrowed}{TERMS.get(measure.title, '')} {how}".strip()
    if query.measure == "task_cost" and whole and (row := _arms_row(explorer, scope, query, "costs")):
        lead = f"The middle task of {who} cost {money(row['cost_per_task_p50'])}, among the tasks of {sessions}."
        return lead, "A session can hold several tasks."
    if query.measure in OF_CASES and whole and (row := _arms_row(explorer, scope, query, "reliability")):
        return _of_cases(explorer, scope, query, row, found)
    if query.measure == "attempts" or query.measure in OF_CASES:
        lead = f"{percent(found.rate)} of attempts by {who} passed: {number(found.total)} of {number(found.units)}."
        return lead, f"{narrowed}They are attempts at {counted(found.sessions['case_id'].n_unique(), 'case')}."
    if query.measure in _LISTS or query.measure in FAILURE_FLAGS:
        return f"{sessions} of {who} {_LISTS.get(query.measure, 'match')}.", narrowed
    of, hint = (
        f" of {who}" * bool(query.arm or query.case or query.beside or query.period or query.pair),
        "Open one to read it, with its scores.",
    )
    if query.search:
        return f"“{query.search}” is in {sessions}{of}.", hint
    if whole and not query.measure:
        rest = _count(explorer, scope, replace(query, measure="all")) - found.sessions.height
        left_out = f"Its figures leave out {counted(rest, 'other session')}, which “All that it ran” lists too. "
        hint = left_out * bool(rest) + hint
    return f"There {'is' if found.sessions.height == 1 else 'are'} {sessions}{of}.", hint


def _estimate(explorer: Explorer, scope: Scope, query: SessionQuery, found: FoundSessions) -> str:
    """What the pages make of the plain figure, as that may be the number that led here."""
    allowing = "Allowing for the traffic that each arm had,"
    if query.measure == "cost" and (row := _arms_row(explorer, scope, query, "costs")):
        cost = money(row["cost_per_session"])
        return f"{allowing} a session costs {cost}." * (cost not in (money(found.rate), UNKNOWN))
    if query.signal and (row := _arms_row(explorer, scope, query, "effects", signal=query.signal)):
        rate = percent(row["rate"])
        audit = f"Corrected by your audit of the labels, the rate is {rate}. " * (rate != percent(found.rate))
        return audit + f"{allowing} its effect is {points(row['effect'])}." * (row["effect"] is not None)
    return ""


def _count(explorer: Explorer, scope: Scope, query: SessionQuery) -> int:
    return len(_places(explorer, scope, query))


def _arms_row(explorer: Explorer, scope: Scope, query: SessionQuery, name: str, **keys: str | None) -> Row | None:
    table = explorer.tables(scope, query.component, (name,)).tables[name]
    return next(iter(table.filter(arm=query.arm, **keys).to_dicts()), None)


def unequal_repeats(reliability: pl.DataFrame) -> bool:
    """More tries make passing them all harder, so such arms are compared at one number of tries."""
    return reliability["min_repeats"].min() != reliability["max_repeats"].max()


def _of_cases(explorer: Explorer, scope: Scope, query: SessionQuery, row: Row, found: FoundSessions) -> tuple[str, str]:
    name, attempts = query.measure or "", counted(found.sessions.height, "attempt")
    always = f"{row['all_pass_cases']:,} of its {counted(row['cases'], 'case')}"
    if name == "always":
        return (
            f"{query.arm} passed {always} every time: {percent(row['all_pass_share'])}.",
            f"These are the {attempts}.",
        )
    spent = f"{money(found.sessions.select(pl.sum('cost_usd')).item())} was spent on these {attempts}"
    unpriced = " Those without a price count at the mean." * bool(found.sessions["cost_usd"].null_count())
    how = {
        "retention": f"It passed {always} every time, and {percent(row['pass_at_1'])} of these {attempts}.",
        "cost_per_success": f"{spent}, of which {number(found.total)} passed.{unpriced}",
        "cost_per_dependable_case": f"{spent}, and it passed {always} every time.{unpriced}",
    }[name]
    table = explorer.tables(scope, query.component, ("reliability",)).tables["reliability"]
    at_k = f"{name}_at_k" in row and unequal_repeats(table)
    value = (percent if name == "retention" else money)(row[f"{name}_at_k" if at_k else name])
    tries = f", at {row['common_k']} tries a case" * at_k
    return f"{OF_CASES[name]} is {value} for {query.arm}{tries}.", f"{TERMS[OF_CASES[name]]} {how}"


def _who(query: SessionQuery) -> str:
    if query.pair:
        first, second = (listed(arm for _, arm in side) for side in query.pair)
        return f"{first}, in its comparison with {second}" + (f" ({': '.join(query.segment)})" if query.segment else "")
    beside = f" with {listed(arm for _, arm in query.beside)}" * bool(query.beside)
    beside += f" ({days(*query.period)})" if query.period else ""
    return ("all arms" if query.arm is None else query.arm) + beside + f" on the case {query.case}" * bool(query.case)
