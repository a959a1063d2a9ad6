"""Is one arm, or combination of arms, better than another, or at least no worse than a margin?"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from ..adjust.balance import balance
from ..adjust.context import context_keys
from ..adjust.labels import label_caveat
from ..adjust.skew import further
from ..alert import Alert
from ..answers import NET, Comparison, Cost, Difference, Evidence, Verdict
from ..arrays import Mask, determines, ratio
from ..basis import basis_of
from ..design import Design, clusters
from ..estimator.intervals import Estimate
from ..estimator.misreading import Stretch, spanning
from ..fit import Fit, Subset, combine, fit_metrics, fit_subsets, mixed
from ..fitting import SIDES, fit_design, pair_design
from ..people import cluster_nouns, nouns, of_switchers, people
from ..reasons import OF_USERS, Cause, Lack, Shortfall
from ..results import table
from ..sessions import ARM, COST, UNITS, VERDICTS, between
from ..settings import Settings
from ..study import Study, in_window, reused
from ..tables.board import board
from ..tables.costs import WIDEST, ranked_costs, scaled_costs
from ..tables.failed_checks import known_failures
from ..tables.limits import limit_of
from ..unjudged import Bounds, bounds_of
from ..wording import comparison as wording
from ..wording.numbers import listed
from ..wording.reasons import what_lacks
from .attempts import attempts, crash_gap, detectable_loss, flaky_cases
from .forecast import forecast, growth_needed
from .margins import boundary_for, default_margin
from .recent import alerts_on, in_the_present
from .sequential import Boundary
from .sides import ComparisonError, Side, label, lone_component, parse_sides, unknown

_MOST_KEYS, _MOST_SEGMENTS = 6, 8
_EVEN_USERS = 5  # a side that is worth fewer equal users than this rests on its heaviest
_A_LESS_B = {"a": 1.0, "b": -1.0}

SIGNALS = pl.Schema(
    {
        **dict.fromkeys(("signal", "role"), pl.String),
        **dict.fromkeys(("rate_a", "rate_b", "difference", "se", "ci_low", "ci_high"), pl.Float64),
        "verdict": pl.String,
        **dict.fromkeys(("coverage_a", "coverage_b"), pl.Float64),
        **dict.fromkeys(("note", "unit", "better"), pl.String),  # `unit` is null but for a metric
        "margin": pl.Float64,
    }
)
SEGMENTS = pl.Schema(
    {
        **dict.fromkeys(("key", "segment"), pl.String),
        **dict.fromkeys(("sessions_a", "sessions_b"), pl.Int64),
        **dict.fromkeys(("difference", "ci_low", "ci_high"), pl.Float64),
        **dict.fromkeys(("verdict", "signals", "unit"), pl.String),
    }
)


@dataclass(frozen=True)
class Pairing:
    """The sessions of two sides. A caller that keeps it can judge them again without fitting them again."""

    names: tuple[str, str]
    study: Study
    design: Design
    signals: list[str]  # of all sessions in the date window, as is the next
    latest: Any  # the newest time, in microseconds
    flaky: frozenset[str] = frozenset()  # cases, by any arm on any day
    alerts: tuple[tuple[Alert, ...], tuple[Alert, ...]] = ((), ())  # open on each side
    recent: "Pairing | None" = None  # since the newest of them began, if there are earlier sessions
    costs: Mapping[str, float] = field(default_factory=dict)  # of the arms on the sides' leaderboard
    has_rivals: bool = False  # that board has other arms too

    @property
    def board_costs(self) -> list[float] | None:
        """Each side's, if the leaderboard ranks and prices both."""
        return [self.costs[name] for name in self.names] if set(self.names) <= set(self.costs) else None


def compare(
    sessions: pl.DataFrame,
    settings: Settings,
    a: str | Mapping[str, str],
    b: str | Mapping[str, str],
    *,
    signal: str | None = None,
    margin: float | None = None,
    segments: bool = True,
    shared_cases: bool = False,
    costs: Mapping[str, float] | None = None,
) -> Comparison:
    """Judge `a`, the candidate, against `b` on Net Improvement, a signal or a metric, in the blocks they share.

    With `shared_cases`, a case that one side did not run is no gap: that side ran a subset by intent.
    A caller that has the leaderboard's `Ranking.costs` saves fitting them again.
    """
    pair = pairing(sessions, settings, a, b, shared_cases=shared_cases, costs=costs)
    return judge(pair, signal=signal, margin=margin, segments=segments)


