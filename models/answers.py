"""The answers that `decide` reaches, as plain data for `wording` to put into sentences.

A difference is the first side less the second.
"""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from enum import StrEnum, auto
from typing import Any, Literal, Self

import polars as pl

from .reasons import BARRING, Basis, Caveat, Doubt, Shortfall
from .results import Row

Verdict = Literal["better", "worse", "no_worse", "unknown"]
CLEAR: tuple[Verdict, ...] = ("better", "no_worse")  # any loss is within the margin
NET = "net_improvement"
FEWEST_PRICED = 5  # sessions, for their mean cost to be quoted in an answer
_LONGEST_LEAD = 110  # characters; more would not fit on a laptop's line


@dataclass(frozen=True)
class Answer:
    """Plain sentences, in parts, so that a page can set their opening large."""

    claim: str  # the first sentence, up to its colon or its stop
    detail: str = ""  # what follows the colon
    rest: str = ""
    alone: str = ""  # the detail as a sentence of its own, where a capital letter is not enough
    caveats: str = ""  # these come last, so that a page can set them small

    def __str__(self) -> str:
        return " ".join(filter(None, (f"{self._first}.", self.rest, self.caveats)))

    @property
    def _first(self) -> str:
        return f"{self.claim}: {self.detail}" if self.detail else self.claim

    def then(self, *sentences: object) -> Self:
        return replace(self, rest=" ".join(str(each) for each in (self.rest, *sentences) if each))

    def split(self) -> tuple[str, str]:
        """The first sentence, or the claim of a long one, and the rest but for the caveats."""
        if self.detail and len(self._first) > _LONGEST_LEAD:
            return f"{self.claim}.", f"{self.alone or self.detail[0].upper() + self.detail[1:]}. {self.rest}".rstrip()
        return f"{self._first}.", self.rest


@dataclass(frozen=True)
class Difference:
    """Of one signal, a mix of them, or a metric."""

    signal: str
    value: float
    se: float
    radius: float  # half the width of the interval
    margin: float
    lacks: Shortfall | None = None  # the minimum data that is still missing
    growth: float = 1.0  # how many times the present data that minimum takes
    # For misread replies and lacking verdicts: how much further each end reaches, and what multiplies the error.
    below: float = 0.0
    above: float = 0.0
    stretch: float = 1.0
    limit: float = math.inf  # the most that it can be either way: 1 for a difference of rates
    unit: str | None = None  # of a metric; None for rates
    better: str = "higher"

    def as_gain(self, value: float) -> float:
        return value if self.better == "higher" else -value

    @property
    def gain(self) -> tuple[float, float]:
        """The worst and the best end of the interval, on a scale where more is better."""
        return (self.low, self.high) if self.better == "higher" else (-self.high, -self.low)

    @property
    def low(self) -> float:
        return max(self.value - self.radius - self.below, -self.limit)

    @property
    def high(self) -> float:
        return min(self.value + self.radius + self.above, self.limit)

    @property
    def interval(self) -> tuple[float, float]:
        """As it is shown: withheld, as NaN, where it rules nothing out."""
        return (math.nan, math.nan) if self.high - self.low >= 2 * self.limit else (self.low, self.high)

    @property
    def verdict(self) -> Verdict:
        if self.lacks:
            return "unknown"
        worst, best = self.gain
        if worst > 0:
            return "better"
        if worst > -self.margin:
            return "no_worse"
        return "worse" if best < 0 else "unknown"

    @property
    def clear(self) -> bool:
        return self.verdict in CLEAR

    @property
    def breached(self) -> bool:
        """The loss is beyond the margin."""
        return not self.lacks and self.gain[1] < -self.margin


@dataclass(frozen=True)
class Forecast:
    """All are in addition to what there is."""

    sessions: int | None = None
    days: int | None = None
    cases: int | None = None
    even_days: int | None = None  # were the two sides' traffic split evenly
    stopped: bool = False  # a side has had no recent session


