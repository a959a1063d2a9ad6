"""Helpers that keep regular expressions readable and fast."""

import re
from collections.abc import Callable, Iterable, Mapping
from enum import IntFlag
from typing import TypeVar

import polars as pl

from .rows import spread

Flag = TypeVar("Flag", bound=IntFlag)


def any_of(*patterns: str) -> str:
    """One pattern for all of these. Classes become ASCII, since Unicode ones drop the engine to its slow matcher."""
    joined = "|".join(f"(?:{pattern})" for pattern in patterns)
    ascii_classes = {r"\b": r"(?-u:\b)", r"\w": "[0-9A-Za-z_]", r"\d": "[0-9]", r"\s": r"[ \t\r\n]"}
    return "(?:" + re.sub(r"\\.", lambda escape: ascii_classes.get(escape[0], escape[0]), joined) + ")"


def words(listing: str) -> str:
    """A pattern for any of these whitespace-separated patterns."""
    return "(?:" + "|".join(listing.split()) + ")"


def globs(names: Iterable[str]) -> str:
    """A pattern for any of these whole names, in either case, where `*` stands for any text."""
    choices = [".*".join(pl.escape_regex(part) for part in name.split("*")) for name in names]
    return f"(?is)^(?:{'|'.join(choices)})$" if choices else r"[^\s\S]"


def once_each(values: pl.Series, read: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """`read(values)`, computed once for each distinct value."""
    rows = values.is_not_null().arg_true()
    known = values.gather(rows)
    hashes = known.hash()  # 64 bits tell texts apart, and joining on the texts would copy them
    first = hashes.arg_unique()
    places = hashes.replace_strict(hashes.gather(first), pl.int_range(len(first), eager=True), return_dtype=pl.UInt32)
    return spread(read(known.gather(first)).gather(places), rows, len(values)).alias(values.name)


def matches(names: pl.Series, pattern: str) -> pl.Series:
    """Which of these much-repeated names match; null does not."""
    return once_each(names, lambda distinct: distinct.str.contains(pattern)).fill_null(False)


def where(mask: pl.Series, values: pl.Series, read: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """`read` of the values under `mask` alone, and null for the others."""
    rows = mask.arg_true()
    return spread(read(values.gather(rows)), rows, len(values))


def edges(texts: pl.Series, head: int, tail: int, gap: str) -> pl.Series:
    """The texts, with `gap` in place of the middle of a long one."""
    rows = (texts.str.len_bytes() > head + tail).arg_true()
    long = pl.lit(texts.gather(rows))
    cut = pl.select(pl.concat_str(long.str.head(head), pl.lit(gap), long.str.tail(tail))).to_series()
    return texts.clone().scatter(rows, cut)


def flags_of(rows: pl.DataFrame, tests: Mapping[Flag, pl.Expr]) -> pl.Series:
    """For each row, the sum of the flags whose tests hold."""
    flags = (test.cast(pl.UInt16) * int(flag) for flag, test in tests.items())
    return rows.select(pl.sum_horizontal(flags).cast(pl.UInt16)).to_series()
