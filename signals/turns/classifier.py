import polars as pl

LABELS = ("praise", "complaint", "correction", "neutral")
VERSION = "0"

_CUES = {
    "correction": r"^no\b|\binstead\b|i asked|i said|i meant|^actually\b|, but ",
    "complaint": r"\bstill\b|\bwrong\b|hopeless|useless|terrible|n't work|you broke",
    "praise": r"^thank|perfect|great|excellent|awesome|that (fixed|work)|well done",
}


def label_turns(texts: pl.Series) -> pl.Series:
    """One of `LABELS` for each message, and null for a null."""
    text = pl.col("text").cast(pl.String).str.head(1000).str.to_lowercase()
    cued = [pl.when(text.str.contains(cue)).then(pl.lit(label)) for label, cue in _CUES.items()]
    label = pl.coalesce(*cued, pl.when(text.is_not_null()).then(pl.lit("neutral")))
    return texts.to_frame("text").select(label=label).to_series()
