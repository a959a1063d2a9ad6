"""Assemble the training set, and fit the model to it."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from tautrace.signals.turns.features import BUCKET_BITS, extract_features
from tautrace.signals.turns.model import LABELS, Model

from .augment import augment
from .examples import Example, public_examples, set_aside
from .keywords import keyword_labels
from .patterns import pattern_examples

SEED = 0
FAMILIES = ("spelling", "words", "cues")
_INVERSE_PENALTY = 1.5
# Most real replies are neutral, and a false verdict does more harm than a missed one.
_NEUTRAL_WEIGHT = 1.5


def training_set(written: list[Example], feedback: Path) -> list[Example]:
    """The written examples, what is composed from them, the filled patterns, and public text that people labelled."""
    languages = {example.language for example in written}
    requests = public_examples(feedback / "hwu64" / "train.jsonl", weight=0.4)
    reviews = public_examples(feedback / "premo" / "messages.jsonl", weight=0.1)
    comments = public_examples(feedback / "goemotions" / "train.jsonl", weight=0.05)
    return [
        *written,
        *augment(written, copies=8, seed=SEED),
        *pattern_examples(languages, copies=5, weight=0.2, seed=SEED),
        *(example for example in requests if not set_aside(example.text)),
        *_plainly_labelled([*(example for example in reviews if example.label == "neutral"), *comments]),
    ]


def _plainly_labelled(examples: list[Example]) -> list[Example]:
    """Neutral in mood is not neutral here: "use X instead" is a correction. So such rows are left out."""
    keywords = keyword_labels(pl.Series([example.text for example in examples]))
    pairs = zip(examples, keywords, strict=True)
    return [example for example, keyword in pairs if example.label != "neutral" or keyword == "neutral"]


def fit(examples: list[Example], families: Collection[str] = FAMILIES) -> Model:
    """Multinomial logistic regression, with its weights rounded to bytes."""
    design = _design(examples, families)
    used = np.flatnonzero(design.getnnz(axis=0))
    regression = LogisticRegression(C=_INVERSE_PENALTY, max_iter=500, tol=1e-5).fit(
        design[:, used],
        [LABELS.index(example.label) for example in examples],
        [example.weight * (_NEUTRAL_WEIGHT if example.label == "neutral" else 1) for example in examples],
    )
    slopes, intercepts = regression.coef_, regression.intercept_
    weights = np.zeros((len(LABELS) - 1, design.shape[1]))
    weights[:, used] = slopes[:-1] - slopes[-1]
    scale = 127 / np.abs(weights).max()
    return Model(np.rint(weights * scale).astype(np.int8), (intercepts[:-1] - intercepts[-1]) * scale)


def _design(examples: list[Example], families: Collection[str]) -> sparse.csr_matrix:
    shape = (len(examples), 1 << BUCKET_BITS)
    design = sparse.csr_matrix(shape)
    for family, message, bucket, value in extract_features(pl.Series([example.text for example in examples])):
        if family in families:
            design += sparse.csr_matrix((value, (message, bucket)), shape)
    return design
