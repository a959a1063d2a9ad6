"""A linear model over hashed features, and its file."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from .features import Features

LABELS = ("praise", "complaint", "correction", "neutral")
WEIGHTS_FILE = Path(__file__).with_name("weights.npz")


@dataclass(frozen=True)
class Model:
    """Each class's score is measured from that of the last, `neutral`, which needs no row."""

    weights: NDArray[np.int8]  # class, bucket
    bias: NDArray[np.float64]

    @classmethod
    def load(cls, path: Path = WEIGHTS_FILE) -> Self:
        with np.load(path, allow_pickle=False) as arrays:
            return cls(arrays["weights"], arrays["bias"])

    def save(self, path: Path = WEIGHTS_FILE) -> None:
        np.savez_compressed(path, weights=self.weights, bias=self.bias)

    def classify(self, features: Iterable[Features], messages: int) -> NDArray[np.int64]:
        """Each message's place in `LABELS`. A message's sum runs in one order, whatever else is in the batch."""
        scores = np.zeros((len(LABELS), messages))
        scores[:-1] = self.bias[:, None]
        for _, message, bucket, value in features:
            for score, weights in zip(scores, self.weights, strict=False):
                score += np.bincount(message, weights[bucket] * value, messages)
        return scores.argmax(axis=0)
