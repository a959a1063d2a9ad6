"""A recommendation in plain sentences."""

import math

from ..answers import Action, Comparison, Ground, Recommendation, Setup
from .numbers import ascii_points, counted, in_points, listed, money, span


def lead(found: Recommendation) -> str:
    leader, rival = found.leader, found.rival
    ground = {
        Ground.NOT_RANKED: "no two arms can be compared",
        Ground.FAILED_CHECK: "a check failed",
        Ground.OPEN_ALERT: f"{leader} leads on average, but results have changed",
        Ground.RETIRED: _in_use(found),
        Ground.DISPUTED: "the result is disputed",
        Ground.TOO_CLOSE: "it is too close to call",
        Ground.OBSERVATIONAL: f"{leader} is ahead, but unproven",
        Ground.UNCONFIRMED: f"{leader} is ahead, but that is not yet confirmed",
        Ground.BEHIND_HEAD_TO_HEAD: f"{leader} leads the board, but not head to head",
        Ground.WORSE_ON_GUARDRAIL: f"{leader} is ahead on average, but worse on a guardrail",
        Ground.CLEAR_LEAD: "it is clearly ahead",
        Ground.AS_GOOD_AND_CHEAPER: f"it is as good as {rival}",
        Ground.UNBEATEN_AND_CHEAPER: f"{rival} is not shown to be better",
        Ground.BEATS_INCUMBENT: f"it is clearly better than {rival}",
    }.get(found.ground, found.headline.lower())
    return f"Working out which {found.component} to run…" if found.pending else f"{found.advice[:-1]}: {ground}."


def _in_use(found: Recommendation) -> str:
    """Where fewer than two of the ranked arms are still in use."""
    unranked = [arm for arm in found.in_use if arm != found.leader]
    if found.leader and unranked:
        return f"{listed(unranked, 3)} cannot be ranked against {found.leader} yet"
    if found.leader:
        return f"{found.leader} is the only {found.component} still in use"
    if len(unranked) == 1:
        return f"you now use {unranked[0]}, which cannot be ranked yet"
    return "only arms that are no longer in use can be ranked"


def _how_to_rank(found: Recommendation) -> str:
    if len(found.in_use) == 1:
        return f"To test {found.in_use[0]}, give some of its work to another {found.component}."
    names = f"{listed(found.in_use, 3)}, which are" if found.in_use else "those"
    return f"To rank {names} in use now, run them side by side on the same kinds of work."


def headline(found: Recommendation) -> str:
    return {
        Ground.NOT_RANKED: "Not ranked",
        Ground.FAILED_CHECK: "Not to be trusted",
        Ground.OPEN_ALERT: "An alert is open",
        Ground.RETIRED: "No ranked rival in use",
        Ground.DISPUTED: "Disputed",
        Ground.TOO_CLOSE: "Too close to call",
        Ground.OBSERVATIONAL: "Ahead, but unproven",
        Ground.NOT_COMPARED: "Ahead",
        Ground.UNCONFIRMED: "Too early to switch" if found.rival == found.incumbent else "Ahead, not yet confirmed",
        Ground.BEHIND_HEAD_TO_HEAD: "Not ahead head to head",
        Ground.WORSE_ON_GUARDRAIL: "Ahead on average only",
        Ground.CLEAR_LEAD: "Clearly ahead",
        Ground.AS_GOOD_AND_CHEAPER: "As good, and cheaper",
        Ground.UNBEATEN_AND_CHEAPER: "Unbeaten, and cheaper",
        Ground.BEATS_INCUMBENT: "Better than today's",
    }[found.ground]


def why(found: Recommendation) -> str:
    tied = f"{listed(found.tied, 3)} could be as good as {found.leader}, or better."
    if (compared := found.comparison) is None:
        return {
            Ground.NOT_RANKED: "",
            Ground.FAILED_CHECK: "A check failed, so the figures may be biased.",
            Ground.OPEN_ALERT: f"The average over all days may no longer hold for {listed(found.alerted, 3)}.",
            Ground.RETIRED: _how_to_rank(found),
            Ground.DISPUTED: "Users who left without feedback could reverse the result.",
            Ground.TOO_CLOSE: tied + " A randomised trial would tell." * (found.design == "observational"),
            Ground.OBSERVATIONAL: "The arms may have had different work. A randomised trial would tell.",
            Ground.NOT_COMPARED: "Checking the guardrails…",
        }[found.ground]
    a, b = compared.a, compared.b
    safe = " with no guardrail at risk" * bool(compared.guardrails())
    cheaper = f" {a} is the cheaper, so take it once it proves no worse." * ((compared.cost_saved_low or 0) > 0)
    amount, unit = (compared.days_needed, "more day") if compared.days_needed else (compared.cases_needed, "more case")
    wait = f" About {counted(amount, unit)} would tell" if amount else ""
    return {
        Ground.TOO_CLOSE: tied
        + cheaper * (compared.verdict == "unknown")
        + (wait and f"{wait} whether {a} is as good as {b}."),
        Ground.UNCONFIRMED: _risk(compared) + (wait and f"{wait}."),
        Ground.BEHIND_HEAD_TO_HEAD: f"Where both ran, it is {in_points(compared.difference or 0)} behind {b}.",
        Ground.WORSE_ON_GUARDRAIL: f"It is worse than {b} on {listed(compared.guardrails('worse'))}.",
        Ground.CLEAR_LEAD: f"It leads every arm in use, and beats {b} head to head{safe}.",
        Ground.AS_GOOD_AND_CHEAPER: f"{a} costs less than {b}, and any loss is within {in_points(compared.margin)}.",
        Ground.UNBEATEN_AND_CHEAPER: f"These data do not separate the two, and {a} costs less.",
        Ground.BEATS_INCUMBENT: f"It beats {b} head to head{safe}. {tied}",
    }[found.ground]