@dataclass(frozen=True)
class Cost:
    """Of a session on each side; NaN where unpriced."""

    a: float
    b: float
    least_saved: float
    most_saved: float
    of_board: bool = False  # for all the traffic, as the leaderboard has it; else for the two sides' own
    on_board: Mapping[str, float] = field(default_factory=dict)  # else, its cost of a side that it does rank

    @property
    def saved(self) -> float:
        return self.b - self.a


@dataclass(frozen=True)
class Attempts:
    """One side's, at a benchmark."""

    attempts: int
    crashed: int  # these have failed
    errored: int  # these and the rest have no verdict
    missing: int  # never graded, or repeats that were not run
    missing_cases: int  # that only the other side ran


@dataclass(frozen=True)
class Flip:
    """A case on which the two sides' results differ."""

    case_id: str
    passes_a: int
    passes_b: int
    attempts_a: int
    attempts_b: int
    flaky: bool  # one setup has both passed and failed it


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """All that a comparison found, before it is worded."""

    names: tuple[str, str]
    design: str
    comparable: bool  # the sides share a period or a case
    adjusted: bool  # for context
    verdict: Verdict
    mix: Mapping[str, float]  # the signals of the primary difference
    differences: dict[str, Difference]  # Net Improvement, then every signal, then the metrics
    primary: Difference
    guardrails: list[Difference]
    absent_guardrails: tuple[str, ...]  # those asked for, if the sessions have none of them
    disputed: tuple[str, ...]  # signals whose difference changes sign when counted per assigned session
    failed_checks: tuple[str, ...]
    standing_out: tuple[Difference, ...]  # the single signals that differ, allowing for their number
    collinear: tuple[str, ...]  # other components in which the sides differ
    cost: Cost
    left_out: int  # sessions, as is the next
    unpriced: int
    lacks_prices: bool  # most of one side's sessions have none
    unsupported: float  # the share of the sessions on which one side was hardly ever used
    has_rivals: bool = False  # the sides' leaderboard has other arms, which need not have had the same work
    basis: Basis | None = None  # whose sessions it rests on
    misreading: Caveat | None = None  # how the primary difference allows for misread replies
    attempts: tuple[Attempts, Attempts] | None = None
    flips: tuple[Flip, ...] = ()
    bounded: bool = False  # the sides differ in their attempts without a verdict
    worse_by_crashes: bool = False  # they alone settle the verdict
    ahead: Forecast = field(default_factory=Forecast)  # if the differences seen so far hold
    if_alike: Forecast = field(default_factory=Forecast)
    users_keep_arm: bool = False


@dataclass(frozen=True, kw_only=True)
class Comparison:
    a: str
    b: str
    components: tuple[str, ...]
    design: str
    signal: str
    margin: float
    unit: str | None = None  # of the margin and the difference, where `signal` is a metric
    better: str = "higher"
    sequential: bool  # the intervals hold however often this is asked
    verdict: Verdict
    headline: str
    sentence: str  # plain text that quotes arm names: never render it as markup
    answer: Answer  # the same, in parts
    difference: float | None
    ci_low: float | None
    ci_high: float | None
    sessions_a: int
    sessions_b: int
    cost_a: float | None  # a session, as are the next four
    cost_b: float | None
    cost_saved: float | None
    cost_saved_low: float | None
    cost_saved_high: float | None
    unpriced_sessions: int
    why_no_cost: str  # empty where the costs are known
    cost_is_for: str = ""  # a clause to follow the costs; empty where they are for all the traffic
    sessions_needed: int | None  # more, both sides together; None once settled, or if it cannot be foreseen
    days_needed: int | None
    cases_needed: int | None  # on a benchmark
    notes: tuple[str, ...]
    signals: pl.DataFrame
    segments: pl.DataFrame
    segments_sought: bool  # not where the whole has too little data
    changed_since: str | None = None  # when an open alert began; the other figures are then from that day on
    overall_difference: float | None = None  # then, the difference over all days
    detectable_loss: float | None = None  # the true loss that ends in `worse` as often as `power` asks
    attempts_a: Attempts | None = None  # on a benchmark, as are the next two
    attempts_b: Attempts | None = None
    flips: tuple[Flip, ...] = ()  # the greatest fall first

    def guardrails(self, verdict: Verdict | None = None) -> list[str]:
        """Their names, or those of the ones with this verdict."""
        rows = self.signals.filter(role="guardrail").select("signal", "verdict").rows()
        return [name for name, own in rows if verdict in (None, own)]

    def to_dict(self) -> dict[str, Any]:
        """Plain values that JSON can hold."""
        values = {field.name: getattr(self, field.name) for field in fields(self) if field.name != "answer"}
        return values | {
            "notes": list(self.notes),
            "attempts_a": self.attempts_a and asdict(self.attempts_a),
            "attempts_b": self.attempts_b and asdict(self.attempts_b),
            "flips": [asdict(flip) for flip in self.flips],
            "signals": self.signals.to_dicts(),
            "segments": self.segments.to_dicts(),
        }


