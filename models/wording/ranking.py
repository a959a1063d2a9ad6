"""One component's ranking and costs in plain sentences."""

from collections.abc import Callable

from ..answers import CLEAR, FEWEST_PRICED, Answer, Comparison, Ranking
from ..reasons import Cause, Doubt, Unranked
from ..results import Row
from .numbers import capitalised, counted, listed, money, points, rough_percent
from .reasons import remedy

_UNLIKE_WORK = 2  # times, between an arm's cost on all the traffic and on its own
_SMALL = f"Each has too little data from where other arms also ran. {remedy(Unranked(Cause.TOO_LITTLE_DATA))}"


def on_frontier(arm: Row) -> str:
    return "" if (on := arm["on_frontier"]) is None else f"{'yes' if on else 'no'} ({rough_percent(arm['p_frontier'])})"


def cost_basis(arm: Row) -> str:
    """For a cost that rests on very few sessions, has no interval, or is far from what the arm's sessions cost."""
    if 0 < _priced(arm) < FEWEST_PRICED:
        return f"from {counted(_priced(arm), 'session')}"
    cost, plain = arm["cost_per_session"], arm["plain_cost_per_session"]
    if cost is None:
        return ""
    doubts = ["very uncertain"] * (arm["cost_high"] is None)
    if plain and not 1 / _UNLIKE_WORK < cost / plain < _UNLIKE_WORK:
        doubts.append(f"{money(plain)} on its own work")
    return f"({'; '.join(doubts)})" * bool(doubts)


def _priced(arm: Row) -> int:
    return arm["sessions"] - (arm["unpriced_sessions"] or 0)


def not_ranked(ranking: Ranking) -> list[str]:
    """One line for each cause, with the next step."""
    groups: dict[str, list[Row]] = {}
    for arm in ranking.unranked:
        of_each = _SMALL if arm["note_codes"] == Cause.TOO_LITTLE_DATA else f"In each case, {_cause_and_step(arm)}"
        groups.setdefault(of_each, []).append(arm)
    lines = []
    for why, arms in groups.items():
        names = listed((f"{arm['arm']} ({counted(arm['sessions'], 'session')})" for arm in arms), 3)
        lines.append(f"Not ranked: {names}. {why if len(arms) > 1 else capitalised(_cause_and_step(arms[0]))}")
    return lines


def _cause_and_step(arm: Row) -> str:
    """Of an unranked arm. A snapshot may be older than the codes."""
    cause = arm["note"].removeprefix("descriptive, not ranked: ")
    return f"{cause}. {remedy(Unranked(Cause(arm['note_codes']))) if arm['note_codes'] else ''}".rstrip()


def measured_from(ranking: Ranking, unit: str, title: Callable[[str], str]) -> str:
    size = "per cent of the reference's rate" if unit == "%" else "points"
    signals = listed(map(title, ranking.counted_signals), None)
    return f"Net Improvement is in {size}, from {ranking.reference}, over {signals}."


def cost_against(arm: Row, other: Row) -> str:
    """How one arm's cost stands to another's, such as "34% less than big"."""
    cost, base = arm["cost_per_session"], other["cost_per_session"]
    if cost is None or not base:
        return ""
    ratio = cost / base
    if ratio >= 2:
        return f"{ratio:,.1f} times as much as {other['arm']}"
    if abs(ratio - 1) < 0.005:
        return f"the same as {other['arm']}"
    return f"{rough_percent(abs(ratio - 1))} {'more' if ratio > 1 else 'less'} than {other['arm']}"


