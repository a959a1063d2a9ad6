"""Alerts in plain sentences."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime

from ..alert import Alert, Kind, Moved
from .numbers import amount, counted, day, level_style, listed, moment, rough_percent


def with_message(alert: Alert, unit: str | None, moves: Sequence[Moved], causes: Sequence[str]) -> Alert:
    """`unit` is None for a rate."""
    when = f"{'from' if alert.closed else 'since'} {day(alert.day)}"
    if alert.kind == Kind.VOLUME:
        found = counted(alert.after, "session")
        what = f"Traffic fell on {day(alert.day)}: {found}, where that weekday has had about {alert.before:,.0f}."
    elif alert.kind == Kind.SPLIT:
        what = (
            f"The {alert.component} draw left its odds on {day(alert.day)}: {alert.arm} had "
            f"{rough_percent(alert.after)} of the sessions, and was promised {rough_percent(alert.before)}."
        )
    else:
        style = rough_percent if unit is None else level_style(unit)
        name = "The cost of a session" if alert.kind == Kind.COST else alert.signal
        verb = "rose" if alert.after > alert.before else "fell"
        whom = f"{alert.component} {alert.arm}" if alert.arm else "all traffic"
        what = f"{name} {verb} from {style(alert.before)} to {style(alert.after)} for {whom}, {when}."
    moved = listed(
        f"{move.key} {move.value} went from {rough_percent(move.before)} to {rough_percent(move.after)} of sessions"
        for move in moves
    )
    also = f" On that day, {moved}." * bool(moved)
    return replace(alert, what=what, also=also.lstrip(), message=what + also + _friction("; ".join(causes)))


def _friction(causes: str) -> str:
    return f" Friction that rose: {causes}." * bool(causes)


def told(alerts: Sequence[Alert], titled: Callable[[str], str], *, with_text: bool) -> list[tuple[str, list[Alert]]]:
    """One text for the alerts that share a day, an arm and an explanation. `with_text` gives the logs' own words."""
    groups: dict[object, list[tuple[str, str, Alert]]] = {}
    for alert in alerts:
        what = alert.what or alert.message  # an older snapshot has only the whole
        why = alert.message[len(what) :]
        if with_text and alert.causes and alert.what:
            why = f" {alert.also}".rstrip() + _friction(alert.causes)
        key = (alert.day, alert.component, alert.arm, why) if why else alert
        groups.setdefault(key, []).append((titled(what), why, alert))
    return [
        (f"Alert: {' '.join(what for what, _, _ in group)}{group[0][1]}", [alert for _, _, alert in group])
        for group in groups.values()
    ]


def risen_cause(cause: str, before: float, after: float) -> str:
    return f"{cause} ({amount(before)} to {amount(after)} in 100 turns)"


def what_moved(alert: Alert) -> str:
    """A clause, without the figures."""
    if alert.kind in (Kind.SPLIT, Kind.VOLUME):
        return f"the {alert.component} draw left its odds" if alert.kind == Kind.SPLIT else "sessions went missing"
    name = "cost" if alert.kind == Kind.COST else alert.signal
    return f"{name} {'rose' if alert.after > alert.before else 'fell'} for {alert.arm or 'all traffic'}"


def silence_message(newest: datetime, usual: float) -> str:
    return (
        f"The logs have stopped: the newest session began on {moment(newest)} {newest.tzname()}. Earlier weeks had "
        f"about {counted(usual, 'session')} in the time that is missing. Check that logs still reach the inputs."
    )


def closing_message(alert: Alert) -> str:
    return f"Closed: the alert of {day(alert.day)}, that {what_moved(alert)}."
