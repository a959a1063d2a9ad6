"""Figures and lists as they read in a sentence."""

from collections.abc import Iterable


def listed(names: Iterable[str], most: int = 4) -> str:
    names = list(names)
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def counted(number: float, noun: str, plural: str | None = None) -> str:
    return f"{number:,.0f} {noun if number == 1 else plural or noun + 's'}"


def percent(share: float) -> str:
    return f"{share:.0%}" if share == 0 or 0.0995 <= abs(share) <= 0.99 or share == 1 else f"{share:.1%}"
