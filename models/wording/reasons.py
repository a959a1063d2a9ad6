"""Each typed reason as a clause."""

import re
from collections import Counter
from collections.abc import Iterable

from ..reasons import Basis, Cause, Caveat, Doubt, Lack, Shortfall, Unranked
from .numbers import counted, in_points, listed

_WIDENED = "the interval is widened because misread replies shrink differences in"
_SAMPLE = "`tautrace sample --sessions N`"


def why_unranked(reason: Unranked, *, of_each: bool = False) -> str:
    """Said of one arm, or of each of several."""
    if of_each and reason.mends_with_data:
        return "each has too little data to compare"
    if of_each and reason.cause is Cause.NO_SHARED_PERSON:
        return f"each shares no {reason.nouns[0]} with another arm"
    it, its = ("each", "each one's") if of_each else ("it", "its")
    names, count, of = listed(reason.names), reason.count, reason.of
    compared = reason.others_compared
    ranked, one_ranked = ("the ranked arms", "a ranked arm") if compared else ("another arm", "another arm")
    pairwise = ", under 90%, so it is compared pairwise only" + ("" if of_each else " (tautrace compare)")
    spread = f", from {counted(of, *reason.nouns)}" if of < count else ""
    return {
        Cause.ONLY_ARM: "it is the only arm, so there is nothing to compare it with",
        Cause.NO_SIGNAL: "no session has a scored signal",
        Cause.NO_WEIGHT: "every scored signal has weight 0",
        Cause.NOT_DRAWN: f"{it} was not drawn at random, as the ranked arms were",
        Cause.TOO_MANY_ARMS: f"only the {count} arms with most sessions are ranked",
        Cause.TOO_FEW_SHARED_CASES: f"{it} ran {count} of the {of} shared cases{pairwise if count else ''}",
        Cause.NO_SHARED_DAY: f"{it} shares no day with another arm",
        Cause.OTHER_ERA: f"{it} shares no day with {names}, whose days the board covers",
        Cause.NO_SHARED_PERSON: f"no {reason.nouns[0]} is known to have used both it and {one_ranked}",
        Cause.NO_SHARED_DRAW: f"{it} was never drawn from the same set of arms as {one_ranked} in one period",
        Cause.NOT_SCORED_TOGETHER: f"where {it} has {names} scored, no {'ranked' if compared else 'other'} arm has",
        Cause.ENTANGLED: f"{its} effect cannot be told apart from when, where and with what it was used",
        Cause.NO_SHARED_PERIOD: f"{it} shares no period with {ranked}",
        Cause.NO_SHARED_CASE: f"{it} shares no case with {ranked}",
        Cause.COLLINEAR: f"{it} moves together with the {names}, so their effects cannot be told apart",
        Cause.NO_OVERLAP: f"{its} sessions are too unlike the other arms' in their context",
        Cause.TOO_LITTLE_DATA: f"too little data ({counted(count, 'comparable session')} scored on {names}{spread})",
        Cause.FEW_CLUSTERS: f"too little data (its {count:,} comparable sessions come from only "
        f"{counted(of, *reason.nouns)}, and it takes {reason.needed})",
        Cause.FEW_RIVALS: "other arms hardly ever ran beside it, so there is too little to compare it with",
        Cause.OTHERS_TOO_SMALL: "no other arm has enough data to compare it with",
        Cause.ZERO_REFERENCE: "the reference's rate is 0, so there is no relative effect",
    }[reason.cause]


def why_none_ranked(reasons: Iterable[Unranked]) -> str:
    """The three commonest reasons."""
    clauses = Counter(why_unranked(reason, of_each=True) for reason in reasons)
    return re.sub(r", or each (?!one's)", ", or ", ", or ".join(clause for clause, _ in clauses.most_common(3)))


def remedy(reason: Unranked) -> str:
    """The next step."""
    return {
        Cause.ONLY_ARM: "Run a second arm beside it.",
        Cause.NOT_DRAWN: "Add it to the random draw.",
        Cause.TOO_MANY_ARMS: "Merge arms under [aliases].",
        Cause.TOO_FEW_SHARED_CASES: "Run the missing cases.",
        Cause.NO_SHARED_CASE: "Run the arms on the same cases.",
        Cause.NOT_SCORED_TOGETHER: "Log the same signals for every arm.",
        Cause.COLLINEAR: "Run each with more than one arm of the other component.",
        Cause.NO_OVERLAP: "Give the arms the same kinds of work.",
        Cause.TOO_LITTLE_DATA: "Collect more sessions beside the other arms.",
        Cause.FEW_CLUSTERS: "Spread its use over more people, days or cases, beside the other arms.",
        Cause.FEW_RIVALS: "Give some of the same work to another arm.",
        Cause.OTHERS_TOO_SMALL: "Collect more sessions of the other arms.",
        Cause.ZERO_REFERENCE: 'Set `scale = "difference"` under [analysis].',
        Cause.NO_SIGNAL: "Log feedback, verdicts or tool calls.",
        Cause.NO_WEIGHT: "Give one a weight under [analysis.weights].",
        Cause.NO_SHARED_DAY: "Run the arms side by side, or set before against after with `tautrace change DATE`.",
        Cause.OTHER_ERA: "Choose those days with `since` and `until` under [analysis].",
        Cause.NO_SHARED_PERSON: "Use both in the same project, or have the same people use both.",
    }.get(reason.cause, "Run the arms side by side, on the same days or cases.")