def pairing(
    sessions: pl.DataFrame,
    settings: Settings,
    a: str | Mapping[str, str],
    b: str | Mapping[str, str],
    *,
    shared_cases: bool = False,
    costs: Mapping[str, float] | None = None,
) -> Pairing:
    flaky, sessions = flaky_cases(sessions), in_window(sessions, settings)
    first, second = parse_sides(sessions, a, b)
    component = lone_component(first, second)
    costs = _board_costs(sessions, settings, component) if costs is None else costs
    has_rivals = component is not None and sessions[ARM(component)].drop_nulls().n_unique() > 2
    if shared_cases and "case_id" in sessions.columns:
        on_side = (pl.all_horizontal(ARM.col(key) == arm for key, arm in side.items()) for side in (first, second))
        sessions = sessions.filter(each.any().over("case_id") for each in on_side)
    pair = replace(_pairing(sessions, settings, first, second, flaky), costs=costs, has_rivals=has_rivals)
    alerts = alerts_on(first, settings), alerts_on(second, settings)
    if not any(alerts) or pair.design.kind == "paired":
        return pair
    days = between(sessions, max(alert.day for side in alerts for alert in side), None, settings.timezone)
    recent = _pairing(days, settings, first, second, flaky) if 0 < days.height < sessions.height else None
    return replace(pair, alerts=alerts, recent=recent)


def _board_costs(sessions: pl.DataFrame, settings: Settings, component: str | None) -> dict[str, float]:
    if component is None or COST not in sessions.columns or not sessions[COST].count():
        return {}
    return ranked_costs(board(Study(sessions, settings, shown=[component]), component))


def _pairing(sessions: pl.DataFrame, settings: Settings, first: Side, second: Side, flaky: frozenset[str]) -> Pairing:
    # Decayed weights and unblocked means would void what the sequential interval promises.
    study, design = pair_design(sessions, settings.model_copy(update={"estimator": "blocked"}), first, second)
    latest = sessions["ts"].dt.epoch("us").max() if study.has("ts") else None
    return Pairing((label(first), label(second)), study, design, UNITS.filled(sessions), latest, flaky)


def judge(pair: Pairing, *, signal: str | None, margin: float | None, segments: bool) -> Comparison:
    whole, study = _judge(pair, signal, margin, segments and not pair.recent), pair.study
    if not any(pair.alerts):
        return whole
    recent = None
    if pair.recent:
        alike = pair.recent.study.reweighted(
            study.settings, shown=(), without={*study.logged_signals} - {*study.signals}
        )
        recent = _judge(replace(pair.recent, study=alike, signals=pair.signals), signal, margin, segments)
    return in_the_present(whole, recent, pair.alerts, study.unit(whole.signal))


def _judge(pair: Pairing, signal: str | None, margin: float | None, segments: bool) -> Comparison:
    study, design = pair.study, pair.design
    rules, signal = study.settings.compare, signal or NET
    if signal not in (NET, *pair.signals, *study.amounts):
        if study.unit(signal) is not None:
            raise ComparisonError(f"No session of these two has a value of {signal}. See `tautrace export checks`.")
        raise unknown("signal", signal, [*pair.signals, *study.amounts])
    if margin is not None and study.unit(signal) is None and not 0 <= margin < 1:
        raise ComparisonError(f"The margin is a fraction from 0 to under 1, not {margin:g}: two points is 0.02.")
    if margin is not None and not 0 <= margin < math.inf:
        raise ComparisonError(f"The margin is the size of a loss, in the unit of {signal}, so it cannot be {margin:g}.")
    boundary = Boundary(rules.alpha, None if design.kind == "paired" else rules.tuned_for)
    fit = fit_design(study, design)
    evidence = _with_forecasts(_evidence(pair, fit, signal, boundary, margin), pair, boundary)
    wanted = segments and not evidence.primary.lacks and not evidence.failed_checks
    within = boundary_for(study, signal, boundary)
    rows = _segment_rows(study, design, evidence.mix, within, evidence.primary) if wanted else None
    return _worded(pair, fit, evidence, rows)