@dataclass(frozen=True)
class Ranking:
    """One component's rows of the result tables, read for an answer."""

    component: str
    arms: list[Row]  # the leaderboard joined with the costs, best first
    effects: dict[tuple[str, str], Row]  # by arm and signal
    finding: str  # what the estimates show, in a sentence or two
    details: str  # what that rests on
    design: str

    @classmethod
    def of(cls, tables: Mapping[str, pl.DataFrame], component: str) -> Self | None:
        """None where no session is in view."""
        board, costs, effects, summary = (
            tables[name].filter(component=component) for name in ("leaderboard", "costs", "effects", "summary")
        )
        if board.is_empty():
            return None
        costs = costs.drop("component", "design", "net_improvement").rename(
            {"ci_low": "cost_low", "ci_high": "cost_high"}
        )
        arms = board.join(costs, on="arm", how="left", maintain_order="left").to_dicts()
        arms.sort(key=lambda arm: (1, 0, "") if arm["rank"] is None else (0, -arm["net_improvement"], arm["arm"]))
        by_signal = {(row["arm"], row["signal"]): row for row in effects.to_dicts()}
        said = summary.row(0, named=True)  # an older snapshot has only the headline
        finding, details = said.get("finding") or said["headline"], said.get("details") or ""
        return cls(component, arms, by_signal, finding, details, said["design"])

    @property
    def ranked(self) -> list[Row]:
        return [arm for arm in self.arms if arm["rank"] is not None]

    @property
    def leader(self) -> str | None:
        return self.ranked[0]["arm"] if self.ranked else None

    @property
    def priced(self) -> list[Row]:
        return [arm for arm in self.arms if arm["cost_per_session"] is not None]

    @property
    def costs(self) -> dict[str, float]:
        """Of a session with each ranked arm that has a price. These are all for the same traffic."""
        return {arm["arm"]: arm["cost_per_session"] for arm in self.priced if arm["rank"] is not None}

    @property
    def unranked(self) -> list[Row]:
        """The largest first."""
        return sorted((arm for arm in self.arms if arm["rank"] is None), key=lambda arm: -arm["sessions"])

    @property
    def has_frontier(self) -> bool:
        return sum(arm["on_frontier"] is not None for arm in self.arms) >= 2

    @property
    def contenders(self) -> list[Row]:
        """The arms that could be the best."""
        return [arm for arm in self.ranked if arm["rank_low"] == 1]

    @property
    def disputed(self) -> bool:
        """Whether a signal says the opposite once users who left without a word are counted."""
        return any(Doubt.DISPUTED in (arm["note_codes"] or "").split(",") for arm in self.ranked)

    @property
    def distrusted(self) -> bool:
        """Whether a check failed, so that no arm may be called the best."""
        return any(Doubt.FAILED_CHECK in (arm["note_codes"] or "").split(",") for arm in self.ranked)

    def with_doubt(self, *doubts: Doubt) -> list[str]:
        return [arm["arm"] for arm in self.ranked if set(doubts) & set((arm["note_codes"] or "").split(","))]

    @property
    def barred(self) -> list[str]:
        """The arms that nothing may recommend: those with an open alert, and the retired."""
        return self.with_doubt(*BARRING)

    @property
    def reference(self) -> str:
        return self.ranked[0]["reference"] if self.ranked else ""

    @property
    def counted_signals(self) -> list[str]:
        return self.ranked[0]["signals"].split(",") if self.ranked else []

    def signals(self, order: list[str]) -> list[str]:
        """The signals with any units here: those that count first, each part in the given order."""
        present = {signal for _, signal in self.effects}
        return sorted((signal for signal in order if signal in present), key=lambda s: s not in self.counted_signals)

    @property
    def metrics(self) -> list[str]:
        """Those of `[[metrics]]` with any value here. A snapshot may be older than the column `unit`."""
        return list(dict.fromkeys(name for (_, name), row in self.effects.items() if row.get("unit") is not None))

    def named(self, arm: str | None) -> Row | None:
        return next((row for row in self.arms if row["arm"] == arm), None)

    def within(self, margin: float) -> list[Row]:
        """Of the leader, by the estimates alone; `compare` says whether the gap is surely that small."""
        nets = [arm["net_improvement"] for arm in self.ranked]
        return [arm for arm, net in zip(self.ranked, nets, strict=True) if net >= nets[0] - margin - 1e-12]

    def cheapest_within(self, margin: float) -> Row | None:
        priced = (arm for arm in self.within(margin) if arm in self.priced and arm["arm"] not in self.barred)
        return min(priced, key=lambda arm: arm["cost_per_session"], default=None)


