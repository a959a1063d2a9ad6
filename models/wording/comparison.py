"""A comparison in plain sentences."""

import math
from collections.abc import Iterator
from dataclasses import replace

from ..answers import NET, Answer, Attempts, Comparison, Difference, Evidence, Forecast
from ..reasons import OF_USERS, Lack
from .numbers import ascii_points, capitalised, counted, gap_style, in_unit, listed, money, rough_percent
from .reasons import caveat_clause, rests_on, what_lacks

DISPUTED = "counted per assigned session, it points the other way"
_LEFT_OUT = {
    "randomised": "that were not drawn at random between these two",
    "paired": "on cases that only one side ran",
    "observational": "from periods in which only one side ran",
}
# Where the leaderboard does not price both sides.
_COST_IS_FOR = {
    "randomised": ", where the two were drawn at random",
    "paired": ", on the cases that both ran",
    "observational": ", on the work that these two had",
}


def headline(found: Evidence) -> str:
    if found.failed_checks and found.comparable:
        return "No winner: a check failed"
    if found.disputed:
        return "No winner: the evidence conflicts"
    if found.verdict == "unknown":
        return "Not known yet" if found.comparable else "Cannot be compared"
    words = {"better": "Better", "worse": "Worse", "no_worse": f"No worse than {_margin(found.primary)}"}
    return words[found.verdict] + (" (association only)" if found.design == "observational" else "")


def answer(found: Evidence) -> Answer:
    if not found.comparable:
        claim = f"{found.names[0]} and {found.names[1]} cannot be compared{' head to head' * found.has_rivals}"
        why = "they never ran in the same period, or on the same cases"
        return Answer(claim, why, "Run them side by side, drawn at random, or see `tautrace change DATE`.")
    return replace(_finding(found).then(_cost(found), _wait(found)), caveats=_association(found))


def _finding(found: Evidence) -> Answer:
    (a, b), primary = found.names, found.primary
    if found.failed_checks:
        return Answer(
            f"No winner can be named between {a} and {b}",
            f"a check failed ({listed(found.failed_checks)}), so the figures may be biased",
            "Mend its cause, or set `since` under [analysis] to a day after it, and run again.",
        )
    if found.disputed:
        return Answer(
            f"No winner can be named between {a} and {b}",
            f"one side's sessions have {listed(found.disputed)} more often, and counted per session instead of per "
            "answer, the result points the other way",
            "Users who leave without answering may be the unhappy ones, so collect the signal on every session.",
        )
    if found.worse_by_crashes and found.attempts:
        ours, theirs = found.attempts
        crashes = f"it crashed on {ours.crashed:,} of {counted(ours.attempts, 'attempt')}"
        against = f"against {theirs.crashed:,} of {theirs.attempts:,}"
        return Answer(f"{a} is worse than {b}", f"{crashes}, {against}", _also(found))
    for guardrail in found.guardrails:
        if guardrail.breached and not primary.breached:
            claim = f"{a} is worse than {b} on the guardrail {guardrail.signal}"
            gap = f"{_gap(guardrail)}, which is beyond the margin of {_margin(guardrail)}"
            return Answer(claim, gap, _also(found), alone=f"It is {gap}")
    if primary.clear and found.verdict == "unknown":
        held = next(guardrail for guardrail in found.guardrails if not guardrail.clear)
        why = what_lacks(held.lacks) if held.lacks else _gap(held, inside=True)
        risk = f"a loss of more than {_margin(held)} on the guardrail {held.signal} is not ruled out ({why})"
        return Answer(f"Not known yet whether {a} is good enough to replace {b}", risk, _also(found))
    return _plain_finding(found)


def _plain_finding(found: Evidence) -> Answer:
    (a, b), primary, margin = found.names, found.primary, _margin(found.primary)
    verb = "scores" if found.design == "observational" else "is"
    claims = {
        "better": f"{a} {verb} better than {b}",
        "worse": f"{a} {verb} worse than {b}",
        "no_worse": f"{a} {verb} no worse than {b}, within the margin of {margin},",
        "unknown": f"Not known yet whether {a} is as good as {b}",
    }
    claim, rest = f"{claims[primary.verdict]} on {_measure(found)}", ""
    if primary.lacks:
        return Answer(claim, what_lacks(primary.lacks))
    if primary.verdict == "worse" and not primary.breached:
        rest = f"The loss may still be within the margin of {margin}."
    elif primary.clear and found.guardrails:
        rest = f"No loss beyond the margin on {listed(guardrail.signal for guardrail in found.guardrails)}."
    opening = "head to head it is " * found.has_rivals
    return Answer(claim, opening + _gap(primary), rest, alone=capitalised(opening or "it is ") + _gap(primary))