def _evidence(pair: Pairing, fit: Fit, signal: str, boundary: Boundary, margin: float | None) -> Evidence:
    study, design, rules = pair.study, pair.design, pair.study.settings.compare
    amounts = [name for name in study.amounts if name in (*study.metrics, signal, *rules.guardrails)]
    mixes = {name: {name: 1.0} for name in (NET, *study.signals, *amounts, signal)} | {NET: fit.weights}
    # A margin that is asked for is in the goal's unit, so it holds for the others only where all are rates.
    in_its_unit = [signal] if signal in amounts else [name for name in mixes if name not in amounts]
    differences = {
        name: _difference(pair, _fit_of(pair, fit, name), name, mix, boundary, margin if name in in_its_unit else None)
        for name, mix in mixes.items()
    }
    # A metric that has no value cannot clear its guard.
    guarding = [name for name in rules.guardrails if name in (*fit.outcomes, *amounts)]
    for name in rules.guardrails:
        if name not in guarding and (declared := study.settings.metric(name)):
            lacking = _difference(pair, fit, name, {name: 1.0}, boundary, declared.margin or 0.0)
            mixes[name], differences[name], guarding = {name: 1.0}, lacking, [*guarding, name]
    guardrails = [differences[name] for name in guarding if mixes[name] != mixes[signal]]
    disputed = tuple(name for name in fit.disputed if name in mixes[signal] or name in guarding)
    failed = known_failures(study.settings, design.parts) or ()
    if (goal := _fit_of(pair, fit, signal)) is not fit:
        goal = replace(goal, ranked=np.isfinite(goal.level).any(axis=1))
    balanced = balance(study, design) if fit.arms else None
    verdict = "unknown" if disputed or failed else _verdict(differences[signal], guardrails)
    is_open = verdict == "unknown" and not (
        disputed or failed or differences[signal].lacks or differences[signal].clear
    )
    crashes = crash_gap(study, design, boundary) if is_open else None
    by_crashes = bool(crashes and crashes.breached)
    tried, flips = attempts(study, design, pair.flaky)
    unpriced = design.rows & np.isnan(study.numbers(COST))
    return Evidence(
        names=pair.names,
        design=design.kind,
        comparable=bool(fit.arms),
        adjusted=goal.adjusted,
        verdict="worse" if by_crashes else verdict,
        attempts=tried,
        flips=flips,
        bounded=fit.bounds is not None and VERDICTS in (*mixes[signal], *guarding),
        worse_by_crashes=by_crashes,
        mix=mixes[signal],
        differences=differences,
        primary=differences[signal],
        guardrails=guardrails,
        absent_guardrails=() if guarding else rules.guardrails,
        disputed=disputed,
        failed_checks=failed,
        standing_out=() if failed else _standing_out(fit, differences, boundary),
        collinear=fit.collinear,
        basis=basis_of(study, design, goal, {} if signal in amounts else mixes[signal], pair.names),
        misreading=label_caveat(fit.allowances, mixes[signal]),
        cost=_cost(pair, fit, boundary_for(study, COST, boundary), is_goal=signal == COST),
        has_rivals=pair.has_rivals and design.kind != "paired",
        left_out=design.left_out,
        unpriced=int(unpriced.sum()),
        lacks_prices=bool((2 * design.arms.counts(unpriced) > design.arms.counts(design.rows)).any()),
        unsupported=min(float(balanced.propensities.unsupported.sum()), 1) if balanced else 0,
    )


def _fit_of(pair: Pairing, fit: Fit, name: str) -> Fit:
    """Metrics are fitted apart from the signals, so that none can bear on Net Improvement."""
    if name in fit.outcomes or name not in pair.study.amounts:
        return fit
    return fit_metrics(pair.study, pair.design, [pair.study.metric(name)])


def _standing_out(fit: Fit, differences: dict[str, Difference], boundary: Boundary) -> tuple[Difference, ...]:
    """By Bonferroni's correction, which holds at every look. A lone signal is the answer itself."""
    singles = [each for name, each in differences.items() if name != NET and each.unit is None]
    strict = replace(boundary, alpha=boundary.alpha / max(len(singles), 1))
    return tuple(
        each
        for each in singles
        if len(singles) > 1 and each.verdict in ("better", "worse", "no_worse") and each.signal not in fit.disputed
        if abs(each.value) > strict.radius(each.se, fit.contrast(_A_LESS_B, {each.signal: 1}).df) > 0
    )


