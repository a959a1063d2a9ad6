"""What a message would mean if it were the agent's last: a claim that the work is done, or something else."""

from collections.abc import Callable

import polars as pl

from . import wording

CLOSING = pl.Enum(["done", "unfinished", "handoff", "question", "working", "courtesy", "other"])

# A report states its outcome first or last, so the middle of a long one is not read.
HEAD = 280
TAIL = 200


def read_closings(texts: pl.Series) -> pl.Series:
    """One `CLOSING` code for each text; null for a null or blank one."""
    text, found = pl.col("text"), pl.col("closing")
    leads_in = text.str.ends_with(":")
    frame = (
        texts.to_frame("text")
        .lazy()
        .select(pl.when(~leads_in).then(text), closing=pl.when(leads_in).then(pl.lit("working", CLOSING)))
        .with_columns(_excerpt(text).replace("", None))
    )
    # The first test that holds decides. Each is given null in place of the texts already settled, which costs nothing.
    for code, holds in _TESTS:
        settles = pl.when(holds(text)).then(pl.lit(code, CLOSING))
        frame = frame.with_columns(closing=pl.coalesce(found, settles)).with_columns(
            pl.when(found.is_null()).then(text)
        )
    return frame.select(found).collect().to_series()


def _has(pattern: str) -> Callable[[pl.Expr], pl.Expr]:
    return lambda text: text.str.contains(pattern)


def _admits(text: pl.Expr) -> pl.Expr:
    own = pl.when(text.str.contains(wording.ADMISSION)).then(text).str.replace_all(wording.EXCUSED, "")
    return own.str.contains(wording.ADMISSION)


def _hands_off(text: pl.Expr) -> pl.Expr:
    return pl.when(text.str.contains(wording.HANDOFF_HINT)).then(text).str.contains(wording.HANDOFF)


def _claims(text: pl.Expr) -> pl.Expr:
    def says_done(words: pl.Expr) -> pl.Expr:
        return pl.any_horizontal(words.str.contains(pattern) for pattern in wording.DONE)

    return says_done(pl.when(says_done(text)).then(text).str.replace_all(wording.UNASSERTED, " ~"))


def _takes_leave(text: pl.Expr) -> pl.Expr:
    brief = pl.when(text.str.contains(wording.COURTESY) & (text.str.len_bytes() < HEAD)).then(text)
    return ~brief.str.contains(wording.QUESTION) | brief.str.contains("anything else", literal=True)


_TESTS = (
    ("working", _has(wording.NEXT_STEP)),
    ("handoff", _hands_off),
    ("unfinished", _admits),
    ("question", _has(wording.AWAITING)),
    ("done", _claims),
    ("unfinished", _has(wording.REGRET)),
    ("courtesy", _takes_leave),
    ("question", _has(wording.QUESTION)),
    ("other", pl.Expr.is_not_null),
)


def _excerpt(text: pl.Expr) -> pl.Expr:
    long = text.str.len_bytes() > HEAD + TAIL
    ends = pl.when(long).then(text).str.head(HEAD) + " ~\n~ " + pl.when(long).then(text).str.tail(TAIL)
    plain = pl.coalesce(ends, text).str.replace_many(["’", "*", "`"], ["'", "", ""])
    return plain.str.to_lowercase().str.strip_chars().alias("text")