def _margin(difference: Difference) -> str:
    return in_unit(difference.margin, difference.unit)


def _measure(found: Evidence) -> str:
    if len(found.mix) == 1:
        return next(iter(found.mix))
    return "Net Improvement" if found.primary.signal == NET else found.primary.signal


def _also(found: Evidence) -> str:
    return "" if found.primary.lacks else f"On {_measure(found)} it is {_gap(found.primary)}."


def _cost(found: Evidence) -> str | None:
    cost = found.cost
    if math.isnan(cost.saved):
        return None
    both, where = f"{money(cost.a)} against {money(cost.b)}", cost_is_for(found)
    if not cost.least_saved * cost.most_saved > 0:
        return f"Their costs do not clearly differ: {both} a session{where}."
    share = f" ({rough_percent(abs(cost.saved) / cost.b)})" if cost.b > 0 else ""
    saved = money(abs(cost.saved), rough=True)
    return f"{found.names[0]} costs {saved}{share} {'less' if cost.saved > 0 else 'more'} a session: {both}{where}."


def cost_is_for(found: Evidence) -> str:
    if math.isnan(found.cost.saved):
        return ""
    own = dict(zip(found.names, (found.cost.a, found.cost.b), strict=True))
    others = [
        f"{name} at {money(cost)}" for name, cost in found.cost.on_board.items() if money(cost) != money(own[name])
    ]
    if others:
        return f"{_COST_IS_FOR[found.design]} (on all the traffic, the leaderboard puts {listed(others)})"
    is_for_all = found.cost.of_board or (found.design == "randomised" and not found.left_out)
    return _COST_IS_FOR[found.design] * (not is_for_all)


def why_no_cost(found: Evidence) -> str:
    if not math.isnan(found.cost.saved):
        return ""
    if found.lacks_prices:
        return (
            f"Cost is not compared: {counted(found.unpriced, 'session')} had no price. Add the models under [prices]."
        )
    return "Cost is not compared: the two had too little work that was alike."


def _wait(found: Evidence) -> str | None:
    if found.failed_checks:
        return None
    if found.bounded:
        advice = " Run them again to narrow it." * (found.verdict == "unknown")
        return (
            f"One side has more attempts without a verdict, so the range holds whether those passed or failed.{advice}"
        )
    if any(each.lacks and each.lacks.lack in OF_USERS for each in (found.primary, *found.guardrails)):
        return "More sessions from the same users will not settle it: it takes more users."
    if found.primary.lacks and found.primary.lacks.lack is Lack.SHARED_PEOPLE:
        return f"Have the same {found.primary.lacks.of} use both."
    if found.primary.lacks and found.primary.lacks.lack is Lack.COLLINEAR:
        return f"Run both with the same {found.primary.lacks.of}."
    if found.primary.lacks and found.ahead.sessions is None:
        return "Run tautrace plan to see how large a trial must be."
    if found.ahead.sessions is None:
        return None
    stopped = " One side has had no session in the last week of the logs, so waiting alone will not settle it."
    return (
        f"If the gap seen so far holds, settling it takes about {how_long(found.ahead)}.{stopped * found.ahead.stopped}"
    )


def _association(found: Evidence) -> str:
    if found.design != "observational":
        return ""
    kind = "an association adjusted for context" if found.adjusted else "an association adjusted for time"
    basis = f" {rests_on(found.basis, 'both')}" if found.basis else ""
    return f"The arms were not drawn at random, so this is {kind}, and not proof of cause.{basis}"


def cautions(found: Evidence) -> Iterator[str]:
    """What a reader should know before acting."""
    if not found.comparable:
        return
    harmed = [name for name, difference in found.differences.items() if difference.verdict == "worse" and name != NET]
    if harmed and found.verdict != "worse" and not found.failed_checks:
        yield f"{found.names[0]} is worse on {listed(harmed)}."
    if found.standing_out:
        gaps = listed((f"{each.signal} ({ascii_points(each.value)} points)" for each in found.standing_out), 12)
        tested = counted(sum(each.unit is None for each in found.differences.values()) - 1, "signal")
        yield f"Allowing for the {tested} tested, {found.names[0]} clearly differs from {found.names[1]} on {gaps}."
    for name, own in zip(found.names, found.attempts or (), strict=False):
        if mishaps := _mishaps(own):
            yield f"{name} made {counted(own.attempts, 'attempt')}: {mishaps}."
    yield from _scope(found)
    if why := why_no_cost(found):
        yield why
    elif found.unpriced:
        yield f"Cost leaves out {counted(found.unpriced, 'session')} with no price."
    yield from _waiting(found)