def _difference(
    pair: Pairing, fit: Fit, name: str, mix: Mapping[str, float], boundary: Boundary, margin: float | None
) -> Difference:
    study, estimate = pair.study, fit.contrast(_A_LESS_B, mix)
    unit, better = study.unit(name), study.metric(name).better
    if margin is None:
        margin = default_margin(study, name, float(np.nan_to_num(fit.contrast({"b": 1}, mix).value)))
    if math.isnan(estimate.value):
        unlike = fit.adjusted and not fit.scored.any() and (fit.good + fit.bad).any()
        lacks = Shortfall(Lack.OVERLAP) if unlike else _why_no_estimate(study, pair.design, fit)
        return Difference(name, math.nan, math.nan, math.nan, margin, lacks, math.inf, unit=unit, better=better)
    radius = boundary_for(study, name, boundary).radius(estimate.se, estimate.df)
    lacks, growth = _minimum(pair, fit, [fit.outcomes.index(each) for each in mix])
    plain = Difference(name, estimate.value, estimate.se, radius, margin, lacks, growth, unit=unit, better=better)
    plain = replace(plain, limit=limit_of(study, mix))
    if unit is not None:
        below, above = further(study, pair.design, name, _A_LESS_B, estimate.se, radius)
        return replace(plain, below=below, above=above)
    found = _widened(plain, partial(fit.contrast, _A_LESS_B), mix, {each: fit.stretch(each) for each in mix})
    return _bounded(found, fit.bounds, mix.get(VERDICTS, 0))


def _bounded(found: Difference, bounds: Bounds | None, weight: float) -> Difference:
    """To hold whether the attempts without a verdict passed or failed. `weight` is that of the verdicts."""
    if bounds is None or not weight:
        return found
    below, above = bounds.below(weight * np.array([[1.0, -1.0], [-1.0, 1.0]]), found.se, found.radius).tolist()
    return replace(found, below=found.below + below, above=found.above + above)


def _why_no_estimate(study: Study, design: Design, fit: Fit) -> Shortfall:
    if tied := next((reason for reason in fit.reasons.values() if reason.cause is Cause.COLLINEAR), None):
        return Shortfall(Lack.COLLINEAR, of=listed(tied.names))
    if ids := design.grouping.who:
        shared = of_switchers(people(study, ids), design.arms, design.rows)
        if design.arms.counts(shared).min() < study.settings.min_sessions <= design.arms.counts(design.rows).min():
            return Shortfall(Lack.SHARED_PEOPLE, of=nouns(study, ids)[1])
    return Shortfall(Lack.SESSIONS)


def _widened(
    plain: Difference,
    contrast: Callable[[Mapping[str, float]], Estimate],
    mix: Mapping[str, float],
    stretches: Mapping[str, Stretch],
) -> Difference:
    """To hold also if the labels shrink differences. `contrast` gives the weighted sum of the signals' differences."""
    if not plain.se > 0 or all(each == Stretch() for each in stretches.values()):
        return plain
    measured, most = (contrast({name: mix[name] * stretches[name][end] for name in mix}) for end in (0, 1))
    stretch = measured.se / plain.se
    low, high = spanning(*np.array([plain.value, plain.radius, measured.value, plain.radius * stretch, most.value]))
    below, above = plain.value - plain.radius - float(low), float(high) - plain.value - plain.radius
    return replace(plain, below=below, above=above, stretch=stretch)


def _sum_of(subsets: Mapping[str, Subset], whole: float, weights: Mapping[str, float]) -> Estimate:
    return combine([(mixed(subsets, weights), np.array([1.0, -1.0]) * sum(weights.values()) / whole)])


