"""What a message would mean if it were the agent's last: a claim that the work is done, or something else."""

import polars as pl

from . import wording

CLOSING = pl.Enum(["done", "unfinished", "handoff", "question", "working", "courtesy", "other"])

# A report states its outcome first or last, so the middle of a long one is not read.
HEAD = 280
TAIL = 200


def read_closings(texts: pl.Series) -> pl.Series:
    """One `CLOSING` code for each text; null for a null or blank one."""
    text, asserted, claims = pl.col("text"), pl.col("asserted"), pl.col("claims")
    own = pl.when(text.str.contains(wording.ADMISSION)).then(text).str.replace_all(wording.EXCUSED, "")
    # Each costly step is given null in place of the rows that a cheaper one has settled.
    return (
        texts.rename("text")
        .to_frame()
        .lazy()
        .select(_excerpt(text))
        .with_columns(asserted=pl.when(text.str.contains(wording.DONE)).then(text))
        .with_columns(claims=asserted.str.replace_all(wording.UNASSERTED, " ~").str.contains(wording.DONE))
        .select(
            pl.when(text.is_null() | (text == ""))
            .then(None)
            .when(text.str.contains(wording.HANDOFF))
            .then(pl.lit("handoff", CLOSING))
            .when(own.str.contains(wording.ADMISSION))
            .then(pl.lit("unfinished", CLOSING))
            .when(pl.when(claims).then(text).str.contains(wording.AWAITING))
            .then(pl.lit("question", CLOSING))
            .when(text.str.contains(wording.NEXT_STEP))
            .then(pl.lit("working", CLOSING))
            .when(claims)
            .then(pl.lit("done", CLOSING))
            .when(text.str.contains(wording.REGRET))
            .then(pl.lit("unfinished", CLOSING))
            .when(text.str.contains(wording.COURTESY))
            .then(pl.lit("courtesy", CLOSING))
            .when(text.str.ends_with("?") | text.str.ends_with("？"))
            .then(pl.lit("question", CLOSING))
            .otherwise(pl.lit("other", CLOSING))
            .alias("closing")
        )
        .collect()
        .to_series()
    )


def _excerpt(text: pl.Expr) -> pl.Expr:
    long = text.str.len_bytes() > HEAD + TAIL
    ends = pl.when(long).then(text).str.head(HEAD) + " ~\n~ " + pl.when(long).then(text).str.tail(TAIL)
    plain = pl.coalesce(ends, text).str.replace_many(["’", "*", "`"], ["'", "", ""])
    return plain.str.to_lowercase().str.strip_chars().alias("text")
