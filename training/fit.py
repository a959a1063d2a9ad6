"""Assemble the training set, and fit the model to it."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from tautrace.signals.turns.arrays import Indices
from tautrace.signals.turns.features import BUCKET_BITS, Reading, read, sequences
from tautrace.signals.turns.model import LABELS, Linear, Model
from tautrace.signals.turns.network import Network

from .augment import augment
from .examples import Example, public_examples, set_aside
from .keywords import keyword_labels
from .network import fit_network
from .pastes import paste_examples
from .patterns import pattern_examples

SEED = 0
NETWORK_SHARE = 0.5
_INVERSE_PENALTY = 1.5
_OTHER_LANGUAGE_WEIGHT = 0.6  # or the nine together would outweigh English
# Most real replies are neutral, and a false verdict does more harm than a missed one.
_NEUTRAL_WEIGHT = 1.5
_NEUTRAL_LEAD = np.array([0, 0, 0, 0.3])


def training_set(written: list[Example], feedback: Path) -> list[Example]:
    """The written examples, what is composed from them, the filled patterns, and public text that people labelled."""
    written = [each if each.language == "en" else each._replace(weight=_OTHER_LANGUAGE_WEIGHT) for each in written]
    languages = {example.language for example in written}
    requests = public_examples(feedback / "hwu64" / "train.jsonl", weight=0.4)
    reviews = public_examples(feedback / "premo" / "messages.jsonl", weight=0.1)
    comments = public_examples(feedback / "goemotions" / "train.jsonl", weight=0.05)
    return [
        *written,
        *augment(written, copies=8, seed=SEED),
        *pattern_examples(languages, copies=5, weight=0.2, seed=SEED),
        *paste_examples(600, weight=0.3, seed=SEED),
        *(example for example in requests if not set_aside(example.text)),
        *_plainly_labelled([*(example for example in reviews if example.label == "neutral"), *comments]),
    ]


def _plainly_labelled(examples: list[Example]) -> list[Example]:
    """Neutral in mood is not neutral here: "use X instead" is a correction. So such rows are left out."""
    keywords = keyword_labels(pl.Series([example.text for example in examples]))
    pairs = zip(examples, keywords, strict=True)
    return [example for example, keyword in pairs if example.label != "neutral" or keyword == "neutral"]


class Parts(NamedTuple):
    linear: Linear
    linear_bias: np.ndarray
    network: Network
    network_bias: np.ndarray


def fit_parts(examples: list[Example]) -> Parts:
    """The two parts are fitted apart, so that they err differently."""
    reading = read(pl.Series([example.text for example in examples]))
    classes = np.array([LABELS.index(example.label) for example in examples])
    weights = np.array(
        [example.weight * (_NEUTRAL_WEIGHT if example.label == "neutral" else 1) for example in examples]
    )
    return Parts(*_fit_linear(reading, classes, weights), *fit_network(reading, classes, weights, SEED))


def blend(parts: Parts, network_share: float = NETWORK_SHARE) -> Model:
    """The model whose scores are a weighted mean of the parts'."""
    linear, linear_bias, network, network_bias = parts
    return Model(
        linear._replace(step=linear.step * (1 - network_share)),
        network._replace(scale=network.scale * network_share),
        linear_bias * (1 - network_share) + network_bias * network_share + _NEUTRAL_LEAD,
    )


def _fit_linear(reading: Reading, classes: Indices, weights: np.ndarray) -> tuple[Linear, np.ndarray]:
    """Multinomial logistic regression, with its weights rounded to bytes, and the bias of each class."""
    message, bucket, value = map(np.concatenate, zip(*sequences(reading), strict=True))
    design = sparse.csr_array((value, (message, bucket)), (len(classes), 1 << BUCKET_BITS))
    regression = LogisticRegression(C=_INVERSE_PENALTY, max_iter=200).fit(design, classes, weights)
    slopes = regression.coef_[:-1] - regression.coef_[-1]
    step = np.abs(slopes).max() / 127
    return Linear(np.rint(slopes / step).astype(np.int8, order="C"), step), regression.intercept_