def _minimum(pair: Pairing, fit: Fit, places: list[int]) -> tuple[Shortfall | None, float]:
    """A mix is held to the minimum as a whole, or a signal that hardly ever fails would hold it up for ever."""
    rules, grouping = pair.study.settings.compare, pair.design.grouping
    present = fit.clusters[:, places].max(axis=1).min()
    if fit.design == "paired":
        needs = [(rules.min_cases, present, Lack.CASES)]
    else:
        by_user, effective = (
            _clustered_by_user(pair.study, pair.design),
            fit.effective_clusters[:, places].max(axis=1).min(),
        )
        good, bad = (counts[:, places].sum(axis=1).min() for counts in (fit.good, fit.bad))
        needs = [
            # People who used both sides are pairs, as cases are.
            (rules.min_cases, present, Lack.SWITCHERS)
            if grouping.within
            else (rules.min_clusters, present, Lack.USERS if by_user else Lack.CLUSTERS),
            (min(_EVEN_USERS, rules.min_clusters / 2) * by_user, effective, Lack.EVEN_USERS),
        ]
        if pair.study.unit(name := fit.outcomes[places[0]]) is None:
            needs += [(rules.min_outcomes, good, Lack.GOOD_OUTCOMES), (rules.min_outcomes, bad, Lack.BAD_OUTCOMES)]
        else:
            needs.append((rules.min_outcomes, _values(pair.study, pair.design, name, pair.design.rows), Lack.VALUES))
    of = cluster_nouns(pair.study, grouping)[1]
    short = [Shortfall(lack, least, have, of) for least, have, lack in needs if have < least - 1e-9]
    if not short:
        return None, 1.0
    growth = np.max([ratio(each.needed, each.present, math.inf) for each in short])
    return short[0], float(growth)


def _values(study: Study, design: Design, metric: str, rows: Mask) -> int:
    """How many values other than 0 the side with fewer has. Without some, its spread cannot be known."""
    outcome = study.outcome(metric).within(rows)
    return int(design.arms.counts(outcome.rows[outcome.total != 0]).min())


@reused
def _clustered_by_user(study: Study, design: Design) -> bool:
    """Whether users return, and all of a user's sessions are one cluster."""
    users = study.labels("user_id")
    rows = design.rows & users.known
    codes = users.codes[rows]
    returning = len(codes) - np.count_nonzero(users.counts(rows)) > 0.2 * design.rows.sum()
    return bool(returning) and determines(codes, clusters(study, design)[rows])


def _verdict(primary: Difference, guardrails: list[Difference]) -> Verdict:
    """A mean can hide a harm, so a guardrail can withhold good news or overturn it."""
    if primary.verdict == "worse" or any(guardrail.breached for guardrail in guardrails):
        return "worse"
    return primary.verdict if all(guardrail.clear for guardrail in guardrails) else "unknown"


def _with_forecasts(evidence: Evidence, pair: Pairing, boundary: Boundary) -> Evidence:
    """If the differences seen so far hold, and if the two sides are really alike."""
    undecided = [difference for difference in (evidence.primary, *evidence.guardrails) if not difference.clear]
    if not undecided or evidence.disputed or any(difference.breached for difference in undecided):
        return evidence
    if evidence.bounded or evidence.worse_by_crashes:  # more of the same settles nothing
        return evidence
    if evidence.failed_checks or any(each.lacks and each.lacks.lack in OF_USERS for each in undecided):
        return evidence
    study, design, power = pair.study, pair.design, pair.study.settings.compare.power
    # So few people say little of the error, and more of their sessions add no people.
    lack = evidence.primary.lacks and evidence.primary.lacks.lack
    if lack is Lack.SWITCHERS or (lack is Lack.CLUSTERS and design.grouping.who):
        return evidence
    seen, alike = (
        max(growth_needed(each, boundary_for(study, each.signal, boundary), power, truth=truth) for each in undecided)
        for truth in (None, 0)
    )
    ahead, if_alike = (forecast(study, design, growth, pair.latest) for growth in (seen, alike))
    users_keep_arm = bool(ahead.days) and _users_keep_their_arm(study, design)
    return replace(evidence, ahead=ahead, if_alike=if_alike, users_keep_arm=users_keep_arm)


