"""The two sides of a comparison, from what a person typed."""

import re
from collections.abc import Mapping
from difflib import get_close_matches

import polars as pl

from ..results import AnalysisError
from ..sessions import ARM
from ..wording.numbers import listed

Side = dict[str, str]  # component: arm


class ComparisonError(AnalysisError):
    """The comparison names something that these sessions do not have."""


def parse_sides(sessions: pl.DataFrame, a: str | Mapping[str, str], b: str | Mapping[str, str]) -> tuple[Side, Side]:
    """Each side is an arm, `component=arm,component=arm`, or a mapping."""
    arms = _arms(sessions)
    readings = [(first, second) for first in _readings(a, arms) for second in _readings(b, arms)]
    differing = [(x, y) for x, y in readings if any(y.get(component, arm) != arm for component, arm in x.items())]
    if not differing:
        first, second = readings[0]
        raise ComparisonError(
            f"The two sides must differ in the same component, but these are {_spelt(first)} and {_spelt(second)}."
        )
    if len(differing) > 1:
        choices = " or ".join(f"{_spelt(first)} {_spelt(second)}" for first, second in differing[:2])
        raise ComparisonError(f"More than one component has these arms. Say which: {choices}.")
    return differing[0]


def parse_side(sessions: pl.DataFrame, side: str | Mapping[str, str]) -> Side:
    first, *others = _readings(side, _arms(sessions))
    if others:
        raise ComparisonError(
            f"More than one component has this arm. Say which: {_spelt(first)} or {_spelt(others[0])}."
        )
    return first


def _arms(sessions: pl.DataFrame) -> dict[str, list[str]]:
    arms = {name: sorted(sessions[ARM(name)].unique().drop_nulls().cast(pl.String)) for name in ARM.filled(sessions)}
    if not arms:
        raise ComparisonError("There are no sessions with an arm to compare. Check the store and the dates.")
    return arms


def lone_component(a: Mapping[str, str], b: Mapping[str, str]) -> str | None:
    """The component of which both sides are plain arms; None if either is a combination."""
    return next(iter(a)) if len({*a, *b}) == 1 else None


def label(side: Side) -> str:
    return " + ".join(side.values())


def _spelt(side: Side) -> str:
    return ",".join(f"{component}={arm}" for component, arm in side.items())


def _readings(side: str | Mapping[str, str], arms: dict[str, list[str]]) -> list[Side]:
    if isinstance(side, str):
        # An arm's own name may hold commas and equals signs, so it is tried whole first.
        if whole := [{component: side.strip()} for component in arms if side.strip() in arms[component]]:
            return whole
        if "=" not in side:
            raise unknown("arm", side, [arm for names in arms.values() for arm in names])
        side = _pairs(side, arms)
    for component, arm in side.items():
        if component not in arms:
            raise unknown("component", component, list(arms))
        if arm not in arms[component]:
            raise unknown(component, arm, arms[component])
    return [dict(side)]


def _pairs(text: str, arms: dict[str, list[str]]) -> Side:
    side: Side = {}
    for part in re.split(rf",(?=\s*(?:{'|'.join(map(re.escape, arms))})\s*=)", text):
        component, _, arm = (piece.strip() for piece in part.partition("="))
        if component in side:
            raise ComparisonError(f"{text!r} names {component} twice; a side has one arm of each component.")
        if arm not in arms.get(component, [arm]) and (stray := re.search(r",\s*([^,=]+?)\s*=", arm)):
            raise unknown("component", stray[1], list(arms))
        side[component] = arm
    return side


def unknown(kind: str, name: str, known: list[str]) -> ComparisonError:
    close = get_close_matches(name, known, n=1) or [each for each in known if name.lower() in each.lower()]
    hint = f" Did you mean {close[0]!r}?" if close and name else ""
    return ComparisonError(f"No {kind} is named {name!r}.{hint} These sessions have {listed(known, 12) or 'none'}.")
