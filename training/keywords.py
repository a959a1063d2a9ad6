"""The baseline that the classifier has to beat: the first class, in order of precedence, with a keyword in the text."""

import polars as pl

from tautrace.signals.turns.lexicon import CUE_FOLDER, read_entries
from tautrace.signals.turns.sentences import phrase_tokens

_CUES = {
    "correction": ("instead", "meant", "undo", "forgot", "dont", "no_need", "actually", "prefer"),
    "complaint": ("no_luck", "still", "fail", "wrong", "bad", "worse", "anger"),
    "praise": ("great", "thanks", "fixed", "helped", "like", "better"),
}


def keyword_labels(texts: pl.Series) -> pl.Series:
    """The keywords are the classifier's own strongest phrases, in all its languages."""
    keywords = pl.concat(read_entries(file) for file in sorted(CUE_FOLDER.glob("*.txt")))
    found = [
        pl.when(pl.col("text").str.contains_any(keywords.filter(pl.col("cue").is_in(cues))["phrase"].to_list())).then(
            pl.lit(label)
        )
        for label, cues in _CUES.items()
    ]
    tokens = texts.to_frame("text").select(text=phrase_tokens(pl.col("text")))
    return tokens.select(label=pl.coalesce(*found, pl.lit("neutral"))).to_series()