def _risk(compared: Comparison) -> str:
    """What is still open. A guardrail on which the candidate leads is short of data, and is no sign of harm."""
    rows = compared.signals.to_dicts()
    if lacks := next((row["note"] for row in rows if row["role"] == "primary"), None):
        return f"There is too little data to confirm the lead over {compared.b}: {lacks}."
    open_ = [row for row in rows if row["role"] == "guardrail" and row["verdict"] == "unknown"]
    behind = [row["signal"] for row in open_ if (row["difference"] or 0) * (1 if row["better"] == "higher" else -1) < 0]
    if behind:
        return f"It could still prove worse than {compared.b} on {listed(behind)}."
    if open_:
        names = listed(row["signal"] for row in open_)
        return f"Nothing so far points to a loss on {names}, but too few sessions are scored on it to rule one out."
    return "The lead is not yet large enough to rule out luck, for a result that is looked at every day."


def setup(found: Setup) -> str:
    return _setup(found) + f" Leave the {listed(found.unsettled)} as now: that choice is still open." * bool(
        found.unsettled
    )


def _setup(found: Setup) -> str:
    named, today = (" + ".join(arms.values()) for arms in (found.arms, found.today))
    if (compared := found.comparison) is None:
        return f"The whole setup to run is {named}{', as today' * (found.arms == found.today)}."
    opening = f"The whole setup to run is {named}, in place of today's {today}."
    cost = f", and costs {money(compared.cost_a)} a session against {money(compared.cost_b)}"
    cost *= compared.cost_saved is not None
    low, high = compared.ci_low, compared.ci_high
    if low is None or high is None:
        low, high = -math.inf, math.inf
    parts = 0 if compared.changed_since else found.gain_of_parts or 0
    # Far fewer sessions ran a whole setup than one of its arms, so they can refute the boards' gain but seldom show it.
    if compared.verdict != "worse" and low <= 0 < parts <= high:
        unchecked = "Too few sessions ran exactly these two setups to check that the gains add up."
        return f"{opening} Going by its parts it scores {in_points(parts)} higher{cost}. {unchecked}"
    if compared.difference is None or math.isinf(low):
        return (
            f"{opening} Too few sessions ran both, so its gain and cost are not known: try it on part of the traffic."
        )
    gap = f"{in_points(compared.difference)} {'higher' if compared.difference >= 0 else 'lower'}"
    gap += f" (plausibly {span(low, high, ascii_points)})"
    gap += f" since {compared.changed_since}" if compared.changed_since else ""
    if compared.verdict == "worse":
        on = f" on {listed(compared.guardrails('worse'))}" * (high >= 0 and bool(compared.guardrails("worse")))
        doubt = f"does worse than today's {today}{on}"
    elif compared.verdict == "unknown" and low <= 0 and parts > high:
        doubt = f"gains less over today's {today} than its parts do"
    else:
        rough = " Fewer sessions ran exactly these setups than each arm, so that is less sure than its parts."
        return f"{opening} It scores {gap}{cost}.{rough * (compared.verdict == 'unknown' and low <= 0)}"
    return f"Change one component at a time: as a whole, {named} {doubt}. It scores {gap}{cost}."


def advice(found: Recommendation) -> str:
    if found.action is Action.WAIT and found.alerted and (found.ground is Ground.OPEN_ALERT or not found.arm):
        return "Look into the alert before you choose."
    if found.action is Action.WAIT:
        # The incumbent is often a guess from the dates, so it is not named on no evidence.
        return "Change nothing yet." if found.incumbent else f"Choose no {found.component} yet."
    verb = "Keep" if found.arm == found.incumbent else "Switch to" if found.incumbent else "Choose"
    return f"{verb} {found.arm}{', the cheaper' * (found.action is Action.KEEP_CHEAPER)}."