def _mishaps(own: Attempts) -> str:
    parts = {
        f"{own.crashed:,} crashed, which counts as failing": own.crashed,
        f"{own.errored:,} errored outside the agent": own.errored,
        f"{counted(own.missing, 'other verdict is', 'other verdicts are')} missing": own.missing,
        f"it did not run {counted(own.missing_cases, 'case')}": own.missing_cases,
    }
    return "; ".join(part for part, count in parts.items() if count)


def sensitivity(found: Comparison, power: float) -> str:
    """What a gate that passed could have missed."""
    if found.detectable_loss is None:
        return "These sessions could not have shown a loss of any size."
    loss = in_unit(found.detectable_loss, found.unit)
    return f"The smallest loss that this could reliably have seen is about {loss} (caught {power:.0%} of the time)."


def _scope(found: Evidence) -> Iterator[str]:
    if found.has_rivals and not found.primary.lacks:
        yield "The leaderboard's gap can differ, as it also counts how each of the two did against the other arms."
    if len(found.mix) > 1:
        yield f"Net Improvement here is the weighted mean of {listed(found.mix, 12)}."
    for each in (found.primary, *found.guardrails):
        if each.unit is not None and math.isfinite(each.value):
            yield f"On {each.signal}, {each.better} is better, and the margin is {_margin(each)} a session."
    if found.misreading:
        yield f"Note that {caveat_clause(found.misreading, 'arm')}."
    if found.left_out and not (found.bounded and found.attempts):
        yield f"Left out: {counted(found.left_out, 'session')} {_LEFT_OUT[found.design]}."
    if found.collinear and not math.isnan(found.primary.value):
        yield f"The two sides also differ in {listed(found.collinear)}, which is part of what is compared."
    if found.unsupported >= 0.02:
        part = rough_percent(found.unsupported)
        yield f"On {part} of these sessions one side was hardly ever used; this says nothing of them."
    for guardrail in found.guardrails:
        if guardrail.lacks and not found.primary.lacks:
            yield f"If {guardrail.signal} is too seldom logged to guard with, change [analysis.compare] guardrails."
    if found.absent_guardrails:
        yield f"No guardrail was checked, as these sessions have no {' or '.join(found.absent_guardrails)}."


def _waiting(found: Evidence) -> Iterator[str]:
    ahead, alike = found.ahead, found.if_alike
    if (
        ahead.sessions
        and alike.sessions
        and found.verdict == "unknown"
        and not 0.67 < alike.sessions / ahead.sessions < 1.5
    ):
        yield f"If the two are really alike, showing it takes about {how_long(alike)}."
    if ahead.days and ahead.even_days and ahead.even_days < 0.7 * ahead.days:
        yield f"Splitting their traffic evenly would take about {counted(ahead.even_days, 'day')} instead."
    if ahead.cases:
        yield "This interval is for one look. Fix the number of cases first, and compare again when all have run."
    if found.users_keep_arm:
        yield "Users keep their arm, so the forecast needs new users to keep coming. See tautrace plan --by user."


def how_long(forecast: Forecast) -> str:
    if forecast.cases is not None:
        return counted(forecast.cases, "more case")
    sessions = counted(forecast.sessions or 0, "more session")
    return sessions if forecast.days is None else f"{sessions}, or {counted(forecast.days, 'day')} at present traffic"


def _gap(difference: Difference, *, inside: bool = False) -> str:
    value = difference.value
    is_level = abs(value) < (5e-5 if difference.unit is None else 1e-9)
    gap = "level" if is_level else f"{in_unit(value, difference.unit)} {'higher' if value > 0 else 'lower'}"
    (low, high), end = difference.interval, gap_style(difference.unit, bare=True, ascii=True)
    span = "too uncertain for an interval" if math.isnan(low) else f"plausibly {end(low)} to {end(high)}"
    return f"{gap}, {span}" if inside else f"{gap} ({span})"
