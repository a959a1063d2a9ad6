"""The sentences about causes."""

import math

from ..answers import Comparison
from ..results import Row
from .numbers import amount, counted, duration, in_points, listed, money, points, rough_percent, span

NOT_READ = "This snapshot is from before causes were read. The next `tautrace run` adds them."
AUDIT = "The audit's correction of the labels"
SPENDING = (
    "Calls, time and money run until the agent's next call that worked. They are estimates.",
    "Complaints and corrections are only as right as the replies' labels.",
)
FACTORS = {
    "turns": "turns a session",
    "tokens": "tokens a turn",
    "cache": "cache use",
    "price": "price a token",
    "cost_a_turn": "cost a turn",
    "traffic": "the leaderboard's mix of traffic",
}
_NAMED = 3


def rest_of(signal: str) -> str:
    return f"No named cause, in {signal}"


def spent(row: Row) -> str:
    """Until the agent recovered."""
    figures = (
        row["calls"] and counted(row["calls"], "call"),
        row["seconds"] and duration(row["seconds"]),
        row["cost_usd"] and money(row["cost_usd"], rough=True),
    )
    return listed(filter(None, figures))


def often(row: Row) -> str:
    return f"{counted(row['count'], 'time')} in {counted(row['sessions'], 'session')}"


def leading(causes: list[Row]) -> list[Row]:
    """Complaints only once: they say when users object and not what to mend, and would crowd out what does."""
    first = next((row for row in causes if row["kind"] == "complaint"), None)
    return [row for row in causes if row["kind"] != "complaint" or row is first]


def dearest(arm: str | None, sessions: int, causes: list[Row], all_spent: float | None) -> tuple[str, ...]:
    """`all_spent` is None unless the causes are ranked by money."""
    whose = counted(sessions, "session") + f" of {arm}" * bool(arm)
    if not causes:
        return (f"No failed call, interrupt, loop or complaint shows in {whose}.",)
    first, *others = leading(causes)[:_NAMED]
    most = "costs most" if all_spent else "takes the most calls" if first["calls"] else "happens most"
    said = [f"“{first['cause']}” {most}: {often(first)}."]
    if spending := spent(first):
        share = f", {rough_percent(first['cost_usd'] / all_spent)} of the cost of {whose}" if all_spent else ""
        said.append(f"Getting past it took {spending}{share}.")
    if others:
        lead = "Next" if others == causes[1 : len(others) + 1] else "Other complaints aside, next"
        said.append(f"{lead} {'come' if len(others) > 1 else 'comes'} {listed(map(_quoted, others))}.")
    if risen := [row for row in causes if row["trend"]]:
        said.append(f"New or rising in the last week of the logs: {listed(map(_quoted, risen), _NAMED)}.")
    return tuple(said)


def _quoted(row: Row) -> str:
    return f"“{row['cause']}”"


def gap(found: Comparison, causes: list[Row], cost: list[Row]) -> tuple[str, ...]:
    said = [_size(found)]
    named, tested = [row for row in causes if row["differs"]], sum(row["difference"] is not None for row in causes)
    said += [_difference(found, row) for row in named[:_NAMED]]
    if len(named) > _NAMED:
        said.append(f"{counted(len(named) - _NAMED, 'more cause differs', 'more causes differ')} too.")
    elif not named and tested:
        said.append(f"No cause differs beyond chance, allowing for the {tested} looked at.")
    elif causes and not named and found.difference is None:
        said.append("Nor can causes be compared like for like, so their rates may differ for other reasons.")
    elif not named:
        said.append("There is too little data to compare any cause.")
    rests = [row for row in causes if row["kind"] is None and row["cause"] != AUDIT]
    share = sum(row["part"] for row in rests) / found.difference if found.difference else 0
    if share > 0.5 and _is_clear(found.ci_low, found.ci_high):
        said.append(f"These causes account for {'less than half' if share < 0.995 else 'none'} of the gap.")
    return (*said, *([cost_gap(found, cost)] if cost else []))


def _is_clear(low: float | None, high: float | None) -> bool:
    return low is not None and high is not None and low * high > 0


def _size(found: Comparison) -> str:
    if found.difference is None:
        return f"The gap between {found.a} and {found.b} cannot be estimated; `tautrace compare` says why."
    if abs(found.difference) < 5e-5:
        return f"{found.a} and {found.b} are level on Net Improvement."
    way, interval = "ahead of" if found.difference > 0 else "behind", span(found.ci_low, found.ci_high, points)
    sure = _is_clear(found.ci_low, found.ci_high)
    doubt = ", which may be chance" if not sure else ", but that is not settled" * (found.verdict == "unknown")
    size = f"{found.a} is {in_points(found.difference)} {way} {found.b} on Net Improvement"
    return size + f" (plausibly {interval})" * bool(interval) + f"{doubt}."


def _difference(found: Comparison, row: Row) -> str:
    more = found.a if row["difference"] > 0 else found.b
    said = f"{_quoted(row)} happens {amount(abs(row['difference']))} more times in 100 turns with {more}"
    if row["part"] is None:
        return f"{said}."
    if abs(row["part"]) < 5e-5:
        return f"{said}, which Net Improvement here does not count."
    return f"{said}, and is worth {in_points(row['part'])} to {found.a if row['part'] > 0 else found.b}."


def cost_gap(found: Comparison, factors: list[Row]) -> str:
    a, b = (math.prod(row[side] for row in factors) for side in "ab")
    said = f"A session costs {money(a)} against {money(b)}{found.cost_is_for}"
    if money(a) == money(b):
        said = f"A session costs {money(a)} with either{found.cost_is_for}"
    elif not _is_clear(found.cost_saved_low, found.cost_saved_high):
        said += ", which may be chance"
    parts = [
        f"{'+' * (row['part'] > 0)}{money(row['part'], rough=True)} from {FACTORS[row['factor']]}"
        for row in sorted(factors, key=lambda row: -abs(row["part"]))
        if abs(row["part"]) > 0.001 * max(a, b)
    ]
    return f"{said}: {listed(parts, None)}." if parts else f"{said}."


def gap_notes(found: Comparison) -> tuple[str, ...]:
    adjusted = " Differences and points are adjusted as in the comparison, and the points add up to the gap."
    notes = ["Each side's rate is plain, per 100 turns." + adjusted * (found.difference is not None)]
    if found.design == "observational":
        notes.append("Nobody drew these arms at random, so a difference is no proof that the arm caused it.")
    return tuple(notes)