def caveat_clause(caveat: Caveat, component: str) -> str:
    return {
        Doubt.ADJUSTED_FOR_TIME: "an association adjusted for time, not proof of cause",
        Doubt.ADJUSTED_FOR_CONTEXT: "an association adjusted for time and context, not proof of cause",
        Doubt.WITHIN_PEOPLE: f"compared within {listed(caveat.names)}",
        Doubt.BETWEEN_PEOPLE: f"compared between {listed(caveat.names)}, which is weaker than within them",
        Doubt.INCLUDES_COMPONENT: f"the {listed(caveat.names)} is part of each {component}",
        Doubt.DISPUTED: f"{listed(caveat.names)} points the other way when counted per assigned session",
        Doubt.FAILED_CHECK: f"a check failed ({listed(caveat.names)}), so any rank is possible",
        Doubt.UNJUDGED: "some attempts have no verdict, more for one arm than another, so the interval holds whether "
        "they passed or failed",
        Doubt.OPEN_ALERT: f"an alert is open ({listed(caveat.names, 3)})",
        Doubt.RETIRED: f"it is retired, with no session after {listed(caveat.names)}",
        Doubt.GUESSED_LABELS: f"{_WIDENED} {listed(caveat.names)}; an audit ({_SAMPLE}) measures that instead",
        Doubt.SMALL_AUDIT: f"{_WIDENED} {listed(caveat.names)}, as {counted(caveat.count, 'audited session')} cannot "
        f"correct that: it takes about {caveat.needed:,} ({_SAMPLE})",
        Doubt.OLD_AUDIT: f"{_WIDENED} {listed(caveat.names)} where the audit does not reach, such as in later "
        f"sessions; draw again to cover them ({_SAMPLE})",
        Doubt.AUDITED: f"an audit of {counted(caveat.count, 'session')} corrects for misread replies; a larger one "
        "narrows the interval",
    }[caveat.doubt]


def rests_on(basis: Basis, arms: str) -> str:
    """Sentences. `arms` is what a person must have used, such as "more than one model"."""
    (one, several), switchers = basis.nouns, basis.switchers
    if not basis.within:
        few = f"Too few {several} ({switchers:,})" if switchers else f"No {one}"
        return (
            f"{few} used {arms}, so this compares different {several} ({basis.people:,} in all). "
            f"That is the weaker comparison: a gap may come from the {several} themselves."
        )
    if basis.people == 1:
        said = [f"It compares within one {one}, and may not hold for others."]
    else:
        some = f"the {switchers:,}" + f" of {basis.people:,}" * (switchers < basis.people)
        said = [f"It compares within {several}, and rests on {some} that used {arms}."]
        said += [f"It may not hold for other {several}."] * basis.few
    if basis.anonymous:
        said.append(f"It leaves out {counted(basis.anonymous, 'session')} with no {one}.")
    if found := basis.reversal:
        pooled, within = (
            f"{in_points(gap)} {'ahead' if gap > 0 else 'behind'}" for gap in (found.pooled, found.within)
        )
        said.append(
            f"Pooling all sessions gives a different answer: {found.arms[0]} is then {pooled}"
            f"{' of' * (found.pooled > 0)} {found.arms[1]}, but like for like it is {within}."
        )
    return " ".join(said)


def what_lacks(shortfall: Shortfall) -> str:
    takes, present = f"it takes {shortfall.needed}", f"and there are {int(shortfall.present)}"
    return {
        Lack.SESSIONS: "too few scored sessions side by side",
        Lack.OVERLAP: "the two were used on different kinds of session",
        Lack.COLLINEAR: f"they move together with the {shortfall.of}, so the two effects cannot be told apart",
        Lack.SHARED_PEOPLE: f"hardly any of the {shortfall.of} used both, so a gap could be theirs and not the arms'",
        Lack.CASES: f"{takes} shared cases, {present}",
        Lack.CLUSTERS: f"{takes} scored {shortfall.of} a side, {present}",
        Lack.SWITCHERS: f"{takes} scored {shortfall.of} a side from those who used both, {present}",
        Lack.USERS: f"{takes} scored users a side, {present}",
        Lack.EVEN_USERS: "a few users hold most of one side's sessions",
        Lack.GOOD_OUTCOMES: f"{takes} good outcomes a side, {present}",
        Lack.BAD_OUTCOMES: f"{takes} bad outcomes a side, {present}",
        Lack.VALUES: f"{takes} values other than 0 a side, {present}",
    }[shortfall.lack]