def _worded(pair: Pairing, fit: Fit, evidence: Evidence, segments: list[dict[str, Any]] | None) -> Comparison:
    design, answer = pair.design, wording.answer(evidence)
    primary, cost, counts = evidence.primary, evidence.cost, design.arms.counts(design.rows)
    cases = len(np.unique(clusters(pair.study, design)[design.rows])) if design.kind == "paired" else None
    withheld = evidence.failed_checks or evidence.disputed
    attempts_a, attempts_b = evidence.attempts or (None, None)
    return Comparison(
        a=evidence.names[0],
        b=evidence.names[1],
        components=design.parts,
        design=design.kind,
        signal=primary.signal,
        margin=primary.margin,
        unit=primary.unit,
        better=primary.better,
        sequential=design.kind != "paired",
        verdict=evidence.verdict,
        headline=wording.headline(evidence),
        sentence=str(answer),
        answer=answer,
        difference=_known(primary.value),
        ci_low=_known(primary.interval[0]),
        ci_high=_known(primary.interval[1]),
        sessions_a=int(counts[0]),
        sessions_b=int(counts[1]),
        cost_a=_known(cost.a),
        cost_b=_known(cost.b),
        cost_saved=_known(cost.saved),
        cost_saved_low=_known(cost.least_saved),
        cost_saved_high=_known(cost.most_saved),
        unpriced_sessions=evidence.unpriced,
        why_no_cost=wording.why_no_cost(evidence),
        cost_is_for=wording.cost_is_for(evidence),
        sessions_needed=evidence.ahead.sessions,
        days_needed=evidence.ahead.days,
        cases_needed=evidence.ahead.cases,
        notes=tuple(wording.cautions(evidence)),
        signals=table(_signal_rows(pair, fit, evidence), SIGNALS),
        segments=table(segments or [], SEGMENTS),
        segments_sought=segments is not None,
        detectable_loss=None if withheld else detectable_loss(primary, pair.study.settings.compare.power, cases),
        attempts_a=attempts_a,
        attempts_b=attempts_b,
        flips=evidence.flips,
    )


def _cost(pair: Pairing, fit: Fit, boundary: Boundary, *, is_goal: bool) -> Cost:
    """A bill is for all the traffic, so the costs are the leaderboard's where it has both.

    Only the pair's own interval holds at every look. It is scaled to those costs, and stretched to hold their gap.
    Where cost is what is judged, the verdict rests on the pair's own, so those are quoted.
    """
    own = _own_cost(fit, pair.design, boundary)
    if own.most_saved - own.least_saved > 2 * WIDEST * max(own.a, own.b):
        own = replace(own, least_saved=-math.inf, most_saved=math.inf)
    if pair.board_costs is None or is_goal or not own.a + own.b > 0:
        return replace(own, on_board={name: pair.costs[name] for name in pair.names if name in pair.costs})
    a, b = pair.board_costs
    scale = (a + b) / (own.a + own.b)
    return Cost(a, b, min(scale * own.least_saved, b - a), max(scale * own.most_saved, b - a), of_board=True)


def _own_cost(fit: Fit, design: Design, boundary: Boundary) -> Cost:
    a, b = (fit.contrast({side: 1}, {COST: 1}).value for side in _A_LESS_B)
    extra = fit.contrast(_A_LESS_B, {COST: 1})
    if math.isnan(extra.value):
        return Cost(math.nan, math.nan, math.nan, math.nan)
    radius = boundary.radius(extra.se, extra.df)
    if design.grouping.within:  # as on the board: what one big spender saves cannot be taken from everyone's cost
        scaled, close = scaled_costs(fit, np.ones(2, bool), fit.own_mean[:, fit.outcomes.index(COST)])
        a, b = np.where(close, [a, b], scaled).tolist()
        radius = radius * factor if (factor := float(ratio(a - b, extra.value, 1.0))) > 0 else math.inf
    # Cases that miss the dearest understate both the gap and its error. A sequential interval has room for that.
    gap = b - a
    skew = math.copysign(min(abs(gap), radius**2 / abs(gap)), gap) if gap and design.kind == "paired" else 0
    return Cost(a, b, gap - radius + min(skew, 0), gap + radius + max(skew, 0))


