"""Which arm of a component to run. The terminal, the API, the report and the app all take their answer from here."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace

import polars as pl

from ..answers import CLEAR, Action, Comparison, Ground, Ranking, Recommendation, Setup
from ..reasons import RETIRED_AFTER, Doubt
from ..settings import Settings
from ..wording import recommendation as wording

Compare = Callable[[Mapping[str, str], Mapping[str, str]], Comparison]
_FAR_MORE = 1.35


def recommend(
    ranking: Ranking, incumbent: str | None, checks: pl.DataFrame, compare: Compare | None, peers: Collection[str] = ()
) -> Recommendation:
    """The board picks the candidate, but only a comparison can confirm it: that minds the guardrails, and holds
    however often one looks. Without `compare` the answer is quick, and is always to wait."""
    whole, ranking = ranking, _in_use(ranking)
    arms, alerted = [arm["arm"] for arm in ranking.ranked], ranking.with_doubt(Doubt.OPEN_ALERT)
    found = Recommendation(
        component=ranking.component,
        ground=Ground.RETIRED if whole.ranked and len(arms) < 2 else _doubt(ranking, checks),
        arm=None if incumbent in alerted else incumbent,
        alerted=tuple(alerted),
        incumbent=incumbent,
        leader=ranking.leader,
        candidate=ranking.leader,
        rival=next((arm for arm in arms[1:] if arm == incumbent), arms[1]) if len(arms) > 1 else None,
        tied=tuple(arm["arm"] for arm in ranking.contenders[1:]),
        design=ranking.design,
        in_use=tuple(arm["arm"] for arm in ranking.arms if arm["rank"] or arm.get("retired") is False),
    )
    is_open = found.ground in (Ground.NOT_COMPARED, Ground.TOO_CLOSE) and ranking.design != "observational"
    if compare and is_open:

        def versus(a: str | None, b: str | None) -> Comparison:
            assert a is not None and b is not None
            return compare({ranking.component: a}, {ranking.component: b})

        found = (
            _of_a_tie(found, ranking, versus, peers) if found.tied else _of_a_lead(found, versus(arms[0], found.rival))
        )
    if found.arm in alerted:  # kept because the leader is worse on a guardrail
        found = replace(found, action=Action.WAIT, ground=Ground.OPEN_ALERT, arm=None, comparison=None)
    costs = {arm["arm"]: arm["cost_per_session"] for arm in ranking.arms}
    found = replace(found, cost=costs.get(found.candidate), pending=is_open and not compare)
    nets = {arm["arm"]: arm["net_improvement"] for arm in whole.ranked}
    if found.arm in nets and found.incumbent in nets:
        found = replace(found, gain=nets[found.arm] - nets[found.incumbent])
    found = replace(found, headline=wording.headline(found), why=wording.why(found), advice=wording.advice(found))
    return replace(found, lead=wording.lead(found))


def whole_setup(recommended: Iterable[Recommendation], compare: Compare, *, in_points: bool = True) -> Setup | None:
    """None unless several components are ranked. Gains need not add up, so the two setups are compared as wholes."""
    chosen = [each for each in recommended if each.leader]
    # An open choice is left as it is, which may be a mix of arms.
    unsettled = tuple(each.component for each in chosen if each.action is Action.WAIT)
    settled = [each for each in chosen if each.component not in unsettled]
    arms = {each.component: each.arm for each in settled if each.arm}
    today = {each.component: each.incumbent for each in settled if each.incumbent}
    if len(chosen) < 2 or not arms:
        return None
    changes = today.keys() == arms.keys() and today != arms
    found = Setup(arms=arms, today=today, unsettled=unsettled, comparison=compare(arms, today) if changes else None)
    gains = [each.gain for each in settled if each.gain is not None]
    if changes and in_points and len(gains) == len(settled):
        found = replace(found, gain_of_parts=sum(gains))
    return replace(found, sentence=wording.setup(found))


def _in_use(ranking: Ranking) -> Ranking:
    """Without the retired arms. Each of them that is ahead of an arm may be all that keeps it from first place."""
    retired, arms, ahead = ranking.with_doubt(Doubt.RETIRED), [], 0
    for arm in ranking.arms:
        if arm["arm"] in retired:
            ahead += 1
        else:
            arms.append(arm | {"rank_low": arm["rank_low"] and max(arm["rank_low"] - ahead, 1)})
    return replace(ranking, arms=arms)


def _doubt(ranking: Ranking, checks: pl.DataFrame) -> Ground:
    """The gravest thing that the board alone has against its leader."""
    own = checks.filter(pl.col("component").is_null() | (pl.col("component") == ranking.component))
    doubts = {
        Ground.NOT_RANKED: not ranking.ranked,
        Ground.FAILED_CHECK: "fail" in own["status"],
        Ground.OPEN_ALERT: ranking.leader in ranking.with_doubt(Doubt.OPEN_ALERT),
        Ground.DISPUTED: ranking.disputed,
        Ground.TOO_CLOSE: len(ranking.contenders) > 1,
        Ground.OBSERVATIONAL: ranking.design == "observational",
    }
    return next((ground for ground, holds in doubts.items() if holds), Ground.NOT_COMPARED)


def _of_a_lead(found: Recommendation, comparison: Comparison) -> Recommendation:
    found = replace(found, comparison=comparison)
    if comparison.verdict == "better":
        action = Action.KEEP if found.leader == found.incumbent else Action.SWITCH
        return replace(found, action=action, ground=Ground.CLEAR_LEAD, arm=found.leader)
    action = Action.KEEP if comparison.verdict == "worse" and found.rival == found.incumbent else Action.WAIT
    if (comparison.difference or 0) < 0:
        return replace(found, action=action, ground=Ground.BEHIND_HEAD_TO_HEAD)
    if comparison.guardrails("worse"):
        return replace(found, action=action, ground=Ground.WORSE_ON_GUARDRAIL)
    return replace(found, ground=Ground.UNCONFIRMED)


def _of_a_tie(
    found: Recommendation,
    ranking: Ranking,
    versus: Callable[[str | None, str | None], Comparison],
    peers: Collection[str],
) -> Recommendation:
    """The cheapest arm that could be the best, once it is surely cheaper and no worse than the margin."""
    costs = {arm["arm"]: arm["cost_per_session"] for arm in ranking.contenders if arm["arm"] not in found.alerted}
    priced = None not in costs.values()  # an arm without a price might be the cheapest
    cheapest = min(costs, key=costs.__getitem__) if priced else found.leader
    rival = found.tied[0] if cheapest == found.leader else found.leader
    comparison = versus(cheapest, rival)
    saves = priced and (comparison.cost_saved_low or 0) > 0
    chosen = saves and comparison.verdict in CLEAR
    unmet = {arm["arm"] for arm in ranking.ranked} - {cheapest, rival}
    if chosen and found.incumbent in unmet and (third := versus(cheapest, found.incumbent)).verdict not in CLEAR:
        chosen, comparison = False, third
    # To stay with the cheaper arm needs no proof that it is as good: the dearer one has to earn its price.
    # In an even trial every arm is as much in use, so the cheaper is kept if it also leads.
    leads = cheapest == found.leader and _seems_as_good(comparison)
    stays = cheapest in peers and leads if peers else cheapest == found.incumbent
    if chosen or (saves and stays and comparison.verdict != "worse"):
        ground = Ground.AS_GOOD_AND_CHEAPER if chosen else Ground.UNBEATEN_AND_CHEAPER
        found = replace(found, arm=cheapest, candidate=cheapest, rival=rival, comparison=comparison)
        found = replace(found, incumbent=cheapest) if cheapest in peers else found
        return replace(found, action=Action.KEEP_CHEAPER, ground=ground)
    is_behind = found.incumbent in {arm["arm"] for arm in ranking.ranked} - costs.keys()
    if is_behind and (lead := versus(found.leader, found.incumbent)).verdict == "better":
        return replace(found, action=Action.SWITCH, ground=Ground.BEATS_INCUMBENT, arm=found.leader, comparison=lead)
    return replace(found, comparison=comparison)


def _seems_as_good(comparison: Comparison) -> bool:
    """The goal and each guardrail have the data that a verdict takes, and their estimates are within the margin."""
    gain = pl.col("difference") * pl.when(better="higher").then(1).otherwise(-1)
    holds = (pl.col("note").is_null() & (gain > -pl.col("margin"))).fill_null(False)
    return comparison.signals.filter(pl.col("role") != "other").select(holds.all()).item()


def established_arm(leaderboard: pl.DataFrame, component: str, settings: Settings) -> str:
    """The first by name, as an even draw must not decide it anew each night."""
    return _established(leaderboard, component, settings)[0]


def peers(leaderboard: pl.DataFrame, component: str, settings: Settings) -> list[str]:
    """The arms of an even trial, which all have the same claim to be the incumbent; else none."""
    arms = _established(leaderboard, component, settings)
    return arms if len(arms) > 1 and incumbent(leaderboard, component, settings) else []


def _established(leaderboard: pl.DataFrame, component: str, settings: Settings) -> list[str]:
    """Of the arms in use: the configured baseline, else those that have run longest, but for any far smaller."""
    arms, baseline = leaderboard.filter(component=component), settings.baseline_of(component)
    if "retired" not in arms.columns:  # as version 0.1 published it
        is_old = (pl.col("last_seen") <= pl.col("last_seen").max() - RETIRED_AFTER) & (pl.col("design") != "paired")
        arms = arms.with_columns(launched="first_seen", retired=is_old.fill_null(False))
    arms = arms if arms["retired"].all() else arms.filter(~pl.col("retired"))
    if baseline is not None and baseline in arms["arm"]:
        return [baseline]
    began = pl.col("launched")
    sessions, most = pl.col("sessions"), pl.col("sessions").max().over(pl.col("rank").is_null(), began)
    is_smaller = (most > _FAR_MORE * sessions) & (most - sessions > 4 * (most + sessions).sqrt())
    claims = arms.select(pl.col("rank").is_null(), began, is_smaller.alias("is_smaller"), "arm")
    rows = claims.sort(claims.columns, nulls_last=True).rows()
    return [arm for *claim, arm in rows if tuple(claim) == rows[0][:-1]]


def incumbent(leaderboard: pl.DataFrame, component: str, settings: Settings) -> str | None:
    """The arm in use, from the board of all sessions. A benchmark has none, unless the config names a baseline."""
    arm = established_arm(leaderboard, component, settings)
    is_benchmark = "paired" in leaderboard.filter(component=component)["design"]
    return arm if arm == settings.baseline_of(component) or not is_benchmark else None