def cost_answer(ranking: Ranking, margin: float, unit: str, compared: Comparison | None = None) -> Answer:
    """`compared` is the cheapest arm within the margin against the leader, as the pick rests on the estimates alone."""
    if not ranking.priced:
        advice = "Log `cost_usd`, or give the models' prices under [prices] in the config."
        return Answer("No session here has a cost", rest=advice)
    if ranking.distrusted or ranking.leader in ranking.barred or (pick := ranking.cheapest_within(margin)) is None:
        return _plain_costs(ranking)
    best, within = ranking.ranked[0], f"{100 * margin:g}{unit.replace('pts', 'point' + 's' * (margin != 0.01))}"
    cost = " ".join(filter(None, [f"{money(pick['cost_per_session'])} a session", cost_basis(pick)]))
    rivals = [arm for arm in ranking.ranked if arm["rank_low"] == 1 or arm in ranking.within(margin)]
    rivals = [arm for arm in rivals if arm["arm"] not in ranking.barred]
    unpriced = listed((arm["arm"] for arm in rivals if arm not in ranking.priced), 3)
    open_ = unpriced and f"No price is known for {unpriced}, which could be cheaper. Add it under [prices]."
    if pick is best:
        tied = [a["arm"] for a in rivals if a in ranking.priced and a["cost_per_session"] < pick["cost_per_session"]]
        doubt = f"but these data do not separate it from the cheaper {listed(tied, 3)}"
        alone = f"and {'no priced arm that is' if unpriced else 'nothing'} cheaper comes within {within} of it"
        return Answer(f"{best['arm']} leads at {cost}, {doubt if tied else alone}").then(
            open_, next_cheaper(ranking, pick)
        )
    name, detail = pick["arm"], ", ".join(filter(None, [cost, cost_against(pick, best)]))
    alone = f"It costs {detail}"
    if compared is None or compared.verdict in CLEAR:
        found = Answer(
            f"{name} is the cheapest {'priced ' * bool(unpriced)}arm within {within} of the leader", detail, alone=alone
        )
        found = found.then(compared and "A full comparison confirms that any loss is no larger.")
    elif harmed := _harmed(compared):
        found = Answer(f"{name} is cheaper, but loses more than {within} on {listed(harmed)}", detail, alone=alone)
    else:
        lower = "It does score lower, and it" if compared.verdict == "worse" else "It"
        found = Answer(f"{name} may be within {within} of the leader, and is cheaper", detail, alone=alone)
        found = found.then(f"{lower} is not yet certain that any loss is that small.")
    return found.then(open_, next_cheaper(ranking, pick))


def _harmed(compared: Comparison) -> list[str]:
    """What decides or guards, and has surely lost more than the margin."""
    return [
        row["signal"]
        for row in compared.signals.to_dicts()
        if row["role"] != "other" and row["verdict"] == "worse" and row["unit"] is None
        if row["ci_high"] is not None and row["ci_high"] < -row["margin"]
    ]


def next_cheaper(ranking: Ranking, arm: Row) -> str:
    """What the next step down the frontier would save and lose."""
    cheaper = [a for a in ranking.priced if a["on_frontier"] and a["cost_per_session"] < arm["cost_per_session"]]
    if not cheaper:
        return ""
    step = max(cheaper, key=lambda other: other["cost_per_session"])
    nets = f"{points(step['net_improvement'])} against {points(arm['net_improvement'])}"
    return f"The next step down is {step['arm']}, which costs {cost_against(step, arm)}. Its Net Improvement is {nets}."


def _plain_costs(ranking: Ranking) -> Answer:
    sizeable = [arm for arm in ranking.priced if _priced(arm) >= FEWEST_PRICED]
    alike = [arm for arm in sizeable if arm["rank"] is not None]  # their costs are for the same traffic
    by_cost = sorted(alike if len(alike) > 1 else sizeable or ranking.priced, key=lambda arm: arm["cost_per_session"])
    ends = [
        f"{money(arm['cost_per_session'])} with {arm['arm']} ({counted(_priced(arm), 'session')})"
        for arm in (by_cost[0], by_cost[-1])
    ]
    few = len(ranking.priced) - len(by_cost)
    lack = "no rank, or " * (len(by_cost) < len(sizeable))
    left_out = few and f"This leaves out {counted(few, 'arm')} with {lack}under {FEWEST_PRICED} priced sessions."
    if len(by_cost) == 1:
        return Answer(f"A session costs {ends[0]}").then(left_out)
    why = "The arms are not ranked, and may have had different work, so this does not say what a switch would save."
    why = "No arm near the lead has a price. Add it under [prices], or allow a larger loss." if ranking.ranked else why
    if ranking.leader in ranking.barred:
        state = "has an open alert" if ranking.leader in ranking.with_doubt(Doubt.OPEN_ALERT) else "is no longer in use"
        why = f"No arm is picked, as the leader, {ranking.leader}, {state}."
    why = "A check failed, so no arm is picked." if ranking.distrusted else why
    return Answer(f"A session costs from {ends[0]} to {ends[1]}").then(why, left_out)