def _signal_rows(pair: Pairing, fit: Fit, evidence: Evidence) -> Iterator[dict[str, Any]]:
    study, design = pair.study, pair.design
    sessions = design.arms.counts(design.rows)
    for name, difference in evidence.differences.items():
        guarded = any(difference is guardrail for guardrail in evidence.guardrails)
        row = {
            "signal": name,
            "role": "primary" if difference is evidence.primary else "guardrail" if guarded else "other",
            "difference": difference.value,
            "se": difference.se,
            "ci_low": difference.interval[0],
            "ci_high": difference.interval[1],
            "verdict": difference.verdict,
            "note": difference.lacks and what_lacks(difference.lacks),
            "unit": difference.unit,
            "better": difference.better,
            "margin": difference.margin,
        }
        if name in fit.disputed or (name == NET and set(fit.disputed) & set(fit.weights)):
            row |= {"verdict": "unknown", "note": wording.DISPUTED}
        if evidence.failed_checks:
            row |= {"verdict": "unknown", "note": "a check failed"}
        if name != NET:
            scored = design.arms.counts(study.outcome(name).within(design.rows).rows)
            own = _fit_of(pair, fit, name)
            rates = np.array([own.contrast({side: 1}, {name: 1}).value for side in _A_LESS_B])
            if study.outcome(name).bounded and np.isfinite(rates).all():  # adjusting can overshoot; keep the gap
                rates = np.clip(rates - max(rates.max() - 1, 0) - min(rates.min(), 0), 0, 1)
            for side, rate, have, of in zip(_A_LESS_B, rates.tolist(), scored, sessions, strict=True):
                row[f"rate_{side}"] = rate
                row[f"coverage_{side}"] = float(have / of) if of else None
        yield row


def _users_keep_their_arm(study: Study, design: Design) -> bool:
    users = study.labels("user_id")
    rows = design.rows & users.known
    a, b = (users.counts(rows & (design.arms.codes == side)) for side in (0, 1))
    returning = a + b >= 2
    return bool(returning.sum() > 0.2 * np.count_nonzero(a + b) and not (a * b).any())


def segments_of_pair(study: Study, design: Design) -> Iterator[tuple[tuple[str, str], Mask]]:
    """Each one's key and name, and its sessions. A segment is a value, a range of numbers, or the remainder."""
    for key in sorted(context_keys(study, design.rows), key=lambda key: key.size)[:_MOST_KEYS]:
        cut = key.segments(design.rows, _MOST_SEGMENTS)
        for code in np.flatnonzero(cut.counts(design.rows)):
            yield (key.name, cut.names[code]), design.rows & (cut.codes == code)


def _segment_rows(
    study: Study, design: Design, mix: Mapping[str, float], boundary: Boundary, whole: Difference
) -> list[dict[str, Any]]:
    """The comparison within each `context` segment, with intervals that hold for all segments at once."""
    rules, found = study.settings.compare, []
    for (key, segment), within in segments_of_pair(study, design):
        a, b = design.arms.counts(within).tolist()
        row = {"key": key, "segment": segment, "sessions_a": a, "sessions_b": b, "verdict": "unknown"}
        has_values = whole.unit is None or _values(study, design, whole.signal, within) >= rules.min_outcomes
        row |= {"unit": whole.unit, "has_values": has_values}
        found.append((row, within, fit_subsets(study, design, mix, within) if a and b else {}))

    together = replace(boundary, alpha=boundary.alpha / max(len(found), 1))
    least = rules.min_cases if design.kind == "paired" or design.grouping.within else rules.min_clusters
    for row, within, subsets in found:
        # A kind of task may never have some signal; it is then judged on the others.
        enough = {name: mix[name] for name, subset in subsets.items() if subset.clusters.min() >= least}
        if weights := enough or {name: mix[name] for name, subset in subsets.items() if subset.clusters.all()}:
            contrast = partial(_sum_of, subsets, sum(weights.values()))
            estimate = contrast(weights)
            radius = together.radius(estimate.se, estimate.df)
            # What skew adds grows with the variance.
            growth = 0 if whole.unit is None else float(ratio(estimate.se, whole.se)) ** 2
            reach = {"radius": radius, "below": whole.below * growth, "above": whole.above * growth}
            difference = replace(whole, value=estimate.value, se=estimate.se, **reach)
            difference = _widened(difference, contrast, weights, {name: subsets[name].stretch for name in weights})
            if VERDICTS in weights:
                bounds = bounds_of(study, design, SIDES, subsets[VERDICTS].level, within)
                difference = _bounded(difference, bounds, weights[VERDICTS] / sum(weights.values()))
            low, high = difference.interval
            row |= {"difference": estimate.value, "ci_low": low, "ci_high": high}
            is_known = enough and row["has_values"]
            row |= {"verdict": difference.verdict if is_known else "unknown", "signals": ", ".join(weights)}
    return [row for row, *_ in found]


def _known(number: float) -> float | None:
    return float(number) if math.isfinite(number) else None