class Action(StrEnum):
    SWITCH = auto()
    KEEP = auto()
    KEEP_CHEAPER = auto()  # of arms that are tied; it need not be the incumbent
    WAIT = auto()


class Ground(StrEnum):
    """What a recommendation rests on. Those up to `NOT_COMPARED` come from the board alone."""

    NOT_RANKED = auto()
    RETIRED = auto()
    FAILED_CHECK = auto()
    OPEN_ALERT = auto()
    DISPUTED = auto()
    TOO_CLOSE = auto()
    OBSERVATIONAL = auto()
    NOT_COMPARED = auto()
    UNCONFIRMED = auto()
    BEHIND_HEAD_TO_HEAD = auto()  # its lead comes by way of other arms, or of other signals
    WORSE_ON_GUARDRAIL = auto()
    CLEAR_LEAD = auto()
    AS_GOOD_AND_CHEAPER = auto()
    UNBEATEN_AND_CHEAPER = auto()  # the incumbent is the cheapest of the arms that are tied
    BEATS_INCUMBENT = auto()  # the top is tied, but the incumbent is not there


@dataclass(frozen=True, kw_only=True)
class Recommendation:
    component: str
    action: Action = Action.WAIT
    ground: Ground
    arm: str | None  # the one to run; while waiting, the incumbent, unless it has an open alert
    incumbent: str | None
    leader: str | None
    tied: tuple[str, ...]  # the other arms that could be the best
    candidate: str | None  # the leader, or the cheaper arm that is chosen over it
    rival: str | None  # what the candidate is measured against: the incumbent, the runner-up or the leader
    alerted: tuple[str, ...] = ()  # the ranked arms with an open alert
    in_use: tuple[str, ...] = ()  # the arms that are not retired, ranked or not
    cost: float | None = None  # of a session with the candidate
    gain: float | None = None  # of `arm` over the incumbent on the board, in the board's unit
    comparison: Comparison | None = None  # its `days_needed` or `cases_needed` says how long to wait
    design: str = ""
    pending: bool = False  # the comparison that could change it was not made
    lead: str = ""  # the advice and its ground in one sentence, with which every output opens
    headline: str = ""  # how sure it is, in a few words
    why: str = ""  # plain text that quotes arm names, as is the next: never render it as markup
    advice: str = ""

    @property
    def sentence(self) -> str:
        return f"{self.lead} {self.why}".rstrip()


@dataclass(frozen=True, kw_only=True)
class Setup:
    """The recommended arms of several components, run together."""

    arms: dict[str, str]
    today: dict[str, str]  # the incumbents; a benchmark has none
    unsettled: tuple[str, ...] = ()  # components that are left as they are, for want of an answer
    comparison: Comparison | None  # of the sessions that ran exactly the one or the other
    gain_of_parts: float | None = None  # the sum of the changed components' gains on their boards
    sentence: str = ""  # plain text that quotes arm names: never render it as markup
