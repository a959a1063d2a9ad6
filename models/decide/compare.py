"""Is one arm, or combination of arms, better than another, or at least no worse than a margin?"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from ..design import Design
from ..fit import Fit
from ..fitting import fit_design, pair_design
from ..results import table
from ..settings import Settings
from ..study import COST, Study, in_window
from .cautions import cautions
from .findings import A_LESS_B, Finding, find, overall
from .forecast import Forecast, forecast, growth_needed
from .results import NET, SEGMENTS, SIGNALS, Comparison, known
from .segments import segment_rows
from .sequential import Boundary
from .sides import ComparisonError, label, parse_sides, unknown
from .wording import Cost, Story

_COST_TUNING = 0.1  # the interval on cost is tightest at this share of the cost


def compare(
    sessions: pl.DataFrame,
    settings: Settings,
    a: str | Mapping[str, str],
    b: str | Mapping[str, str],
    *,
    signal: str | None = None,
    margin: float | None = None,
    segments: bool = True,
) -> Comparison:
    """Judge `a`, the candidate, against `b` on Net Improvement or one signal, within the blocks that both have."""
    rules, signal = settings.compare, signal or NET
    margin = checked_margin(rules.margin if margin is None else margin)
    sessions = in_window(sessions, settings)
    sides = parse_sides(sessions, a, b)
    if signal != NET and signal not in (signals := _signals(sessions)):
        raise unknown("signal", signal, signals)
    # Decayed weights and unblocked means would void what the sequential interval promises.
    study, design = pair_design(sessions, settings.model_copy(update={"estimator": "blocked"}), *sides)
    fit = fit_design(study, design)
    boundary = Boundary(rules.alpha, None if design.kind == "paired" else rules.tuned_for)

    mixes = {NET: fit.weights} | {name: {name: 1.0} for name in dict.fromkeys([*study.signals, signal]) if name != NET}
    findings = {name: find(fit, name, mix, boundary, margin, rules) for name, mix in mixes.items()}
    primary = findings[signal]
    guardrails = [findings[name] for name in rules.guardrails if name in fit.outcomes and name != COST]
    guardrails = [guardrail for guardrail in guardrails if mixes[guardrail.signal] != mixes[signal]]
    disputed = tuple(name for name in fit.disputed if name in mixes[signal] or name in rules.guardrails)
    verdict = overall(primary, guardrails, disputed=bool(disputed))

    ahead, if_alike = Forecast(), Forecast()
    if not disputed and not any(finding.breached for finding in (primary, *guardrails)):
        undecided = [finding for finding in (primary, *guardrails) if not finding.clear]
        ahead, if_alike = _forecasts(sessions, study, design, undecided, boundary)
    cost = _cost(fit, boundary)
    names = (label(sides[0]), label(sides[1]))
    story = Story(names, fit, mixes[signal], verdict, primary, guardrails, disputed, cost, ahead, if_alike)
    counts = design.arms.counts(design.rows)
    by_segment = segment_rows(study, design, mixes[signal], boundary, margin) if segments and not primary.lacks else []
    return Comparison(
        a=names[0],
        b=names[1],
        components=design.parts,
        design=design.kind,
        signal=signal,
        margin=margin,
        sequential=boundary.tuned_for is not None,
        verdict=verdict,
        headline=story.headline(),
        sentence=story.sentence(),
        difference=known(primary.estimate.value),
        ci_low=known(primary.low),
        ci_high=known(primary.high),
        sessions_a=int(counts[0]),
        sessions_b=int(counts[1]),
        cost_a=known(cost.a),
        cost_b=known(cost.b),
        cost_saved=known(cost.saved),
        cost_saved_low=known(cost.saved - cost.radius),
        cost_saved_high=known(cost.saved + cost.radius),
        sessions_needed=ahead.sessions,
        days_needed=ahead.days,
        cases_needed=ahead.cases,
        notes=tuple(cautions(study, design, story, findings.values())),
        signals=table(_signal_rows(study, design, story, findings), SIGNALS),
        segments=table(by_segment, SEGMENTS),
    )


def checked_margin(margin: float) -> float:
    if not 0 <= margin < 1:
        raise ComparisonError(f"The margin is a fraction from 0 to under 1, not {margin:g}: two points is 0.02.")
    return margin


def _signals(sessions: pl.DataFrame) -> list[str]:
    return [
        name.removeprefix("units:") for name in sessions.columns if name.startswith("units:") and sessions[name].count()
    ]


def _forecasts(
    sessions: pl.DataFrame, study: Study, design: Design, undecided: list[Finding], boundary: Boundary
) -> tuple[Forecast, Forecast]:
    """If the differences seen so far hold, and if the two sides are really alike."""
    if not undecided:
        return Forecast(), Forecast()
    power = study.settings.compare.power
    latest: Any = sessions["ts"].dt.epoch("us").max() if study.has("ts") else None
    seen = max(growth_needed(finding, boundary, power) for finding in undecided)
    alike = max(growth_needed(finding, boundary, power, truth=0) for finding in undecided)
    return forecast(study, design, seen, latest), forecast(study, design, alike, latest)


def _cost(fit: Fit, boundary: Boundary) -> Cost:
    a, b = (fit.contrast({side: 1}, {COST: 1}).value for side in A_LESS_B)
    extra = fit.contrast(A_LESS_B, {COST: 1})
    if math.isnan(extra.value):
        return Cost(math.nan, math.nan, math.nan)
    if boundary.tuned_for is not None:
        boundary = replace(boundary, tuned_for=_COST_TUNING * max(a, b, 1e-9))
    return Cost(a, b, boundary.radius(extra.se, extra.df))


def _signal_rows(study: Study, design: Design, story: Story, findings: dict[str, Finding]) -> Iterator[dict[str, Any]]:
    sessions = design.arms.counts(design.rows)
    for name, finding in findings.items():
        guarded = any(finding is guardrail for guardrail in story.guardrails)
        row = {
            "signal": name,
            "role": "primary" if finding is story.primary else "guardrail" if guarded else "other",
            "difference": finding.estimate.value,
            "se": finding.estimate.se,
            "ci_low": finding.low,
            "ci_high": finding.high,
            "verdict": finding.verdict,
            "note": finding.lacks,
        }
        if name in story.fit.disputed or (name == NET and set(story.fit.disputed) & set(story.fit.weights)):
            row |= {"verdict": "unknown", "note": "counted per assigned session, it points the other way"}
        if name != NET:
            scored = design.arms.counts(study.outcome(name).within(design.rows).rows)
            for side, have, of in zip(A_LESS_B, scored, sessions, strict=True):
                row[f"rate_{side}"] = story.fit.contrast({side: 1}, {name: 1}).value
                row[f"coverage_{side}"] = float(have / of) if of else None
        yield row
